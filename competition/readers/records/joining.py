"""Giving each row its two records, from its own columns or by their ids."""

from dataclasses import replace

import pandas as pd

from ...dataset.records import Lookup, Lookups, RecordLayout
from ...dataset.schema import SIDES, Side
from ...io import limits, names
from ...io.cells import Column
from ...io.table import Table
from ...runtime.arrays import Ints, Strings
from ...runtime.errors import UserError
from ..typed_columns import field_cells
from .id_columns import with_key
from .kinds import field_kind
from .twins import twins_among

TEXT: dict[Side, str] = {"left": "left record", "right": "right record"}
"""The columns that `with_records` adds for each side's fields, joined."""


def make_lookup(source: Table, layout: RecordLayout, side: Side) -> Lookup:
    source = with_key(source, layout.side(side).key)
    key = source.find(layout.side(side).key or "")
    if key is None:
        raise UserError(f"{source.name} lacks the column of ids, {layout.side(side).key}. Add it.")
    ids = source[key]
    repeats = pd.Series(ids, dtype=object).duplicated().to_numpy() & (ids != "")
    if repeats.any():
        raise UserError(
            f"{source.name} repeats {limits.counted(int(repeats.sum()), 'id')} in its column {key} "
            f"({source.where(repeats)}; the first: {ids[repeats][0]!r}). Give each record one id, "
            f"or name another column with --{side}-key. With `none`, the rows are numbered."
        )
    return Lookup(source.name, ids, own_cells(source, layout, side))


def with_records(table: Table, layout: RecordLayout, lookups: Lookups) -> Table:
    """With the columns `TEXT` and `layout.columns`."""
    cells: dict[str, Strings] = {}
    for side in SIDES:
        reference = layout.side(side).reference
        if reference is not None and (column := table.find(reference)):
            rows = rows_of_ids(table, column, lookups[side])
            cells |= {name: values[rows] for name, values in lookups[side].cells.items()}
        else:
            cells |= own_cells(table, layout, side, twins=reference is not None)
        cells[TEXT[side]] = cells.pop(side)
    return replace(table, columns=table.columns | {name: Column(c) for name, c in cells.items()})


def rows_of_ids(table: Table, column: str, lookup: Lookup) -> Ints:
    """For each row, its record's place in `lookup`."""
    rows = lookup.index.rows(table[column])
    if (unknown := rows < 0).any():
        raise UserError(
            f"{table.name} has {limits.counted(int(unknown.sum()), 'id')} in its column {column} "
            f"that {lookup.name} lacks ({table.where(unknown)}; the first: "
            f"{table[column][unknown][0]!r}). Add those records, or remove those rows."
        )
    return rows


def own_cells(
    table: Table, layout: RecordLayout, side: Side, *, twins: bool = False
) -> dict[str, Strings]:
    """With `twins`, the rows were expected to hold ids, and a field's bare name tells no side."""
    own, columns = layout.side(side), field_columns(table, layout, side, twins=twins)
    values: dict[str, Strings] = {}
    for field, column in zip(own.fields, columns, strict=True):
        if column is None:
            lacking = (
                f"{own.reference}, the {side} record's id, and" if twins else f"{field.source},"
            )
            raise UserError(
                f"{table.name} lacks the column {lacking} "
                + (f"{side}_{field.source}, " if twins else "")
                + f"a field of the {side} record in training. It has: "
                f"{', '.join(list(table.columns)[:20])}. Rename or add it, empty where unknown."
            )
        values[field.source] = field_cells(
            table, column, field.kind, field.notation, layout.missing
        )
    return layout.cells(side, values)


def field_columns(
    table: Table, layout: RecordLayout, side: Side, *, twins: bool
) -> list[str | None]:
    """For each of the side's fields, the column that holds it."""
    at, found = SIDES.index(side), []
    marked = {stem: pair[at] for stem, pair in twins_among(list(table.columns)).items()}
    for field in layout.side(side).fields:
        spellings = [f"{side}_{field.source}", f"{side}_{field.name}", marked.get(field.name, "")]
        shared = any(field.source == other.source for other in layout.side(SIDES[1 - at]).fields)
        spellings = [*([] if twins and shared else [field.source]), *spellings]
        found.append(next(filter(None, map(table.find, spellings)), None))
    return found


def refuse_renamed(table: Table, layout: RecordLayout, side: Side) -> None:
    """A record may leave out a field, but one that only has another name must not be lost."""
    own, columns = layout.side(side), field_columns(table, layout, side, twins=False)
    lacking = [field for field, column in zip(own.fields, columns, strict=True) if column is None]
    if len(lacking) == len(own.fields):  # then its one column of texts is the main field
        lacking = lacking[1:]
        columns = [next((name for name, c in table.columns.items() if c.is_wordy), None)]
    for name in table.columns if lacking else ():
        if name in columns or name == own.key or name in names.ROW_ID or name in names.ROW_NUMBER:
            continue
        kind = field_kind(name, table.columns[name].sample)
        for field in lacking if table.columns[name].sample else ():
            if field.kind == kind or {field.kind, kind} <= {"text", "name", "category"}:
                raise UserError(
                    f"{table.name} lacks {field.source}, a field of the {side} record in training, "
                    f"and has {name}, which the model does not know. If they are one, call it "
                    f"{field.source}. If not, add {field.source}, empty where it is unknown."
                )
