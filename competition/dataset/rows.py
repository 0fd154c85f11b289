"""The one way to a table of rows, whether its cells come from a file, a DataFrame or a call."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.arrays import Strings
from .schema import Schema


def build_rows(schema: Schema, cells: Mapping[str, Any], *, compact: bool = False) -> pd.DataFrame:
    """A table with the columns of `schema`, indexed from 0. Cells are taken as they are.

    `cells` maps our column names to lists, arrays or Series of one length. A column that it lacks
    is unknown in every row: NaN for numbers, and otherwise the empty string. Without a given
    group, the rows with one left side are one group.

    With `compact`, strings get pandas' own type. It needs far less memory than objects, but is
    slower for a few rows and cannot hold half of a surrogate pair.
    """
    count = len(cells[schema.left[0].column])
    columns: dict[str, np.ndarray] = {}
    for name, dtype in schema.dtypes.items():
        if name in cells:
            columns[name] = np.asarray(cells[name], dtype)
        elif name == "group":
            columns[name] = group_names([columns[field.column] for field in schema.left])
        else:
            columns[name] = np.full(count, "" if dtype is object else np.nan, dtype)
    strings = {name: column for name, column in columns.items() if column.dtype == object}
    if compact:
        rows = pd.DataFrame(strings)
    else:  # from a dict it would take a tenth of the time of scoring a pair
        block = np.stack(list(strings.values())).T
        rows = pd.DataFrame(block, columns=_index(tuple(strings)).view(), dtype=object, copy=False)
    for at, (name, column) in enumerate(columns.items()):
        if name not in strings:
            rows.insert(at, name, column)
    return rows


@lru_cache
def _index(names: tuple[str, ...]) -> Any:
    return pd.Index(list(names), dtype=object)


def group_names(left_fields: Sequence[Strings]) -> Strings:
    """For each row, a name that it shares with the rows that have the same left side."""
    return np.fromiter(map("\n".join, zip(*left_fields, strict=True)), object)
