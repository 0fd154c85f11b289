"""Choosing how predictions become decisions: a threshold, cut points or class offsets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats

Quality = Callable[[Floats], float]
"""Of decisions for the rows at hand. Higher is better."""

MANY_CLASSES = 200
"""Beyond this, whatever grows with the square of the number of classes is cut down or left out."""

_THRESHOLDS_TRIED = 82
_RARE = 0.15
_SWEEPS = 2


@dataclass(frozen=True)
class Confusion:
    """The counts of a binary task's rows, at each of many thresholds."""

    true_positives: Floats
    false_positives: Floats
    false_negatives: Floats
    true_negatives: Floats

    @property
    def errors(self) -> Floats:
        return self.false_positives + self.false_negatives

    def accuracy(self) -> Floats:
        right = self.true_positives + self.true_negatives
        return right / (right + self.errors)

    def f2(self) -> Floats:
        hits = 5 * self.true_positives
        return np.asarray(
            hits / np.maximum(hits + 4 * self.false_negatives + self.false_positives, 1)
        )

    def f1(self, *, of_negatives: bool = False) -> Floats:
        hits = self.true_negatives if of_negatives else self.true_positives
        return np.asarray(2 * hits / np.maximum(2 * hits + self.errors, 1))


@dataclass(frozen=True)
class Goal:
    """What a metric asks of decisions."""

    quality: Quality | None = None
    """None where the metric wants no decisions."""
    at_thresholds: Callable[[Confusion], Floats] | None = None
    """A faster way to the same order of thresholds."""
    ordinal: bool = False
    likeliest_is_best: bool = False
    unlisted: float = 0
    """How many positives have no row, and are missed at any threshold."""
    counts: Floats | None = None
    """How many times each row counts."""


@dataclass(frozen=True)
class DecisionRule:
    """With `levels`, a row's score falls between two of the `cuts` and gets that interval's level.

    A threshold is one cut. Without levels, a row gets the class that is likeliest after `offsets`.
    """

    cuts: tuple[float, ...] = ()
    levels: tuple[float, ...] = ()
    offsets: tuple[float, ...] = (0.0,)


def on_a_line(predictions: Floats) -> Floats:
    """One float64 per row: the prediction itself, or the expected class."""
    width = predictions.shape[1]
    return predictions[:, 0].astype(np.float64) if width == 1 else predictions @ np.arange(width)


def best_threshold(targets: Floats, scores: Floats, goal: Goal) -> DecisionRule:
    """The best cut between two distinct scores, so that tied rows get one label."""
    distinct, index = np.unique(scores.astype(np.float64), return_inverse=True)
    cuts = np.concatenate([[distinct[0] - 1], (distinct[:-1] + distinct[1:]) / 2, distinct[-1:]])
    times = 1 if goal.counts is None else goal.counts
    missed = np.concatenate([[0], np.cumsum(np.bincount(index, times * targets))])
    rejected = np.concatenate([[0], np.cumsum(np.bincount(index, times * (1 - targets)))])
    counts = Confusion(
        missed[-1] - missed, rejected[-1] - rejected, missed + goal.unlisted, rejected
    )
    quality: Floats
    if goal.quality is None:  # a label beside a ranking score is judged by both
        quality = counts.accuracy() + counts.f1()
    elif goal.at_thresholds is not None:
        quality = goal.at_thresholds(counts)
    else:
        places = np.linspace(0, len(cuts) - 1, _THRESHOLDS_TRIED)
        if targets.mean() < _RARE:  # even steps would pass over all the positives at once
            top = np.linspace(0, min(3 * targets.sum(), len(cuts) - 1), _THRESHOLDS_TRIED)
            places = np.append(places[::4], len(cuts) - 1 - top)
        cuts = cuts[np.unique(places.round().astype(int))]
        quality = np.array([goal.quality(1.0 * (scores > cut)) for cut in cuts])
    quality = np.nan_to_num(quality, nan=-np.inf)
    best = np.flatnonzero(quality >= quality.max())
    return DecisionRule(cuts=(float(cuts[best[len(best) // 2]]),), levels=(0, 1))


def best_cut_points(targets: Floats, scores: Floats, quality: Quality) -> DecisionRule:
    """Start where each level gets its true share of the rows, then move each cut in turn."""
    levels, counts = np.unique(targets, return_counts=True)
    ordered = np.sort(scores)

    def cuts_at(shares: Floats) -> Floats:
        return np.asarray(ordered[(np.sort(shares).clip(0, 1) * (len(ordered) - 1)).astype(int)])

    shares = _climb(
        lambda shares: quality(levels[np.searchsorted(cuts_at(shares), scores)]),
        np.cumsum(counts)[:-1] / len(targets),
        reach=0.5 / len(levels),
    )
    return DecisionRule(cuts=tuple(cuts_at(shares).tolist()), levels=tuple(levels.tolist()))


def best_offsets(margins: Floats, quality: Quality) -> DecisionRule:
    offsets = _climb(
        lambda offsets: quality(np.argmax(margins + offsets, axis=1).astype(float)),
        np.zeros(margins.shape[1]),
        reach=1.5,
    )
    return DecisionRule(offsets=tuple(offsets.tolist()))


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
