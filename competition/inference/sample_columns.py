"""Each column of a sample must be an id or get a prediction, so that no placeholder is sent."""

import re

import numpy as np

from ..io import names
from ..io.cells import Column
from ..io.table import Table
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.tasks.task import Task
from ..text.values import number
from .labels import meaning

_ROUNDING = 0.05


def absent_classes(sample: Table, outputs: list[str], task: Task) -> list[str]:
    """The columns of classes that training lacks: numbered as the others, or part of their sum.

    A binary task may have merged the missing class into its negative one, so there it is unknown.
    """
    if not task.column_per_class or len(outputs) == 1:
        return []
    others = [n for n, column in sample.columns.items() if n not in outputs and _is_share(column)]
    others = [name for name in others if name not in names.ANY_ID and name not in names.ROW_NUMBER]
    known, rest = (sum(number(sample[name][0]) for name in part) for part in (outputs, others))
    if not abs(known + rest - 1) < min(abs(known - 1), _ROUNDING):
        stems = {re.sub(r"\d+$", "#", name) for name in outputs if sample.header}
        others = [name for name in others if {re.sub(r"\d+$", "#", name)} == stems]
    if others:
        log.warning(
            "%s has columns for classes that no training row has: %s. They get the probability 0.",
            *(sample.name, ", ".join(others)),
        )
    return others


def check_output(sample: Table, name: str, test: Table | None, label: str, task: Task) -> None:
    """`name` is the one column that would get the predictions."""
    if sample.header and name == sample.find(label):
        return
    if _holds_ids(sample, name, test, label, task):
        raise UserError(
            f"{sample.name} has no column for predictions: its column {name} holds ids or other "
            "cells of the test rows. Add a last column to predict, or leave out the sample."
        )
    meanings = [meaning(one) for one in task.classes]
    is_class = sample.header is not None and meaning(name) in meanings
    holds_labels = {*map(meaning, sample.columns[name].sample)} <= {*meanings}
    if is_class and meanings.index(meaning(name)) != task.positive and not holds_labels:
        raise UserError(
            f"{sample.name} asks for the probability of {name} alone, of the classes "
            f"{', '.join(task.classes)}. Add --positive {name}, or give each class a column."
        )


def check_keys(sample: Table, keys: list[str], test: Table | None, task: Task) -> None:
    """These columns are copied into the submission as they are."""
    if unfilled := [name for name in keys if not _is_key(sample, name, name == keys[0], test)]:
        hint = ""
        if task.has_threshold:
            hint = (
                f" If it is a class: the task has only {' and '.join(task.classes)}, so check the "
                "training labels, --task and --positive."
            )
        raise UserError(
            f"{sample.name} has the column {unfilled[0]}, which is neither an id of the test rows "
            f"nor predicted, so its placeholder {sample[unfilled[0]][0]!r} would be submitted. "
            f"Remove it from the sample or, if its cells are right, add it to the test file.{hint}"
        )


def _is_share(column: Column) -> bool:
    values = np.array([number(cell) for cell in column.sample])
    is_whole_id = column.is_serial and len(values) > 1
    return column.is_numeric and bool(((values >= 0) & (values <= 1)).all()) and not is_whole_id


def _is_key(sample: Table, name: str, is_first: bool, test: Table | None) -> bool:
    column = sample.columns[name]
    varies = column.distinct > 1 or len(sample) == 1
    if test is None:
        return varies or name in names.ANY_ID
    if sample.header and test.header and test.find(name):
        return True
    is_fraction = column.is_numeric and not column.is_whole
    if varies and not is_fraction and (is_first or name in names.ANY_ID):
        return True
    return (varies or is_first or not column.is_numeric) and bool(test.holding(column.cells))


def _holds_ids(sample: Table, name: str, test: Table | None, label: str, task: Task) -> bool:
    column, is_alone = sample.columns[name], len(sample.columns) == 1
    if is_alone and column.is_unique and (name in names.ANY_ID or name in names.ROW_NUMBER):
        return True
    if column.distinct == 1 or {*map(meaning, column.sample)} <= {*map(meaning, task.classes)}:
        return False
    if name in names.OUTCOME:
        return False
    if is_alone and column.is_serial:
        return True
    copied = set() if test is None else {*test.holding(column.cells)} - {label}
    return bool(copied) and (column.is_unique or name in names.ANY_ID or name in copied)
