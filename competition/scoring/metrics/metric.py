"""The contract of a metric: how it is computed, and all that it asks of data and predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from enum import Enum
from functools import cached_property
from typing import TypedDict

import numpy as np

from ...runtime.arrays import Floats, Ints, Strings
from ..decisions import Confusion, Goal
from ..tasks.task import Task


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
        return replace(self, targets=self.targets[rows], groups=groups)

    def ideal(self) -> Floats:
        """The predictions of a model that is always right."""
        return self.task.ideal(self.targets)

    def with_shares(self, shares: Mapping[str, Floats]) -> "Truth":
        """With each row's share of each label. On a scale, the target becomes their mean."""
        shares = {label: own for label, own in shares.items() if own.any()}
        if not any((own % 1).any() for own in shares.values()):
            return self
        task = self.task
        mean = np.column_stack([*shares.values()]) @ task.ideal(task.encode([*shares]))
        if task.has_classes:
            return SoftTruth(task, self.targets, self.groups, shares=mean.clip(0, 1))
        return replace(self, targets=mean[:, 0])

    def relevance(self) -> Floats:
        return self.task.relevance(self.targets)

    def unlisted(self) -> tuple[Ints, Floats]:
        """The matches that have no row: for each, a row of its group, and its relevance."""
        return np.zeros(0, np.int64), np.zeros(0)

    def counts(self) -> Floats | None:
        """How many times each row counts in a score of decisions, unless all count once."""
        return None

    def count_unlisted(self) -> float:
        rows, counts = self.unlisted()[0], self.counts()
        return len(rows) if counts is None else float(counts[rows].sum())


@dataclass(frozen=True, kw_only=True)
class SoftTruth(Truth):
    """Soft labels. `targets` are the likeliest classes, which decisions and ranks are judged by."""

    shares: Floats
    """Shaped as predictions are."""

    def take(self, rows: Ints) -> "Truth":
        groups = None if self.groups is None else self.groups[rows]
        return SoftTruth(self.task, self.targets[rows], groups, shares=self.shares[rows])

    def ideal(self) -> Floats:
        return self.shares


@dataclass(frozen=True, kw_only=True)
class Judgments(Truth):
    """For candidates, among which some matches are not. Those count against every score."""

    grades: Floats
    missed: Strings
    """In one row of each group, the grades of its matches that have no row, split by spaces."""

    def take(self, rows: Ints) -> "Judgments":
        per_row = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "task"}
        return replace(self, **{n: own[rows] for n, own in per_row.items() if own is not None})

    def relevance(self) -> Floats:
        return self.grades

    def unlisted(self) -> tuple[Ints, Floats]:
        return self._unlisted

    @cached_property
    def _unlisted(self) -> tuple[Ints, Floats]:
        rows = np.flatnonzero(self.missed != "")
        lists = [cell.split() for cell in self.missed[rows]]
        return np.repeat(rows, [*map(len, lists)]), np.array(
            [g for own in lists for g in own], float
        )


@dataclass(frozen=True, kw_only=True)
class WeightedJudgments(Judgments):
    """Queries with and without a match, weighted to their shares among the rows to predict."""

    weights: Floats

    def counts(self) -> Floats:
        return self.weights


class Need(Enum):
    """What a metric may need of the data, in the words of a refusal."""

    CLASSES = "class labels (--task binary or --task multiclass)"
    POSITIVE = "a positive class (--positive LABEL)"
    NUMBER = "one number per row (--task regression, or a binary task)"
    GROUPS = "a group column (--group COLUMN)"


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
    needs: tuple[Need, ...] = ()
    higher_is_better: bool = True

    wants_labels: bool = False
    labels_if_classes: bool = False
    """Whether it wants labels of a classifier, and values of a regression."""
    wants_probabilities: bool = False
    """If so, a blend is calibrated for it."""
    by_order: bool = False
    """Whether only the order of the predictions counts, so that ranks will do."""
    graded: bool = False
    """Whether labels count as grades, so that words need an order."""
    on_label_scale: bool = False
    """Whether the score depends on the numbers that stand for named grades."""
    likeliest_is_best: bool = False
    """Whether nothing beats the likeliest of several classes."""
    at_thresholds: Callable[[Confusion], Floats] | None = None
    """The score at every threshold at once. Without it, some thresholds are tried in turn."""
    per_group: Callable[[Truth, Floats], Floats] | None = None
    """For a mean over groups, the values in order of group number. NaN skips a group."""
    per_question: Callable[[Truth, Floats], Floats] | None = None
    """What `per_group` becomes where a task picks one of a group's rows."""
    per_target: Callable[[Truth, Floats], Floats] | None = None
    """For a mean over several targets, the value of each."""
    at_cut: Callable[[int], "Metric"] | None = None
    """Makes the metric NAME@K."""
    cut: int | None = None
    """That K."""
    counts_unlisted: bool = False
    """Whether a match that has no row counts against the score, as retrieval needs."""
    listed: bool = True
    """Whether `score` prints it unasked."""
    note: str = ""
    """What a reader of its values per group should know."""
    source: str = ""
    """For a user's own metric, a hash of its file."""

    def __call__(self, truth: Truth, output: Floats) -> float:
        return float(self.compute(truth, output)) if len(truth) else np.nan

    @property
    def sign(self) -> int:
        """Times a score, higher is better."""
        return 1 if self.higher_is_better else -1

    @property
    def wants_values(self) -> bool:
        """Whether it compares numbers, so that labels such as 1 to 4 make a regression."""
        return Need.NUMBER in self.needs

    @property
    def wants_classes(self) -> bool:
        return Need.CLASSES in self.needs or Need.POSITIVE in self.needs

    @property
    def ranks_by_grade(self) -> bool:
        """Whether each row of a group is worth its grade, as in NDCG."""
        return self.graded and self.per_group is not None

    def lacks(self, task: Task, *, grouped: bool) -> str | None:
        """What the data would need for this metric to apply."""
        met = {
            Need.CLASSES: task.has_classes,
            Need.POSITIVE: task.positive is not None,
            Need.NUMBER: not task.column_per_class,
            Need.GROUPS: grouped,
        }
        return next((need.value for need in met if need in self.needs and not met[need]), None)

    def goal(self, truth: Truth) -> Goal:
        """What decisions for these rows should achieve."""
        if not self.wants_labels:
            return Goal()
        return Goal(
            lambda decisions: self.sign * self(truth, decisions),
            self.at_thresholds,
            ordinal=self.graded,
            likeliest_is_best=self.likeliest_is_best,
            unlisted=truth.count_unlisted(),
            counts=truth.counts(),
        )

    def skipped(self, truth: Truth, output: Floats) -> Skipped | None:
        """The groups that the mean leaves out for want of a right answer, if there are any."""
        if self.per_group is None or not len(truth):
            return None
        values = self.per_group(truth, output)
        count = int(np.isnan(values).sum())
        as_zero = float(np.nan_to_num(values).mean())
        return Skipped(skipped=count, groups=len(values), counted_as_0=as_zero) if count else None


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


def mean_ranks(values: Floats) -> Floats:
    """Ranks from 1; equal values share the mean of theirs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[inverse])
