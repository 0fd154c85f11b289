"""Parts of frozen models and of searches on a Ray cluster, whose actors keep what they load."""

import pickle
import sys
import time
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from logging.handlers import BufferingHandler
from typing import Any

from threadpoolctl import threadpool_limits

from ...competition.runtime.errors import UserError
from ...competition.runtime.parts import PartRunner, PartT, PartWork, ResultT
from ...competition.runtime.progress import log
from .code_version import code_version, other_code
from .nodes import NO_NODE_LEFT, RETRIES, SECONDS_FOR_A_NODE_TO_RETURN, Nodes, connected

_PARTS_PER_WORKER = 2
"""So many are made ahead of the one whose result is awaited."""


class RayParts(PartRunner):
    """It connects for the first part. No more than `most` workers are used."""

    def __init__(self, address: str, most: int | None, cores: int) -> None:
        self._address, self._most, self._cores = address, most, cores
        self._session: ExitStack | None = None
        self._workers: _Workers | None = None

    @contextmanager
    def session(self) -> Iterator[None]:
        if self._session is not None:
            yield
            return
        try:
            with ExitStack() as self._session:
                yield
        finally:
            self._session = self._workers = None

    def map(
        self, work: PartWork[PartT, ResultT], parts: Iterable[PartT], threads: int, device: str
    ) -> Iterator[ResultT]:
        coming = (_Part(pickle.dumps(part)) for part in parts)
        if not (out := deque(islice(coming, 1))):
            return
        with self.session():
            workers = self._workers_for(work, device)
            try:
                while out:
                    out.extend(islice(coming, max(_PARTS_PER_WORKER * workers.width - len(out), 0)))
                    yield workers.first_result(work, out)
                    out.extend(islice(coming, not out))
            finally:
                if out:
                    workers.dismiss()

    def _workers_for(self, work: PartWork[Any, Any], device: str) -> "_Workers":
        assert self._session is not None
        if self._workers is None:
            ray = self._session.enter_context(connected(self._address, self._cores))
            self._workers = _Workers(ray, self._most)
            self._session.callback(self._workers.dismiss)
        self._workers.suit(device, uses_gpu=work.uses_gpu)
        return self._workers


@dataclass(eq=False)
class _Part:
    content: bytes
    result: Any = None
    """From when it is handed out. It stays in the store of its node until its turn comes."""
    is_done: bool = False
    losses: int = 0


