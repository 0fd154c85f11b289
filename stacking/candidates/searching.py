"""The searches of a run for candidates, as parts that any worker can do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...competition.dataset.retrieval import Matches
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.parts import PartWork
from .corpus_index import CorpusIndex
from .learnt import Neighbours, fit_map
from .pool import Proposals, Searcher
from .sources import TUNED, Encoding, SentenceVectors


class SearchPart(NamedTuple):
    queries: Mapping[str, Encoding]
    itself: Ints
    fold: int | None
    """The fold whose matches the search must not know."""
    sources: Sequence[str]
    candidates: int
    hidden: Matches | None
    tuned: Floats | None = None
    """The corpus's vectors by the retriever of that fold."""


class Searching(PartWork[SearchPart, Proposals]):
    """`encoded`, `matches` and `fold` are those of the training queries.

    Queries come encoded, so it holds no model.
    """

    def __init__(
        self, index: CorpusIndex, encoded: Mapping[str, Encoding], matches: Matches, fold: Ints
    ) -> None:
        sources = {
            name: SentenceVectors(own.arrays, np.asarray) if type(own) is SentenceVectors else own
            for name, own in index.sources.items()
        }
        self._index = replace(index, sources=sources, embedders={})
        self._encoded, self._matches, self._fold = encoded, matches, fold
        self._last: tuple[object, Searcher] | None = None

    def do(self, part: SearchPart, threads: int, device: str) -> Proposals:
        key = part.fold, tuple(part.sources)
        if self._last is None or self._last[0] != key:
            self._last = key, self.searcher(part.sources, part.fold)
        searcher = self._last[1]
        if part.tuned is not None:
            searcher = replace(searcher, index=searcher.index.with_vectors(TUNED, part.tuned))
        return searcher.propose(part.queries, part.itself, part.candidates, threads, part.hidden)

    def searcher(self, sources: Sequence[str], hidden: int | None) -> Searcher:
        """It has learnt from the matches of all folds but the `hidden` one."""
        index, weights, neighbours = self._index, None, None
        matches = self._matches.take(self._fold[self._matches.queries] != hidden)
        if "map" in sources:
            documents = index.sources["vectors"].arrays["vectors"]
            weights = fit_map(self._encoded["vectors"], documents, matches)
        if "neighbours" in sources:
            neighbours = Neighbours.of(self._encoded, matches, index.size)
        return Searcher(index, weights, neighbours)
