"""The methods that a blend chooses from, simplest first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...competition.scoring.decoder import fit_decoder
from ...competition.scoring.metrics.metric import Metric, Truth
from .averages import Average, Scale, greedy_weights, rank_average, searched_weights

BASELINE = "baseline"


@dataclass(frozen=True)
class BlendData:
    """What a method is fitted on. The candidates are the members, then the stackers."""

    truth: Truth
    values: Floats
    """(candidates, rows, width), all out of fold."""
    models: tuple[int, ...]
    """For each member, its number of fold models."""
    metric: Metric
    trials: int
    seed: int

    def on_members(self, weights: Floats) -> Floats:
        """Weights for all candidates, with none on the stackers."""
        return np.pad(weights / weights.sum(), (0, len(self.values) - len(self.models)))


@dataclass(frozen=True)
class Method:
    fit: Callable[[BlendData], Average]
    complexity: int
    """A method must beat every simpler one beyond noise to be chosen."""
    uses_stackers: bool = False


def methods_for(
    truth: Truth, metric: Metric, stackers: list[str], members: int
) -> dict[str, Method]:
    """Every method that makes sense for the task, by name."""
    task = truth.task
    methods = {"mean": Method(partial(_equal, "probability"), 0)}
    methods["model-mean"] = Method(_by_models, 1)
    if task.has_classes:
        methods["logit-mean"] = Method(partial(_equal, "logit"), 1)
    if task.width == 1:
        methods["rank-mean"] = Method(_ranks, 1)
    if task.has_classes and metric.wants_labels:
        methods["vote"] = Method(partial(_equal, "vote"), 1)
    methods["single"] = Method(_single, 1)
    methods["greedy"] = Method(_greedy_members, 2)
    for number, name in enumerate(stackers, start=members):
        methods[name] = Method(partial(_only, number), 3, uses_stackers=True)
    if stackers:
        methods["greedy-stacked"] = Method(_greedy_all, 4, uses_stackers=True)
    methods["optuna"] = Method(_searched, 5, uses_stackers=True)
    return methods


def baseline(member: int) -> Method:
    return Method(partial(_only, member), -1)


def _average(weights: Floats, scale: Scale = "probability") -> Average:
    return Average(tuple(weights.tolist()), scale)


def _equal(scale: Scale, data: BlendData) -> Average:
    return _average(data.on_members(np.ones(len(data.models))), scale)


def _by_models(data: BlendData) -> Average:
    """The CCKS paper's mean over all fold models, in which a member on few folds counts less."""
    return _average(data.on_members(np.array(data.models, dtype=float)))


def _ranks(data: BlendData) -> Average:
    seen = ~np.isnan(data.values[: len(data.models), :, 0]).all(axis=1)
    return rank_average(data.values, data.on_members(np.asarray(seen, dtype=float)))


def _only(number: int, data: BlendData) -> Average:
    return _average(np.eye(len(data.values))[number])


def _single(data: BlendData) -> Average:
    """The best member, each judged by its lead over the members' mean on the rows that it has."""
    task, metric, members = data.truth.task, data.metric, data.values[: len(data.models)]
    mean = Average((1.0,) * len(members))(task, members)

    def merit(values: Floats, rows: Ints) -> float:
        truth, own = data.truth.take(rows), values[rows].astype(np.float64)
        output = fit_decoder(truth, own, metric).output(task, metric, own)
        return metric.sign * metric(truth, output)

    whole = merit(mean, np.arange(len(mean)))

    def lead(number: int) -> float:
        rows = np.flatnonzero(~np.isnan(members[number, :, 0]))
        if not len(rows):
            return -np.inf
        of_mean = whole if len(rows) == len(mean) else merit(mean, rows)
        return float(np.nan_to_num(merit(members[number], rows) - of_mean, nan=-np.inf))

    return _only(max(range(len(members)), key=lead), data)


def _greedy_members(data: BlendData) -> Average:
    weights = greedy_weights(data.truth, data.values[: len(data.models)])
    return _average(data.on_members(weights))


def _greedy_all(data: BlendData) -> Average:
    return _average(greedy_weights(data.truth, data.values))


def _searched(data: BlendData) -> Average:
    return _average(searched_weights(data.truth, data.values, data.metric, data.trials, data.seed))
