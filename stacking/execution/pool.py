"""What the places where jobs run have in common: this process, workers, or a Ray cluster."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from ...competition.runtime.arrays import Floats
from ...competition.runtime.mapped import map_arrays
from .jobs import Job


@dataclass(eq=False)
class JobHandle:
    """A job that was handed to a pool. `future` takes what `Job.run` returns or raises."""

    job: Job
    future: Future[Floats | None] = field(default_factory=Future)
    started: float | None = None
    share: float = 0.0

    def report(self, share: float) -> None:
        """The first report starts the clock, so waiting for a machine does not count."""
        self.started, self.share = self.started or time.monotonic(), share

    @property
    def seconds(self) -> float:
        return 0.0 if self.started is None else time.monotonic() - self.started


class Pool(ABC):
    @abstractmethod
    def width(self, *, gpu_job: bool) -> int:
        """How many such jobs can run at once."""

    @abstractmethod
    def has_room(self, job: Job) -> bool: ...

    @abstractmethod
    def start(self, handle: JobHandle) -> None:
        """A job whose worker or machine is lost is tried again before it counts as failed."""

    @abstractmethod
    def stop(self, handle: JobHandle) -> None:
        """End a job now. Its future is of no more use."""

    def share(self, array: Floats) -> Floats:
        """An equal array that jobs can hold without each getting a copy."""
        return array

    @cached_property
    def arrays(self) -> Callable[[Path], Mapping[str, Floats]]:
        """Maps a safetensors file once, so that all jobs hold the same arrays."""
        return cache(map_arrays)

    def result(self, job: Job) -> Floats | None:
        """Run one job and wait for it. Up to `width` threads may do so at once."""
        self.start(handle := JobHandle(job))
        return handle.future.result()


class InProcessPool(Pool):
    """Runs each job inside `start`, which saves a worker's start where there would be only one."""

    def __init__(self, threads: int) -> None:
        self._threads = threads

    def width(self, *, gpu_job: bool) -> int:
        return 1

    def has_room(self, job: Job) -> bool:
        return True

    def start(self, handle: JobHandle) -> None:
        try:
            handle.future.set_result(handle.job.run(self._threads, handle.report))
        except Exception as error:
            handle.future.set_exception(error)

    def stop(self, handle: JobHandle) -> None:
        """No job is ever running when this can be called."""
