"""Which columns of a retrieval task's files hold ids, grades and fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...dataset.records import RecordLayout
from ...dataset.schema import SIDES, Side
from ...runtime.errors import UserError
from ...settings.data import NONE, DataSettings, flag
from ...text.respelling import IdIndex
from ..formats import names
from ..formats.cells import Column
from ..formats.table import Table, strings
from ..records.id_columns import find_id_columns, find_key
from ..records.layout import has_partner, layout_of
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


def find_columns(matches: Table, sources: Mapping[Side, Table], data: DataSettings) -> MatchColumns:
    firsts = _first_of_lists(matches)
    keys = {s: find_key(table, firsts if s == "right" else matches) for s, table in sources.items()}
    named, given = {side: data.columns_of(side) for side in SIDES}, {}
    for side, table in sources.items():
        for name in [
            n for n in named[side] if matches.find(n) and table.find(n) in (None, keys[side])
        ]:
            given[side] = matches.require(name, flag(side))
            named[side].remove(name)
    single = _without_lists(matches, firsts, IdIndex(sources["right"][keys["right"]]))
    references = find_id_columns(single, sources, keys, given)
    free = [name for name in matches.columns if name not in references.values()]
    grade = None if data.label in (None, NONE) else matches.require(str(data.label), "--label")
    if grade not in free and data.label != NONE:  # --label may name the matches themselves
        grade = find_grade(matches, free, has_queries="left" in sources)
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
        name: Column(strings(cell.partition(" ")[0] for cell in column.cells))
        for name, column in matches.columns.items()
    }
    return replace(matches, columns=firsts)


def _without_lists(matches: Table, firsts: Table, corpus: IdIndex) -> Table:
    """`firsts` for the columns that list documents. Texts and queries' ids keep their spaces."""

    def is_list(name: str) -> bool:
        words = strings(word for cell in matches.columns[name].sample for word in cell.split())
        return bool(2 * (corpus.rows(words) >= 0).sum() > len(words))

    lists = {name: column for name, column in firsts.columns.items() if is_list(name)}
    return replace(matches, columns=matches.columns | lists)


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


def _fields(tables: Mapping[Side, Table], side: Side, free: Sequence[str]) -> list[str]:
    """Those with words in them, and those that the other side has too."""
    table, other = tables[side], tables[SIDES[1 - SIDES.index(side)]]
    fields = [
        name
        for name in free
        if not (name in names.ANY_ID or name in names.ROW_NUMBER)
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
