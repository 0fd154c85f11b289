"""A member's fold models, which share the cores or, for a few rows, run in one go.

Each model gets a thread of its own where there are enough models. The libraries' own threads spin
while they wait for each other, which on a busy machine takes many times longer than one thread.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from ...competition.member import Context, Inputs, Member
from ...competition.runtime.arrays import Floats
from ...competition.runtime.compiled import FEW_ROWS
from ...competition.runtime.cores import in_threads

_FEWEST_ROWS = 16
"""Fewer are not worth a second thread."""


class FoldModels(tuple[Member[Any], ...]):
    """Loaded models."""

    def __init__(self, models: Iterable[Member[Any]]) -> None:
        self._joined = self[0].joined(self)

    def mean(self, inputs: Inputs, *, device: str, threads: int) -> Floats:
        if self._joined and 0 < len(inputs) <= FEW_ROWS and device in ("auto", "cpu"):
            return np.asarray(self._joined(inputs).mean(axis=0))
        return mean_prediction(self, inputs, device=device, threads=threads)


def mean_prediction(
    models: Sequence[Member[Any]], inputs: Inputs, *, device: str, threads: int
) -> Floats:
    threads = threads if len(inputs) >= _FEWEST_ROWS else 1
    workers = min(threads, len(models))
    guard: AbstractContextManager[None] = nullcontext()
    if workers > 1 and models[0].traits().uses_gpu:
        from ...competition.runtime.devices import choose_device, running_on

        if (chosen := choose_device(device)).type != "cpu":
            workers = 1
        else:  # the threads would restore each other's settings, and not the caller's
            guard = running_on(chosen, threads=threads // workers, seed=None)
    context = Context(threads=threads // workers, device=device)

    def predict(model: Member[Any]) -> Floats:
        return np.asarray(model.predict(inputs, context), np.float32)

    with guard:
        return np.asarray(np.mean([*in_threads(predict, models, workers)], axis=0))
