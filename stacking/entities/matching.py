"""From the compared pairs and the labels so far to an answer, in seconds and without a member."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...competition.dataset.entities import UNSURE, EntityTables, FoundEntities
from ...competition.runtime.arrays import Bools, Floats, Ints
from .asking import RandomSample, next_questions
from .blocking import nearest_pairs, pair_codes
from .consistency import consistent_labels
from .distinct import DistinctRecords
from .first_guess import first_guess
from .graph import UNJUDGED, Known, PairGraph
from .pair_model import PairModel, slips
from .resolver import SURE, Guess, Resolution, Resolver

_ALL_KEPT, _HOPELESS = 2_000_000, -6
"""Of more pairs, those below this margin are dropped."""
_FOR_PREVIOUS = 2
"""The margin by which an earlier answer holds a pair together, or apart."""


def compare_records(
    records: DistinctRecords, resolver: Resolver, model: PairModel | None = None
) -> tuple[PairGraph, PairModel]:
    """The pairs that are worth a look by `model`, or else by a first guess, which is returned."""
    comparer = records.comparer
    graph = PairGraph.of(comparer, nearest_pairs(comparer, resolver.neighbours))
    model = model or first_guess(comparer, graph.agreement)
    if len(graph) > _ALL_KEPT:
        margins = model.margins(graph.agreement)
        lowest = min(np.partition(margins, -_ALL_KEPT)[-_ALL_KEPT], _HOPELESS)
        graph = graph.take(np.flatnonzero(margins >= lowest))
    return resolver.widened(graph, comparer, model), model


@dataclass(frozen=True)
class Fit:
    graph: PairGraph
    """With the judged pairs."""
    known: Known
    to_learn_from: Known
    """Without the random pairs and the slips, which the answer only obeys."""
    asked: Bools
    """The pairs that have an answer, be it "unsure"."""
    sample: RandomSample | None
    """The random pairs that were judged. Nothing learns from them."""
    guess: Guess
    margins: Floats
    contradictions: list[str]


@dataclass(frozen=True)
class Decided:
    resolution: Resolution
    threshold: float
    estimate: dict[str, list[float]] | None
    """Precision, recall and F1 with their intervals, if enough random pairs were judged."""


@dataclass(frozen=True)
class Matcher:
    records: DistinctRecords
    resolver: Resolver
    graph: PairGraph
    first: PairModel

    def fit(self, entities: EntityTables) -> Fit:
        if entities.verdicts.is_empty:
            return self._unlabelled
        labels, number = consistent_labels(entities), self.records.number
        first, second = number[labels.first], number[labels.second]
        codes, given = pair_codes(first, second), labels.labels[first != second]
        graph = self.graph
        if len(lacking := np.unique(codes[graph.places(codes) < 0])):
            graph += PairGraph.of(self.records.comparer, lacking)
        entity, places = labels.entity[self.records.rows], graph.places(codes)
        ours, theirs = entity[graph.first], entity[graph.second]
        known = Known(np.where(ours * theirs > 0, ours == theirs, UNJUDGED).astype(np.int8), entity)
        known.labels[places[given != UNSURE]] = given[given != UNSURE]
        asked = known.judged
        asked[places] = True
        sample = self.random_pairs.answered(known.judged)
        believed = self._without_slips(graph, known.without(sample.rows))
        guess, margins = self._guessed(graph, believed)
        return Fit(graph, known, believed, asked, sample, guess, margins, labels.contradictions)

    def decide(self, fit: Fit, margins: Floats | None = None) -> Decided:
        """`margins` are better ones than the fit's own, if there are any."""
        graph, resolver, sole = fit.graph, self.resolver, fit.guess.sole
        margins = (fit.margins if margins is None else margins) + self._for_previous(graph)
        threshold, estimate = resolver.threshold(graph, fit.guess, margins, fit.to_learn_from), None
        if fit.sample and fit.sample.is_enough:
            free = resolver.resolve(graph, margins, threshold, Known.nothing(graph), sole)
            rows = fit.sample.rows
            estimate = fit.sample.estimate(fit.known.labels[rows] == 1, free.margins[rows] > 0)
        resolution = resolver.resolve(graph, margins, threshold, fit.known, sole)
        return Decided(resolution, threshold, estimate)

    def questions(self, fit: Fit, outcome: Decided, count: int) -> Ints:
        """Rows of the fit's graph."""
        graph, doubt = fit.graph, abs(outcome.resolution.margins)
        if outcome.resolution.cluster is not None:
            doubt = (doubt + abs(fit.margins)) / 2
        # Rows that only an earlier answer has cannot be shown.
        shown = self.records.rows[graph.second] < sum(map(len, self.records.entities.originals))
        return next_questions(graph, doubt, fit.asked, shown, self.random_pairs, count)

    @cached_property
    def random_pairs(self) -> RandomSample:
        return RandomSample.of(self.decide(self._unlabelled).resolution.margins)

    @cached_property
    def _unlabelled(self) -> Fit:
        graph, known = self.graph, Known.nothing(self.graph)
        return Fit(graph, known, known, known.judged, None, *self._guessed(graph, known), [])

    def _without_slips(self, graph: PairGraph, known: Known) -> Known:
        """By the first model. The later ones are too cautious for any label to defy them."""
        judged = np.flatnonzero(known.judged)
        margins = self.first.margins(graph.agreement.take(judged))
        return known.without(judged[slips(margins, known.labels[judged] == 1)])

    def _guessed(self, graph: PairGraph, known: Known) -> tuple[Guess, Floats]:
        guess = self.resolver.guess(graph, self.first, known)
        return guess, self.resolver.margins(self.records, graph, guess.model, known, guess.sole)

    def _for_previous(self, graph: PairGraph) -> Floats | float:
        if (previous := self.records.entities.previous) is None:
            return 0
        old = pd.factorize(np.append("", previous[self.records.rows]))[0][1:]
        ours, theirs = old[graph.first], old[graph.second]
        return np.where(ours * theirs > 0, np.where(ours == theirs, 1.0, -1.0) * _FOR_PREVIOUS, 0)


def found_entities(
    records: DistinctRecords, graph: PairGraph, margins: Floats, resolution: Resolution
) -> FoundEntities:
    """For the user's own records. `margins` are the pairs' own, less the threshold."""
    from scipy.special import expit

    joined, size = resolution.margins > 0, graph.size
    chances = expit(resolution.margins.astype(float))
    ends, inside = np.append(graph.first, graph.second), np.tile(joined, 2)
    own = np.tile(np.where(abs(resolution.margins) < SURE, expit(margins), chances), 2)
    partners, nearest = np.bincount(ends[inside], minlength=size), np.zeros(size)
    np.maximum.at(nearest, ends[~inside], np.tile(chances, 2)[~inside])
    within = np.bincount(ends[inside], own[inside], size) / np.maximum(partners, 1)
    alone = np.where(np.bincount(records.number) > 1, 1, 1 - nearest)
    cluster = np.arange(size) if resolution.cluster is None else resolution.cluster
    certainty, rows = np.where(partners, within, alone), records.rows
    pairs = rows[graph.first[joined]], rows[graph.second[joined]], chances[joined]
    return FoundEntities(*pairs, cluster[records.number], certainty[records.number])
