"""What blends are compared by where the metric moves in steps, as F1 and MAP do.

Such a metric sees only the few rows near a decision, so it cannot tell a clearly better blend from
noise. A proper loss hears every row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...competition.runtime.arrays import Floats
from ...competition.scoring.decoder import fit_decoder
from ...competition.scoring.metrics.classification import LOGLOSS
from ...competition.scoring.metrics.metric import Metric, Truth, mean_of_defined

_SCALES = np.geomspace(0.25, 4, 9)


@dataclass(frozen=True)
class SmoothLoss:
    metric: Metric
    calibrated: Callable[[Truth, Floats], Floats]
    """From a blend's predictions to what the metric takes, so that their scale plays no part."""


def smooth_loss(truth: Truth, metric: Metric) -> SmoothLoss | None:
    """None where `metric` is smooth already, or is the user's own."""
    task, is_stepwise = truth.task, metric.wants_labels or metric.by_order or metric.per_group
    if metric.source or metric.wants_probabilities or task.has_targets or not is_stepwise:
        return None
    if metric.per_group is not None and task.has_threshold:
        return SmoothLoss(Metric("softmax", _softmax_loss, higher_is_better=False), _best_scaled)
    return SmoothLoss(Metric("brier", _squared_error, higher_is_better=False), _calibrated)


def _squared_error(truth: Truth, predictions: Floats) -> float:
    errors = np.square(predictions - truth.task.ideal(truth.targets)).sum(axis=1)
    return float(np.average(errors, weights=truth.counts()))


def _calibrated(truth: Truth, predictions: Floats) -> Floats:
    if not truth.task.has_classes:
        return predictions
    return fit_decoder(truth, predictions, LOGLOSS).calibrate(truth.task, predictions)


def _softmax_loss(truth: Truth, margins: Floats) -> float:
    """Each right answer against its group's wrong ones. A shift of a whole group costs nothing."""
    assert truth.groups is not None
    group, right = np.unique(truth.groups, return_inverse=True)[1], truth.relevance() > 0
    odds = np.exp(margins[:, 0])
    losses = right * np.log1p(np.bincount(group, odds * ~right)[group] / odds)
    with np.errstate(invalid="ignore"):
        return mean_of_defined(np.bincount(group, losses) / np.bincount(group, right))


def _best_scaled(truth: Truth, predictions: Floats) -> Floats:
    scaled: list[Floats] = [scale * truth.task.to_margins(predictions) for scale in _SCALES]
    return min(scaled, key=lambda margins: _softmax_loss(truth, margins))
