"""One or two tables of records, read for their own sake: no file of pairs points into them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..dataset.records import Lookups, RecordLayout
from ..dataset.schema import SIDES, Side
from ..io import names
from ..io.table import Table
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..settings.data import DataSettings
from .input_tables import Rows, read_source
from .records.id_columns import find_keys
from .records.joining import make_lookup
from .records.layout import fields_of, layout_of, unused_columns
from .rows import keep_damage

_TITLE_ROWS = 6
_PLAIN = re.compile(r"[^\W\d]+( [^\W\d]+){0,2}")
_FIELD = names.Names(
    r"([a-z]+_){0,2}([a-z]*names?|address|email|phone|description)|street|city|company|firm"
    r"|customer|supplier|vendor|product|item|organi[sz]ation|citation|record"
)


@dataclass(frozen=True)
class RecordTables:
    layout: RecordLayout
    """Each side's key and fields, with their kinds. Fields of one name are compared."""
    records: Lookups
    """Each side's ids, and its values in their canonical spelling."""
    originals: Mapping[Side, Table]
    """The cells as they were written, row for row with `records`."""
    unused: Mapping[str, str]
    """The columns that are neither a key nor a field, each with the reason."""


def read_records(
    left: Rows,
    right: Rows | None = None,
    data: DataSettings | None = None,
    *,
    reserved: Collection[str] = (),
) -> RecordTables:
    """Without `right`, the one table is on both sides. No row is left out.

    `data` may name keys, fields and kinds. The `reserved` columns, such as labels, are no fields.
    """
    data = data or DataSettings()
    settings = data.beside if data.train else data

    originals: dict[Side, Table] = {"left": read_whole(left, "the left_table DataFrame", settings)}
    originals["right"] = (
        originals["left"]
        if right is None
        else read_whole(right, "the right_table DataFrame", settings)
    )
    if right is None:
        key, fields = data.left_key or data.right_key, data.left or data.right
        data = data.model_copy(
            update={"left_key": key, "right_key": key, "left": fields, "right": fields}
        )
    free = {}
    for side, table in originals.items():
        taken = {table.find(name) for name in reserved}
        free[side] = replace(
            table, columns={n: c for n, c in table.columns.items() if n not in taken}
        )
    tables, keys = find_keys(free, {}, data)
    named: dict[Side, list[str]] = {side: data.columns_of(side) for side in SIDES}
    columns = {side: fields_of(side, tables[side], keys[side], named[side]) for side in SIDES}
    layout = layout_of(tables, columns, data, named=named, references={}, keys=keys)
    records: Lookups = {side: make_lookup(tables[side], layout, side) for side in SIDES}
    return RecordTables(layout, records, originals, unused_columns(tables, layout))


def read_whole(rows: Rows, name: str, settings: DataSettings) -> Table:
    """A broken row is kept, and a blank one is no record. `name` is a DataFrame's."""
    table = replace(read_source(rows, name, settings, records=True), hollow=())
    if isinstance(rows, str | Path) and settings.header is None and table.header is None:
        table = _under_header(table)
    if len(table.columns) == 1 and table.delimiter:  # then a comma is part of the text
        table = replace(table, broken={})
    if not len(table):
        raise UserError(f"{table.name} has no rows. Check that it is the right file, and complete.")
    return keep_damage(table, "Kept, as far as it could be read")


def _under_header(table: Table) -> Table:
    """Above short names, only its words tell a header such as `first,last` from a row."""
    columns = list(table.columns.values())
    if len(columns) == 1:
        top = columns[0].cells[:_TITLE_ROWS]
        at = next((at for at, cell in enumerate(top) if cell in _FIELD), None)
    else:
        are_plain = all(
            _PLAIN.fullmatch(c.cells[0]) and c.cells[0] not in c.cells[1:] for c in columns
        )
        at = 0 if are_plain or any(own.cells[0] in _FIELD for own in columns) else None
    if at is None or len({own.cells[at] for own in columns} - {""}) < len(columns):
        return table
    if at:
        above = np.arange(len(table)) < at
        log.info("%s: skipped the title above the header (%s).", table.name, table.where(above))
    titles = tuple(own.cells[at] for own in columns)
    table = table.take(np.arange(len(table)) > at)
    return replace(
        table, header=titles, columns=dict(zip(titles, table.columns.values(), strict=True))
    )
