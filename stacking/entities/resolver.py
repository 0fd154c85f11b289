"""What deduplicating and linking have in common: from compared pairs to decisions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...competition.runtime.arrays import Bools, Floats, Ints
from .comparing import Comparer
from .distinct import DistinctRecords
from .graph import Known, PairGraph
from .pair_model import PairModel, fit_logistic

FEWEST_MATCHES = 10
"""Fewer guessed matches teach nothing."""
SURE = 20.0
"""The margin of a pair that was judged."""


@dataclass(frozen=True)
class Resolution:
    margins: Floats
    """For each pair, above 0 if the answer joins its records."""
    cluster: Ints | None = None
    """For each record, where the answer is clusters."""


@dataclass(frozen=True)
class Guess:
    """All that was learnt from the tables and the labels, without a member."""

    model: PairModel
    rows: Ints
    matches: Bools
    """The pairs to learn from, and their guessed or judged labels."""
    sole: tuple[bool, bool] = (False, False)
    """Whether a left record has one partner at most, and whether a right one has."""


class Resolver(ABC):
    neighbours: int
    """How many candidates a record gets from each view."""

    def widened(self, graph: PairGraph, comparer: Comparer, model: PairModel) -> PairGraph:
        """With the further pairs that the answer needs."""
        return graph

    @abstractmethod
    def guess(self, graph: PairGraph, first: PairModel, known: Known) -> Guess:
        """Improve on the `first` model, by learning from what it finds."""

    def margins(
        self,
        records: DistinctRecords,
        graph: PairGraph,
        model: PairModel,
        known: Known,
        sole: tuple[bool, bool],
    ) -> Floats:
        """The model's, with whatever else these tables teach."""
        return model.margins(graph.agreement)

    @abstractmethod
    def threshold(self, graph: PairGraph, guess: Guess, margins: Floats, known: Known) -> float:
        """For `resolve`."""

    @abstractmethod
    def resolve(
        self,
        graph: PairGraph,
        margins: Floats,
        threshold: float,
        known: Known,
        sole: tuple[bool, bool],
    ) -> Resolution:
        """It obeys what is `known`."""


def calibrated_shift(margins: Floats, matches: Bools, spread: float) -> float:
    """The margin at which judged pairs match as often as not, drawn towards 0 by a prior."""
    if not len(margins):
        return 0.0
    margins = margins.clip(-8, 8)
    (slope,), shift = fit_logistic(
        margins[:, None], matches, np.array([0.3]), spread, offsets=margins
    )
    return float(-shift / max(1 + slope, 0.2))
