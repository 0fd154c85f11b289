"""Loops compiled by numba, which is imported when the first of them runs."""

import sys
from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

FEW_ROWS = 8
"""So many are scored without the libraries that are slow to import."""


def spares_numba(rows: int) -> bool:
    """Whether to compute these without a compiled loop: loading the first takes half a second."""
    return rows <= FEW_ROWS and "numba" not in sys.modules


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    """Runs without the GIL, so threads can share the work. It cannot call another such loop."""
    return _on_first_call(function, set())


def compiled_sums(function: Callable[P, T]) -> Callable[P, T]:
    """Like `compiled`, but sums may be reordered, which lets them use vector instructions."""
    return _on_first_call(function, {"reassoc", "contract"})


def _on_first_call(function: Callable[P, T], liberties: set[str]) -> Callable[P, T]:
    lock, ready = Lock(), list[Callable[P, T]]()

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with lock:
            if not ready:
                ready.append(_compile(function, liberties))
        return ready[0](*args, **kwargs)

    return call


def _compile(function: Any, liberties: set[str]) -> Any:
    from numba import njit

    flags = {"nogil": True, "fastmath": liberties, "error_model": "numpy"}
    try:
        return njit(cache=True, **flags)(function)
    except RuntimeError:  # there is no folder in which the machine code could be kept
        return njit(**flags)(function)
