"""Which other columns are learnt from, and why the rest are not.

Whether the test file has labels decides nothing here, so that it never changes the model.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..io import limits, names
from ..io.cells import Column, numbers, spread
from ..io.table import Table
from ..runtime.progress import log
from ..text.gaps import PLACEHOLDERS
from .label_columns import MANY_TARGETS, SHARES_READ, on_scale_of, one_hot, shares_of

_SUSPECTS = {
    "named like a label": names.OUTCOME,
    "named like an annotator's note": names.ANNOTATION,
    "named like a rank or place": names.PLACE,
    "named like a date, split, weight or URL": names.BOOKKEEPING,
}


def reasons_against(
    train: Table, test: Table | None, label: str, free: Sequence[str]
) -> dict[str, str]:
    """For each of the `free` columns that is no safe feature, why."""
    fellows = _fellow_labels(train, label, free)
    reasons = {name: fellows.get(name) or _objection(name, train, test, label) for name in free}
    if test is not None and not lacks(test, label) and label not in names.LABEL:
        for name in on_scale_of(train, label, [name for name in free if not reasons[name]]):
            log.warning(
                "%s is learnt from, and has the same scale as the label %s. If it is another "
                "target, list the real features with --extra, or pass --extra none.",
                *(name, label),
            )
    return {name: reason for name, reason in reasons.items() if reason}


def is_identifier(name: str, column: Column) -> bool:
    named = name in names.ANY_ID or name in names.ROW_NUMBER or name in names.GROUP
    return named or (column.distinct > 20 and column.is_whole and column.is_serial)


def lacks(test: Table, name: str) -> bool:
    return name not in test.columns or test.columns[name].is_blank


def _fellow_labels(train: Table, label: str, free: Sequence[str]) -> dict[str, str]:
    """Columns that pass one by one, but belong with the label."""
    columns = [name for name in train.columns if name == label or name in free]
    columns = [name for name in columns if not is_identifier(name, train.columns[name])]
    if classes := one_hot(train, columns):
        likeliest = np.argmax([shares_of(train, name) for name in classes], axis=0).astype(str)
        labels = train[label][spread(len(train), SHARES_READ)]
        if label in classes or _gives_away(Column(likeliest.astype(object)), Column(labels)):
            return dict.fromkeys(classes, "one of the label's classes")
    if (
        label not in names.LABEL
        and len(alike := on_scale_of(train, label, columns)) >= MANY_TARGETS
    ):
        return dict.fromkeys(alike, "seems to be another target")
    return {}


def _objection(name: str, train: Table, test: Table | None, label: str) -> str | None:
    column = train.columns[name]
    if is_identifier(name, column) or any(c.startswith(f"{name}.") for c in train.columns):
        return "an id"
    if named := next((reason for reason, kind in _SUSPECTS.items() if name in kind), None):
        return named
    if len(set(column.sample)) < 2:
        return "empty or constant"
    if test is not None and lacks(test, name):
        return "not in the test file"
    if column.is_numeric:
        values = numbers(column.cells)
        words = sum(cell.casefold() not in PLACEHOLDERS for cell in column.cells[np.isnan(values)])
        if _counts_rows(values):
            return "rises with the rows"
        if limits.is_widespread(words, len(train)):
            return "numbers mixed with words"
        if train.header is None:
            return "a number without a name"
        if test is None:
            return "a number, and no test file shows that it is known before the label"
    elif column.length > 25 or column.distinct > min(500, len(train) / 10):
        return "too long or too varied for a category"
    return "nearly gives the label" if _gives_away(column, train.columns[label]) else None


def _counts_rows(values: np.ndarray) -> bool:
    """Whether a number mostly just rises, as a place in the file or in a group does."""
    steps = np.diff(values)
    return bool(np.mean(steps == 1) > 0.6 or np.all(steps >= 0))


def _gives_away(column: Column, label: Column) -> bool:
    """Whether the column alone removes nearly all errors of guessing the commonest label."""
    rows = spread(len(column.cells), 20_000)
    frame = pd.DataFrame({"value": column.cells[rows], "label": label.cells[rows]})
    if column.is_numeric and column.distinct > 20:
        values = pd.Series(numbers(column.cells[rows]))
        frame["value"] = (values.rank(pct=True) * min(100, len(frame) // 10)).fillna(-1) // 1
    if label.is_numeric and label.distinct > 20:
        targets = pd.Series(numbers(label.cells[rows]))
        explained = targets.groupby(frame["value"]).transform("mean")
        return bool((targets - explained).var() < 0.05 * targets.var())
    right = frame.value_counts().groupby(level="value").max().sum()
    return bool(len(frame) - right <= 0.1 * (len(frame) - frame["label"].value_counts().max()))
