"""Pairs for a model that found its own in training, so that no file of pairs showed their form."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...dataset.reading import Reading
from ...dataset.records import Lookups
from ...dataset.rows import build_rows
from ...dataset.schema import SIDES, Side
from ...io.table import Table, strings
from ...io.typed import as_cell
from ...runtime.arrays import Strings
from ...runtime.errors import UserError
from .given import cells_of
from .joining import field_columns, own_cells, rows_of_ids

_DIGITS = re.compile(r"\d+")


class FreePairs:
    """A record is a dict, an id of its side's table, or the text of its main field."""

    def __init__(self, reading: Reading, tables: Lookups) -> None:
        assert reading.records is not None
        self._reading, self._layout, self._tables = reading, reading.records, tables

    def of_list(self, pairs: Sequence[Sequence[Any]]) -> pd.DataFrame:
        cells: dict[str, Strings] = {}
        for at, side in enumerate(SIDES):
            cells |= self._cells([pair[at] for pair in pairs], side)
        return build_rows(self._reading.input_schema(), cells)

    def of_table(self, table: Table, left: str | None, right: str | None) -> pd.DataFrame:
        """`left` and `right` name columns of ids or texts, if the user does."""
        cells = self._side(table, "left", left) | self._side(table, "right", right)
        return build_rows(self._reading.input_schema(), cells)

    def _side(self, table: Table, side: Side, column: str | None) -> dict[str, Strings]:
        if column is not None:
            return self._cells(table[table.require(column, f"--{side}")].tolist(), side)
        layout, own = self._layout, self._layout.side(side)
        columns = field_columns(table, layout, side, twins=True)
        if all(columns):
            return own_cells(table, layout, side, twins=True)
        named = filter(None, map(table.find, filter(None, [own.reference, f"{side}_id"])))
        if side in self._tables and (column := next(named, None)):
            lookup = self._tables[side]
            return dict(lookup.take(rows_of_ids(table, column, lookup)).cells)
        both = [*map(table.find, SIDES)]
        both = both if all(both) or any(columns) else [*table.columns]
        if len(both) == 2 and (column := both[SIDES.index(side)]) and not column.endswith("_id"):
            return self._cells(table[column].tolist(), side)
        fields = ", ".join(f"{side}_{field.source}" for field in own.fields)
        raise UserError(
            f"{table.name} does not give the {side} record of each pair. It has: "
            f"{', '.join(list(table.columns)[:20])}. Give it the columns {fields}; or {side}_id, "
            f"and name that table with --{side}-table (in Python, with_tables)."
        )

    def _cells(self, records: Sequence[Any], side: Side) -> dict[str, Strings]:
        main, table = self._layout.side(side).fields[0].source, self._tables.get(side)
        bare = [at for at, one in enumerate(records) if not isinstance(one, Mapping | pd.Series)]
        records = list(records)
        if table is not None and bare:
            given = strings(as_cell(records[at]).strip() for at in bare)
            for place in np.flatnonzero(table.index.rows(given) < 0).tolist():
                # What looks like an id is refused as an unknown one.
                if _DIGITS.sub("0", given[place]) not in self._id_forms[side]:
                    records[bare[place]] = {main: given[place]}
        return cells_of(records, self._layout, side, table)

    @cached_property
    def _id_forms(self) -> dict[Side, set[str]]:
        return {
            side: {_DIGITS.sub("0", str(one)) for one in table.ids[:1000]} - {""}
            for side, table in self._tables.items()
        }
