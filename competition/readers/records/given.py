"""Records that a program hands over one by one: as dicts, by their ids, or as one text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...dataset.records import Lookup, RecordLayout
from ...dataset.schema import Side
from ...io import names
from ...io.cells import Column
from ...io.table import Table, strings, trimmed
from ...io.typed import as_cell
from ...runtime.arrays import Strings
from ...runtime.errors import UserError
from .joining import own_cells, refuse_renamed


def cells_of(
    records: Sequence[Any], layout: RecordLayout, side: Side, table: Lookup | None = None
) -> dict[str, Strings]:
    """As `RecordLayout.cells`. What is no dict is an id of `table`, or else the main field."""
    fields = layout.side(side).fields
    sources = {
        names.key(one): field.source for field in fields for one in (field.name, field.source)
    }
    listed = ", ".join(field.source for field in fields)
    is_dict = np.array([isinstance(record, Mapping | pd.Series) for record in records], bool)
    values: dict[str, Strings] = defaultdict(lambda: np.full(len(records), "", object))
    for row, record in enumerate(records):
        given = dict(record) if is_dict[row] else {fields[0].source: record}
        named = {sources.get(names.key(str(n)), str(n)): value for n, value in given.items()}
        if given and named.keys().isdisjoint(sources.values()):
            raise UserError(
                f"The {side} record {repr(record)[:80]} has none of the fields that the model "
                f"learnt from: {listed}. Use those as its keys."
            )
        for name, value in named.items() if is_dict[row] or table is None else ():
            values[name][row] = as_cell(value)

    def as_table(columns: Iterable[str]) -> Table:
        own = {name: Column(trimmed(values[name])) for name in columns}
        return Table(f"The {side} record", "dict", own, np.arange(1, len(records) + 1), "row")

    refuse_renamed(as_table(list(values)), layout, side)
    cells = own_cells(as_table(field.source for field in fields), layout, side)
    if table is not None and not is_dict.all():
        ids = strings(
            as_cell(record).strip() for record, own in zip(records, is_dict, strict=True) if not own
        )
        rows = table.index.rows(ids)
        if (rows < 0).any():
            raise UserError(
                f"The {side} table has no id {ids[rows < 0][0][:80]!r}. Give a record as one of "
                f"its ids, or as a dict of {listed}."
            )
        for name, column in cells.items():
            column[~is_dict] = table.cells[name][rows]
    return cells
