"""From predictions to what the metric wants: calibrated scores, thresholds or cut points."""

from dataclasses import dataclass, replace

import numpy as np

from ..runtime.arrays import Floats, Ints
from .decisions import on_a_line
from .metrics.metric import Metric, Truth
from .tasks.task import Task


@dataclass(frozen=True)
class Decoder:
    """Margins are multiplied by `slope` and moved by `shift`. The rest is a `DecisionRule`."""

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
            return np.array(self.levels)[np.searchsorted(self.cuts, on_a_line(calibrated))]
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
    if prior is not None or (calibrate and metric.wants_probabilities):
        decoder = _calibration(truth, predictions)
    if prior is not None:
        change = _logit(prior) - _logit(float(truth.ideal().mean()))
        decoder = replace(decoder, shift=(decoder.shift[0] + change,))
        rows = _thinned_to(prior, truth.targets)
        truth, predictions = truth.take(rows), predictions[rows]
    rule = task.fit_rule(truth.targets, decoder.calibrate(task, predictions), metric.goal(truth))
    return replace(decoder, **vars(rule))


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
    wanted = truth.ideal()
    start = np.array([1.0] + [0.0] * task.width)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        fitted = task.from_margins(margins * parameters[0] + parameters[1:])
        logs = np.log(task.probabilities(fitted).clip(min=1e-300))
        errors, moved = fitted - wanted, parameters - start
        gradient = np.array([(errors * margins).sum(), *errors.sum(axis=0)]) + moved
        value = -(logs * task.probabilities(wanted)).sum(axis=1).sum() + moved @ moved / 2
        return value / len(truth), gradient / len(truth)

    bounds = [(0.01, None)] + [(None, None)] * task.width
    slope, *shift = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x.tolist()
    return Decoder(slope, tuple(shift))
