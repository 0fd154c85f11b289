"""Which columns of a retrieval task's files hold ids, grades and fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...dataset.records import RecordLayout
from ...dataset.schema import SIDES, Side
from ...runtime.errors import UserError
from ...settings.data import NONE, DataSettings, flag
from ..formats import names
from ..formats.cells import Column
from ..formats.table import Table, strings
from ..records.id_columns import find_id_columns, find_key
from ..records.layout import layout_of
from .wide import QUERY

_QUESTION = names.Names(r"(question|thread|group)_?id|group|thread")


@dataclass(frozen=True)
class MatchColumns:
    layout: RecordLayout
    query: str | None
    """Of the queries' ids. Without one, rows with the same fields are one query."""
    document: str
    grade: str | None
    unit: str | None
    """Of the matches or of the left table. The queries that agree in it stay in one fold."""


def find_columns(matches: Table, sources: Mapping[Side, Table], data: DataSettings) -> MatchColumns:
    keys = {side: find_key(table, [*matches.columns]) for side, table in sources.items()}
    named, given = {side: data.columns_of(side) for side in SIDES}, {}
    for side, table in sources.items():
        for name in [
            n for n in named[side] if matches.find(n) and table.find(n) in (None, keys[side])
        ]:
            given[side] = matches.require(name, flag(side))
            named[side].remove(name)
    references = find_id_columns(_first_of_lists(matches), sources, keys, given)
    free = [name for name in matches.columns if name not in references.values()]
    grade = (
        matches.require(str(data.label), "--label")
        if data.label
        else _grade(matches, free, sources)
    )
    free = [name for name in free if name != grade]
    query = references.get("left") or _own_id(matches, free, data)
    tables = {side: sources.get(side, matches) for side in SIDES}
    unit = _unit(matches, tables["left"], (query, keys.get("left")), data)
    spare = {
        "left": [n for n in tables["left"].columns if n != unit] if "left" in sources else free
    }
    spare["right"] = list(sources["right"].columns)
    fields = {
        side: [tables[side].require(name, flag(side)) for name in named[side]]
        or _fields(tables, side, [n for n in spare[side] if n not in (keys.get(side), query, unit)])
        for side in SIDES
    }
    in_order = all(named.values()) and len(named["left"]) == len(named["right"])
    layout = layout_of(tables, fields, data, in_order=in_order, references=references, keys=keys)
    return MatchColumns(layout, query, references["right"], grade, unit)


def _first_of_lists(matches: Table) -> Table:
    """A cell may list several ids, as a submission does."""
    firsts = {
        name: column
        if column.is_wordy and name not in names.ANY_ID
        else Column(strings(c.partition(" ")[0] for c in column.cells))
        for name, column in matches.columns.items()
    }
    return replace(matches, columns=firsts)


def _grade(matches: Table, free: Sequence[str], sources: Mapping[Side, Table]) -> str | None:
    named = [name for name in free if name in names.OUTCOME and not matches.columns[name].is_text]
    if "left" not in sources:  # a query's own fields may hold its right answer, in words
        named = [name for name in named if not matches.columns[name].is_wordy]
    if named or "left" not in sources or matches.header is not None:
        return next(iter(named), None)
    return next((name for name in reversed(free) if matches.columns[name].is_numeric), None)


def _own_id(matches: Table, free: Sequence[str], data: DataSettings) -> str | None:
    if data.id is not None:
        return None if data.id == NONE else matches.require(data.id, "--id")
    ids = [name for name in free if name in names.ANY_ID]
    finest = max(
        ids, key=lambda name: (name == QUERY, matches.columns[name].distinct), default=None
    )
    texts = [matches.columns[name].distinct for name in free if matches.columns[name].is_text]
    return finest if finest and matches.columns[finest].distinct >= max(texts, default=0) else None


def _unit(matches: Table, left: Table, ids: Sequence[str | None], data: DataSettings) -> str | None:
    for setting in ("fold_column", "group"):
        if (name := getattr(data, setting)) is not None:
            return None if name == NONE else matches.find(name) or left.require(name, flag(setting))
    columns = [name for table in (matches, left) for name in table.columns if name not in ids]
    return next((name for name in columns if name in _QUESTION), None)


def _fields(tables: Mapping[Side, Table], side: Side, free: Sequence[str]) -> list[str]:
    """Those with words in them, and those that the other side has too."""
    table, other = tables[side], tables[SIDES[1 - SIDES.index(side)]]
    fields = [
        name
        for name in free
        if not (name in names.ANY_ID or name in names.ROW_NUMBER)
        and np.any(table[name] != "")
        and (other.find(name) or _has_words(table.columns[name]))
    ]
    if not fields:
        raise UserError(
            f"{table.name} has no column of texts among: {', '.join(list(table.columns)[:20])}. "
            + (
                f"Name its fields with --{side}"
                if side == "right"
                else "Name the queries' file with --left-table, or their columns with --left"
            )
            + "."
        )
    return fields


def _has_words(column: Column) -> bool:
    is_flag = {cell.casefold() for cell in column.sample} <= {"true", "false"}
    return not is_flag and (column.is_wordy or (not column.is_numeric and column.length > 3))
