"""Jobs on this machine: a process per GPU or with the cores divided, sharing the big arrays."""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from ...competition.runtime.arrays import Floats
from ...competition.runtime.cores import thread_variables
from ...competition.runtime.errors import MemberError
from ...competition.runtime.files import write_arrays
from ...competition.runtime.mapped import array_at, map_arrays, place_of
from ...competition.runtime.progress import log
from .jobs import Job
from .pool import JobHandle, Pool

_ATTEMPTS = 3
_WORTH_SHARING = 1 << 20


class WorkerPool(Pool):
    """`gpus` has an entry per worker: its GPU, or None. If any has one, nets run only on those.

    A job waits while it and those that are running would together exceed `memory`.
    """

    def __init__(
        self, gpus: Sequence[str | None], threads: int, scratch: Path, memory: float = np.inf
    ) -> None:
        self._workers = [_Worker(gpu, threads) for gpu in gpus]
        self._scratch, self._memory, self._choosing = scratch, memory, threading.Lock()
        self._memory_of = cache(Job.memory)  # not on the job, which another thread may be pickling

    def width(self, *, gpu_job: bool) -> int:
        return len(self._eligible(gpu_job))

    def has_room(self, job: Job) -> bool:
        running = [handle.job for worker in self._workers if (handle := worker.handle)]
        if running and sum(map(self._memory_of, (job, *running))) > self._memory:
            return False
        return any(worker.handle is None for worker in self._eligible(job.spec.traits.uses_gpu))

    def start(self, handle: JobHandle) -> None:
        with self._choosing:
            free = [w for w in self._eligible(handle.job.spec.traits.uses_gpu) if w.handle is None]
            min(free, key=lambda worker: worker.gpu is not None).take(handle)

    def stop(self, handle: JobHandle) -> None:
        for worker in self._workers:
            if worker.handle is handle:
                worker.interrupt()

    def share(self, array: Floats) -> Floats:
        if array.nbytes < _WORTH_SHARING or place_of(array) is not None:
            return array
        path = self._scratch / f"{uuid.uuid4().hex}.safetensors"
        write_arrays(path, {"array": array})
        return map_arrays(path)["array"]

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _eligible(self, gpu_job: bool) -> list["_Worker"]:
        with_gpu = [worker for worker in self._workers if worker.gpu is not None]
        return with_gpu if gpu_job and with_gpu else self._workers


class _Worker:
    """A process that starts with its first job, and the thread that talks to it."""

    def __init__(self, gpu: str | None, threads: int) -> None:
        self.gpu, self._threads = gpu, threads
        self.handle: JobHandle | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._handles = SimpleQueue[JobHandle | None]()
        self._stopping, self._spawning = False, threading.Lock()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def take(self, handle: JobHandle) -> None:
        self.handle, self._stopping = handle, False
        self._handles.put(handle)

    def interrupt(self) -> None:
        """Returns once the worker is free for another job."""
        with self._spawning:
            self._stopping, handle = True, self.handle
            if self._process is not None:
                self._process.kill()
        if handle is not None:
            handle.future.exception()

    def close(self) -> None:
        self._handles.put(None)
        self.interrupt()
        self._thread.join()

    def _serve(self) -> None:
        while handle := self._handles.get():
            try:
                kind, value = self._run(handle)
            except Exception as error:
                kind, value = "error", error
            self.handle = None
            (handle.future.set_result if kind == "result" else handle.future.set_exception)(value)
        self._reap()

    def _run(self, handle: JobHandle) -> tuple[str, Any]:
        request, end = _dumps((handle.job, self._threads)), ""
        for attempt in range(_ATTEMPTS):
            with self._spawning:
                if self._stopping:
                    raise CancelledError
                if self._process is not None and self._process.poll() is not None:
                    self._reap()
                process = self._process = self._process or self._spawn()
            if attempt:
                log.warning("The worker of %s %s. A new one goes on.", handle.job, end)
            with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
                return _run_in(process, request, handle)
            end = _describe_exit(self._reap())
        raise MemberError(f"its worker {end}, {_ATTEMPTS} times. If memory is short, lower --jobs")

    def _spawn(self) -> "subprocess.Popen[bytes]":
        environment = os.environ | thread_variables(self._threads)
        environment["NUMBA_NUM_THREADS"] = str(self._threads)
        environment["PYTHONIOENCODING"] = "utf-8"  # for what a member prints
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        if self.gpu:
            environment["CUDA_VISIBLE_DEVICES"] = self.gpu
        code = f"from {__package__}.worker_process import serve; serve()"
        with _ctrl_c_blocked():
            return subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
            )

    def _reap(self) -> int:
        process, self._process = self._process, None
        if process is None:
            return 0
        with suppress(BrokenPipeError), process, suppress(subprocess.TimeoutExpired):
            try:
                process.wait(1)  # its pipe closes a moment before its exit status is known
            finally:
                process.kill()
        return process.wait()


def _run_in(
    process: "subprocess.Popen[bytes]", request: bytes, handle: JobHandle
) -> tuple[str, Any]:
    assert process.stdin is not None and process.stdout is not None
    pickle.dump(request, process.stdin)
    process.stdin.flush()
    while True:
        kind, value = pickle.load(process.stdout)
        if kind == "share":
            handle.report(value)
        elif kind == "log":
            log.log(value[0], "%s", value[1])
        else:
            return kind, value


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """A child inherits this, so it prints no traceback even while Python starts."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _MappedArrayPickler(pickle.Pickler):
    """Sends where a mapped array lies, not what it holds."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.size and (place := place_of(value)):
            return array_at, place
        return NotImplemented


def _dumps(value: object) -> bytes:
    content = io.BytesIO()
    _MappedArrayPickler(content, pickle.HIGHEST_PROTOCOL).dump(value)
    return content.getvalue()
