"""Sentence vectors of queries and of documents, by the model of the family `sentence`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from ...competition.runtime.arrays import Floats
from ...competition.runtime.parts import IN_PROCESS, PartRunner
from ...features.embeddings.distances import unit_rows
from ...features.families.sentence import Sentence, TextPart, TextReading
from ...features.family import State

if TYPE_CHECKING:
    from ...features.pretrained.frozen import FrozenModel

TOKENS = 256
"""The size of a text's pieces, unless the family's are larger or the model was made for less."""

Role = Literal["query", "document"]


class Embedder:
    """`state` is called when the model is first needed."""

    def __init__(
        self, family: Sentence, state: Callable[[], State], device: str, threads: int
    ) -> None:
        self.options = replace(family.options, max_tokens=max(family.options.max_tokens, TOKENS))
        self._family, self._read_state = Sentence(self.options, family.layout), state
        self._family.capped = family.capped
        self._device, self._threads = device, threads

    @property
    def model(self) -> "FrozenModel":
        return self._family.model(self._state, self._device)

    @property
    def threads(self) -> int:
        return self._threads

    def queries(self, texts: Sequence[str]) -> Floats:
        return self._vectors(texts, "query")

    def documents(self, texts: Sequence[str]) -> Floats:
        return self._vectors(texts, "document")

    def in_parts(
        self, parts: Iterable[Sequence[str]], role: Role, runner: PartRunner = IN_PROCESS
    ) -> Iterator[Floats]:
        """The vectors of each part's texts."""
        model = self._family.model(self._state, self._device)
        asked = (TextPart([(model.prompt(role), texts)], tokens=False) for texts in parts)
        work = TextReading(self._family, self._state)
        for encoded in runner.map(work, asked, self._threads, self._device):
            vectors = np.array([one.vector for one in encoded])
            yield unit_rows(vectors.reshape(len(encoded), model.vector_size)).astype(np.float32)

    def release(self) -> None:
        self._family.release()
        vars(self).pop("_state", None)

    @cached_property
    def _state(self) -> State:
        return self._read_state()

    def _vectors(self, texts: Sequence[str], role: Role) -> Floats:
        (vectors,) = self.in_parts([texts], role)
        return vectors
