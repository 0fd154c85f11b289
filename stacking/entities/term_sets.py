"""Texts as sets of terms with their rarities, and what two of them share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.compiled import compiled
from ...features.primitives.counting import Sparse


class TermOverlap(NamedTuple):
    cosine: Floats
    contained: Floats
    """The share of the shorter text that the other has, by rarity."""
    shared: Floats
    """The sum of the shared terms' rarities."""


@dataclass(frozen=True)
class TermSets:
    offsets: Ints
    terms: Ints
    """Sorted within each text."""
    rarity: Floats
    """For each term, minus the log of the share of rows that have it."""

    @classmethod
    def of(cls, counts: Sparse, rows: Ints | None = None) -> "TermSets":
        """`rows` says in how many rows each text stands."""
        counts.sum_duplicates()
        rows = np.ones(counts.shape[0]) if rows is None else rows
        used = np.zeros(counts.shape[1], bool)
        used[counts.indices] = True
        terms = (np.cumsum(used, dtype=np.int32) - 1)[counts.indices]
        offsets = counts.indptr.astype(np.int64)
        having = _add_up(offsets, terms, rows.astype(float), int(used.sum()))
        return cls(offsets, terms, np.log((rows.sum() + 1) / having).astype(np.float32))

    def overlap(self, ours: Ints, theirs: Ints) -> TermOverlap:
        shared, squares = _shared(self.offsets, self.terms, self.rarity, ours, theirs)
        sums, lengths = self._totals
        smaller = np.minimum(sums[ours], sums[theirs])
        return TermOverlap(squares / (lengths[ours] * lengths[theirs]), shared / smaller, shared)

    def unit_vectors(self, texts: Ints) -> Sparse:
        """The number -1 gives an empty row."""
        from scipy.sparse import csr_array

        values = self.rarity[self.terms] / np.repeat(self._totals[1], np.diff(self.offsets))
        offsets = np.append(self.offsets, self.offsets[-1])
        return csr_array((values, self.terms, offsets), (len(offsets) - 1, len(self.rarity)))[texts]

    @cached_property
    def _totals(self) -> Sequence[Floats]:
        every = np.arange(len(self.offsets) - 1, dtype=np.int32)
        sums, squares = _shared(self.offsets, self.terms, self.rarity, every, every)
        return sums.clip(1e-6), np.sqrt(squares.clip(1e-12))


@compiled
def _add_up(offsets: Any, terms: Any, rows: Any, size: int) -> Any:
    having = np.zeros(size)
    for text in range(len(rows)):
        for at in range(offsets[text], offsets[text + 1]):
            having[terms[at]] += rows[text]
    return having


@compiled
def _shared(offsets: Any, terms: Any, rarity: Any, ours: Any, theirs: Any) -> Any:
    sums, squares = np.zeros(len(ours), np.float32), np.zeros(len(ours), np.float32)
    marks, marked = np.zeros(len(rarity), np.float32), -1
    for pair in range(len(ours)):
        if ours[pair] != marked:
            if marked >= 0:
                for at in range(offsets[marked], offsets[marked + 1]):
                    marks[terms[at]] = 0
            marked = ours[pair]
            for at in range(offsets[marked], offsets[marked + 1]):
                marks[terms[at]] = rarity[terms[at]]
        total = square = np.float32(0)
        for at in range(offsets[theirs[pair]], offsets[theirs[pair] + 1]):
            weight = marks[terms[at]]
            total += weight
            square += weight * weight
        sums[pair], squares[pair] = total, square
    return sums, squares
