"""Files of predictions, in any form that a submission takes, lined up with the gold rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..dataset.schema import share_columns
from ..inference.ids import group_column, in_order, match_rows, repeated
from ..inference.sample import item_column
from ..inference.task import find_task
from ..io import limits, names
from ..io.cells import numbers
from ..io.table import Table, strings
from ..readers.soft_labels import shared_classes, shares_in
from ..readers.typed_columns import plain_numbers
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import UserError
from ..scoring.tasks.multiclass import Multiclass
from ..scoring.tasks.regression import Regression
from ..scoring.tasks.task import Task
from ..text.id_lists import ids_in
from .catalogue import OFFICIAL_FORMATS
from .gold_file import Gold
from .predicted import Predicted, are_shares, rescaled
from .prediction_columns import PredictionColumns, find_prediction_columns


def read_predictions(table: Table, gold: Gold, column: str | None) -> Predicted:
    """`column` is the prediction's, if the user named it."""
    if table.convention:
        raise UserError(f"{table.name} is no file of predictions. Give the gold file first.")
    task = _task(gold)
    for official in OFFICIAL_FORMATS.values():
        if column is None and (lines := official.scored_lines(table)):
            rows = _rows(table, lines.keys, gold)
            scores = _numbers(table, lines.score)[rows, None]
            return Predicted(task, scores, lines.is_positive[rows].astype(np.float64))
    found = find_prediction_columns(table, gold, task, column)
    keys, outputs = found.keys, found.outputs
    if lists := _lists(table, found, gold):
        return _from_lists(table, *lists, outputs[0], gold, task)
    if found.are_only_ids:
        raise UserError(
            f"{table.name} has no column of predictions among: {', '.join(table.columns)}. "
            "Add a column named score, rank or prediction, or name one with --prediction."
        )
    rows = _rows(table, keys, gold)
    if len(outputs) > 1:
        if found.other_classes:
            task = Multiclass((*task.classes, *found.other_classes), task.positive)
        shares = rescaled(np.column_stack([_numbers(table, name) for name in outputs])[rows])
        return Predicted(task, task.from_probabilities(shares), shares.argmax(axis=1).astype(float))
    if found.is_rank:
        ranks = _numbers(table, outputs[0])[rows, None]
        return Predicted(_of_scores(gold, task), -ranks, is_rank=True)
    if table.header is None and column is None:
        _refuse_unnamed_ranks(table, outputs[0], rows, gold)
    return _from_column(table, outputs[0], rows, gold, task)


def _from_column(table: Table, column: str, rows: Ints, gold: Gold, task: Task) -> Predicted:
    """One column, of labels or of numbers."""
    labels = gold.spelling.apply(table[column])[0]
    official = gold.official.convention.labels if gold.official else ()
    known = {*gold.labels[gold.usable], *official, *task.classes}
    if task.has_classes and set(labels) <= known:
        decisions = task.encode(labels[rows].tolist())
        certain = np.eye(len(task.classes))[decisions.astype(np.int64)]
        return Predicted(task, task.from_probabilities(certain), decisions, labels[rows])
    takes_numbers = not task.column_per_class or gold.is_graded
    if task.has_classes and not (takes_numbers and table.columns[column].is_numeric):
        strangers = np.array([label not in known for label in labels])
        raise UserError(
            f"{table.name} has {labels[strangers][0]!r} ({table.where(strangers)}), "
            f"but the gold labels are {', '.join(sorted(known)[:10])}. "
            "Spell them alike or, for scores, give --positive or --label-order."
        )
    return _from_numbers(_numbers(table, column)[rows], gold, task)


def _task(gold: Gold) -> Task:
    """A grade of the user's order is a class even if no gold row has it."""
    grades = gold.spelling.apply(strings(gold.order))[0].tolist() if gold.order else []
    return find_task(
        [*gold.labels[gold.usable], *grades, *shared_classes(shares_in(gold.labelled.table))],
        column=gold.columns["label"],
        kind=None,
        positive=gold.positive,
        metric=gold.metric,
        order=gold.order,
    )


def _of_scores(gold: Gold, task: Task) -> Task:
    """The task as one number for each row can answer it."""
    if task.has_threshold:
        return task
    if not gold.is_graded:
        raise UserError(
            f"The labels of {gold.table.name} are words ({', '.join(task.classes[:10])}), so a "
            "ranking cannot be scored. List them from lowest to highest with --label-order, or "
            "name the right one with --positive."
        )
    return Regression()


