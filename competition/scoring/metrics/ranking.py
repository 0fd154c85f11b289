"""Ranking metrics, each the mean of a value per group.

They take the mean over all orders of tied scores, so a constant model gains nothing from the order
of the file, and give NaN for a group without a right answer.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...runtime.arrays import Bools, Floats, Ints
from .metric import Metric, Need, Truth, mean_of_defined


class Ranking:
    """Rows sorted by group, then by falling score, stably."""

    def __init__(self, relevance: Floats, scores: Floats, groups: Ints) -> None:
        order = np.lexsort((-scores, groups))
        new_group = _changes(groups[order])
        self.relevance = relevance[order].astype(np.float64)
        self.starts = np.flatnonzero(new_group)
        self.group = np.cumsum(new_group) - 1
        self.rank = np.arange(len(order)) - self.starts[self.group] + 1
        self._new_tie = new_group | _changes(scores[order])

    @classmethod
    def of(cls, truth: Truth, predictions: Floats) -> "Ranking":
        assert truth.groups is not None
        return cls(truth.task.relevance(truth.targets), truth.task.score(predictions), truth.groups)

    def average_precision(self, cut: int | None = None) -> Floats:
        right = (self.relevance > 0).astype(np.float64)
        size, tied_right, earlier = self._ties(right)
        above = self.sum_above(right)[np.arange(len(right)) - earlier]
        hits = above + 1 + earlier * (tied_right - 1) / np.maximum(size - 1, 1)
        precision = tied_right / size * hits / self.rank
        if cut is None:
            return _share(self.sum(precision), self.sum(right))
        return _share(self.sum(precision * (self.rank <= cut)), np.minimum(self.sum(right), cut))

    def reciprocal_rank(self) -> Floats:
        right = (self.relevance > 0).astype(np.float64)
        size, tied_right, earlier = self._ties(right)
        chance = np.minimum(tied_right / (size - earlier), 1)  # of a hit, if all above missed
        certain = chance == 1
        all_missed = np.exp(self.sum_above(np.log1p(-np.where(certain, 0, chance))))
        all_missed *= self.sum_above(certain.astype(np.float64)) == 0
        return _share(self.sum(all_missed * chance / self.rank), self.sum(right).clip(max=1))

    def ndcg(self, cut: int | None = None) -> Floats:
        """With the relevance itself as the gain, as in scikit-learn."""
        gain = self.relevance.clip(min=0)
        discount = (self.rank <= (cut or len(gain))) / np.log2(self.rank + 1)
        size, tied_gain, _ = self._ties(gain)
        ideal = gain[np.lexsort((-gain, self.group))]
        return _share(self.sum(tied_gain / size * discount), self.sum(ideal * discount))

    def sum(self, values: Floats) -> Floats:
        """For each group."""
        return np.add.reduceat(values, self.starts)

    def sum_above(self, values: Floats) -> Floats:
        """For each row, the sum over the rows above it in its group."""
        running = np.cumsum(values) - values
        return np.asarray(running - running[self.starts][self.group])

    def _ties(self, values: Floats) -> tuple[Ints, Floats, Ints]:
        """For each row: its tie's size, the tie's sum of `values`, and its place in the tie."""
        starts, tie = np.flatnonzero(self._new_tie), np.cumsum(self._new_tie) - 1
        sums = np.add.reduceat(values, starts)
        return np.bincount(tie)[tie], sums[tie], np.arange(len(tie)) - starts[tie]


def _changes(values: Floats | Ints) -> Bools:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0))


def ranking_metric(name: str, measure: Callable[[Ranking], Floats], *needs: Need) -> Metric:
    """The mean over the groups of `measure`, which gives a value for each."""
    per_group = partial(_per_group, measure)
    return Metric(
        name, partial(_mean, per_group), (Need.GROUPS, *needs), by_order=True, per_group=per_group
    )


def _per_group(measure: Callable[[Ranking], Floats], truth: Truth, predictions: Floats) -> Floats:
    return measure(Ranking.of(truth, predictions))


def _mean(per_group: Callable[[Truth, Floats], Floats], truth: Truth, predictions: Floats) -> float:
    return mean_of_defined(per_group(truth, predictions))


def _map(cut: int | None = None) -> Metric:
    measure = partial(Ranking.average_precision, cut=cut)
    metric = ranking_metric(f"map@{cut}" if cut else "map", measure, Need.POSITIVE)
    return replace(metric, cut=cut, at_cut=_map)


def _ndcg(cut: int | None = None) -> Metric:
    metric = ranking_metric(f"ndcg@{cut}" if cut else "ndcg", partial(Ranking.ndcg, cut=cut))
    return replace(metric, graded=True, cut=cut, at_cut=_ndcg)


MAP, NDCG = _map(), _ndcg()
MRR = ranking_metric("mrr", Ranking.reciprocal_rank, Need.POSITIVE)
