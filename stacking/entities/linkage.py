"""Average linkage on a sparse graph, so that one wrong link cannot chain two clusters."""

import numpy as np
import pandas as pd

from ...competition.folds.overlap import components
from ...competition.runtime.arrays import Bools, Floats, Ints
from .blocking import pair_codes

SAMPLE = 40
"""So many of the pairs between two clusters stand for all. Of fewer, a missing one counts 0."""
LARGE = 30
"""A cluster of more records has only a sample of its pairs compared."""

_FOR_EACH = 8
"""So many of a record's pairs with a larger cluster stand for all."""
_LOWEST = 0.05
_NEIGHBOURS = 3
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def merge_heights(
    start: Ints, first: Ints, second: Ints, chances: Floats, entity: Ints | None = None
) -> Floats:
    """For each pair, the mean chance between its two records' clusters when those merged, or 0.

    `start` gives each record's cluster to begin with. A pair whose chance is minus infinity never
    merges, nor do records of two different `entity` numbers above 0.
    """
    heights = (start[first] == start[second]).astype(np.float32)
    count, linked = int(start.max()) + 1, chances > _LOWEST
    part = components(start[first[linked]], start[second[linked]], count)[start]
    rows = np.flatnonzero((part[first] == part[second]) & (heights == 0))
    ours, theirs, edge = start[first[rows]], start[second[rows]], np.arange(len(rows))
    sums: np.ndarray = chances[rows]
    seen: np.ndarray = np.ones(len(rows))
    sizes, ceiling = np.bincount(start).astype(float), np.ones(count)
    named = np.zeros(count, np.int64)
    if entity is not None:
        np.maximum.at(named, start, entity)
    while len(ours):
        places, codes = pd.factorize(pair_codes(ours, theirs))
        edge, sums, seen = places[edge], np.bincount(places, sums), np.bincount(places, seen)
        ours, theirs = codes >> 32, codes & 0xFFFFFFFF
        fewer, more = np.sort([sizes[ours], sizes[theirs]], axis=0)
        means = sums / np.maximum(seen, (fewer * more.clip(max=_FOR_EACH)).clip(max=SAMPLE))
        means[named[ours] * named[theirs] > 0] = 0
        merging = _mutually_best(ours, theirs, means, count)
        kept, gone = ours[merging], theirs[merging]
        ceiling[kept] = np.minimum(means[merging], np.minimum(ceiling[kept], ceiling[gone]))
        heights[rows[merging[edge]]] = ceiling[ours[edge[merging[edge]]]]
        sizes[kept] += sizes[gone]
        named[kept] += named[gone]
        # A cluster that no other is near enough to will never have one.
        is_open, renamed = np.zeros(count, bool), np.arange(count)
        is_open[ours[means > _LOWEST]] = is_open[theirs[means > _LOWEST]] = True
        renamed[gone] = kept
        left = ~merging & is_open[ours] & is_open[theirs]
        rows, edge = rows[left[edge]], (np.cumsum(left) - 1)[edge[left[edge]]]
        ours, theirs, sums, seen = (
            renamed[ours[left]],
            renamed[theirs[left]],
            sums[left],
            seen[left],
        )
    return np.asarray(heights)


def clusters_at(start: Ints, first: Ints, second: Ints, joined: Bools) -> Ints:
    return components(start[first[joined]], start[second[joined]], int(start.max()) + 1)[start]


def pairs_to_check(cluster: Ints, first: Ints, second: Ints, chances: Floats) -> Ints:
    """The codes of the pairs within small clusters, and of some between neighbouring ones."""
    sizes, across = np.bincount(cluster), cluster[first] != cluster[second]
    near = pd.DataFrame({"chance": chances[across]})
    near["a"], near["b"] = cluster[first[across]], cluster[second[across]]
    near = pd.concat([near, near.rename(columns={"a": "b", "b": "a"})])
    near = near.groupby(["a", "b"]).sum().reset_index()
    near = near.sort_values("chance", ascending=False, kind="stable").groupby("a").head(_NEIGHBOURS)
    codes = np.unique(pair_codes(near["a"].to_numpy(), near["b"].to_numpy()))
    small = np.flatnonzero((sizes > 2) & (sizes <= LARGE))
    ours, theirs = np.append(codes >> 32, small), np.append(codes & 0xFFFFFFFF, small)
    every = sizes[ours] * sizes[theirs]
    wanted = np.where(ours == theirs, every, np.minimum(every, SAMPLE))
    owner = np.repeat(np.arange(len(ours)), wanted)
    number = np.arange(len(owner)) - np.repeat(np.cumsum(wanted) - wanted, wanted)
    drawn = np.random.default_rng(0).integers(every[owner])
    row, column = np.divmod(
        np.where(wanted[owner] < every[owner], drawn, number), sizes[theirs[owner]]
    )
    members, starts = np.argsort(cluster, kind="stable"), np.cumsum(sizes) - sizes
    return np.unique(
        pair_codes(members[starts[ours[owner]] + row], members[starts[theirs[owner]] + column])
    )


def _mutually_best(ours: Ints, theirs: Ints, means: Floats, count: int) -> Bools:
    """Ties are broken as if by chance, so that a clique halves in every round."""
    noise = ((ours << 32) + theirs).astype(np.uint64) * _SCRAMBLE >> np.uint64(11)
    merit, best = means.round(3) + noise / 2**53 * 1e-4, np.zeros(count)
    merit[means <= _LOWEST] = -1
    np.maximum.at(best, ours, merit)
    np.maximum.at(best, theirs, merit)
    return np.asarray((merit == best[ours]) & (merit == best[theirs]))
