"""How many cores a run may use, and sharing work among them."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .parts import PartT, ResultT

_POOLS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "RAYON")


def available_cores() -> int:
    """The physical cores that this process may use, within its affinity and container limits."""
    from joblib import cpu_count

    return int(min(cpu_count(), cpu_count(only_physical_cores=True)))


def default_threads() -> int:
    """OMP_NUM_THREADS, whose first number is the outermost level's, or else all cores."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = 1 if asked == "1" else available_cores()
    return min(int(asked), cores) if asked.isdecimal() and int(asked) else cores


def in_threads(
    work: Callable[[PartT], ResultT], parts: Iterable[PartT], threads: int
) -> Iterator[ResultT]:
    """The results in order. After an error or Ctrl-C, the parts that have not begun are dropped."""
    if threads <= 1:
        yield from map(work, parts)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, parts)


def has_clashing_openmp() -> bool:
    """On macOS torch, LightGBM and FAISS each bring a runtime, whose threads crash in another's."""
    return sys.platform == "darwin"


def thread_variables(threads: int) -> dict[str, str]:
    """The environment in which libraries start with so many threads."""
    names = [*(f"{pool}_NUM_THREADS" for pool in _POOLS), "VECLIB_MAXIMUM_THREADS"]
    return dict.fromkeys(names, str(threads))


@contextmanager
def limited_to(threads: int | None) -> Iterator[None]:
    """Cap this process's libraries: those that are loaded, and those that load meanwhile."""
    if threads is None and default_threads() == available_cores():
        yield
        return
    threads = threads or default_threads()
    import pyarrow as pa
    from threadpoolctl import threadpool_limits

    variables = thread_variables(threads)
    before, arrow = (
        {name: os.environ[name] for name in variables.keys() & os.environ},
        pa.cpu_count(),
    )
    os.environ.update(variables)
    pa.set_cpu_count(threads)
    try:
        with threadpool_limits(threads):
            yield
    finally:
        pa.set_cpu_count(arrow)
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
