"""One thread does the model's work. Requests that wait for it meanwhile are scored in one call."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..competition.runtime.arrays import Floats
from ..competition.runtime.progress import muted
from .messages import MOST_PAIRS
from .served_model import ServedModel

ResultT = TypeVar("ResultT")


class _Waiting(NamedTuple):
    pairs: list[Any]
    scores: Future[Floats]


class Batcher:
    """No request waits for company. The model's warnings are muted, as they quote values."""

    def __init__(self, model: ServedModel) -> None:
        self._model, self._thread = model, ThreadPoolExecutor(1)
        self._waiting = deque[_Waiting]()

    async def predict(self, pairs: list[Any]) -> Floats:
        if not self._model.may_share_a_call(pairs):
            return await self.alone(lambda: self._model.predict(pairs))
        self._waiting.append(request := _Waiting(pairs, Future()))
        request.scores.set_running_or_notify_cancel()
        self._thread.submit(self._score_waiting)
        return await asyncio.wrap_future(request.scores)

    async def alone(self, work: Callable[[], ResultT]) -> ResultT:
        return await asyncio.wrap_future(self._thread.submit(muted()(work)))

    def _score_waiting(self) -> None:
        batch, size = list[_Waiting](), 0
        while self._waiting and (size := size + len(self._waiting[0].pairs)) <= MOST_PAIRS:
            batch.append(self._waiting.popleft())
        if batch:
            with muted():
                self._score(batch)

    def _score(self, batch: list[_Waiting]) -> None:
        """A batch that fails is halved until the bad request is alone, and only that one fails."""
        if len(batch) == 1:
            try:
                batch[0].scores.set_result(self._model.predict(batch[0].pairs))
            except Exception as error:
                batch[0].scores.set_exception(error)
        elif (parts := self._together([request.pairs for request in batch])) is None:
            self._score(batch[: len(batch) // 2])
            self._score(batch[len(batch) // 2 :])
        else:
            for request, scores in zip(batch, parts, strict=True):
                request.scores.set_result(scores)

    def _together(self, requests: list[list[Any]]) -> list[Floats] | None:
        with suppress(Exception):  # it comes again when its request is alone
            if self._model.reads_alike(requests):
                scores = self._model.predict([pair for pairs in requests for pair in pairs])
                return np.split(scores, np.cumsum([*map(len, requests)])[:-1])
        return None
