"""The pairs of records that are worth comparing: each record's nearest, by several views."""

from collections.abc import Iterator

import numpy as np

from ...competition.runtime.arrays import Ints
from ...features.primitives.counting import Sparse
from ...features.primitives.nearest import SparseIndex
from ...features.primitives.ragged import owners
from .comparing import Comparer

_POSTINGS = 150_000_000
"""For all records together, in each view. A record gets between the next two."""
_FEWEST_POSTINGS, _MOST_POSTINGS = 1500, 30_000
_MOST_FOR_GRAMS = 200_000
"""In a larger table, every run of characters is too common to lead anywhere."""
_ROWS_AT_ONCE = 20_000


def nearest_pairs(comparer: Comparer, count: int) -> Ints:
    """Their sorted codes. With two tables, each pair has a record of both."""
    size, split, codes = comparer.size, comparer.left_size, []
    budget = int(np.clip(_POSTINGS / size, _FEWEST_POSTINGS, _MOST_POSTINGS))
    sides = (
        [(0, size, 0, size)]
        if split == size
        else [(0, split, split, size), (split, size, 0, split)]
    )
    for vectors in _views(comparer):
        for start, end, first, last in sides:
            index = SparseIndex(vectors[first:last], budget)
            for at in range(start, end, _ROWS_AT_ONCE):
                queries = vectors[at : min(at + _ROWS_AT_ONCE, end)]
                found = index.by_rarest_terms(queries, count + (split == size), comparer.threads)
                codes.append(pair_codes(at + owners(found.indptr), first + found.indices))
    return np.unique(np.concatenate(codes))


def pair_codes(first: Ints, second: Ints) -> Ints:
    """One number for a pair in either order. A record with itself is left out."""
    low, high = np.minimum(first, second).astype(np.int64), np.maximum(first, second)
    return np.asarray(((low << 32) + high)[low != high])


def split_codes(codes: Ints) -> tuple[Ints, Ints]:
    return (codes >> 32).astype(np.int32), (codes & 0xFFFFFFFF).astype(np.int32)


def _views(comparer: Comparer) -> Iterator[Sparse]:
    from scipy.sparse import csr_array, hstack

    whole, *fields, _ = comparer.fields
    size = comparer.size
    # Each field counts alike here, however many words it has.
    parts = [whole.words.unit_vectors(whole.codes) * 1.5]
    for field in fields:
        rows = np.flatnonzero(field.codes >= 0)
        rarity = np.log(size / field.counts[field.codes[rows]]) / np.log(size + 1)
        weights = (rarity / len(fields) ** 0.5).astype(np.float32)
        parts.append(csr_array((weights, (rows, field.codes[rows])), (size, len(field.distinct))))
    yield hstack(parts, format="csr")
    if size <= _MOST_FOR_GRAMS:
        yield whole.grams.unit_vectors(whole.codes)
        if fields and fields[0].is_wordy and whole.grams.offsets[-1] > 150 * len(whole.distinct):
            yield fields[0].grams.unit_vectors(fields[0].codes)  # a long body drowns the title
