"""Sources with documents that came after the corpus was indexed."""

from collections.abc import Sequence

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...features.primitives.nearest import Nearest, merged, without
from .sources import Encoding, Source, holding


class WithLater(Source):
    """The `later` documents are numbered on from the `size` of the corpus."""

    def __init__(self, source: Source, size: int, later: Encoding, removed: Ints) -> None:
        super().__init__(source.arrays)
        self.source, self.size, self.encoded, self.removed = source, size, later, removed
        self.later = holding(later)

    @classmethod
    def of(cls, source: Source, size: int, more: Encoding, removed: Ints) -> "WithLater":
        """`removed` holds all that are gone, since the first change."""
        from scipy.sparse import vstack

        if not isinstance(source, WithLater):
            return cls(source, size, more, removed)
        both = [source.encoded, more]
        later = np.concatenate(both) if isinstance(more, np.ndarray) else vstack(both, format="csr")
        return cls(source.source, source.size, later, removed)

    def encode(self, queries: Sequence[str]) -> Encoding:
        return self.source.encode(queries)

    def search(self, queries: Encoding, count: int, threads: int) -> Nearest:
        def both(more: int) -> Nearest:
            first = self.source.search(queries, more, threads)
            if not self.encoded.shape[0]:
                return first
            return merged(first, self.later.search(queries, more, threads), self.size)

        return without(both, self.removed, count)

    def scores(self, queries: Encoding, asking: Ints, documents: Ints) -> Floats:
        scores, old = np.empty(len(asking)), documents < self.size
        scores[old] = self.source.scores(queries, asking[old], documents[old])
        scores[~old] = self.later.scores(queries, asking[~old], documents[~old] - self.size)
        return scores

    def vectors_of(self, documents: Ints) -> Floats:
        vectors = np.empty((len(documents), self.encoded.shape[1]), np.float32)
        old = documents < self.size
        vectors[old] = self.source.vectors_of(documents[old])
        vectors[~old] = self.encoded[documents[~old] - self.size]
        return vectors


class WithGuests(WithLater):
    """Each later document exists for one query only, which `hosts` names."""

    def __init__(self, source: Source, size: int, later: Encoding, hosts: Ints) -> None:
        super().__init__(source, size, later, hosts[:0])
        self._hosts = hosts

    def search(self, queries: Encoding, count: int, threads: int) -> Nearest:
        own = Nearest(np.full((queries.shape[0], 1), -1), np.zeros((queries.shape[0], 1)))
        guests = np.arange(len(self._hosts))
        scores = self.later.scores(queries, self._hosts, guests)
        own.documents[self._hosts, 0] = np.where(scores != 0, guests, -1)
        own.scores[self._hosts, 0] = scores
        return merged(self.source.search(queries, count, threads), own, self.size)
