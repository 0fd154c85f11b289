"""Which columns of a retrieval task's files hold ids, grades and fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...dataset.records import RecordLayout
from ...dataset.schema import SIDES, Side
from ...io import names
from ...io.cells import Column
from ...io.table import Table
from ...runtime.errors import UserError
from ...settings.data import NONE, DataSettings, flag
from ...text.respelling import IdIndex
from ..records.id_columns import find_id_columns, find_keys
from ..records.layout import fields_and_ids, layout_of, unused_columns
from ..records.pairing import has_partner
from .lists import with_first_ids, without_lists
from .verdicts import names_matches, says_yes_and_no
from .wide import QUERY

_QUESTION = names.Names(r"(question|thread|group)_?id|group|thread")
_MATCHING = names.Names(r"(is_?)?(matching|matched|same|related|linked|qrels?)")


@dataclass(frozen=True)
class MatchColumns:
    layout: RecordLayout
    query: str | None
    """Of the queries' ids. Without one, rows with the same fields are one query."""
    document: str
    grade: str | None
    unit: str | None
    """Of the matches or of the left table. The queries that agree in it stay in one fold."""
    unused: Mapping[str, str]
    """All other columns, each with the reason."""


def find_columns(matches: Table, sources: Mapping[Side, Table], data: DataSettings) -> MatchColumns:
    pointing: dict[Side, Table] = {
        "left": matches,
        "right": with_first_ids(matches, sources["right"]),
    }
    sources, keys = find_keys(sources, pointing, data)
    named, given = fields_and_ids(matches, sources, keys, {s: data.columns_of(s) for s in SIDES})
    single = without_lists(matches, IdIndex(sources["right"][keys["right"]]))
    references = find_id_columns(single, sources, keys, given)
    free = [name for name in matches.columns if name not in references.values()]
    grade = None if data.label in (None, NONE) else matches.require(str(data.label), "--label")
    if grade not in free and data.label != NONE:  # --label may name the matches themselves
        grade = find_grade(matches, free, has_queries="left" in sources)
    free = [name for name in free if name != grade]
    query = references.get("left") or _own_id(matches, free, data)
    tables = {side: sources.get(side, matches) for side in SIDES}
    unit = _unit(matches, tables["left"], (query, keys.get("left")), data)
    spare: dict[Side, list[str]] = {
        side: [name for name in own if name not in (keys.get(side), query, unit)]
        for side in SIDES
        for own in [tables[side].columns if side in sources else free]
    }
    fields = {
        side: [tables[side].require(name, flag(side)) for name in named[side]]
        or _fields(tables, side, spare)
        for side in SIDES
    }
    layout = layout_of(tables, fields, data, named=named, references=references, keys=keys)
    used = {query, references["right"], grade, unit, *(() if "left" in sources else fields["left"])}
    why = (
        "the tables hold the fields"
        if "left" in sources
        else "not among the fields; --left names them"
    )
    unused = dict.fromkeys((name for name in matches.columns if name not in used), why)
    unused |= {name: why for name, why in unused_columns(sources, layout).items() if name != unit}
    return MatchColumns(layout, query, references["right"], grade, unit, unused)


def find_grade(matches: Table, free: Sequence[str], *, has_queries: bool) -> str | None:
    """Among the `free` columns. With `has_queries`, a left table holds the queries' fields."""
    columns = matches.columns
    named = [n for n in free if (n in names.OUTCOME or n in _MATCHING) and not columns[n].is_text]
    if not has_queries:  # a query's own fields may hold its right answer, in words
        return next((name for name in named if not columns[name].is_wordy), None)
    if matches.header is None:
        named += [name for name in reversed(free) if columns[name].is_numeric]
    flags = [name for name in free if says_yes_and_no(columns[name].cells)]
    named += [name for name in flags if names_matches(np.unique(columns[name].cells))]
    if flags and not named:
        raise UserError(
            f"The column {flags[0]} of {matches.name} may tell which rows are matches. If it does, "
            f"pass --label {flags[0]}. If every row is a match, pass --label none."
        )
    return next(iter(named), None)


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


def _fields(tables: Mapping[Side, Table], side: Side, spare: Mapping[Side, list[str]]) -> list[str]:
    """Those with words in them, and those that the other side has too, as it may a tax id."""
    opposite = SIDES[1 - SIDES.index(side)]
    table, other = tables[side], tables[opposite]
    shared = {names.key(name) for name in spare[opposite] if table.notation}
    fields = [
        name
        for name in spare[side]
        if name not in names.ROW_NUMBER
        and (name not in names.ANY_ID or (names.key(name) in shared and name not in names.ROW_ID))
        and np.any(table[name] != "")
        and (has_partner(name, list(other.columns)) or _has_words(table.columns[name]))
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
