"""Scoring predictions for labelled pairs, by every metric that applies."""

import math

import numpy as np
import pandas as pd

from ..readers.soft_labels import shares_in
from ..runtime.arrays import Floats
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.metrics.catalogue import METRICS, metric_for
from ..scoring.metrics.metric import Metric, Truth, describe_skipped
from ..scoring.tasks.regression import Regression
from ..scoring.tasks.task import Task
from .gold_file import Gold, read_gold
from .predicted import Predicted
from .prediction_file import read_predictions
from .scored_files import ScoredFiles


def score_pairs(files: ScoredFiles) -> dict[str, float]:
    gold = read_gold(files.gold, files.predictions, files.given, files.metric)
    predicted = read_predictions(files.predictions, gold, files.prediction).take(gold.usable)
    return _scores(gold.labelled, predicted, files.metric)


def _scores(gold: Gold, predicted: Predicted, metric: str | None) -> dict[str, float]:
    scores: dict[str, float] = {}
    if gold.official:
        truth = _truth(gold, predicted)
        scores = gold.official.score(gold.table, gold.labels, truth, predicted) or {}
    names = [] if scores else _shown(gold, predicted)
    if metric is not None and metric not in scores:
        names.insert(0, metric)
    skipped = {}
    for name in dict.fromkeys(names):
        measure = metric_for(name, predicted.task, grouped=gold.groups is not None)
        inputs = _inputs(measure, gold, predicted)
        if not math.isnan(value := measure(*inputs)) or name == metric:
            scores[name] = value
        if found := measure.skipped(*inputs):
            skipped[name] = found
    for note in describe_skipped(skipped):
        log.warning("%s", note)
    return {name: float(scores[name]) for name in sorted(scores, key=lambda name: name != metric)}


def _shown(gold: Gold, predicted: Predicted) -> list[str]:
    """The metrics that are printed unasked."""
    if predicted.top_k is not None:
        return [predicted.task.top_k_metric(predicted.top_k)]
    extra = [METRICS[name] for name in gold.official.extra_metrics] if gold.official else []
    listed = [metric for metric in METRICS.values() if metric.listed or metric in extra]
    return [metric.name for metric in listed if _suits(metric, gold, predicted)]


def _suits(metric: Metric, gold: Gold, predicted: Predicted) -> bool:
    task, grouped = predicted.task, gold.groups is not None
    if metric.lacks(task, grouped=grouped) or _needs_order(metric, gold, task):
        return False
    if predicted.is_rank and not (metric.per_group if grouped else metric.by_order):
        return False
    if metric.wants_values and task.has_classes:
        return False
    if metric.on_label_scale and gold.order is not None:
        return False
    if metric.wants_labels:
        return predicted.decisions is not None and not (metric.graded and task.has_threshold)
    if metric.wants_probabilities and not predicted.are_probabilities:
        return False
    return predicted.labels is None


def _needs_order(metric: Metric, gold: Gold, task: Task) -> bool:
    by_grades = metric.graded and (metric.wants_labels or task.positive is None)
    return by_grades and task.column_per_class and not gold.is_graded


def _truth(gold: Gold, predicted: Predicted) -> Truth:
    task, groups = predicted.task, None if gold.groups is None else pd.factorize(gold.groups)[0]
    targets = task.encode(gold.labels.tolist()) if task.has_classes else gold.grades
    return Truth(task, targets, groups)


def _inputs(metric: Metric, gold: Gold, predicted: Predicted) -> tuple[Truth, Floats]:
    if _needs_order(metric, gold, predicted.task):
        raise UserError(
            f"{metric.name} needs grades, but the labels of {gold.table.name} are words. "
            "List them from lowest to highest with --label-order."
        )
    truth, output = _truth(gold, predicted), predicted.output_for(metric)
    if truth.task.has_classes or not (metric.wants_labels or gold.order):
        truth = truth.with_shares(shares_in(gold.table))
    if metric.ranks_by_grade and gold.is_graded and gold.positive is None:
        output = truth.task.score(output)[:, None]
        truth = Truth(Regression(), gold.grades, truth.groups)
    if predicted.top_k is not None:
        return _with_empty_places(truth, output, gold, predicted, metric.cut or 0)
    return truth, output


def _with_empty_places(
    truth: Truth, scores: Floats, gold: Gold, predicted: Predicted, cut: int
) -> tuple[Truth, Floats]:
    """Wrong rows stand for repeated ids, and fill each list so that an id left out earns 0."""
    assert truth.groups is not None and gold.groups is not None
    numbers = dict(zip(gold.groups, truth.groups, strict=True))
    between = 0.5  # listed ids score 1 or more, the others 0
    places = [(number, between) for number in numbers.values()] * cut
    places += [(numbers[group], score) for group, score in predicted.repeats if group in numbers]
    groups, values = np.array(places).T
    targets = np.concatenate([truth.targets, np.zeros(len(places))])
    filled = Truth(truth.task, targets, np.concatenate([truth.groups, groups.astype(np.int64)]))
    return filled, np.vstack([scores, values[:, None]])
