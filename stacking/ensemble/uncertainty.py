"""How far a score can be trusted. Units (groups, communities or rows) are resampled whole."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ...competition.competition import Labels
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import log
from ...competition.scoring.metrics.metric import Metric, Truth, mean_of_defined

DRAWS = 300
_BLOCKS = 50


@dataclass(frozen=True)
class Estimate:
    """A score or a difference of scores, with its 95% interval."""

    value: float
    low: float
    high: float


def for_subsets(metric: Metric) -> Metric:
    """A user's metric may raise on rows that lack a class. There it is undefined, as ours are."""

    def compute(truth: Truth, output: Floats) -> float:
        try:
            return metric.compute(truth, output)
        except UserError:
            _warn_of_subsets(metric.name)
            return np.nan

    return replace(metric, compute=compute) if metric.source else metric


@cache
def _warn_of_subsets(name: str) -> None:
    log.warning(
        "The metric %s fails on some subsets of the rows, perhaps those that lack a class. They "
        "are left out of the intervals and of the choice of the blend.",
        name,
    )


def estimate(
    labels: Labels, metric: Metric, output: Floats, other: Floats | None = None
) -> Estimate:
    """The score of `output` by the percentile bootstrap; with `other`, the paired difference."""
    truth, unit = labels.truth, np.unique(labels.unit, return_inverse=True)[1]
    outputs = [output] if other is None else [output, other]
    random, count = np.random.default_rng(0), int(unit.max(initial=-1)) + 1
    if metric.per_group is not None and truth.groups is not None:
        unit = unit[np.unique(truth.groups, return_index=True)[1]]
        values = [metric.per_group(truth, one) for one in outputs]

        def measure(chosen: Ints, copy: Ints) -> list[float]:
            return [mean_of_defined(one[chosen]) for one in values]
    else:

        def measure(chosen: Ints, copy: Ints) -> list[float]:
            groups = None if truth.groups is None else truth.groups[chosen] * count + copy
            drawn = replace(truth.take(chosen), groups=groups)
            return [for_subsets(metric)(drawn, one[chosen]) for one in outputs]

    order, sizes = np.argsort(unit, kind="stable"), np.bincount(unit, minlength=count)
    starts = np.cumsum(sizes) - sizes
    draws = []
    for _ in range(DRAWS):
        units = random.integers(count, size=count)
        copy = np.repeat(np.arange(count), sizes[units])
        within = np.arange(len(copy)) - (np.cumsum(sizes[units]) - sizes[units])[copy]
        draws.append(_first_minus_second(measure(order[starts[units][copy] + within], copy)))
    defined = [draw for draw in draws if not np.isnan(draw)] or [np.nan]
    low, high = np.quantile(defined, [0.025, 0.975]).tolist()
    return Estimate(_first_minus_second([metric(truth, one) for one in outputs]), low, high)


class Blocks:
    """Rows dealt by unit into a few blocks, whose scores give a paired standard error cheaply."""

    def __init__(self, labels: Labels) -> None:
        unit = np.unique(labels.unit, return_inverse=True)[1]
        count = int(np.clip(len(unit) // 30, 2, _BLOCKS))
        block = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % count
        self._rows = [np.flatnonzero(block == number) for number in np.unique(block)]
        self._truths = [labels.truth.take(rows) for rows in self._rows]

    def standard_error(self, metric: Metric, output: Floats, other: Floats) -> float:
        """Of the difference between two outputs' scores; infinite where it cannot be told."""
        metric = for_subsets(metric)
        differences = np.array(
            [
                metric(truth, output[rows]) - metric(truth, other[rows])
                for truth, rows in zip(self._truths, self._rows, strict=True)
            ]
        )
        defined = ~np.isnan(differences)
        if (count := defined.sum()) < 2:
            return np.inf
        sizes = np.array([len(rows) for rows in self._rows])[defined]
        differences, shares = differences[defined], sizes / sizes.sum()
        spread = shares * (differences - shares @ differences)
        return float(np.sqrt(spread @ spread * count / (count - 1)))


def _first_minus_second(scores: list[float]) -> float:
    return scores[0] - sum(scores[1:])
