"""Guessing which unjudged candidates match, from known matches that are only some of them."""

from dataclasses import dataclass

import numpy as np

from ...competition.runtime.arrays import Bools, Floats, Ints
from .agreement import WHOLE_COSINE

_WHOLE_SCALE = 3.0
"""The measures of whole records are penalised less than those of single fields."""
_CUT, _DOUBT = 0.4, 0.3
"""A guess above the cut is a match, and counts fully once it lies this far from it."""
_CAUTION = 0.8
"""The most alike pairs are listed more often than other matches, since people find them first."""


@dataclass(frozen=True)
class Logistic:
    centre: Floats
    weights: Floats
    """For each column, and then the intercept."""

    @classmethod
    def fit(
        cls, values: Floats, positive: Bools, listed: Floats | float = 1, penalty: float = 0.3
    ) -> "Logistic":
        """A row that matches is marked `positive` only with the chance `listed`."""
        from scipy.optimize import minimize
        from scipy.special import expit

        centre = values.mean(axis=0, dtype=float)
        matrix = np.column_stack([values - centre, np.ones(len(values))])
        penalties = np.append(np.full(values.shape[1], penalty), 0.01)
        penalties[: min(3, values.shape[1])] /= _WHOLE_SCALE**2

        def loss(weights: Floats) -> tuple[float, Floats]:
            chance = expit(matrix @ weights)
            marked = (listed * chance).clip(1e-9, 1 - 1e-9)
            expected = np.where(positive, 1, (1 - listed) * chance / (1 - marked))
            value = -np.log(np.where(positive, marked, 1 - marked)).sum()
            pull = penalties * weights
            return value + pull @ weights / 2, matrix.T @ (chance - expected) + pull

        start = np.zeros(matrix.shape[1])
        start[[WHOLE_COSINE, -1]] = 10, -3
        return cls(centre, minimize(loss, start, jac=True, method="L-BFGS-B").x)

    def margins(self, values: Floats) -> Floats:
        return np.asarray((values - self.centre) @ self.weights[:-1] + self.weights[-1])


@dataclass(frozen=True)
class KnownMatches:
    """The candidates of queries that have a known match, as `agreement` measures them."""

    values: Floats
    known: Bools
    fold: Ints
    others: Floats
    """Of pairs that do not match: those judged so, and random ones."""

    def are_copies(self) -> bool:
        """Whether matches say the same thing twice, unlike a question and its answer."""
        return bool(np.median(self.values[self.known, WHOLE_COSINE]) >= 0.3)

    def share_listed(self) -> float:
        """Of the true matches among the candidates. The surest ones match, listed or not."""
        margins = np.zeros(len(self.known))
        for fold in np.unique(self.fold).tolist():
            rest = self.fold != fold
            margins[~rest] = self._fit(rest).margins(self.values[~rest])
        surest = np.argsort(-margins, kind="stable")[: max(self.known.sum() // 2, 1)]
        return max(float(self.known[surest].mean()), self.share_among_alike())

    def guesser(self, *, incomplete: bool) -> "Guesser":
        listed = _CAUTION * self.share_among_alike() if incomplete else 1
        return Guesser(self._fit(np.ones(len(self.known), bool), listed, penalty=1))

    def share_among_alike(self) -> float:
        """Of the candidates that are as alike as the better half of the known matches."""
        likeness = self.values[:, :2].sum(axis=1)
        return float(self.known[likeness >= np.median(likeness[self.known])].mean())

    def _fit(self, rows: Bools, listed: float = 1, penalty: float = 0.3) -> Logistic:
        sure = np.ones(len(self.others), bool)
        return Logistic.fit(
            np.concatenate([self.values[rows], self.others]),
            np.append(self.known[rows], ~sure),
            np.append(np.full(rows.sum(), listed), sure),
            penalty,
        )


@dataclass(frozen=True)
class Guesser:
    model: Logistic

    def guess(self, values: Floats) -> tuple[Bools, Floats]:
        """Whether each pair seems to match, and the weight that this guess deserves."""
        from scipy.special import expit

        chance = expit(self.model.margins(values))
        return chance > _CUT, (abs(chance - _CUT) / _DOUBT).clip(0.01, 1)
