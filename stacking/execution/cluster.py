"""Jobs on a Ray cluster. Ray places them and retries them; the data goes through its store."""

import gc
import io
import pickle
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ...competition.dataset.pairs import Texts
from ...competition.runtime.errors import MemberError, UserError
from ...competition.runtime.progress import log
from ...features.pretrained.state_cache import StateCache
from .jobs import Job
from .nodes import NO_NODE_LEFT, RETRIES, SECONDS_FOR_A_NODE_TO_RETURN, Nodes, Resources, connected
from .pool import JobHandle, Pool
from .progress_actor import ProgressActor
from .remote import RemoteJob, pack, run_remotely, unpack
from .served_states import ServedStates, StateActor


@contextmanager
def connect(
    address: str, device: str, most: int | None, *, cores: int, gpu_jobs: int, cpu_jobs: int
) -> Iterator["RayPool"]:
    with (
        connected(address, cores) as ray,
        closing(RayPool(ray, device, most, gpu_jobs=gpu_jobs, cpu_jobs=cpu_jobs)) as pool,
    ):
        yield pool


class RayPool(Pool):
    """No more than `most` jobs are out at a time."""

    def __init__(
        self, ray: Any, device: str, most: int | None, *, gpu_jobs: int, cpu_jobs: int
    ) -> None:
        self._ray, self._most = ray, most
        self._nodes = Nodes(ray, device, most, needs_gpu=gpu_jobs > 0)
        self._threads = self._nodes.threads_for(gpu_jobs + cpu_jobs)
        log.info("Ray: %s.", self._nodes)
        self._out: dict[JobHandle, Any] = {}
        self._shared: dict[int, tuple[object, Any]] = {}
        self._lock, self._closed, self._count = threading.RLock(), threading.Event(), 0
        self._numbers: dict[int, JobHandle] = {}
        self._progress = ray.remote(ProgressActor).options(num_cpus=0, max_restarts=-1).remote()
        self._reading: Any = None
        self._states: Any = None
        self._task = ray.remote(_task)
        # Only a process that ends frees its GPU's memory, and `options` cannot ask for that.
        self._gpu_task = ray.remote(max_calls=1)(_task)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def width(self, *, gpu_job: bool) -> int:
        return self._nodes.width(self._wanted(gpu_job))

    def has_room(self, job: Job) -> bool:
        """One job more than fits waits inside Ray, where an autoscaler sees it."""
        gpu_job, out = job.spec.traits.uses_gpu, list(self._out)
        alike = sum(
            self._wanted(handle.job.spec.traits.uses_gpu) == self._wanted(gpu_job) for handle in out
        )
        return alike <= self.width(gpu_job=gpu_job) and len(out) < (self._most or len(out) + 1)

    def start(self, handle: JobHandle) -> None:
        wanted = self._wanted(handle.job.spec.traits.uses_gpu)
        task = (self._gpu_task if "GPU" in wanted else self._task).options(
            num_cpus=wanted["CPU"],
            num_gpus=wanted.get("GPU", 0),
            max_retries=RETRIES,
            name=str(handle.job),
        )
        with self._lock:
            self._count += 1
            content, shared = self._dumps(pack(handle.job))
            self._numbers[self._count] = handle
            self._out[handle] = task.remote(
                content, self._threads, self._progress, self._count, *shared
            )

    def stop(self, handle: JobHandle) -> None:
        with self._lock:
            if (reference := self._out.pop(handle, None)) is not None:
                self._ray.cancel(reference, force=True)
                handle.future.set_exception(CancelledError())

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()
        for handle in list(self._out):
            self.stop(handle)
        for actor in filter(None, (self._progress, self._states)):
            self._ray.kill(actor)

    def _wanted(self, gpu_job: bool) -> Resources:
        return self._nodes.wanted(self._threads, gpu_job=gpu_job)

    def _served(self, cache: StateCache) -> ServedStates:
        if self._states is None:
            ray = self._ray
            here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
                ray.get_runtime_context().get_node_id(), soft=False
            )
            options = {"num_cpus": 0, "max_restarts": -1, "scheduling_strategy": here}
            self._states = ray.remote(StateActor).options(**options).remote()
        return ServedStates(self._states, cache)

    def _dumps(self, remote: RemoteJob) -> tuple[bytes, list[Any]]:
        """Big parts go into Ray's store once, from where a node's workers all map one copy."""
        references: list[Any] = []

        def reference(value: object) -> int | None:
            if isinstance(value, StateCache):
                references.append(self._served(value))
                return len(references) - 1
            is_table = isinstance(value, np.ndarray) and (value.ndim == 2 or value.nbytes > 1e7)
            if not (is_table or isinstance(value, Texts | pa.Array)):
                return None
            if id(value) not in self._shared:
                self._shared[id(value)] = value, self._ray.put(value)
            references.append(self._shared[id(value)][1])
            return len(references) - 1

        class Pickler(pickle.Pickler):
            persistent_id = staticmethod(reference)

        Pickler(content := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(remote)
        return content.getvalue(), references

    def _watch(self) -> None:
        hopeful = time.monotonic()
        while not self._closed.wait(0.25):
            try:
                self._read_progress()
                self._collect()
                self._nodes.refresh()
                if all(self._could_run(handle.job) for handle in list(self._out)):
                    hopeful = time.monotonic()
                elif time.monotonic() - hopeful > SECONDS_FOR_A_NODE_TO_RETURN:
                    raise UserError(NO_NODE_LEFT)
            except Exception as error:
                with self._lock:
                    while self._out:
                        self._out.popitem()[0].future.set_exception(error)

    def _could_run(self, job: Job) -> bool:
        return self._nodes.could_run(self._wanted(job.spec.traits.uses_gpu))

    def _read_progress(self) -> None:
        """Never waits: the actor may be starting, or on its way to another node."""
        if self._reading is not None:
            if not self._ray.wait([self._reading], timeout=0)[0]:
                return
            with suppress(self._ray.exceptions.RayError):
                for number, share in self._ray.get(self._reading).items():
                    self._numbers[number].report(share)
        with self._lock:
            out = [number for number, handle in self._numbers.items() if handle in self._out]
            self._numbers = {number: self._numbers[number] for number in out}
        self._reading = self._progress.read.remote(out)

    def _collect(self) -> None:
        ray = self._ray
        with self._lock:
            for handle, reference in list(self._out.items()):
                if ray.wait([reference], timeout=0)[0]:
                    del self._out[handle]
                    self._settle(handle, reference)

    def _settle(self, handle: JobHandle, reference: Any) -> None:
        errors = self._ray.exceptions
        try:
            result = self._ray.get(reference)
            handle.started = time.monotonic() - result.seconds
            handle.future.set_result(unpack(handle.job, result))
        except errors.RayTaskError as error:
            handle.future.set_exception(MemberError(f"a node could not run it: {error.cause!r}"))
        except errors.RayError as error:
            cause = str(error).strip().splitlines()[0].rstrip(".")
            handle.future.set_exception(MemberError(f"Ray has given it up: {cause}"))
        except Exception as error:
            handle.future.set_exception(error)


def _task(content: bytes, threads: int, progress: Any, number: int, *shared: object) -> object:
    class Unpickler(pickle.Unpickler):
        persistent_load = staticmethod(shared.__getitem__)

    last = [0.0]

    def report(share: float) -> None:
        if time.monotonic() - last[0] >= 0.5:
            last[0] = time.monotonic()
            progress.write.remote(number, float(share))

    gc.collect()  # the pretrained model of this process's last job refers to itself
    remote = Unpickler(io.BytesIO(content)).load()
    return run_remotely(remote, threads, report)
