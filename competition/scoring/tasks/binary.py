"""Two classes: a pair matches or does not. With groups, this is ranking."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ...runtime.arrays import Bools, Floats
from ..decisions import DecisionRule, Goal, best_threshold
from .task import SMALLEST_PROBABILITY, Loss, Submitted, Task

_RARE = 0.25


@dataclass(frozen=True)
class Binary(Task):
    """`classes` are (negative, positive), and every label but the positive one is negative."""

    kind: str = field(default="binary", init=False)
    classes: tuple[str, ...] = ("0", "1")
    positive: int | None = 1

    has_classes: ClassVar[bool] = True
    has_threshold: ClassVar[bool] = True
    loss: ClassVar[Loss] = "logistic"
    loss_metric: ClassVar[str] = "logloss"
    reported_metrics: ClassVar[tuple[str, ...]] = (
        "accuracy",
        "f1",
        "macro-f1",
        "logloss",
        "auc",
        "map",
        "mrr",
    )

    def default_metric(
        self, labels: Sequence[str], *, ranked: bool, submitted: Submitted | None
    ) -> str:
        if submitted == "numbers":
            return "logloss"
        if ranked and submitted is None:
            return "map"
        return "f1" if self.encode(labels).mean() < _RARE else "accuracy"

    def encode(self, labels: Sequence[str]) -> Floats:
        return np.array([label == self.classes[1] for label in labels], dtype=np.float64)

    def matches(self, targets: Floats) -> Bools:
        return np.asarray(targets == 1)

    def probabilities(self, predictions: Floats) -> Floats:
        return np.hstack([1 - predictions, predictions])

    def from_probabilities(self, probabilities: Floats) -> Floats:
        return probabilities[:, 1:]

    def votes(self, predictions: Floats) -> Bools:
        return predictions > 0.5

    def to_margins(self, predictions: Floats) -> Floats:
        clipped = predictions.astype(np.float64).clip(
            SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY
        )
        return np.asarray(np.log(clipped / (1 - clipped)))

    def from_margins(self, margins: Floats) -> Floats:
        return np.asarray(np.exp(-np.logaddexp(0, -margins)))

    def fit_rule(self, targets: Floats, predictions: Floats, goal: Goal) -> DecisionRule:
        return best_threshold(targets, predictions[:, 0], goal)
