"""Labels for whole tables, in any form: judged pairs, matches alone, or each row's entity."""

from collections.abc import Sequence

import numpy as np

from ..dataset.entities import UNSURE, Verdicts
from ..dataset.records import Lookup
from ..io import limits
from ..io.table import Table, strings
from ..runtime.arrays import Bools, Ints, Strings
from ..runtime.errors import UserError
from ..settings.data import NONE
from ..text.gaps import PLACEHOLDERS
from ..text.id_lists import listed_ids
from ..text.respelling import plain_ids
from .entity_columns import PAIR as PAIR
from .entity_columns import entity_column, id_columns, likeness, unguarded, verdict_column
from .retrieval.verdicts import grades_of

_NO_ENTITY = PLACEHOLDERS | {"-1", "none", "unknown", "unsure"}
_FEWEST_TO_TELL = 5


def read_verdicts(labels: Table, tables: Sequence[Lookup], column: str | None = None) -> Verdicts:
    """`column` holds the verdicts or the entities, if the user names it."""
    left, right, sizes = tables[0], tables[-1], [len(table.ids) for table in tables]
    ours, theirs = id_columns(labels, left, right, column)
    if theirs is None:
        return _entities(labels, ours, tables, column)
    verdicts = verdict_column(labels, (ours, theirs), column)
    grades, given = _grades(labels, verdicts)
    if verdicts != NONE and (lone := (grades == 1) & (labels[theirs] == "")).any():
        raise UserError(
            f"{labels.name} has a match without an id in its column {theirs} "
            f"({labels.where(lone)}). Add it, or remove the row."
        )
    rows, ids = listed_ids(unguarded(labels[theirs]), right.index)
    rows, ids = rows[given[rows]], ids[given[rows]]
    first = _places(labels, ours, unguarded(labels[ours])[rows], rows, left)
    second = _places(labels, theirs, ids, rows, right) + sum(sizes[:-1])
    low, high, kept = np.minimum(first, second), np.maximum(first, second), first != second
    return Verdicts(low[kept], high[kept], grades[rows][kept], Verdicts.none(sum(sizes)).entity)


def entity_names(cells: Strings) -> Strings:
    """So that 7 and 7.0 are one. A blank or a placeholder leaves its row unjudged."""
    return strings("" if one.casefold() in _NO_ENTITY else one for one in plain_ids(cells))


def check_counted_from_0(verdicts: Verdicts, tables: Sequence[Lookup]) -> None:
    """For tables without ids. Numbers from 1 or from 2 find rows as well, but the wrong ones."""
    left, right, matches = tables[0], tables[-1], verdicts.labels == 1
    first = verdicts.first[matches]
    second = verdicts.second[matches] - len(left.ids) * (len(tables) - 1)
    if len(first) >= _FEWEST_TO_TELL:
        own, *shifted = (likeness(left, first - by, right, second - by) for by in range(3))
        if max(shifted) > 3 * max(own, 0) + 0.1:
            raise UserError(
                f"{left.name} has no ids, so its rows are numbered from 0, but the labels seem to "
                f"count them from {np.argmax(shifted) + 1}. Add those numbers as a column id."
            )


def _grades(labels: Table, column: str) -> tuple[Ints, Bools]:
    """And which rows have one. Without a column of verdicts, every row is a match."""
    if column == NONE:
        return np.ones(len(labels), np.int64), np.ones(len(labels), bool)
    cells = labels[column]
    grades, unjudged = grades_of(cells)
    if (unread := ~unjudged & ~np.isin(grades, (0, 1))).any():
        raise UserError(
            f"{labels.name} has {cells[unread][0]!r} in its column {column} "
            f"({labels.where(unread)}). Write 1 for a match, 0 for none, or unsure."
        )
    return np.where(unjudged, UNSURE, np.nan_to_num(grades)).astype(np.int64), cells != ""


def _entities(labels: Table, key: str, tables: Sequence[Lookup], column: str | None) -> Verdicts:
    cells = entity_names(labels[entity_column(labels, key, column)])
    rows, ids = np.flatnonzero(cells != ""), unguarded(labels[key])[cells != ""]
    places, start = np.full(len(ids), -1), 0
    for table in tables:
        own = table.index.rows(ids)
        if ((own >= 0) & (places >= 0)).any():
            raise UserError(
                f"{labels.name} has ids that both tables use, so it cannot name their entities. "
                "List pairs as left_id and right_id, or name a column of both tables with --label."
            )
        places, start = np.where(own >= 0, start + own, places), start + len(table.ids)
    _refuse_unknown(labels, key, ids, rows, places, tables[0])
    found = Verdicts.none(start)
    found.entity[places] = cells[rows]
    if (clash := found.entity[places] != cells[rows]).any():
        raise UserError(f"{labels.name} gives the id {ids[clash][0]!r} two entities. Keep one.")
    return found


def _places(labels: Table, column: str, ids: Strings, rows: Ints, table: Lookup) -> Ints:
    places = table.index.rows(ids)
    _refuse_unknown(labels, column, ids, rows, places, table)
    return places


def _refuse_unknown(
    labels: Table, column: str, ids: Strings, rows: Ints, places: Ints, table: Lookup
) -> None:
    if (unknown := places < 0).any():
        where = labels.where(np.isin(np.arange(len(labels)), rows[unknown]))
        raise UserError(
            f"{labels.name} has {limits.counted(int(unknown.sum()), 'id')} in its column {column} "
            f"that {table.name} lacks ({where}; the first: {ids[unknown][0]!r}). Correct or "
            "remove those rows."
        )
