"""Deduplicating one table: the pairs' chances become clusters."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...competition.folds.overlap import components
from ...competition.runtime.arrays import Floats, Ints
from .comparing import Comparer
from .graph import Known, PairGraph
from .linkage import LARGE, clusters_at, merge_heights, pairs_to_check
from .pair_model import PairModel
from .resolver import FEWEST_MATCHES, SURE, Guess, Resolution, Resolver, calibrated_shift

_WIDENINGS = 2
_PROMISING = 0.3
_USUAL_THRESHOLD = -0.3


class Clusters(Resolver):
    neighbours = 10

    def widened(self, graph: PairGraph, comparer: Comparer, model: PairModel) -> PairGraph:
        """A record's nearest are only some of a large cluster."""
        chances = _chances(model.margins(graph.agreement))
        for _ in range(_WIDENINGS):
            heights = merge_heights(graph.units, graph.first, graph.second, chances)
            cluster = clusters_at(graph.units, graph.first, graph.second, heights > 0.5)
            is_large, near = np.bincount(cluster)[cluster] > LARGE, chances > _PROMISING
            units = pd.factorize(np.where(is_large, graph.size + cluster, np.arange(graph.size)))[0]
            codes = pairs_to_check(cluster, graph.first[near], graph.second[near], chances[near])
            more = PairGraph.of(comparer, np.setdiff1d(codes, graph.codes, assume_unique=True))
            graph = replace(graph + more, units=units)
            chances = np.append(chances, _chances(model.margins(more.agreement)))
        return graph

    def guess(self, graph: PairGraph, first: PairModel, known: Known) -> Guess:
        """Pairs within a cluster teach what matches look like that agree in little."""
        rows, judged = np.arange(len(graph)), np.flatnonzero(known.judged)
        labelled = graph.agreement, judged, known.labels[judged] == 1
        model = first.adjusted(*labelled)
        matches = self.resolve(graph, model.margins(graph.agreement), 0, known).margins > 0
        if min(matches.sum(), (~matches).sum()) >= FEWEST_MATCHES:
            model = PairModel.fit(graph.agreement, rows, matches).adjusted(*labelled)
        return Guess(model, rows, matches)

    def threshold(self, graph: PairGraph, guess: Guess, margins: Floats, known: Known) -> float:
        if not (judged := known.judged).any():
            return _USUAL_THRESHOLD
        free = self.resolve(graph, margins, _USUAL_THRESHOLD, Known.nothing(graph)).margins
        shift = calibrated_shift(free[judged], known.labels[judged] == 1, 0.5)
        return float(np.clip(_USUAL_THRESHOLD + shift, -2, 2))

    def resolve(
        self,
        graph: PairGraph,
        margins: Floats,
        threshold: float,
        known: Known,
        sole: tuple[bool, bool] = (False, False),
    ) -> Resolution:
        """A pair's margin is that of the merge which joins it, or else of its two clusters."""
        first, second, start = graph.first, graph.second, _start(graph, known)
        chances = np.where(known.labels == 0, -np.inf, _chances(margins))
        heights = merge_heights(start, first, second, chances, known.entity)
        heights = heights.clip(1e-6, 1 - 1e-6)
        joint = np.log(heights / (1 - heights)) - threshold
        joint = np.where(heights > 1e-5, joint, np.minimum(margins, -3) - 1)
        joint[known.judged] = np.where(joint[known.judged] > 0, SURE, -SURE)
        return Resolution(joint, clusters_at(start, first, second, joint > 0))


def _start(graph: PairGraph, known: Known) -> Ints:
    """Known matches are one cluster. A unit that breaks a label gives up its judged records."""
    first, second, size, entity = graph.first, graph.second, graph.size, known.entity
    joined, parted = known.labels == 1, known.labels == 0

    def joining(units: Ints) -> Ints:
        units = pd.factorize(np.where(entity > 0, 2 * size + entity, units))[0]
        return components(units[first[joined]], units[second[joined]], units.max() + 1)[units]

    start = joining(graph.units)
    names = pd.Series(entity[entity > 0]).groupby(start[entity > 0]).nunique()
    broken = start[first[parted & (start[first] == start[second])]]
    ends = np.append(first[known.judged], second[known.judged])
    ends, units = ends[np.isin(start[ends], [*broken, *names.index[names > 1]])], graph.units.copy()
    units[ends] = size + ends
    return joining(units) if len(ends) else start


def _chances(margins: Floats) -> Floats:
    from scipy.special import expit

    return np.asarray(expit(margins))
