"""Which pool a run's jobs go to, and how cores and GPUs are divided among them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from ...competition.runtime.cores import available_cores, default_threads
from ...competition.runtime.memory_limit import memory_limit
from ...competition.runtime.parts import IN_PROCESS, PartRunner
from ...competition.runtime.progress import log
from ..models.specs import MemberSpec
from .pool import InProcessPool, Pool
from .workers import WorkerPool

_SHARE_FOR_JOBS = 0.7
"""Of the memory, unless --jobs is given. The rest is for this process and for idle workers."""


@dataclass(frozen=True)
class Hardware:
    """What the user allows."""

    jobs: int | None = None
    device: str = "auto"
    ray: str | None = None
    most_threads: int | None = None
    """The user's --threads."""

    @property
    def cores(self) -> int:
        """For all workers together. Each of --jobs gets one, unless --threads forbids it."""
        return self.most_threads or max(default_threads(), min(self.jobs or 1, available_cores()))

    @property
    def most_jobs(self) -> int | None:
        """How many jobs the user lets run at once."""
        return min(filter(None, (self.jobs, self.most_threads)), default=None)

    @property
    def threads(self) -> int:
        """For the stages that run in this process."""
        return min(self.jobs or self.cores, self.cores)

    @property
    def _most_on_ray(self) -> int | None:
        return self.most_jobs if self.ray == "local" else self.jobs

    def for_parts(self) -> PartRunner:
        """Where frozen models read, and candidates are searched for."""
        if self.ray is None:
            return IN_PROCESS
        from .cluster_parts import RayParts

        return RayParts(self.ray, self._most_on_ray, self.cores)

    @contextmanager
    def for_jobs(
        self, specs: Sequence[MemberSpec], scratch: Path, *, stoppable: bool = False
    ) -> Iterator[Pool]:
        """Threads follow all of the members' jobs, done or not, so resuming changes no result."""
        gpu_jobs = sum(spec.folds for spec in specs if spec.traits.uses_gpu)
        cpu_jobs = sum(spec.folds for spec in specs) - gpu_jobs
        if self.ray is not None:
            from .cluster import connect

            most = self._most_on_ray
            with connect(
                self.ray, self.device, most, cores=self.cores, gpu_jobs=gpu_jobs, cpu_jobs=cpu_jobs
            ) as pool:
                yield pool
            return
        found = find_gpus(self.device) if gpu_jobs else []
        gpus = open_to_workers(found, self.device)
        if found and not gpus:
            log.info("The GPU admits only this process, so the jobs run in it, one at a time.")
            yield InProcessPool(self.cores)
            return
        workers, threads = assign_workers(
            self.cores, gpus, self.most_jobs, gpu_jobs=gpu_jobs, cpu_jobs=cpu_jobs
        )
        if len(workers) == 1 and not stoppable:
            yield InProcessPool(threads)
            return
        memory = inf if self.jobs else _SHARE_FOR_JOBS * memory_limit()
        with closing(WorkerPool(workers, threads, scratch, memory)) as pool:
            yield pool

    @contextmanager
    def for_trials(self, spec: MemberSpec, scratch: Path, trials: int | None) -> Iterator[Pool]:
        """Trials run side by side on a cluster or on several GPUs, and otherwise in turn."""
        if self.ray is None and not (spec.traits.uses_gpu and find_gpus(self.device)):
            yield InProcessPool(self.threads)
            return
        with self.for_jobs([replace(spec, folds=trials or 1 << 16)], scratch) as pool:
            yield pool


def assign_workers(
    cores: int, gpus: Sequence[str], most: int | None, *, gpu_jobs: int, cpu_jobs: int
) -> tuple[list[str | None], int]:
    """Each worker's GPU or None, and the threads of each. `most` is the user's --jobs."""
    gpus = gpus[: min(gpu_jobs, most or gpu_jobs)]
    useful = len(gpus) + cpu_jobs if gpus else gpu_jobs + cpu_jobs
    count = max(min(most or cores, useful), len(gpus), 1)
    return [*gpus, *[None] * (count - len(gpus))], max(cores // count, 1)


def find_gpus(device: str) -> list[str]:
    """The GPUs that `device` stands for, as CUDA_VISIBLE_DEVICES names them.

    "" is one that the device's name picks by itself.
    """
    if device == "cpu":
        return []
    import torch

    from ...competition.runtime.devices import choose_device

    chosen = choose_device(device, to_plan=True)
    if chosen.type != "cuda" or ":" in device:
        return [] if chosen.type == "cpu" else [""]
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]


def open_to_workers(gpus: list[str], device: str) -> list[str]:
    """A card in exclusive mode is not, once this process has run a frozen model on it."""
    if not gpus:
        return []
    from ...competition.runtime import devices

    if not devices.holds_a_card():
        return gpus
    names = {gpu: f"cuda:{number}" if gpu else device for number, gpu in enumerate(gpus)}
    return [gpu for gpu in gpus if not devices.fault_in_a_new_process(names[gpu])]
