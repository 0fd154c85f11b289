"""The documents with the highest product with each query, at a bounded cost per query."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.cores import in_threads
from .counting import Sparse, with_values
from .ragged import owners
from .terms import dots

_POSTINGS = 60_000
"""A query's rarest terms are followed until they have led to so many documents."""
_SPARE = 20
"""So many more than are wanted are then scored on all terms."""
_QUERIES_AT_ONCE = 1000


class Nearest(NamedTuple):
    """Both of the shape (queries, count), the best first. Where there are too few, -1 and 0."""

    documents: Ints
    scores: Floats


class SparseIndex:
    """Exact for a few thousand documents. Beyond, it may miss one that shares only common terms."""

    def __init__(self, documents: Sparse, budget: int | None = None) -> None:
        """`budget` is how many documents a query's terms may lead to."""
        self.documents, self._by_term = documents, _as_matrix(documents.T)
        self._budget = budget or _POSTINGS
        self.postings = np.diff(self._by_term.indptr)

    def search(self, queries: Sparse, count: int, threads: int = 1) -> Nearest:
        """A query's result does not depend on the other queries."""
        if queries.shape[0] <= _QUERIES_AT_ONCE:
            return self._search(queries, count)
        starts = range(0, queries.shape[0], _QUERIES_AT_ONCE)
        parts = in_threads(
            lambda at: self._search(queries[at : at + _QUERIES_AT_ONCE], count), starts, threads
        )
        return Nearest(*map(np.concatenate, zip(*parts, strict=True)))

    def by_rarest_terms(self, queries: Sparse, count: int, threads: int = 1) -> Sparse:
        """Each query's `count` highest products over the terms within the budget."""
        from sparse_dot_topn import sp_matmul_topn

        fewer = _as_matrix(self._rarest_terms(queries))
        return sp_matmul_topn(fewer, self._by_term, count, n_threads=threads)

    def _search(self, queries: Sparse, count: int) -> Nearest:
        found = self.by_rarest_terms(queries, count + _SPARE)
        asking = owners(found.indptr)
        scores = dots(queries, asking, self.documents, found.indices)
        return best_of(asking, found.indices, scores, queries.shape[0], count)

    def _rarest_terms(self, queries: Sparse) -> Sparse:
        asking, postings = owners(queries.indptr), self.postings[queries.indices]
        order = np.lexsort((postings, asking))
        spent = np.cumsum(postings[order], dtype=np.int64) - postings[order]
        kept = np.zeros(queries.nnz, bool)
        kept[order] = spent - spent[queries.indptr[asking]] < self._budget
        fewer = with_values(queries, queries.data * kept).copy()
        fewer.eliminate_zeros()
        return fewer


class NarrowIndex(SparseIndex):
    """For a few documents, at a cost that does not grow with the number of possible terms."""

    def __init__(self, documents: Sparse) -> None:
        self._terms = np.unique(documents.indices)
        super().__init__(self._narrowed(documents))

    def search(self, queries: Sparse, count: int, threads: int = 1) -> Nearest:
        return super().search(self._narrowed(queries), count, threads)

    def _narrowed(self, rows: Sparse) -> Sparse:
        columns = np.searchsorted(self._terms, rows.indices)
        known = np.append(self._terms, -1)[columns] == rows.indices
        places = owners(rows.indptr)[known], columns[known]
        return type(rows)((rows.data[known], places), (rows.shape[0], len(self._terms) + 1))


@dataclass(frozen=True)
class ChangedIndex:
    """An index with `later` documents, which are numbered on, and without the `removed` ones."""

    first: SparseIndex
    later: Sparse
    removed: Ints

    @classmethod
    def of(cls, index: "SparseIndex | ChangedIndex", more: Sparse, gone: Ints) -> "ChangedIndex":
        from scipy.sparse import vstack

        if isinstance(index, SparseIndex):
            return cls(index, more, gone)
        later = vstack([index.later, more], format="csr")
        return cls(index.first, later, np.append(index.removed, gone))

    def search(self, queries: Sparse, count: int, threads: int = 1) -> Nearest:
        def both(more: int) -> Nearest:
            first, later = (own.search(queries, more, threads) for own in (self.first, self._later))
            return merged(first, later, self.first.documents.shape[0])

        return without(both, self.removed, count)

    @cached_property
    def _later(self) -> SparseIndex:
        return NarrowIndex(self.later)


def without(search: Callable[[int], Nearest], removed: Ints, count: int) -> Nearest:
    """The `count` best that are not `removed`. `search` is asked for as many as that takes."""
    spare = min(len(removed), count // 4 + 2)
    while True:
        found = search(count + spare)
        gone = np.isin(found.documents, removed)
        if not ((gone.sum(axis=1) > spare) & (found.documents[:, -1] >= 0)).any():
            break
        spare = min(len(removed), 4 * spare)
    queries, at = np.nonzero((found.documents >= 0) & ~gone)
    return best_of(
        queries, found.documents[queries, at], found.scores[queries, at], len(gone), count
    )


def merged(first: Nearest, second: Nearest, start: int) -> Nearest:
    """As many as `first` holds. The documents of `second` are numbered from `start`."""
    later = np.where(second.documents >= 0, second.documents + start, -1)
    documents, scores = (
        np.hstack([first.documents, later]),
        np.hstack([first.scores, second.scores]),
    )
    queries, at = np.nonzero(documents >= 0)
    return best_of(queries, documents[queries, at], scores[queries, at], *first.documents.shape)


def _as_matrix(array: Sparse) -> Sparse:
    """sparse_dot_topn takes no sparse arrays, and one type of index for both factors."""
    from scipy.sparse import csr_matrix

    rows = array.tocsr()
    parts = rows.data.astype(np.float32, copy=False), rows.indices.astype(np.int32, copy=False)
    return csr_matrix((*parts, rows.indptr.astype(np.int32, copy=False)), rows.shape)


def best_of(queries: Ints, documents: Ints, scores: Floats, total: int, count: int) -> Nearest:
    """Of scored pairs, those with each of `total` queries' highest scores."""
    order = np.lexsort((documents, -scores, queries))
    place = np.arange(len(order)) - np.searchsorted(queries[order], queries[order])
    order, place = order[place < count], place[place < count]
    best = Nearest(np.full((total, count), -1), np.zeros((total, count), np.float32))
    best.documents[queries[order], place] = documents[order]
    best.scores[queries[order], place] = scores[order]
    return best
