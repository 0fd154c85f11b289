"""Several numbers for each pair."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ...runtime.arrays import Floats, Ints
from .binary import Binary
from .regression import Regression
from .task import Submitted, Task

_SURE = 1e-3
"""Of targets that are 0 or 1, predictions stay so far from both."""


@dataclass(frozen=True)
class Targets(Regression):
    """A label is its numbers split by spaces, and targets have the shape of predictions."""

    kind: str = field(default="targets", init=False)
    names: tuple[str, ...] = ()
    lowest: tuple[float, ...] = ()
    highest: tuple[float, ...] = ()
    """Predictions stay between these, since leaderboards refuse what is off the scale."""
    are_flags: bool = False
    """Whether each target is 0 or 1."""

    has_targets: ClassVar[bool] = True
    reported_metrics: ClassVar = ("rmse", "pearson", "spearman", "auc", "logloss")

    @classmethod
    def of(cls, names: Sequence[str], labels: Sequence[str], *, symmetric: bool) -> "Targets":
        values = cls().encode(labels)
        are_flags = bool(np.isin(values, (0, 1)).all())
        bounded = values.clip(_SURE, 1 - _SURE) if are_flags else values
        return cls(
            symmetric=symmetric,
            names=tuple(names),
            lowest=tuple(bounded.min(axis=0).tolist()),
            highest=tuple(bounded.max(axis=0).tolist()),
            are_flags=are_flags,
        )

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def titles(self) -> tuple[str, ...]:
        return self.names

    def describe(self) -> str:
        return f"{self.width} targets"

    def default_metric(
        self, labels: Sequence[str], *, ranked: bool, submitted: Submitted | None
    ) -> str:
        return "auc" if self.are_flags else "spearman"

    def for_each_target(self) -> Task:
        return Binary() if self.are_flags else Regression()

    def encode(self, labels: Sequence[str]) -> Floats:
        return np.array([label.split() for label in labels], dtype=np.float64)

    def ideal(self, targets: Floats) -> Floats:
        return targets

    def strata(self, targets: Floats) -> Ints:
        return super().strata(self.score(targets))

    def relevance(self, targets: Floats) -> Floats:
        return self.score(targets)

    def score(self, predictions: Floats) -> Floats:
        return np.asarray(predictions.mean(axis=1))

    def from_margins(self, margins: Floats) -> Floats:
        return margins.clip(self.lowest, self.highest)
