"""Sparse matrices as plain arrays. For one pair, SciPy's checks take longer than the work."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...competition.runtime.arrays import Bools, Floats, Ints
from .ragged import owners

_ENTRIES_AT_ONCE = 500_000


class Entries:
    """The parts of a CSR matrix under SciPy's names. A row's columns are sorted and distinct."""

    def __init__(self, data: Floats, indices: Ints, indptr: Ints, rows: Ints | None = None) -> None:
        self.data, self.indices, self.indptr, self.height = data, indices, indptr, len(indptr) - 1
        if rows is not None:
            self.rows = rows

    @cached_property
    def rows(self) -> Ints:
        """For each entry."""
        return owners(self.indptr)

    @classmethod
    def of(cls, matrix: Any) -> "Entries":
        return cls(matrix.data, matrix.indices, matrix.indptr)

    @classmethod
    def counting(cls, rows: Ints, columns: Ints, height: int) -> "Entries":
        """How often each place is named."""
        places, counts = np.unique((rows.astype(np.int64) << 32) + columns, return_counts=True)
        rows, columns = places >> 32, places.astype(np.int32)
        return cls(counts.astype(float), columns, rows.searchsorted(np.arange(height + 1)), rows)

    def sums(self, values: Floats | None = None) -> Floats:
        """Of each row's entries, or of the `values` in their places."""
        sums = np.bincount(self.rows, self.data if values is None else values, self.height)
        return sums.astype(np.float64, copy=False)

    def where(self, kept: Bools, values: Floats) -> "Entries":
        """With the `values` in place of its own."""
        rows = self.rows[kept]
        indptr = rows.searchsorted(np.arange(self.height + 1))
        return Entries(values[kept], self.indices[kept], indptr, rows)


class Compared(NamedTuple):
    """Pairs of rows of one matrix."""

    left: Entries
    right: Entries
    ours: Ints
    theirs: Ints
    """The places of the shared columns, among the entries of `left` and of `right`."""
    places: tuple[Ints, Ints]
    """Of the entries of `left` and of `right`, among the matrix's own."""

    def products(self, first: Floats, second: Floats | None = None) -> Floats:
        """For each pair, the sum over its shared columns of values for the matrix's entries."""
        values = first[self.places[0][self.ours]]
        values = values if second is None else values * second[self.places[1][self.theirs]]
        sums = np.bincount(self.left.rows[self.ours], values, self.left.height)
        return sums.astype(np.float64, copy=False)

    def unshared(self, values: Floats) -> tuple[Entries, Entries]:
        """What each side has and the other lacks, with these values for the matrix's entries."""
        ours, theirs = np.ones(len(self.places[0]), bool), np.ones(len(self.places[1]), bool)
        ours[self.ours] = theirs[self.theirs] = False
        left, right = values[self.places[0]], values[self.places[1]]
        return self.left.where(ours, left), self.right.where(theirs, right)

    def surplus(self, left: Floats, right: Floats) -> tuple[Entries, Entries]:
        """Given values for each side's entries, what each has more of than the other."""
        more, less = left.copy(), right.copy()
        more[self.ours] -= right[self.theirs]
        less[self.theirs] -= left[self.ours]
        return self.left.where(more > 0, more), self.right.where(less > 0, less)


def compared(matrix: Entries, left: Ints, right: Ints) -> Compared:
    (first, from_first), (second, from_second) = _take(matrix, left), _take(matrix, right)
    asked, known = (
        own.indices if len(left) == 1 else (own.rows << 32) + own.indices for own in (first, second)
    )
    places = known.searchsorted(asked)
    ours = (known.take(places, mode="clip") == asked).nonzero()[0] if len(known) else places[:0]
    return Compared(first, second, ours, places[ours], (from_first, from_second))


def in_parts(matrix: Entries, left: Ints, right: Ints) -> Iterator[Compared]:
    """The pairs in order, in parts of bounded size."""
    sizes = matrix.indptr[1:] - matrix.indptr[:-1]
    step = max(_ENTRIES_AT_ONCE // int(sizes.max(initial=1) or 1), 1)
    for at in range(0, max(len(left), 1), step):
        yield compared(matrix, left[at : at + step], right[at : at + step])


def _take(matrix: Entries, rows: Ints) -> tuple[Entries, Ints]:
    """And where each of their entries is in the `matrix`."""
    if len(rows) == 1:
        start, end = matrix.indptr[rows[0] : rows[0] + 2].tolist()
        own = matrix.data[start:end], matrix.indices[start:end], np.array([0, end - start])
        return Entries(*own, np.zeros(end - start, np.int64)), np.arange(start, end)
    starts, indptr = matrix.indptr[rows], np.zeros(len(rows) + 1, np.int64)
    sizes = matrix.indptr[rows + 1] - starts
    sizes.cumsum(out=indptr[1:])
    places = (starts - indptr[:-1]).repeat(sizes) + np.arange(indptr[-1])
    owner = np.arange(len(rows), dtype=np.int64).repeat(sizes)
    return Entries(matrix.data[places], matrix.indices[places], indptr, owner), places
