"""Records that a program hands over one by one: as dicts, by their ids, or as one text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...dataset.records import Lookup, RecordLayout
from ...dataset.schema import Side
from ...runtime.arrays import Strings
from ...runtime.errors import UserError
from ...text.respelling import composed
from ..formats import names
from ..formats.table import storable, strings
from ..formats.typed import as_cell


def cells_of(
    records: Sequence[Any], layout: RecordLayout, side: Side, table: Lookup | None = None
) -> dict[str, Strings]:
    """As `RecordLayout.cells`. What is no dict is an id of `table`, or else the main field."""
    fields = layout.side(side).fields
    sources = {
        names.key(one): field.source for field in fields for one in (field.name, field.source)
    }
    values = {field.source: np.full(len(records), "", object) for field in fields}
    is_dict = np.array([isinstance(record, Mapping | pd.Series) for record in records], bool)
    for row, record in enumerate(records):
        given = dict(record) if is_dict[row] else {fields[0].source: record}
        known = {
            sources[key]: v for name, v in given.items() if (key := names.key(str(name))) in sources
        }
        if given and not known:
            raise UserError(
                f"The {side} record {repr(record)[:80]} has none of the fields that the model "
                f"learnt from: {', '.join(values)}. Use those as its keys."
            )
        for source, value in known.items():
            values[source][row] = composed(storable(as_cell(value)))
    cells = layout.cells(side, values)
    if table is not None and not is_dict.all():
        ids = strings(
            as_cell(record).strip() for record, own in zip(records, is_dict, strict=True) if not own
        )
        rows = table.index.rows(ids)
        if (rows < 0).any():
            raise UserError(
                f"The {side} table has no id {ids[rows < 0][0][:80]!r}. Give a record as one of "
                f"its ids, or as a dict of {', '.join(values)}."
            )
        for name, column in cells.items():
            column[~is_dict] = table.cells[name][rows]
    return cells
