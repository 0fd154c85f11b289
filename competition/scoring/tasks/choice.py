"""A question's options are the rows of a group, and one of them is the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ...runtime.arrays import Floats, Ints
from .binary import Binary
from .multiclass import Multiclass
from .task import SMALLEST_PROBABILITY, Submitted

LOST, TIED, WON = "lost", "tied", "won"


@dataclass(frozen=True)
class Choice(Binary):
    kind: str = field(default="choice", init=False)

    picks_one: ClassVar[bool] = True
    reported_metrics: ClassVar = ("accuracy", "logloss", "mrr")

    def default_metric(
        self, labels: Sequence[str], *, ranked: bool, submitted: Submitted | None
    ) -> str:
        return "logloss" if submitted == "numbers" else "accuracy"

    def shares(self, predictions: Floats, groups: Ints) -> Floats:
        chances = predictions[:, 0].astype(np.float64).clip(min=SMALLEST_PROBABILITY)
        return np.asarray(chances / np.bincount(groups, chances)[groups])


@dataclass(frozen=True)
class Preference(Multiclass):
    """Two responses that may tie. Each is a row, so neither comes first."""

    kind: str = field(default="preference", init=False)
    classes: tuple[str, ...] = (LOST, TIED, WON)
    positive: int | None = 2

    picks_one: ClassVar[bool] = True
    reported_metrics: ClassVar = ("accuracy", "logloss")

    def default_metric(
        self, labels: Sequence[str], *, ranked: bool, submitted: Submitted | None
    ) -> str:
        return "accuracy" if submitted == "labels" else "logloss"

    def shares(self, predictions: Floats, groups: Ints) -> Floats:
        lost, _, won = predictions.astype(np.float64).T
        return np.asarray((won + np.bincount(groups, lost)[groups] - lost) / 2)
