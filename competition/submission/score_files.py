"""Scoring a file of predictions against a file of gold labels."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..readers.formats.table import SEMEVAL_2015, SEMEVAL_2016
from ..runtime.arrays import Floats, Strings
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.metrics.catalogue import METRICS, metric_for
from ..scoring.metrics.classification import precision_recall_f1
from ..scoring.metrics.metric import Metric, Truth, describe_skipped
from ..scoring.metrics.semeval import semeval_scores
from ..scoring.tasks.binary import Binary
from ..scoring.tasks.multiclass import Multiclass
from ..scoring.tasks.regression import Regression
from ..scoring.tasks.task import Task
from ..settings.data import DataSettings
from .answers import FOR_RANKS, Answers, read_answers
from .gold_file import Gold, read_gold, read_scored_table

_FOR_NUMBERS = ("rmse", "pearson", "spearman")
_COARSE = ("Bad", "Potential", "Good")


def score_files(
    gold: Path,
    predictions: Path,
    *,
    metric: str | None = None,
    label: str | None = None,
    positive: str | None = None,
    prediction: str | None = None,
    group: str | None = None,
    label_order: str | Sequence[str] | None = None,
) -> dict[str, float]:
    """Every metric that applies, with `metric` first. Rows are matched by id, or refused.

    `label` and `group` name columns of the gold file, and `prediction` one of the other file.
    `label_order` lists grades from lowest to highest. Where the file holds probabilities, the
    metrics of labels take the likeliest class. Groups that a metric skips are counted in a warning.
    """
    run = read_scored_table(predictions)
    given = DataSettings.model_validate(
        {"label": label, "positive": positive, "group": group, "label_order": label_order}
    )
    truth = read_gold(gold, run, given, metric)
    truth, answers = truth.labelled, read_answers(run, truth, prediction).take(truth.usable)
    scores, names = {}, []
    if truth.edition == SEMEVAL_2016 and answers.decisions is not None:
        scores = semeval_scores(_truth(truth, answers), answers.predictions, answers.decisions)
    elif truth.edition == SEMEVAL_2015 and answers.labels is not None:
        scores = _semeval_2015(truth, answers.labels)
    else:
        names = list(_applicable(truth, answers))
    if metric is not None and metric not in scores:
        names.insert(0, metric)
    skipped = {}
    for name in dict.fromkeys(names):
        measure = metric_for(name, answers.task, grouped=truth.groups is not None)
        inputs = _inputs(measure, truth, answers)
        if not math.isnan(value := measure(*inputs)) or name == metric:
            scores[name] = value
        if found := measure.skipped(*inputs):
            skipped[name] = found
    for note in describe_skipped(skipped):
        log.warning("%s", note)
    return {name: float(scores[name]) for name in sorted(scores, key=lambda name: name != metric)}


def _applicable(gold: Gold, answers: Answers) -> Iterable[str]:
    task, grouped = answers.task, gold.groups is not None
    if answers.top_k is not None:
        yield f"{'ndcg' if task.positive is None else 'map'}@{answers.top_k}"
        return
    for name, metric in METRICS.items():
        if metric.lacks(task, grouped=grouped) or _needs_order(metric, gold, task):
            continue
        if answers.is_rank and not (metric.per_group if grouped else name in FOR_RANKS):
            continue
        if name == "qwk":
            applies = answers.decisions is not None and task.kind != "binary"
        elif name == "semeval-map":
            applies = gold.edition is not None and answers.labels is None
        elif name in _FOR_NUMBERS:
            applies = task.kind == "regression" and (name != "rmse" or gold.order is None)
        elif metric.wants_labels:
            applies = answers.decisions is not None
        else:
            applies = answers.labels is None and (name != "logloss" or answers.are_probabilities)
        if applies:
            yield name


def _is_ndcg(metric: Metric) -> bool:
    return metric.per_group is not None and metric.name.startswith("ndcg")


def _needs_order(metric: Metric, gold: Gold, task: Task) -> bool:
    by_grades = metric.name == "qwk" or (_is_ndcg(metric) and task.positive is None)
    return by_grades and task.kind == "multiclass" and not gold.is_graded


def _truth(gold: Gold, answers: Answers) -> Truth:
    task, groups = answers.task, None if gold.groups is None else pd.factorize(gold.groups)[0]
    targets = task.encode(gold.labels.tolist()) if task.has_classes else gold.grades
    return Truth(task, targets, groups)


def _inputs(metric: Metric, gold: Gold, answers: Answers) -> tuple[Truth, Floats]:
    if _needs_order(metric, gold, answers.task):
        raise UserError(
            f"{metric.name} needs grades, but the labels of {gold.table.name} are words. "
            "List them from lowest to highest with --label-order."
        )
    truth, output = _truth(gold, answers), answers.output_for(metric)
    if _is_ndcg(metric) and gold.is_graded and gold.positive is None:
        output = truth.task.score(output)[:, None]
        truth = Truth(Regression(), gold.grades, truth.groups)
    if answers.top_k is not None:
        return _with_empty_places(truth, output, gold, answers, metric.cut or 0)
    return truth, output


def _with_empty_places(
    truth: Truth, scores: Floats, gold: Gold, answers: Answers, cut: int
) -> tuple[Truth, Floats]:
    """Wrong rows stand for repeated ids, and fill each list so that an id left out earns 0."""
    assert truth.groups is not None and gold.groups is not None
    numbers = dict(zip(gold.groups, truth.groups, strict=True))
    between = 0.5  # listed ids score 1 or more, the others 0
    places = [(number, between) for number in numbers.values()] * cut
    places += [(numbers[group], score) for group, score in answers.repeats if group in numbers]
    groups, values = np.array(places).T
    targets = np.concatenate([truth.targets, np.zeros(len(places))])
    filled = Truth(truth.task, targets, np.concatenate([truth.groups, groups.astype(np.int64)]))
    return filled, np.vstack([scores, values[:, None]])


def _semeval_2015(gold: Gold, said: Strings) -> dict[str, float]:
    """The official macro-F1 of three classes, and Good against the rest on GENERAL questions."""
    task = Multiclass(_COARSE, positive=_COARSE.index("Good"))
    targets, decisions = (
        task.encode([label if label in _COARSE else "Bad" for label in labels])
        for labels in (gold.labels, said)
    )
    f1s = [precision_recall_f1(Truth(task, targets), decisions, c)[2] for c in range(len(_COARSE))]
    scores = {"macro-f1": float(np.mean(f1s))}
    if gold.general is not None and gold.general.any():
        truth = Truth(Binary(("Bad", "Good"), 1), task.relevance(targets)[gold.general])
        good = task.relevance(decisions)[gold.general]
        scores |= {name: METRICS[name](truth, good) for name in ("f1", "accuracy")}
    return scores
