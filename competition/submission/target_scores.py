"""Scoring files that have several columns of numbers for each row."""

from dataclasses import replace

import numpy as np

from ..inference.ids import in_order, match_rows
from ..inference.roles import find_id
from ..io import limits
from ..io.table import Table
from ..readers.merged_labels import values_of
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import UserError
from ..scoring.metrics.catalogue import applying, metric_for
from ..scoring.metrics.metric import Metric, Truth
from ..scoring.tasks.targets import Targets


def score_targets(
    gold: Table, predictions: Table, targets: list[str], metric: str | None
) -> dict[str, float]:
    """The means, and then the first metric for each target."""
    if lacking := [name for name in targets if not predictions.find(name)]:
        raise UserError(
            f"{predictions.name} has no column for the targets {limits.some(lacking)}. Add each, "
            "or name those to score with --label."
        )
    outputs = [str(predictions.find(name)) for name in targets]
    said = numbers_in(predictions, outputs)[rows_for(predictions, outputs, gold, targets)]
    values = values_of(gold, targets)
    known = ~np.isnan(values).any(axis=1)
    task = Targets(names=tuple(targets), are_flags=bool(np.isin(values[known], (0, 1)).all()))
    first = metric or task.default_metric([], ranked=False, submitted=None)
    main, truth = metric_for(first, task, grouped=False), Truth(task, values[known])
    scores = by_metric(
        [main, *applying(task.reported_metrics, task, grouped=False)], truth, said[known]
    )
    if main.per_target:
        each = zip(targets, main.per_target(truth, said[known]).tolist(), strict=True)
        scores |= {f"{first} of {name}": score for name, score in each}
    return scores


def numbers_in(predictions: Table, columns: list[str]) -> Floats:
    values = values_of(predictions, columns)
    if (blank := np.asarray(np.isnan(values).any(axis=1))).any():
        raise UserError(f"{predictions.name} lacks numbers ({predictions.where(blank)}). Add them.")
    return values


def rows_for(predictions: Table, outputs: list[str], gold: Table, labels: list[str]) -> Ints:
    """For each gold row, its row of the predictions."""
    keys = [name for name in predictions.columns if name not in outputs]
    rest = replace(gold, columns={n: c for n, c in gold.columns.items() if n not in labels})
    rows = match_rows(predictions, keys, rest, find_id(rest, list(rest.columns)))
    return in_order(predictions, gold) if rows is None else rows


def by_metric(metrics: list[Metric], truth: Truth, predictions: Floats) -> dict[str, float]:
    return {metric.name: metric(truth, predictions) for metric in metrics}