def _rows(table: Table, keys: list[str], gold: Gold) -> Ints:
    labels = (gold.columns["label"], *share_columns(gold.table.columns).values())
    ids = {name: column for name, column in gold.table.columns.items() if name not in labels}
    scored = [gold.labels] if gold.groups is None else [gold.labels, gold.groups]
    unlabelled = replace(gold.table, columns=ids)
    rows = match_rows(table, keys, unlabelled, gold.columns.get("id"), must_agree=scored)
    if rows is None and (keys or "id" in gold.columns):
        raise UserError(
            f"{table.name} and {gold.table.name} have no ids in common, so their rows cannot be "
            "matched. Give both files the same column of ids."
        )
    return in_order(table, gold.table) if rows is None else rows


def _numbers(table: Table, column: str) -> Floats:
    values = numbers(plain_numbers(table, column))
    if (unread := np.isnan(values)).any():
        raise UserError(
            f"{table.name} has {table[column][unread][0]!r} where a number belongs "
            f"({table.where(unread)}). Give every row a prediction."
        )
    return values


def _refuse_unnamed_ranks(table: Table, column: str, rows: Ints, gold: Gold) -> None:
    """Numbers that count each group's rows may be ranks as well as scores."""
    if gold.groups is None:
        return
    values = pd.Series(numbers(plain_numbers(table, column))[rows])
    places = values.groupby(gold.groups).rank(method="first")
    if (values == places).all() or ((values == places - 1).all() and values.max() > 1):
        raise UserError(
            f"Column {column} of {table.name} may hold ranks, where lower is better, or scores. "
            "Add a header that names it rank or score."
        )


def _from_numbers(values: Floats, gold: Gold, task: Task) -> Predicted:
    if task.has_threshold:
        decisions = (values >= 0.5).astype(np.float64) if are_shares(values) else None
        return Predicted(task, values[:, None], decisions)
    if gold.order is not None:
        return Predicted(Regression(), values[:, None])
    targets = numbers(gold.labels[gold.usable])
    graded = bool(np.all(targets == targets.round()))
    rounded = values.round().clip(targets.min(), targets.max()) if graded else None
    return Predicted(Regression(), values[:, None], rounded)


def _lists(table: Table, found: PredictionColumns, gold: Gold) -> tuple[str, str] | None:
    """If each row lists a group's best ids: its column of groups, and the gold file's."""
    keys = [key for key in found.keys if key not in names.ROW_NUMBER] or found.keys
    if not keys or gold.groups is None or len(found.outputs) > 1:
        return None
    if by := group_column(table, keys[0], gold.table, gold.columns["group"]):
        return keys[0], by
    listed, groups = set(table[keys[0]]), set(gold.groups)
    if len(keys) == 1 and len(table) < len(gold.table) and listed < groups:
        unlisted = sorted(groups - listed)
        raise UserError(
            f"{table.name} lacks {limits.counted(len(unlisted), 'group')} of {gold.table.name} "
            f"(the first: {unlisted[0]!r}). Give each group a row, even with an empty list."
        )
    return None


def _from_lists(table: Table, key: str, by: str, output: str, gold: Gold, task: Task) -> Predicted:
    """Listed ids score from 1 upwards, the best the most, and the others 0."""
    lists = {group: ids_in(ids) for group, ids in zip(table[key], table[output], strict=True)}
    scores: dict[tuple[str, str], int] = {}
    repeats = []
    for group, ids in lists.items():
        for score, item in zip(range(len(ids), 0, -1), ids, strict=True):
            if scores.setdefault((group, item), score) != score:
                repeats.append((group, float(score)))
    column = item_column(gold.table, gold.columns, {item for _, item in scores})
    items = map(str, range(len(gold.table))) if column is None else gold.table[column]
    rows = list(zip(gold.table[by], items, strict=True))
    if column is not None and (again := repeated([gold.table[by], gold.table[column]])).any():
        raise UserError(
            f"{gold.table.name} has the {column} {gold.table[column][again][0]!r} more than once "
            f"in a group ({gold.table.where(again)}), so a list cannot name one row. "
            "Remove the repeats, or give each row its own id."
        )
    if strangers := sorted(set(scores) - set(rows)):
        group, item = strangers[0]
        raise UserError(
            f"{table.name} lists {item!r} for {group!r} ({table.where(table[key] == group)}), but "
            f"{gold.table.name} has no such row. Check that the two files belong together."
        )
    values = np.array([scores.get(row, 0) for row in rows], dtype=np.float64)
    groups = dict(zip(gold.table[by], gold.table[gold.columns["group"]], strict=True))
    return Predicted(
        _of_scores(gold, task),
        values[:, None],
        top_k=max(1, *map(len, lists.values())),
        repeats=tuple((groups[group], score) for group, score in repeats),
    )
