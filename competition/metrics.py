"""The metrics, as fractions.

They are written in NumPy because blends and intervals evaluate them thousands of times, and a
value that is undefined for the rows at hand (AUC of one class) is NaN rather than an error.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

import numpy as np

from .arrays import Floats, Ints
from .errors import UserError, unknown
from .plugins import load_plugin, plugin_digest
from .ranking import Ranking
from .task import Task


@dataclass(frozen=True)
class Truth:
    """What predictions are scored against."""

    task: Task
    targets: Floats
    groups: Ints | None = None

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Ints) -> "Truth":
        groups = None if self.groups is None else self.groups[rows]
        return Truth(self.task, self.targets[rows], groups)

    def ranking(self, predictions: Floats) -> Ranking:
        assert self.groups is not None
        relevance = self.task.relevance(self.targets)
        return Ranking(relevance, self.task.score(predictions), self.groups)


class Skipped(TypedDict):
    skipped: int
    groups: int
    counted_as_0: float
    """The score with every group in the mean."""


@dataclass(frozen=True)
class Metric:
    """`compute` takes decisions if `wants_labels`, else predictions of shape (rows, task.width).

    A decision is a class's index or, in a regression, one of the values that targets take.
    """

    name: str
    compute: Callable[[Truth, Floats], float]
    higher_is_better: bool = True
    wants_labels: bool = False
    requires: frozenset[str] = frozenset()
    per_group: Callable[[Truth, Floats], Floats] | None = None
    """For a mean over groups, the values in order of group number."""
    cut: int | None = None
    """The k of map@k and ndcg@k."""
    source: str = ""
    """For a user's own metric, a hash of its file."""

    def __call__(self, truth: Truth, output: Floats) -> float:
        return float(self.compute(truth, output)) if len(truth) else np.nan

    def skipped(self, truth: Truth, output: Floats) -> "Skipped | None":
        """The groups that the mean leaves out for want of a right answer, if there are any."""
        if self.per_group is None or not len(truth):
            return None
        values = self.per_group(truth, output)
        count = int(np.isnan(values).sum())
        as_zero = float(np.nan_to_num(values).mean())
        return Skipped(skipped=count, groups=len(values), counted_as_0=as_zero) if count else None

    @property
    def sign(self) -> int:
        """Times a score, higher is better."""
        return 1 if self.higher_is_better else -1

    def lacks(self, task: Task, *, grouped: bool) -> str | None:
        """What the data would need for this metric to apply."""
        met = {
            _CLASSES: task.has_classes,
            _POSITIVE: task.positive is not None,
            _NUMBER: task.kind != "multiclass",
            _GROUPS: grouped,
        }
        return next((need for need in met if need in self.requires and not met[need]), None)


_CLASSES = "class labels (--task binary or --task multiclass)"
_POSITIVE = "a positive class (--positive LABEL)"
_NUMBER = "one number per row (--task regression, or a binary task)"
_GROUPS = "a group column (--group COLUMN)"


def accuracy(truth: Truth, decisions: Floats) -> float:
    return float(np.mean(truth.targets == decisions))


def precision_recall_f1(truth: Truth, decisions: Floats, label: int | None) -> tuple[float, ...]:
    actual, said = truth.targets == label, decisions == label
    hits, actuals, saids = (int(np.count_nonzero(mask)) for mask in (actual & said, actual, said))
    return hits / max(saids, 1), hits / max(actuals, 1), 2 * hits / max(actuals + saids, 1)


def f1(truth: Truth, decisions: Floats) -> float:
    return precision_recall_f1(truth, decisions, truth.task.positive)[2]


def macro_f1(truth: Truth, decisions: Floats) -> float:
    """Over the classes that occur in the targets or the decisions."""
    present = np.bincount(np.concatenate([truth.targets, decisions]).astype(np.int64)).nonzero()[0]
    return float(np.mean([precision_recall_f1(truth, decisions, int(c))[2] for c in present]))


def qwk(truth: Truth, decisions: Floats) -> float:
    """Quadratic weights make kappa a ratio of mean squares, so no confusion matrix is needed."""
    targets = truth.targets
    by_chance = targets.var() + decisions.var() + (targets.mean() - decisions.mean()) ** 2
    return float(1 - np.mean((targets - decisions) ** 2) / by_chance) if by_chance else np.nan


def logloss(truth: Truth, predictions: Floats) -> float:
    probabilities = truth.task.probabilities(predictions.astype(np.float64))
    right = probabilities[np.arange(len(truth)), truth.targets.astype(np.int64)]
    return float(-np.log(right.clip(1e-15, 1)).mean())


def auc(truth: Truth, predictions: Floats) -> float:
    positive = truth.targets == truth.task.positive
    positives, negatives = int(positive.sum()), int((~positive).sum())
    if not positives or not negatives:
        return np.nan
    rank_sum = mean_ranks(truth.task.score(predictions))[positive].sum()
    return float((rank_sum - positives * (positives + 1) / 2) / (positives * negatives))


def rmse(truth: Truth, predictions: Floats) -> float:
    return float(np.sqrt(np.mean((truth.targets - predictions[:, 0]) ** 2)))


def pearson(truth: Truth, predictions: Floats) -> float:
    return _correlation(truth.targets, predictions[:, 0])


