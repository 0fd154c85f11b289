"""Sparse counts of tokens and n-grams, and how rare each is in the training texts."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.pairs import Tokens
from ...competition.runtime.arrays import Floats, Ints
from .entries import Compared, Entries, compared
from .ragged import owners

Sparse = Any
"""A `scipy.sparse.csr_array`."""

RARE = 2
"""What occurs in this many training texts or fewer weighs as much as what was never seen.

A training text always contains its own words and a new text does not. Without the floor the two
would get different values, and a model would learn the difference.
"""

_FEW_TEXTS, _FEW_TOKENS, _FEW_PAIRS = 32, 3000, 100
_MOST_SHARED = 4
"""Many pairs of long texts also come as a few at a time."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Counts:
    """A row per text and a column per n-gram. For n = 1 the column is the token's id."""

    entries: Entries
    keys: Ints
    """A 64-bit name for each column. For known tokens it is the same in every split."""
    _compared: dict[tuple[int, ...], Compared] = field(default_factory=dict)

    def compared(self, left: Ints, right: Ints) -> Compared:
        """Of these pairs of texts. For a few, the families share it."""
        if len(left) > _FEW_PAIRS:
            return compared(self.entries, left, right)
        key = *left.tolist(), *right.tolist()
        found = self._compared.get(key) or compared(self.entries, left, right)
        if len(self._compared) < _MOST_SHARED:
            self._compared[key] = found
        return found

    @cached_property
    def matrix(self) -> Sparse:
        from scipy.sparse import csr_array

        own = self.entries
        parts = own.data, own.indices, own.indptr.astype(own.indices.dtype, copy=False)
        return csr_array(parts, shape=(own.height, len(self.keys)))

    @cached_property
    def present(self) -> Sparse:
        return with_values(self.matrix, np.ones(self.matrix.nnz))


def count(tokens: Tokens, n: int = 1, *, known_only: bool = False) -> Counts:
    if len(tokens) <= _FEW_TEXTS and len(tokens.ids) <= _FEW_TOKENS and not known_only:
        return _count_few(tokens, n)
    from scipy.sparse import csr_array

    columns, offsets = tokens.ids, tokens.offsets
    keys = np.arange(len(tokens.vocabulary), dtype=np.uint64)
    if n > 1 or known_only:
        texts = owners(offsets)
        starts = max(len(columns) - n + 1, 0)
        wanted, hashes = texts[:starts] == texts[n - 1 :], np.zeros(starts, np.uint64)
        for step in range(n):
            ids = columns[step : step + starts]
            hashes = hashes * _MULTIPLIER + ids.astype(np.uint64)
            if known_only:
                wanted &= ids < tokens.known
        offsets = np.concatenate([[0], np.bincount(texts[:starts][wanted], None, len(tokens))])
        offsets = offsets.cumsum()
        columns, keys = (columns[wanted], keys) if n == 1 else pd.factorize(hashes[wanted])
    index = np.int32 if len(columns) < 2**31 else np.int64
    parts = np.ones(len(columns)), columns.astype(index), offsets.astype(index)
    matrix = csr_array(parts, shape=(len(tokens), len(keys)))
    matrix.sum_duplicates()
    return Counts(Entries.of(matrix), keys)


def _count_few(tokens: Tokens, n: int) -> Counts:
    """The same counts, without SciPy."""
    keys = hashes = tokens.ids.astype(np.uint64)
    for step in range(1, n):
        keys = keys[:-1] * _MULTIPLIER + hashes[step:]
    grams, numbers = keys.tolist(), dict[int, int]()
    counts, columns, indptr = list[int](), list[int](), [0]
    for start, end in pairwise(tokens.offsets.tolist()):
        own = grams[start : max(end - n + 1, start)]
        found = Counter(own if n == 1 else [numbers.setdefault(g, len(numbers)) for g in own])
        columns += sorted(found)
        counts += map(found.__getitem__, columns[indptr[-1] :])
        indptr.append(len(columns))
    entries = Entries(np.array(counts, float), np.array(columns, np.int32), np.array(indptr))
    if n == 1:
        return Counts(entries, np.arange(len(tokens.vocabulary), dtype=np.uint64))
    return Counts(entries, np.array(list(numbers), np.uint64))


def texts_with(counts: Counts) -> Ints:
    """For each column, the number of texts in which it occurs."""
    return np.bincount(counts.entries.indices, minlength=len(counts.keys))


def texts_having(tokens: Tokens) -> Ints:
    """For each known token, the number of texts in which it occurs."""
    return texts_with(count(tokens))[: tokens.known]


def fit_idf(tokens: Tokens, n: int, name: str) -> dict[str, Any]:
    """Smoothed inverse document frequencies, as the entries of a state that `idf` looks up."""
    counts = count(tokens, n, known_only=True)
    texts = texts_with(counts)
    common = np.flatnonzero(texts > RARE)
    common = common[np.argsort(counts.keys[common])]
    weights = np.log((1 + max(len(tokens), RARE)) / (1 + np.append(texts[common], RARE))) + 1
    return {f"{name}.keys": counts.keys[common], f"{name}.idf": weights}


def idf(state: Any, name: str, counts: Counts) -> Floats:
    """The weight of each column of `counts`."""
    return _idf_of(state, name, counts.keys)


def entry_idf(state: Any, name: str, counts: Counts) -> Floats:
    """The weight of each entry of `counts`. A few texts have fewer of those than columns."""
    columns = counts.entries.indices
    if len(columns) < len(counts.keys):
        return _idf_of(state, name, counts.keys[columns])
    return idf(state, name, counts)[columns]


def _idf_of(state: Any, name: str, wanted: Ints) -> Floats:
    keys, weights = state[f"{name}.keys"], state[f"{name}.idf"]
    places = keys.searchsorted(wanted)
    found = keys.take(places, mode="clip") == wanted if len(keys) else places < 0
    return np.asarray(weights[np.where(found, places, -1)])


def tfidf(counts: Counts, weights: Floats) -> Sparse:
    """(1 + log count) times the column's weight, each row scaled to length 1."""
    return with_values(counts.matrix, unit_values(counts.entries, weights[counts.entries.indices]))


def unit_values(counts: Entries, weights: Floats) -> Floats:
    """The values of `tfidf`, given each entry's weight."""
    values = (1 + np.log(counts.data)) * weights
    return np.asarray(values / np.sqrt(counts.sums(values**2))[counts.rows])


def with_values(matrix: Sparse, values: Floats) -> Sparse:
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_sums(matrix: Sparse, values: Floats | None = None) -> Floats:
    """The sum of each row's entries, or of the `values` in their places."""
    values = matrix.data if values is None else values
    return np.bincount(owners(matrix.indptr), values, len(matrix.indptr) - 1).astype(np.float64)


def spread(matrix: Sparse, per_row: Floats) -> Floats:
    """One value per row as one value per entry."""
    return np.repeat(per_row, np.diff(matrix.indptr))


def ratio(top: Any, bottom: Any) -> Floats:
    """0 where `bottom` is 0."""
    if isinstance(bottom, np.ndarray) and bottom.size == 1 and bottom:
        return np.asarray(top / bottom)
    return np.asarray(np.where(bottom != 0, top / np.where(bottom != 0, bottom, 1), 0.0))
