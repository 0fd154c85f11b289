"""Giving each row its two records, from its own columns or by their ids."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...dataset.records import Lookup, Lookups, RecordLayout
from ...dataset.schema import SIDES, Side
from ...runtime.arrays import Ints, Strings
from ...runtime.errors import UserError
from ...text.respelling import composed
from ..formats import limits
from ..formats.cells import Column
from ..formats.table import Table, strings
from .twins import twins_among

TEXT: dict[Side, str] = {"left": "left record", "right": "right record"}
"""The columns that `with_records` adds for each side's fields, joined."""


def make_lookup(source: Table, layout: RecordLayout, side: Side) -> Lookup:
    key = source.find(layout.side(side).key or "")
    if key is None:
        raise UserError(f"{source.name} lacks the column of ids, {layout.side(side).key}. Add it.")
    ids = source[key]
    repeats = pd.Series(ids, dtype=object).duplicated().to_numpy() & (ids != "")
    if repeats.any():
        raise UserError(
            f"{source.name} repeats {limits.counted(int(repeats.sum()), 'id')} in its column {key} "
            f"({source.where(repeats)}; the first: {ids[repeats][0]!r}). Give each record one id."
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
    own, at = layout.side(side), SIDES.index(side)
    marked = {stem: pair[at] for stem, pair in twins_among(list(table.columns)).items()}
    values: dict[str, Strings] = {}
    for field in own.fields:
        spellings = [f"{side}_{field.source}", f"{side}_{field.name}", marked.get(field.name, "")]
        shared = any(field.source == other.source for other in layout.side(SIDES[1 - at]).fields)
        spellings = [*([] if twins and shared else [field.source]), *spellings]
        if (column := next(filter(None, map(table.find, spellings)), None)) is None:
            lacking = (
                f"{own.reference}, the {side} record's id, and" if twins else f"{field.source},"
            )
            raise UserError(
                f"{table.name} lacks the column {lacking} "
                + (f"{side}_{field.source}, " if twins else "")
                + f"a field of the {side} record in training. It has: "
                f"{', '.join(list(table.columns)[:20])}. Add it, empty where it is unknown."
            )
        codes, distinct = pd.factorize(table[column])
        values[field.source] = strings(map(composed, distinct))[np.asarray(codes)]
    return layout.cells(side, values)
