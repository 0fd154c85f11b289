"""The one way to a table of rows, whether its cells come from a file, a DataFrame or a call."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .schema import Schema


def build_rows(schema: Schema, cells: Mapping[str, Any]) -> pd.DataFrame:
    """A table with the columns of `schema`, indexed from 0. Cells are taken as they are.

    `cells` maps our column names to lists, arrays or Series of one length. A column that it lacks
    is unknown in every row: NaN for numbers, and otherwise the empty string. Without a given
    group, the rows with one left side are one group.
    """
    count = len(cells[schema.left[0].column])
    columns = {}
    for name, dtype in schema.dtypes.items():
        if name in cells:
            columns[name] = np.asarray(cells[name], dtype)
        elif name == "group":
            columns[name] = group_names(schema, columns)
        else:
            columns[name] = np.full(count, "" if dtype is object else np.nan, dtype)
    return pd.DataFrame({name: pd.Series(c, dtype=c.dtype) for name, c in columns.items()})


def group_names(schema: Schema, cells: Mapping[str, Any]) -> Any:
    """For each row, a name that it shares with the rows that have the same left side."""
    return schema.text(cells, "left", "\n")
