"""Word mover's distance (Kusner, Sun, Kolkin and Weinberger, 2015) and its lower bounds."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any, ClassVar

import numpy as np

from ...competition.dataset.pairs import Level
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.lone_module import import_alone
from ..batch import Batch, Columns
from ..comparison import Compare
from ..embeddings.distances import (
    UNKNOWN_DISTANCE,
    TokenDistances,
    row_distances,
    token_distances,
    unit_rows,
)
from ..embeddings.sif import embed
from ..family import Layout, State, Training
from ..primitives.counting import ratio
from ..primitives.entries import Compared, Entries
from ..vector_family import VectorComparison, VectorMeasures, token_vectors

_ITERATIONS = 10**9
"""Beyond reach for texts of the length that is read. At its limit POT would give a wrong value."""
_SMALL = 150
_ONE_AT_A_TIME = Lock()
"""Problems of few cells take microseconds, so threads would only fight over the GIL."""


class Wmd(VectorComparison):
    """The least distance that one text's tokens must travel to become the other's.

    Token vectors have length 1, as in gensim. An unknown token is at 0 from itself and at √2 from
    any other; an empty text is at √2 from any text that is not empty.
    """

    measures: ClassVar = {
        "exact": "Word mover's distance, solved by POT",
        "relaxed_left": "A lower bound: each left token moves to its nearest right token",
        "relaxed_right": "The same from right to left",
        "relaxed": "The greater of those two",
        "centroid": "Another lower bound: the distance of the mean unit vectors",
    }

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return not layout.several_fields

    @classmethod
    def defaults(cls, layout: Layout) -> VectorMeasures:
        return VectorMeasures(word=("exact", "relaxed"), fields=("both",))

    def fit(self, training: Training) -> State:
        return {
            spec.level: unit_rows(token_vectors(training, spec, self.options.min_texts))
            for spec in self.vectors()
        }

    def prepare(self, batch: Batch, level: Level, state: State) -> Compare:
        counts, units = batch.counts(level, cut=True), state[level]
        kinds = {name.partition("_")[0] for name in self.wanted[level]}
        centroids = embed(counts.entries, units) if "centroid" in kinds else None
        solve = _solver() if "exact" in kinds else None

        def compare(left: Ints, right: Ints) -> Columns:
            both, columns = counts.compared(left, right), {}
            first, second = both.left, both.right
            if solve is not None:
                columns["exact"] = _exact(units, both, solve)
            if "relaxed" in kinds:
                bounds = _relaxed(token_distances(units, first, second), first, second)
                columns |= {"relaxed_left": bounds[0], "relaxed_right": bounds[1]}
                columns["relaxed"] = np.maximum(*bounds)
            if centroids is not None:
                columns["centroid"] = row_distances(centroids, left, centroids, right)["euclidean"]
            return columns

        return compare


def _relaxed(distances: TokenDistances, first: Entries, second: Entries) -> tuple[Floats, Floats]:
    return (
        ratio(first.sums(first.data * distances.nearest_to_first), first.sums()),
        ratio(second.sums(second.data * distances.nearest_to_second), second.sums()),
    )


def _exact(units: Floats, both: Compared, solve: Callable[..., Any]) -> Floats:
    """The distances are a metric, so weight that both texts give a token can stay where it is.

    Only the surplus moves, which makes the problems smaller. Multiplying each text's counts by the
    other's length keeps the weights whole numbers, so that they cancel and balance exactly.
    """
    first, second = both.left, both.right
    first_size, second_size = first.sums(), second.sums()
    supply, demand = both.surplus(
        first.data * second_size[first.rows], second.data * first_size[second.rows]
    )
    distances = token_distances(units, supply, demand, keep_cells=True)
    # With a single token on one side there is only one way to move, and the bound is exact.
    costs = np.maximum(*_relaxed(distances, supply, demand)) * supply.sums()
    rows = np.flatnonzero(np.minimum(np.diff(supply.indptr), np.diff(demand.indptr)) > 1)
    edges = (supply.indptr, demand.indptr, distances.starts)
    spans = zip(*(edge[rows + end].tolist() for edge in edges for end in (0, 1)), strict=True)
    sources, sinks, cells = supply.data, demand.data, distances.cells
    problems = (
        (sources[a0:a1], sinks[b0:b1], cells[c0:c1].reshape(a1 - a0, -1))
        for a0, a1, b0, b1, c0, c1 in spans
    )
    with _ONE_AT_A_TIME if len(cells) < _SMALL * len(costs) else nullcontext():
        costs[rows] = [solve(a, b, matrix, _ITERATIONS, 1)[1] for a, b, matrix in problems]
    one_empty = (first_size == 0) != (second_size == 0)
    return np.where(one_empty, UNKNOWN_DISTANCE, ratio(costs, first_size * second_size))


@cache
def _solver() -> Any:
    """POT's network simplex, without the checks in `ot.emd2` that take most of its time."""

    def dist(*given: Any, **options: Any) -> Any:  # for POT's other solvers, which share the module
        return import_module("ot.utils").dist(*given, **options)

    return import_alone("ot.lp.emd_wrap", {"ot.utils": {"dist": dist}}).emd_c
