"""What a file of predictions says of each gold row."""

from dataclasses import dataclass, replace

import numpy as np

from ..runtime.arrays import Bools, Floats, Strings
from ..runtime.errors import UserError
from ..scoring.metrics.metric import Metric
from ..scoring.tasks.task import Task


@dataclass(frozen=True)
class Predicted:
    task: Task
    predictions: Floats
    decisions: Floats | None = None
    labels: Strings | None = None
    """The file's own labels, if it holds no numbers."""
    top_k: int | None = None
    repeats: tuple[tuple[str, float], ...] = ()
    """The group and the score of each place in a list that a repeated id uses up."""
    is_rank: bool = False
    """Whether the predictions are ranks, negated."""

    @property
    def are_probabilities(self) -> bool:
        return self.task.has_classes and not self.is_rank and are_shares(self.predictions)

    def output_for(self, metric: Metric) -> Floats:
        if self.top_k is not None and metric.cut is None:
            raise UserError(f"Lists of ids are scored by map@K or ndcg@K, not by {metric.name}.")
        if self.is_rank and not (metric.by_order or metric.source):
            raise UserError(f"{metric.name} cannot score ranks. Name another --metric.")
        if metric.wants_probabilities and not self.are_probabilities:
            raise UserError(
                f"{metric.name} needs probabilities, but some predictions are outside 0 to 1."
            )
        if not metric.wants_labels:
            return self.predictions
        if self.decisions is None:
            raise UserError(f"{metric.name} needs labels or probabilities. Name another --metric.")
        return self.decisions

    def take(self, rows: Bools) -> "Predicted":
        return replace(
            self,
            predictions=self.predictions[rows],
            decisions=None if self.decisions is None else self.decisions[rows],
            labels=None if self.labels is None else self.labels[rows],
        )


def rescaled(rows: Floats) -> Floats:
    """Each row divided by its sum, as Kaggle does. Numbers below 0 are no probabilities."""
    if rows.min() < 0:
        return rows
    rows = np.where(rows.any(axis=1, keepdims=True), rows, 1.0)
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))


def are_shares(values: Floats) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)
