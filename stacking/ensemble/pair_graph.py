"""Rows as weighted edges between records, and what the other edges say about a pair."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.pairs import Pairs
from ...competition.runtime.arrays import Bools, Floats, Ints
from ...features.primitives.counting import ratio, with_values
from ...features.primitives.terms import dots

_MOST_PATHS = 100
"""Of a record's edges, only the strongest so many are followed to close a triangle."""
_NONE = 0
"""The node of an empty text, which links nothing."""


@dataclass(frozen=True)
class Edges:
    left: Ints
    right: Ints
    """Hashes of the records' texts."""
    weights: Floats
    """From 0 to 1: how surely the two match."""

    @classmethod
    def of(cls, pairs: Pairs, weights: Floats, *, two_tables: bool) -> "Edges":
        """With `two_tables`, equal texts on the two sides are still two records."""
        texts = np.array(list(pairs.texts.raw), object)
        hashes = pd.util.hash_array(texts).view(np.int64)
        left, right = hashes[pairs.left], hashes[pairs.right] + two_tables
        for field in pairs.left_fields[1:]:
            left = left * 31 + hashes[field]
        empty = texts == ""
        return cls(
            np.where(empty[pairs.left], _NONE, left),
            np.where(empty[pairs.right], _NONE, right),
            weights,
        )

    def take(self, rows: Ints | Bools) -> "Edges":
        return Edges(self.left[rows], self.right[rows], self.weights[rows])


def around(asked: Edges, others: Edges, *, triangles: bool) -> dict[str, Floats]:
    """For each asked pair, a summary of the edges at its two ends, but for its own."""
    from scipy.sparse import csr_array

    others = others.take(
        (others.left != _NONE) & (others.right != _NONE) & (others.left != others.right)
    )
    ends = [asked.left, asked.right, others.left, others.right]
    nodes, distinct = pd.factorize(np.concatenate(ends))
    left, right, first, second = np.split(nodes, np.cumsum([len(end) for end in ends[:3]]))
    size = len(distinct)
    codes, places = np.unique(
        np.concatenate([first * size + second, second * size + first]), return_inverse=True
    )
    weights = np.bincount(places, np.tile(others.weights, 2)) / np.bincount(places)
    place = pd.Index(codes).get_indexer(pd.Index(left * size + right))
    own, has_own = np.append(weights, 0)[place], place >= 0

    order = np.lexsort((-weights, codes // size))
    (node, partner), weights = np.divmod(codes[order], size), weights[order]
    rank = np.arange(len(node)) - np.searchsorted(node, node)
    best, runner_up, total = (
        np.bincount(node, weights * kept, size) for kept in (rank == 0, rank == 1, 1)
    )
    found: dict[str, Any] = {"pair": np.where(has_own, own, 0.5)}
    for side, end in (("left", left), ("right", right)):
        found[f"{side}_best"] = np.where(has_own & (own == best[end]), runner_up[end], best[end])
        found[f"{side}_sum"] = np.log1p((total[end] - own).clip(min=0))
        found[f"{side}_count"] = np.log1p(np.bincount(node, minlength=size)[end] - has_own)
    found["best"] = np.maximum(found["left_best"], found["right_best"])
    if triangles:
        kept = rank < _MOST_PATHS
        strong = csr_array((weights[kept], (node[kept], partner[kept])), shape=(size, size))
        every = with_values(strong, np.ones(strong.nnz))
        paths, both = dots(every, left, every, right), dots(strong, left, strong, right)
        either = dots(strong, left, every, right) + dots(every, left, strong, right) - 2 * both
        found |= {"paths": np.log1p(paths), "both": ratio(both, paths), "one": ratio(either, paths)}
    return found


def outranked(edges: Edges, accepted: Bools) -> Bools:
    """The accepted rows that lose a record when, the best first, each takes its two."""
    partners: dict[int, int] = {}
    lost, rows = np.zeros(len(accepted), bool), np.flatnonzero(accepted)
    for row in rows[
        np.lexsort((edges.right[rows], edges.left[rows], -edges.weights[rows]))
    ].tolist():
        left, right = int(edges.left[row]), int(edges.right[row])
        wanted = {left: right, right: left}
        wanted.pop(_NONE, None)
        lost[row] = any(partners.get(one, other) != other for one, other in wanted.items())
        partners |= {} if lost[row] else wanted
    return lost
