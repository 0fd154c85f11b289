"""A number for each pair."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ...runtime.arrays import Floats, Ints
from ..decisions import DecisionRule, Goal, best_cut_points, on_a_line
from .task import Loss, Submitted, Task

MOST_GRADES = 20
"""Up to so many whole numbers look like a scale of grades."""


@dataclass(frozen=True)
class Regression(Task):
    """It has no `classes`, unless it is on named grades, which then count 0, 1, 2, …"""

    kind: str = field(default="regression", init=False)

    loss: ClassVar[Loss] = "squared"
    loss_metric: ClassVar[str] = "rmse"
    reported_metrics: ClassVar[tuple[str, ...]] = ("rmse", "pearson", "spearman")

    def default_metric(
        self, labels: Sequence[str], *, ranked: bool, submitted: Submitted | None
    ) -> str:
        try:
            values = [float(label) for label in set(labels)]
        except ValueError:  # named grades, which qwk takes only as classes
            return "pearson"
        graded = len(values) <= MOST_GRADES and all(value.is_integer() for value in values)
        return "qwk" if graded and submitted != "numbers" else "pearson"

    def encode(self, labels: Sequence[str]) -> Floats:
        if self.classes:
            return super().encode(labels)
        return np.array([float(label) for label in labels], dtype=np.float64)

    def spell(self, decisions: Floats | Ints) -> list[str]:
        return [f"{value:.15g}" for value in decisions.tolist()]

    def strata(self, targets: Floats) -> Ints:
        return np.searchsorted(np.quantile(targets, np.linspace(0, 1, 11)[1:-1]), targets)

    def to_margins(self, predictions: Floats) -> Floats:
        return predictions

    def from_margins(self, margins: Floats) -> Floats:
        return margins

    def fit_rule(self, targets: Floats, predictions: Floats, goal: Goal) -> DecisionRule:
        if goal.quality is None:
            return DecisionRule()
        return best_cut_points(targets, on_a_line(predictions), goal.quality)
