"""Distances between the vectors of tokens, and between those of texts."""

from dataclasses import dataclass

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.compiled import compiled_sums
from ..primitives.counting import Sparse

UNKNOWN_DISTANCE = float(np.sqrt(2))
"""From a token without a vector to any other: that of two perpendicular unit vectors."""


def unit_rows(vectors: Floats) -> Floats:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(norms > 0, norms, 1), np.float32)


@dataclass(frozen=True)
class TokenDistances:
    """For each pair of rows of two sparse matrices, the distances between their tokens."""

    cells: Floats
    """Each pair's matrix, row by row, one after the other; empty unless asked for."""
    starts: Ints
    nearest_to_first: Floats
    """For each entry of the first matrix, the distance to the closest token of the other text."""
    nearest_to_second: Floats


def token_distances(
    units: Floats, first: Sparse, second: Sparse, *, keep_cells: bool = False
) -> TokenDistances:
    """Euclidean distances of unit vectors. Any token is at 0 from itself, even an unknown one."""
    sizes = np.diff(first.indptr).astype(np.int64) * np.diff(second.indptr)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    cells = np.empty(starts[-1] if keep_cells else 0)
    nearest = np.empty(first.nnz), np.empty(second.nnz)
    ragged = (
        a.astype(np.int32, copy=False) for m in (first, second) for a in (m.indices, m.indptr)
    )
    _squared_distances(units, *ragged, cells, *nearest)  # type: ignore[call-arg]
    return TokenDistances(np.sqrt(cells, out=cells), starts, *map(np.sqrt, nearest))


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
