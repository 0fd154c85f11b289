"""Several classes, of which a pair has one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ...runtime.arrays import Bools, Floats
from ..decisions import DecisionRule, Goal, best_cut_points, best_offsets, on_a_line
from .task import SMALLEST_PROBABILITY, Loss, Submitted, Task

_CLASSES_SHOWN = 8


@dataclass(frozen=True)
class Multiclass(Task):
    kind: str = field(default="multiclass", init=False)

    has_classes: ClassVar[bool] = True
    column_per_class: ClassVar[bool] = True
    loss: ClassVar[Loss] = "softmax"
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

    def describe(self) -> str:
        more = ", …" if self.width > _CLASSES_SHOWN else ""
        return f"{self.width} classes ({', '.join(self.classes[:_CLASSES_SHOWN])}{more})"

    def default_metric(
        self, labels: Sequence[str], *, ranked: bool, submitted: Submitted | None
    ) -> str:
        if submitted == "numbers":
            return "logloss"
        return "map" if ranked and submitted is None and self.positive is not None else "accuracy"

    def ideal(self, targets: Floats) -> Floats:
        return np.asarray(targets[:, None] == np.arange(self.width), dtype=np.float64)

    def relevance(self, targets: Floats) -> Floats:
        """Classes that are rising numbers are worth those numbers, and others their place."""
        with suppress(ValueError):
            grades = np.array(self.classes, dtype=np.float64)
            if self.positive is None and (np.diff(grades) > 0).all():
                return grades[targets.astype(np.int64)]
        return super().relevance(targets)

    def score(self, predictions: Floats) -> Floats:
        """Without a positive class, the mean class."""
        if self.positive is not None:
            return predictions[:, self.positive]
        return predictions @ np.arange(self.width, dtype=predictions.dtype)

    def votes(self, predictions: Floats) -> Bools:
        return np.asarray(predictions == predictions.max(axis=-1, keepdims=True))

    def to_margins(self, predictions: Floats) -> Floats:
        clipped = predictions.astype(np.float64).clip(
            SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY
        )
        return np.asarray(np.log(clipped))

    def from_margins(self, margins: Floats) -> Floats:
        powers = np.exp(margins - margins.max(axis=1, keepdims=True))
        return np.asarray(powers / powers.sum(axis=1, keepdims=True))

    def fit_rule(self, targets: Floats, predictions: Floats, goal: Goal) -> DecisionRule:
        if goal.quality is None or goal.likeliest_is_best:
            return DecisionRule()
        if goal.ordinal:
            return best_cut_points(targets, on_a_line(predictions), goal.quality)
        return best_offsets(self.to_margins(predictions), goal.quality)
