"""Metrics of labels and of probabilities."""

from functools import partial

import numpy as np

from ...runtime.arrays import Floats
from ..decisions import Confusion
from .metric import Metric, Need, SoftTruth, Truth, mean_ranks
from .questions import right_answers, surprises


def accuracy(truth: Truth, decisions: Floats) -> float:
    return float(np.mean(truth.targets == decisions))


def precision_recall_f1(truth: Truth, decisions: Floats, label: int | None) -> tuple[float, ...]:
    actual, said = truth.targets == label, decisions == label
    counts = truth.counts()
    hits, actuals, saids = (
        float(np.count_nonzero(mask) if counts is None else counts @ mask)
        for mask in (actual & said, actual, said)
    )
    actuals += truth.count_unlisted() if label == truth.task.positive else 0
    return hits / max(saids, 1), hits / max(actuals, 1), 2 * hits / max(actuals + saids, 1)


def f1(truth: Truth, decisions: Floats) -> float:
    return precision_recall_f1(truth, decisions, truth.task.positive)[2]


def f2(truth: Truth, decisions: Floats) -> float:
    precision, recall, _ = precision_recall_f1(truth, decisions, truth.task.positive)
    return 5 * precision * recall / (4 * precision + recall) if recall else 0.0


def set_f(beta: int, truth: Truth, decisions: Floats) -> float:
    """The mean over the groups. One that has no match and is given none scores 1."""
    assert truth.groups is not None
    group, positive = np.unique(truth.groups, return_inverse=True)[1], truth.task.positive
    actual, said = truth.targets == positive, decisions == positive
    hits, actuals, saids = (np.bincount(group, mask) for mask in (actual & said, actual, said))
    whole = beta**2 * (actuals + np.bincount(group[truth.unlisted()[0]], None, len(hits))) + saids
    scores = np.where(whole > 0, (1 + beta**2) * hits / whole.clip(min=1), 1)
    counts = truth.counts()
    weights = None if counts is None else np.bincount(group, counts) / np.bincount(group)
    return float(np.average(scores, weights=weights))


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
    if isinstance(truth, SoftTruth):
        logs = np.log(probabilities.clip(1e-15, 1))
        return float(-(truth.task.probabilities(truth.shares) * logs).sum(axis=1).mean())
    right = probabilities[np.arange(len(truth)), truth.targets.astype(np.int64)]
    return float(-np.log(right.clip(1e-15, 1)).mean())


def auc(truth: Truth, predictions: Floats) -> float:
    positive = truth.targets == truth.task.positive
    positives, negatives = int(positive.sum()), int((~positive).sum())
    if not positives or not negatives:
        return np.nan
    rank_sum = mean_ranks(truth.task.score(predictions))[positive].sum()
    return float((rank_sum - positives * (positives + 1) / 2) / (positives * negatives))


def _both_f1s(counts: Confusion) -> Floats:
    return counts.f1() + counts.f1(of_negatives=True)


def _kappas(counts: Confusion) -> Floats:
    """Up to a scale and a shift."""
    hits, false = counts.true_positives, counts.false_positives
    missed, rejected = counts.false_negatives, counts.true_negatives
    by_chance = (hits + false) * (false + rejected) + (missed + rejected) * (hits + missed)
    return np.asarray(-counts.errors / np.maximum(by_chance, 1))


_CLASSES, _POSITIVE = (Need.CLASSES,), (Need.CLASSES, Need.POSITIVE)

ACCURACY = Metric(
    "accuracy",
    accuracy,
    _CLASSES,
    wants_labels=True,
    likeliest_is_best=True,
    at_thresholds=Confusion.accuracy,
    per_question=right_answers,
)
F1 = Metric(
    "f1", f1, _POSITIVE, wants_labels=True, at_thresholds=Confusion.f1, counts_unlisted=True
)
F2 = Metric(
    "f2",
    f2,
    _POSITIVE,
    wants_labels=True,
    at_thresholds=Confusion.f2,
    counts_unlisted=True,
    listed=False,
)
SET_F1, SET_F2 = (
    Metric(
        f"set-f{beta}",
        partial(set_f, beta),
        (*_POSITIVE, Need.GROUPS),
        wants_labels=True,
        counts_unlisted=True,
        listed=False,
    )
    for beta in (1, 2)
)
MACRO_F1 = Metric("macro-f1", macro_f1, _CLASSES, wants_labels=True, at_thresholds=_both_f1s)
QWK = Metric("qwk", qwk, wants_labels=True, graded=True, at_thresholds=_kappas)
LOGLOSS = Metric(
    "logloss",
    logloss,
    _CLASSES,
    higher_is_better=False,
    wants_probabilities=True,
    per_question=surprises,
)
AUC = Metric("auc", auc, _POSITIVE, by_order=True)
