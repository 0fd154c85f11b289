"""Distances between the vectors of tokens, and between those of texts."""

from dataclasses import dataclass

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.compiled import compiled_sums, spares_numba
from ..primitives.entries import Entries

UNKNOWN_DISTANCE = float(np.sqrt(2))
"""From a token without a vector to any other: that of two perpendicular unit vectors."""
_FEW_CELLS = 20_000


def unit_rows(vectors: Floats) -> Floats:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(norms > 0, norms, 1), np.float32)


@dataclass(frozen=True)
class TokenDistances:
    """For each pair of rows of two sparse matrices, the distances between their tokens."""

    cells: Floats
    """Each pair's matrix, row by row, one after the other; it may be empty unless asked for."""
    starts: Ints
    nearest_to_first: Floats
    """For each entry of the first matrix, the distance to the closest token of the other text."""
    nearest_to_second: Floats


def token_distances(
    units: Floats, first: Entries, second: Entries, *, keep_cells: bool = False
) -> TokenDistances:
    """Euclidean distances of unit vectors. Any token is at 0 from itself, even an unknown one."""
    size = len(first.data) * len(second.data)
    if first.height == 1 and spares_numba(1) and 0 < size <= _FEW_CELLS:
        found = np.sqrt(_squares_of_one(units, first.indices, second.indices), dtype=float)
        return TokenDistances(found.ravel(), np.array([0, size]), found.min(1), found.min(0))
    ours, theirs = (own.indptr[1:] - own.indptr[:-1] for own in (first, second))
    starts = np.zeros(len(ours) + 1, np.int64)
    np.cumsum(ours.astype(np.int64) * theirs, out=starts[1:])
    cells = np.empty(starts[-1] if keep_cells else 0)
    nearest = np.full(len(first.data), 2.0), np.full(len(second.data), 2.0)
    if spares_numba(len(ours)) and starts[-1] <= _FEW_CELLS:
        for pair in np.flatnonzero(ours * theirs).tolist():
            a, b = (slice(*own.indptr[pair : pair + 2]) for own in (first, second))
            squares = _squares_of_one(units, first.indices[a], second.indices[b])
            nearest[0][a], nearest[1][b] = squares.min(axis=1), squares.min(axis=0)
            if keep_cells:
                cells[starts[pair] : starts[pair + 1]] = squares.ravel()
    else:
        ragged = (
            a.astype(np.int32, copy=False) for m in (first, second) for a in (m.indices, m.indptr)
        )
        _squared_distances(units, *ragged, cells, *nearest)  # type: ignore[call-arg, arg-type]
    return TokenDistances(np.sqrt(cells, out=cells), starts, *map(np.sqrt, nearest))


def _squares_of_one(units: Floats, first: Ints, second: Ints) -> Floats:
    """As `_squared_distances`, for one pair."""
    ours, theirs = units.take(first, 0, mode="clip"), units.take(second, 0, mode="clip")
    gaps = ours[:, None] - theirs
    squares = np.einsum("ijk,ijk->ij", gaps, gaps)
    squares[np.einsum("ik,jk->ij", ours, theirs) == 0] = 2
    squares[first[:, None] == second] = 0
    return np.asarray(squares)


@compiled_sums
def _squared_distances(
    units: Floats,
    first: Ints,
    first_offsets: Ints,
    second: Ints,
    second_offsets: Ints,
    cells: Floats,
    nearest_to_first: Floats,
    nearest_to_second: Floats,
) -> None:
    zeros, cell = len(units) - 1, 0
    for pair in range(len(first_offsets) - 1):
        a0, a1 = first_offsets[pair], first_offsets[pair + 1]
        b0, b1 = second_offsets[pair], second_offsets[pair + 1]
        for b in range(b0, b1):
            nearest_to_second[b] = np.inf if a1 > a0 else 2.0
        for a in range(a0, a1):
            u, nearest = min(first[a], zeros), np.inf if b1 > b0 else 2.0
            for b in range(b0, b1):
                v, square = min(second[b], zeros), 0.0
                if first[a] != second[b]:
                    total, dot = np.float32(0), np.float32(0)
                    for k in range(units.shape[1]):
                        total += (units[u, k] - units[v, k]) * (units[u, k] - units[v, k])
                        dot += units[u, k] * units[v, k]
                    # A row of zeros has a dot product of 0 with everything, so it counts as
                    # perpendicular. Otherwise the differences are more precise than 2 - 2 dot.
                    square = 2.0 if dot == 0 else float(total)
                if len(cells):
                    cells[cell] = square
                    cell += 1
                nearest = min(nearest, square)
                nearest_to_second[b] = min(nearest_to_second[b], square)
            nearest_to_first[a] = nearest


def row_distances(first: Floats, left: Ints, second: Floats, right: Ints) -> dict[str, Floats]:
    """Cosine, Euclidean and Manhattan of `first[left]` and `second[right]`, without the copies."""
    out = np.zeros((3, len(left)))
    first, second = (np.ascontiguousarray(m, np.float32) for m in (first, second))
    if spares_numba(len(left)):
        a, b = first[left].astype(float), second[right].astype(float)
        dot, *squares = np.einsum("nij,nij->ni", [a, a, b, a - b], [b, a, b, a - b])
        np.divide(dot, np.sqrt(squares[0] * squares[1]), out=out[0], where=dot != 0)
        out[1], out[2] = np.sqrt(squares[2]), abs(a - b).sum(axis=1)
    else:
        _row_distances(first, left.astype(np.int32), second, right.astype(np.int32), out)
    return dict(zip(("cosine", "euclidean", "manhattan"), out, strict=True))


@compiled_sums
def _row_distances(first: Floats, left: Ints, second: Floats, right: Ints, out: Floats) -> None:
    for row in range(len(left)):
        dot = first_square = second_square = square = absolute = 0.0
        for k in range(first.shape[1]):
            a, b = np.float64(first[left[row], k]), np.float64(second[right[row], k])
            dot += a * b
            first_square += a * a
            second_square += b * b
            square += (a - b) * (a - b)
            absolute += abs(a - b)
        if dot != 0:
            out[0, row] = dot / np.sqrt(first_square * second_square)
        out[1, row], out[2, row] = np.sqrt(square), absolute
