"""One or two tables of records, read for their own sake: no file of pairs points into them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from ..dataset.records import Lookups, RecordLayout
from ..dataset.schema import SIDES, Side
from ..io.table import Table
from ..settings.data import DataSettings
from .input_tables import Rows, read_source
from .records.id_columns import find_keys
from .records.joining import make_lookup
from .records.layout import fields_of, layout_of, unused_columns
from .rows import keep_damage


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

    def read(side: Side, rows: Rows) -> Table:
        return keep_damage(read_source(rows, f"the {side}_table DataFrame", settings, records=True))

    originals: dict[Side, Table] = {"left": read("left", left)}
    originals["right"] = originals["left"] if right is None else read("right", right)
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
