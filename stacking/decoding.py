"""From predictions to what the metric wants: calibrated scores, thresholds or cut points."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..competition.arrays import Floats, Ints
from ..competition.metrics import Metric, Truth
from ..competition.task import Task

MANY_CLASSES = 200
"""Beyond this, whatever grows with the square of the number of classes is cut down or left out."""

_GRID = 41
_SWEEPS = 2


@dataclass(frozen=True)
class Decoder:
    """Margins are multiplied by `slope` and moved by `shift`; decisions follow from the result.

    With `levels`, a row's score falls between two of the `cuts` and gets that interval's level
    (a threshold is one cut). Otherwise it gets the class that is likeliest after `offsets`.
    """

    slope: float = 1.0
    shift: tuple[float, ...] = (0.0,)
    cuts: tuple[float, ...] = ()
    levels: tuple[float, ...] = ()
    offsets: tuple[float, ...] = (0.0,)

    def calibrate(self, task: Task, predictions: Floats) -> Floats:
        if self.slope == 1 and not any(self.shift):
            return predictions
        return task.from_margins(task.to_margins(predictions) * self.slope + np.array(self.shift))

    def decide(self, task: Task, predictions: Floats) -> Floats:
        calibrated = self.calibrate(task, predictions)
        if self.levels:
            return np.array(self.levels)[np.searchsorted(self.cuts, _on_a_line(calibrated))]
        return np.asarray(np.argmax(task.to_margins(calibrated) + self.offsets, axis=1), float)

    def output(self, task: Task, metric: Metric, predictions: Floats) -> Floats:
        """What `metric` is computed on."""
        return (self.decide if metric.wants_labels else self.calibrate)(task, predictions)


def fit_decoder(
    truth: Truth,
    predictions: Floats,
    metric: Metric,
    *,
    calibrate: bool = True,
    prior: float | None = None,
) -> Decoder:
    """The decoder that scores best on these rows, or on rows with the share `prior` of positives.

    Where the metric wants no labels, the decisions are still fit to show beside the scores.
    """
    task, decoder = truth.task, Decoder()
    if prior is not None or (calibrate and metric.name == "logloss"):
        decoder = _calibration(truth, predictions)
    if prior is not None:
        change = _logit(prior) - _logit(float(truth.targets.mean()))
        decoder = replace(decoder, shift=(decoder.shift[0] + change,))
        rows = _thinned_to(prior, truth.targets)
        truth, predictions = truth.take(rows), predictions[rows]
    calibrated = decoder.calibrate(task, predictions)
    if task.kind == "binary":
        return replace(decoder, cuts=(_threshold(truth, calibrated[:, 0], metric),), levels=(0, 1))
    if not metric.wants_labels or metric.name == "accuracy":
        return decoder
    if task.kind == "regression" or metric.name == "qwk":
        cuts, levels = _cut_points(truth, _on_a_line(calibrated), metric)
        return replace(decoder, cuts=cuts, levels=levels)
    return replace(decoder, offsets=_class_offsets(truth, task.to_margins(calibrated), metric))


def _on_a_line(predictions: Floats) -> Floats:
    """One float64 per row: the prediction itself, or the expected class."""
    width = predictions.shape[1]
    return predictions[:, 0].astype(np.float64) if width == 1 else predictions @ np.arange(width)


def _logit(share: float) -> float:
    return float(np.log(share / (1 - share)))


def _thinned_to(prior: float, targets: Floats) -> Ints:
    """All rows of one class, and evenly spread rows of the other, to reach the share `prior`."""
    positives, negatives = np.flatnonzero(targets == 1), np.flatnonzero(targets == 0)
    total = min(len(positives) / prior, len(negatives) / (1 - prior))
    kept = [
        rows[np.linspace(0, len(rows) - 1, max(round(total * share), 1)).round().astype(int)]
        for rows, share in ((positives, prior), (negatives, 1 - prior))
    ]
    return np.sort(np.concatenate(kept))


def _calibration(truth: Truth, predictions: Floats) -> Decoder:
    """Platt scaling, or a temperature and class biases, held near no change by a weak penalty."""
    from scipy.optimize import minimize

    task = truth.task
    margins = task.to_margins(predictions)
    wanted = task.from_probabilities(np.eye(len(task.classes))[truth.targets.astype(np.int64)])
    start = np.array([1.0] + [0.0] * task.width)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        fitted = task.from_margins(margins * parameters[0] + parameters[1:])
        right = (task.probabilities(fitted) * task.probabilities(wanted)).sum(axis=1)
        errors, moved = fitted - wanted, parameters - start
        gradient = np.array([(errors * margins).sum(), *errors.sum(axis=0)]) + moved
        value = -np.log(right.clip(min=1e-300)).sum() + moved @ moved / 2
        return value / len(truth), gradient / len(truth)

    bounds = [(0.01, None)] + [(None, None)] * task.width
    slope, *shift = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x.tolist()
    return Decoder(slope, tuple(shift))


def _threshold(truth: Truth, scores: Floats, metric: Metric) -> float:
    """The best cut between two distinct scores, so that tied rows get one label."""
    distinct, index = np.unique(scores.astype(np.float64), return_inverse=True)
    cuts = np.concatenate([[distinct[0] - 1], (distinct[:-1] + distinct[1:]) / 2, distinct[-1:]])
    missed = np.concatenate([[0], np.cumsum(np.bincount(index, truth.targets))])
    rejected = np.concatenate([[0], np.cumsum(np.bincount(index, 1 - truth.targets))])
    hit, false = missed[-1] - missed, rejected[-1] - rejected
    accuracy = (hit + rejected) / len(truth)
    f1 = 2 * hit / np.maximum(2 * hit + false + missed, 1)
    if metric.source and metric.wants_labels:
        cuts = cuts[np.unique(np.linspace(0, len(cuts) - 1, 2 * _GRID).round().astype(int))]
        quality = np.array([metric.sign * metric(truth, 1.0 * (scores > cut)) for cut in cuts])
    elif metric.name == "accuracy":
        quality = accuracy
    elif metric.name == "f1":
        quality = f1
    elif metric.name == "macro-f1":
        quality = f1 + 2 * rejected / np.maximum(2 * rejected + false + missed, 1)
    elif metric.name == "qwk":
        by_chance = (hit + false) * rejected[-1] + (missed + rejected) * missed[-1]
        quality = -(false + missed) / np.maximum(by_chance, 1)
    else:
        quality = accuracy + f1  # SemEval reports both for the label beside a ranking score
    quality = np.nan_to_num(quality, nan=-np.inf)
    best = np.flatnonzero(quality >= quality.max())
    return float(cuts[best[len(best) // 2]])


def _cut_points(
    truth: Truth, scores: Floats, metric: Metric
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Start where each level gets its true share of the rows, then move each cut in turn."""
    levels, counts = np.unique(truth.targets, return_counts=True)
    ordered = np.sort(scores)

    def cuts_at(shares: Floats) -> Floats:
        return np.asarray(ordered[(np.sort(shares).clip(0, 1) * (len(ordered) - 1)).astype(int)])

    def quality(shares: Floats) -> float:
        return metric.sign * metric(truth, levels[np.searchsorted(cuts_at(shares), scores)])

    shares = _climb(quality, np.cumsum(counts)[:-1] / len(truth), reach=0.5 / len(levels))
    return tuple(cuts_at(shares).tolist()), tuple(levels.tolist())


def _class_offsets(truth: Truth, margins: Floats, metric: Metric) -> tuple[float, ...]:
    def quality(offsets: Floats) -> float:
        return metric.sign * metric(truth, np.argmax(margins + offsets, axis=1).astype(float))

    return tuple(_climb(quality, np.zeros(margins.shape[1]), reach=1.5).tolist())


def _climb(quality: Callable[[Floats], float], point: Floats, reach: float) -> Floats:
    """Coordinate search on a grid that narrows with each sweep. The smaller step wins a tie."""
    if len(point) > MANY_CLASSES:
        return point
    steps = np.array(sorted(np.linspace(-reach, reach, 11).tolist(), key=abs))
    for sweep in range(_SWEEPS):
        for axis in np.eye(len(point)):
            moves = [point + axis * step / 4**sweep for step in steps]
            point = moves[int(np.argmax(np.nan_to_num([quality(m) for m in moves], nan=-np.inf)))]
    return point
