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

    def __init__(
        self,
        relevance: Floats,
        scores: Floats,
        groups: Ints,
        unlisted: tuple[Ints, Floats] | None = None,
    ) -> None:
        """`unlisted` is as `Truth` gives it. Those rows come last, and no cut reaches them."""
        rows, grades = unlisted or (np.zeros(0, np.int64), np.zeros(0))
        listed = np.arange(len(scores) + len(rows)) < len(scores)
        relevance, groups = np.append(relevance, grades), np.append(groups, groups[rows])
        scores = np.append(scores, np.full(len(rows), -np.inf))
        order = np.lexsort((-scores, groups))
        new_group = _changes(groups[order])
        self.relevance = relevance[order].astype(np.float64)
        self.starts = np.flatnonzero(new_group)
        self.group = np.cumsum(new_group) - 1
        self.rank = np.arange(len(order)) - self.starts[self.group] + 1
        self._listed = listed[order]
        self._new_tie = new_group | _changes(scores[order])

    @classmethod
    def of(cls, truth: Truth, predictions: Floats) -> "Ranking":
        assert truth.groups is not None
        return cls(truth.relevance(), truth.task.score(predictions), truth.groups, truth.unlisted())

    def average_precision(self, cut: int | None = None) -> Floats:
        right = (self.relevance > 0).astype(np.float64)
        size, tied_right, earlier = self._ties(right)
        above = self.sum_above(right)[np.arange(len(right)) - earlier]
        hits = above + 1 + earlier * (tied_right - 1) / np.maximum(size - 1, 1)
        precision = tied_right / size * hits / self.rank * self._within(cut)
        if cut is None:
            return _share(self.sum(precision), self.sum(right))
        return _share(self.sum(precision), np.minimum(self.sum(right), cut))

    def reciprocal_rank(self, cut: int | None = None) -> Floats:
        right = (self.relevance > 0).astype(np.float64)
        size, tied_right, earlier = self._ties(right)
        chance = np.minimum(tied_right / (size - earlier), 1)  # of a hit, if all above missed
        certain = chance == 1
        all_missed = np.exp(self.sum_above(np.log1p(-np.where(certain, 0, chance))))
        all_missed *= self.sum_above(certain.astype(np.float64)) == 0
        gain = all_missed * chance / self.rank * self._within(cut)
        return _share(self.sum(gain), self.sum(right).clip(max=1))

    def recall(self, cut: int | None = None) -> Floats:
        right = (self.relevance > 0).astype(np.float64)
        size, tied_right, _ = self._ties(right)
        return _share(self.sum(tied_right / size * self._within(cut)), self.sum(right))

    def ndcg(self, cut: int | None = None) -> Floats:
        """With the relevance itself as the gain, as in scikit-learn."""
        gain = self.relevance.clip(min=0)
        discount = (self.rank <= (cut or len(gain))) / np.log2(self.rank + 1)
        size, tied_gain, _ = self._ties(gain)
        ideal = gain[np.lexsort((-gain, self.group))]
        return _share(
            self.sum(tied_gain / size * discount * self._listed), self.sum(ideal * discount)
        )

    def sum(self, values: Floats) -> Floats:
        """For each group."""
        return np.add.reduceat(values, self.starts)

    def sum_above(self, values: Floats) -> Floats:
        """For each row, the sum over the rows above it in its group."""
        running = np.cumsum(values) - values
        return np.asarray(running - running[self.starts][self.group])

    def _within(self, cut: int | None) -> Bools:
        return np.asarray(self._listed & (self.rank <= (cut or len(self.rank))))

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


def _cuttable(
    name: str,
    measure: Callable[..., Floats],
    cut: int | None = None,
    *,
    graded: bool = False,
    listed: bool = True,
) -> Metric:
    needs = () if graded else (Need.POSITIVE,)
    metric = ranking_metric(f"{name}@{cut}" if cut else name, partial(measure, cut=cut), *needs)
    at_cut = partial(_cuttable, name, measure, graded=graded, listed=listed)
    return replace(
        metric, graded=graded, listed=listed, counts_unlisted=True, cut=cut, at_cut=at_cut
    )


MAP = _cuttable("map", Ranking.average_precision)
MRR = _cuttable("mrr", Ranking.reciprocal_rank)
NDCG = _cuttable("ndcg", Ranking.ndcg, graded=True)
RECALL = _cuttable("recall", Ranking.recall, listed=False)
