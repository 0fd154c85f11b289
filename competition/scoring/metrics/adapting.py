"""A metric as a task needs it: per question, or as the mean over several targets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...runtime.arrays import Floats
from ..tasks.task import Task
from .metric import Metric, Truth, mean_of_defined


def adapted(metric: Metric, task: Task) -> Metric | None:
    """None where the task cannot be scored so. A user's metric gets the rows as they are."""
    if metric.labels_if_classes:
        metric = replace(metric, wants_labels=task.has_classes)
    if not (task.picks_one or task.has_targets):
        return metric
    if metric.source:
        return None if metric.wants_labels else metric
    if task.picks_one and (each := metric.per_question):
        mean = partial(_mean, each)
        return replace(metric, compute=mean, per_group=each, wants_labels=False, needs=())
    if task.picks_one:
        return metric if metric.per_group and task.has_threshold else None
    if metric.wants_labels or metric.lacks(task.for_each_target(), grouped=False):
        return None
    each = partial(_per_target, metric)
    mean = partial(_mean, each)
    return replace(metric, compute=mean, per_target=each, wants_probabilities=False, needs=())


def _per_target(metric: Metric, truth: Truth, predictions: Floats) -> Floats:
    task, columns = truth.task.for_each_target(), zip(truth.targets.T, predictions.T, strict=True)
    return np.array([metric(Truth(task, targets), said[:, None]) for targets, said in columns])


def _mean(each: Callable[[Truth, Floats], Floats], truth: Truth, predictions: Floats) -> float:
    return mean_of_defined(each(truth, predictions))