class _Workers:
    """Ray would restart a lost actor only where there is room, and its parts would wait for that.

    So a part goes only to an actor that is alive and free, and a lost one's goes to the next.
    """

    def __init__(self, ray: Any, most: int | None) -> None:
        self._ray, self._most = ray, most
        self._wanted: dict[str, float] = {}
        self._sent: dict[Hashable, tuple[object, Any]] = {}
        self._idle: list[Any] = []
        self._busy: dict[Any, tuple[Any, _Part | None]] = {}
        """By the answer that is awaited: the actor, and its part unless it is starting."""
        self._failed_starts = 0

    @property
    def width(self) -> int:
        return self._nodes.width(self._wanted)

    def suit(self, device: str, *, uses_gpu: bool) -> None:
        self._nodes = Nodes(self._ray, device, self._most, needs_gpu=uses_gpu)
        # Ray shows an actor only its own card.
        self._device = device.partition(":")[0] if uses_gpu else "cpu"
        wanted = self._nodes.wanted(self._nodes.threads_for(sys.maxsize), gpu_job=uses_gpu)
        if wanted != self._wanted:
            self.dismiss()
        self._wanted = wanted

    def dismiss(self) -> None:
        """Only a process that ends frees its GPU's memory."""
        for actor in [*self._idle, *(actor for actor, _ in self._busy.values())]:
            self._ray.kill(actor)
        self._idle, self._busy = [], {}

    def first_result(self, work: PartWork[Any, Any], parts: deque[_Part]) -> Any:
        """Takes the first of the `parts` away, and leaves the workers busy with the others."""
        hopeful = time.monotonic()
        while True:
            self._collect(timeout=0)
            self._hand_out(work, parts)
            if (first := parts[0]).is_done:
                try:
                    content = self._ray.get(first.result)
                except self._ray.exceptions.RayError as error:  # its node has gone since
                    self._lose(first, error)
                else:
                    parts.popleft()
                    return pickle.loads(content)
            elif not self._collect(timeout=1):
                self._nodes.refresh()
                if self._nodes.could_run(self._wanted):
                    hopeful = time.monotonic()
                elif time.monotonic() - hopeful > SECONDS_FOR_A_NODE_TO_RETURN:
                    raise UserError(NO_NODE_LEFT)

    def _hand_out(self, work: PartWork[Any, Any], parts: deque[_Part]) -> None:
        ray, threads = self._ray, int(self._wanted["CPU"])
        if work.key not in self._sent:
            self._sent[work.key] = work, ray.put(work)
        for part in [one for one in parts if one.result is None][: len(self._idle)]:
            actor = self._idle.pop()
            # Inside a list, Ray passes the reference and not what it stands for.
            answer, part.result = actor.do.options(num_returns=2).remote(
                [self._sent[work.key][1]], part.content, threads, self._device
            )
            self._busy[answer] = actor, part
        # One actor more than fits waits inside Ray, where an autoscaler sees it.
        useful = min(sum(not one.is_done for one in parts), self._most or sys.maxsize)
        for _ in range(min(useful, self.width + 1) - len(self._idle) - len(self._busy)):
            options = {"num_cpus": threads, "num_gpus": self._wanted.get("GPU", 0)}
            actor = ray.remote(PartActor).options(**options).remote()
            self._busy[actor.check.remote(code_version())] = actor, None

    def _collect(self, timeout: float) -> bool:
        """Whether any actor has answered, or died."""
        ray, awaited = self._ray, list(self._busy)
        if not (awaited and ray.wait(awaited, timeout=timeout)[0]):
            return False
        for answer in ray.wait(awaited, num_returns=len(awaited), timeout=0)[0]:
            actor, part = self._busy.pop(answer)
            try:
                messages = ray.get(answer)
            except ray.exceptions.RayTaskError as error:
                self._idle.append(actor)
                raise error.cause from None
            except ray.exceptions.RayError as error:
                ray.kill(actor)
                self._lose(part, error)
                continue
            for level, message in messages:
                log.log(level, "%s", message)
            self._idle.append(actor)
            self._failed_starts = 0
            if part is not None:
                part.is_done = True
        return True

    def _lose(self, part: _Part | None, error: Exception) -> None:
        if part is None:
            self._failed_starts += 1
        else:
            part.result, part.is_done, part.losses = None, False, part.losses + 1
        if part.losses > RETRIES if part else self._failed_starts > RETRIES * (self.width + 1):
            cause = str(error).strip().splitlines()[0].rstrip(".")
            raise UserError(
                f"The workers of the Ray cluster keep dying: {cause}. If memory is short, lower "
                "--jobs. The same command goes on from the finished parts."
            ) from None
        log.warning("A worker of the Ray cluster is lost. Another takes over.")


class PartActor:
    """Each method's first value is the lines that it has logged."""

    def __init__(self) -> None:
        self._works: dict[object, PartWork[Any, Any]] = {}

    def check(self, version: str) -> list[tuple[int, str]]:
        if fault := other_code(version):
            raise UserError(f"On the Ray cluster, {fault}.")
        return []

    def do(
        self, sent: list[Any], content: bytes, threads: int, device: str
    ) -> tuple[list[tuple[int, str]], bytes]:
        import ray

        if (reference := sent[0]) not in self._works:
            self._works[reference] = ray.get(reference)
        log.addHandler(keeper := BufferingHandler(sys.maxsize))
        try:
            with threadpool_limits(threads):
                result = self._works[reference].do(pickle.loads(content), threads, device)
        finally:
            log.removeHandler(keeper)
        return [(one.levelno, one.getMessage()) for one in keeper.buffer], pickle.dumps(result)
