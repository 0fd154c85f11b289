"""Matching the rows of a sample or of predictions to those of the test file, by id."""

import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from ..io import limits, names
from ..io.cells import Column
from ..io.table import Table, row_numbers, strings
from ..runtime.arrays import Bools, Ints, Strings
from ..runtime.errors import UserError

_WHOLE_FLOAT = re.compile(r"-?\d+\.0+|-?\d(\.\d+)?[eE]\+\d\d?")


def match_rows(
    submission: Table,
    keys: list[str],
    test: Table,
    id_column: str | None,
    *,
    must_agree: list[Strings] | None = None,
) -> Ints | None:
    """For each test row, its row in `submission`; None if the files have no ids in common.

    `keys` are the submission's columns that identify a row. Any row without a partner is an error.
    So is a repeated key, unless both files are in one order or, where `must_agree` is given, unless
    the test rows that share it agree in those columns, so that every pairing gives the same.
    """
    found = _shared_keys(without_float_ids(submission), keys, without_float_ids(test), id_column)
    if found is None:
        return None
    what, wanted, present = found
    place = _partners(wanted, present)
    spare = np.setdiff1d(np.arange(len(submission)), place)
    unread = np.isin(test.lines, list(test.broken)) & (place < 0)
    if len(spare) == unread.sum():  # a broken row's id is the one that is left over
        place[unread], spare = spare, spare[:0]
    problems = []
    if (missing := place < 0).any():
        problems.append(
            f"it lacks {limits.counted(int(missing.sum()), 'id')} (the first: "
            f"{present[-1][missing][0]!r}, of {test.unit} {test.lines[missing][0]})"
        )
    if len(spare):
        problems.append(
            f"it has {limits.counted(len(spare), 'unknown or repeated id')} (the first: "
            f"{wanted[-1][spare[0]]!r}, in {submission.unit} {submission.lines[spare[0]]})"
        )
    if problems:
        raise UserError(
            f"{submission.name} does not match {what} of {test.name}: {' and '.join(problems)}. "
            "Check that the two files belong together."
        )
    if must_agree is not None:
        unclear = repeated(present) & ~repeated([*present, *must_agree])
    else:
        unclear = repeated(present) & (place != np.arange(len(place))).any()
    if unclear.any():
        raise UserError(
            f"The rows of {submission.name} cannot be paired with those of {test.name}: "
            f"{present[-1][unclear][0]!r} occurs more than once in {what} "
            f"(again in {test.unit} {test.lines[unclear][0]} of {test.name}). Give both files a "
            "column of unique ids, or the same names for the columns that together identify a row."
        )
    return place


def without_float_ids(table: Table) -> Table:
    """pandas writes 112 as 112.0 in a column that once held a blank, and NumPy as 1.12e+02."""
    return replace(table, columns={name: _as_whole(one) for name, one in table.columns.items()})


def _as_whole(column: Column) -> Column:
    """Only if all are whole numbers and stay apart, since 1.0 beside 1.1 or 1 is another id."""
    if not column.is_whole or not any(map(_WHOLE_FLOAT.fullmatch, column.sample)):
        return column
    codes, distinct = pd.factorize(column.cells)
    whole = [f"{Decimal(c).normalize():f}" if _WHOLE_FLOAT.fullmatch(c) else c for c in distinct]
    if len(set(whole)) < len(whole) or any("." in cell for cell in whole):
        return column
    return Column(strings(whole)[codes])


def in_order(submission: Table, test: Table) -> Ints:
    if len(submission) != len(test):
        raise UserError(
            f"{submission.name} has {len(submission):,} rows, but {test.name} has {len(test):,}. "
            "Check that the two files belong together."
        )
    return np.arange(len(test))


def group_column(submission: Table, key: str, test: Table, group: str | None) -> str | None:
    """If `submission` has a row for each group, not for each row: the test column that it names."""
    if group is None or not len(submission) == test.columns[group].distinct < len(test):
        return None
    same = test.holding(submission[key])
    return group if group in same else next(iter(same), None)


def _shared_keys(
    submission: Table, keys: list[str], test: Table, id_column: str | None
) -> tuple[str, list[Strings], list[Strings]] | None:
    if not keys:
        return None
    named = {key: test.find(key) for key in keys if submission.header and test.header}
    pairs = {key: name for key, name in named.items() if name is not None}
    for key in reversed([key for key in keys if key not in pairs]):
        if pairs and not repeated([test[name] for name in pairs.values()]).any():
            break
        free = [name for name in test.columns if name not in pairs.values()]
        column = _renamed(submission, key, test, free, id_column)
        if column is None and pairs and key in names.GROUP:  # the error then names the group
            column = next((name for name in free if name in names.GROUP), None)
        if column is not None:
            pairs = {key: column} | pairs
    if not pairs and id_column:
        pairs = {keys[-1]: id_column}
    if pairs:
        what = f"the column {' and '.join(pairs.values())}"
        return what, [submission[key] for key in pairs], [test[name] for name in pairs.values()]
    ids = set(submission[keys[-1]])
    if all(cell.isdecimal() for cell in ids) and ids & {"0", "1"}:
        numbers = row_numbers(0 if "0" in ids else 1, len(test))
        return "the row numbers", [submission[keys[-1]]], [numbers]
    return None


def _renamed(
    submission: Table, key: str, test: Table, free: list[str], id_column: str | None
) -> str | None:
    """The one among the `free` columns of `test` that holds the same ids as `key`."""
    same = [name for name in test.holding(submission[key]) if name in free]
    if id_column in same:
        return id_column
    if key in names.ANY_ID or key in names.GROUP:
        same = [name for name in same if (name in names.GROUP) == (key in names.GROUP)] or same
    if any((test[name] != test[same[0]]).any() for name in same[1:]):
        raise UserError(
            f"The column {key} of {submission.name} could be {' or '.join(same)} of {test.name}, "
            "which hold the same ids. Give it the same name in both files."
        )
    return next(iter(same), None)


def _numbered(columns: list[Strings]) -> Ints:
    """One number for each combination of cells."""
    keys = np.zeros(len(columns[0]), dtype=np.int64)
    for cells in columns:
        keys = pd.factorize(keys * len(keys) + pd.factorize(cells)[0])[0]
    return keys


def repeated(columns: list[Strings]) -> Bools:
    """The rows that are like an earlier one."""
    return np.asarray(pd.Index(_numbered(columns)).duplicated())


def _partners(wanted: list[Strings], present: list[Strings]) -> Ints:
    """For each row of `present`, its row in `wanted` or -1. The nth repeat matches the nth."""
    size = len(wanted[0])
    keys = _numbered([np.concatenate(both) for both in zip(wanted, present, strict=True)])
    ours, theirs = (
        side * len(keys) + pd.Series(side).groupby(side).cumcount().to_numpy()
        for side in (keys[:size], keys[size:])
    )
    return np.asarray(pd.Index(ours).get_indexer(pd.Index(theirs)))