def spearman(truth: Truth, predictions: Floats) -> float:
    return _correlation(mean_ranks(truth.targets), mean_ranks(predictions[:, 0]))


def mean_ranks(values: Floats) -> Floats:
    """Ranks from 1; equal values share the mean of theirs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[inverse])


def semeval_scores(truth: Truth, predictions: Floats, decisions: Floats) -> dict[str, float]:
    """The seven figures of the official SemEval 2016 and 2017 scorer."""
    ranking = truth.ranking(predictions)
    precision, recall, f_score = precision_recall_f1(truth, decisions, truth.task.positive)
    agree = truth.task.relevance(truth.targets) == truth.task.relevance(decisions)
    return {
        "semeval-map": float(ranking.semeval_average_precision().mean()),
        "avgrec": ranking.semeval_average_recall(),
        "mrr": float(ranking.semeval_reciprocal_rank().mean()),
        "precision": precision,
        "recall": recall,
        "f1": f_score,
        "accuracy": float(agree.mean()),
    }


def describe_skipped(by_metric: Mapping[str, Skipped], whose: str = "") -> list[str]:
    """A sentence for each set of metrics that skip equally many groups."""
    alike: dict[tuple[int, int], list[str]] = {}
    for name, one in by_metric.items():
        figure = f"{name} {one['counted_as_0']:.4f}"
        alike.setdefault((one["skipped"], one["groups"]), []).append(figure)
    return [
        f"Skipped {skipped:,} of {groups:,} groups, for having no right answer. "
        f"With those counted as 0{whose}: {', '.join(figures)}."
        for (skipped, groups), figures in alike.items()
    ]


def mean_of_defined(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _correlation(first: Floats, second: Floats) -> float:
    """0 where either side is constant: such a model has told nothing."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def _ranked(measure: Callable[[Ranking], Floats], truth: Truth, predictions: Floats) -> Floats:
    return measure(truth.ranking(predictions))


def _mean_ranked(measure: Callable[[Ranking], Floats], truth: Truth, predictions: Floats) -> float:
    return mean_of_defined(_ranked(measure, truth, predictions))


def _ranking_metric(
    name: str, measure: Callable[[Ranking], Floats], *requires: str, cut: int | None = None
) -> Metric:
    return Metric(
        name,
        partial(_mean_ranked, measure),
        requires=frozenset({_GROUPS, *requires}),
        per_group=partial(_ranked, measure),
        cut=cut,
    )


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", accuracy, wants_labels=True, requires=frozenset({_CLASSES})),
        Metric("f1", f1, wants_labels=True, requires=frozenset({_CLASSES, _POSITIVE})),
        Metric("macro-f1", macro_f1, wants_labels=True, requires=frozenset({_CLASSES})),
        Metric("logloss", logloss, higher_is_better=False, requires=frozenset({_CLASSES})),
        Metric("auc", auc, requires=frozenset({_CLASSES, _POSITIVE})),
        _ranking_metric("map", Ranking.average_precision, _POSITIVE),
        _ranking_metric("mrr", Ranking.reciprocal_rank, _POSITIVE),
        _ranking_metric("semeval-map", Ranking.semeval_average_precision, _POSITIVE),
        _ranking_metric("ndcg", Ranking.ndcg),
        Metric("rmse", rmse, higher_is_better=False, requires=frozenset({_NUMBER})),
        Metric("pearson", pearson, requires=frozenset({_NUMBER})),
        Metric("spearman", spearman, requires=frozenset({_NUMBER})),
        Metric("qwk", qwk, wants_labels=True),
    )
}


def get_metric(name: str) -> Metric:
    """A built-in metric, `map@K`, `ndcg@K`, or a user's own as "file.py:function"."""
    if ".py:" in name:
        function = load_plugin(name)
        return Metric(
            name.rpartition(":")[2],
            partial(_call_own, name),
            higher_is_better=getattr(function, "higher_is_better", True),
            wants_labels=getattr(function, "wants_labels", False),
            source=plugin_digest(name),
        )
    if match := re.fullmatch(r"(map|ndcg)@([1-9]\d*)", name):
        cut = int(match[2])
        if match[1] == "ndcg":
            return _ranking_metric(name, partial(Ranking.ndcg, cut=cut), cut=cut)
        measure = partial(Ranking.average_precision, cut=cut)
        return _ranking_metric(name, measure, _POSITIVE, cut=cut)
    if name not in METRICS:
        raise unknown("metric", name, [*METRICS, "map@K", "ndcg@K", "file.py:function"])
    return METRICS[name]


def metric_for(name: str, task: Task, *, grouped: bool) -> Metric:
    """`get_metric`, refusing a metric that does not apply to the data."""
    metric = get_metric(name)
    if lacking := metric.lacks(task, grouped=grouped):
        raise UserError(f"The metric {name} needs {lacking}. Give that, or another --metric.")
    return metric


def _call_own(reference: str, truth: Truth, output: Floats) -> float:
    function = load_plugin(reference)
    flat = output[:, 0] if output.ndim == 2 and output.shape[1] == 1 else output
    groups = {"groups": truth.groups} if getattr(function, "wants_groups", False) else {}
    try:
        return float(function(truth.targets, flat, **groups))
    except Exception as error:
        raise UserError(f"The metric {reference} failed: {error!r}") from error
