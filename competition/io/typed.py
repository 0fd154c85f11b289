"""Tables whose cells have types: DataFrames and Parquet files."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.errors import UserError
from ..text.lists import Joined, join_items, list_in, with_items
from ..text.values import AMBIGUOUS, Exact
from . import limits
from .option_objects import option_texts
from .table import Table, make_table, storable

_NO_TEXTS = re.compile(r"""(?=.*(\d|true|false|NaN|Infinity))[^"']*""", re.DOTALL)


def read_frame(name: str, frame: pd.DataFrame, format: str = "DataFrame") -> Table:
    """A named index is a column. Columns that pandas numbered count as having no header."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"{name} is a {type(frame).__name__}. Pass a pandas DataFrame.")
    if any(level is not None and level not in frame for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    numbered = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    header = None if numbered else [str(title) for title in frame.columns]
    columns = [[as_cell(value) for value in column.tolist()] for _, column in frame.items()]
    return make_table(name, format, header, columns, range(1, len(frame) + 1), "row")


def read_parquet(name: str, content: bytes) -> Table:
    with _parquet(name, BytesIO(content), len(content)) as file:
        frame = file.read().flatten().to_pandas(integer_object_nulls=True)
    return read_frame(name, frame, "Parquet")


def parquet_pieces(path: Path, size: int) -> Iterator[Table]:
    import pyarrow

    done = 0
    with _parquet(str(path), path, None) as file:
        for batch in file.iter_batches(size):
            columns = pyarrow.Table.from_batches([batch]).flatten()
            table = read_frame(str(path), columns.to_pandas(integer_object_nulls=True), "Parquet")
            yield replace(table, lines=table.lines + done)
            done += len(table)


@contextmanager
def _parquet(name: str, source: Path | BytesIO, packed: int | None) -> Iterator[Any]:
    """`packed` is the size of a file that will be read whole."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(source, buffer_size=1 << 20) as file:
            if packed is not None:
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                limits.check_unpacked(name, sum(group.total_byte_size for group in groups), packed)
            yield file
    except (pyarrow.ArrowException, OSError, ValueError, KeyError) as error:
        raise UserError(f"{name} is not sound Parquet ({error}). Download it again.") from None


def as_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        # One missing value turns a column of whole numbers into floats.
        return "" if value != value else str(int(value)) if value.is_integer() else exact(value)
    if isinstance(value, list | tuple | np.ndarray):
        text, options = join_items([*map(as_cell, value)]), option_texts(value)
        return text if options is None else with_items(text, [*map(as_cell, options)])
    if isinstance(value, Mapping):
        return " ".join(filter(None, map(as_cell, value.values())))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if pd.isna(value):
        return ""
    return exact(value) if isinstance(value, Number) else str(value)


def unlisted(cell: str) -> str:
    """The texts of a cell that spells a list, as a real list gives them. `[1]` stays as it is."""
    if not cell.startswith("[") or isinstance(cell, Joined) or _NO_TEXTS.fullmatch(cell):
        return cell
    return cell if (items := list_in(cell)) is None else str(storable(as_cell(items)))


def exact(value: object) -> str:
    text = str(value)
    return Exact(text) if text[-4:-3] == "." and AMBIGUOUS.search(text) else text
