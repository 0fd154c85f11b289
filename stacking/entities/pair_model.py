"""The log-odds that two records match, as a sum over their fields."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...competition.runtime.arrays import Bools, Floats, Ints
from ...competition.runtime.files import read_arrays, write_arrays
from .comparing import EQUAL, UNIT, Agreement

_STEPS = np.array([np.arange(EQUAL + 1) >= level for level in (1, 3, 5, 6, EQUAL)], np.float32)
_STEPS[0] *= -1
"""(steps, levels). Having a value costs, and each further level earns: no weight is negative."""
_SCALES = np.array([1, 1, 1, 2, 2], np.float32) / UNIT
_SPREAD, _CHANGE, _CHANGE_OF_SCALE = 0.7, 0.4, 0.15
"""Of the priors: on a weight, on how far labels move it, and on how far they scale all."""
_MOST_MATCHES = 6000
"""That a fit reads, with twice as many non-matches."""
_PAIRS_AT_ONCE = 500_000
_DEFIANT, _FEW_SLIPS, _SHARE_OF_SLIPS = 8, 3, 0.05


@dataclass(frozen=True)
class PairModel:
    by_level: Floats
    """(fields, levels)."""
    slopes: Floats
    """(fields, measures)."""
    intercept: float

    @classmethod
    def fit(cls, agreement: Agreement, rows: Ints, matches: Bools) -> "PairModel":
        """To guessed labels of these rows. More agreement never counts against a pair."""
        chosen, weights = sample_by_class(matches, _MOST_MATCHES)
        design, matches = _design(agreement.take(rows[chosen])), matches[chosen]
        spreads = np.full(design.shape[1], _SPREAD / (1 + weights[matches].sum() / 1000) ** 0.5)
        found = fit_logistic(design, matches, spreads, 30, weights=weights, lowest=0)
        return cls._of(*found)

    def adjusted(
        self, agreement: Agreement, rows: Ints, matches: Bools, decided: Floats | None = None
    ) -> "PairModel":
        """To judged pairs. A few move its threshold, and many replace it.

        `decided` holds the margins that these pairs were decided by, if those are not its own.
        """
        own = self.margins(agreement.take(rows)) if decided is None else decided
        believed = np.flatnonzero(~slips(own, matches))
        if not len(believed):
            return self
        chosen, weights = sample_by_class(matches[believed], _MOST_MATCHES)
        chosen = believed[chosen]
        judged, own = agreement.take(rows[chosen]), own[chosen]
        design = _design(judged)
        spreads = np.append(np.full(design.shape[1], _CHANGE), _CHANGE_OF_SCALE)
        design = np.column_stack([design, own])
        found, shift = fit_logistic(
            design, matches[chosen], spreads, 2, weights=weights, offsets=own
        )
        return self.scaled(1 + max(found[-1], -0.5)) + self._of(found[:-1], shift)

    def __add__(self, other: "PairModel") -> "PairModel":
        return PairModel(*map(np.add, vars(self).values(), vars(other).values()))

    def scaled(self, factor: float) -> "PairModel":
        return PairModel(*(factor * own for own in vars(self).values()))

    def shifted(self, by: float) -> "PairModel":
        return replace(self, intercept=self.intercept + by)

    def margins(self, agreement: Agreement) -> Floats:
        total = np.full(agreement.levels.shape[1], self.intercept, np.float32)
        for part in self.by_field(agreement):
            total += part
        return total

    def by_field(self, agreement: Agreement) -> Iterator[Floats]:
        """What each field adds to each pair's margin."""
        slopes = (self.slopes / UNIT).astype(np.float32)
        for field, (levels, measures) in enumerate(zip(*vars(agreement).values(), strict=True)):
            part = self.by_level[field].astype(np.float32)[levels]
            for at in range(0, len(part), _PAIRS_AT_ONCE):
                part[at : at + _PAIRS_AT_ONCE] += measures[at : at + _PAIRS_AT_ONCE] @ slopes[field]
            yield part

    def save(self, path: Path) -> None:
        write_arrays(path, {name: np.atleast_1d(own) for name, own in vars(self).items()})

    @classmethod
    def load(cls, path: Path) -> "PairModel":
        own = read_arrays(path)
        return cls(own["by_level"], own["slopes"], float(own["intercept"][0]))

    @classmethod
    def _of(cls, weights: Floats, intercept: float) -> "PairModel":
        steps, slopes = np.split(weights.reshape(-1, len(_STEPS) + len(_SCALES)), [len(_STEPS)], 1)
        return cls(steps @ _STEPS, slopes * _SCALES * UNIT, intercept)


def fit_logistic(
    design: Floats,
    matches: Bools,
    spreads: Floats,
    intercept_spread: float,
    *,
    weights: Floats | float = 1,
    offsets: Floats | float = 0,
    lowest: float | None = None,
) -> tuple[Floats, float]:
    """The likeliest weights and intercept, each with a normal prior around 0 of that spread."""
    from scipy.optimize import minimize
    from scipy.special import expit

    centre = design.mean(axis=0)
    design = np.column_stack([design - centre, np.ones(len(design))]).astype(np.float32)
    penalties = np.append(spreads, intercept_spread) ** -2.0

    def loss(found: Floats) -> tuple[float, Floats]:
        margins = (design @ found.astype(np.float32) + offsets).astype(float)
        errors = (weights * (expit(margins) - matches)).astype(np.float32)
        value = np.sum(weights * (np.logaddexp(0, margins) - matches * margins))
        return value + penalties @ found**2 / 2, errors @ design + penalties * found

    bounds = [(lowest, None)] * len(spreads) + [(None, None)]
    start, options = np.zeros(len(bounds)), {"maxiter": 60}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return found[:-1], float(found[-1] - centre @ found[:-1])


def sample_by_class(matches: Bools, most: int) -> tuple[Ints, Floats]:
    """Up to `most` matches and twice as many others, each weighted by how many it stands for."""
    random, weights = np.random.default_rng(0), np.zeros(len(matches), np.float32)
    for rows, count in ((np.flatnonzero(matches), most), (np.flatnonzero(~matches), 2 * most)):
        chosen = random.choice(rows, min(count, len(rows)), replace=False)
        weights[chosen] = len(rows) / max(len(chosen), 1)
    return np.flatnonzero(weights), weights[weights > 0]


def slips(margins: Floats, matches: Bools) -> Bools:
    """A few labels that defy all evidence are not learnt from, but many are a lesson."""
    defiant = np.where(matches, margins, -margins) < -_DEFIANT
    return np.asarray(defiant & (defiant.sum() <= max(_FEW_SLIPS, _SHARE_OF_SLIPS * len(margins))))


def _design(agreement: Agreement) -> Floats:
    columns = np.concatenate([_STEPS.T[agreement.levels], agreement.measures * _SCALES], axis=2)
    return columns.transpose(1, 0, 2).reshape(columns.shape[1], -1)
