"""Labels for whole tables, in any form: judged pairs, matches alone, or each row's entity."""

from collections.abc import Sequence

import numpy as np

from ..dataset.entities import UNSURE, Verdicts
from ..dataset.records import Lookup
from ..io import limits, names
from ..io.cells import spread
from ..io.spreadsheet import as_typed
from ..io.table import Table, strings
from ..runtime.arrays import Ints, Strings
from ..runtime.errors import UserError
from ..settings.data import NONE
from ..text.gaps import PLACEHOLDERS
from ..text.id_lists import listed_ids
from ..text.respelling import plain_ids
from .retrieval.verdicts import grades_of, says_yes_and_no

PAIR = ("left_id", "right_id")
ENTITY = names.Names(r"(.*_)?(cluster|entity|group|true|label|person|master)(_.*)?")
_VERDICT = names.Names(r"(is_)?(label|match|duplicate|same|verdict|status|answer|decision|y)")
_NO_VERDICT = names.Names(r"(left|right)_.*|score")
_FORMS = "Give it the columns left_id, right_id and label, or id and cluster_id"


def read_verdicts(labels: Table, tables: Sequence[Lookup], column: str | None = None) -> Verdicts:
    """`column` holds the verdicts on pairs, if the user names it."""
    left, right, sizes = tables[0], tables[-1], [len(table.ids) for table in tables]
    ours, theirs = _columns(labels, left, right)
    if theirs is None:
        return _entities(labels, ours, tables, column)
    grades, given = _grades(labels, [n for n in labels.columns if n not in (ours, theirs)], column)
    rows, ids = listed_ids(_unguarded(labels[theirs]), right.index)
    rows, ids = rows[given[rows]], ids[given[rows]]
    first = _places(labels, ours, _unguarded(labels[ours])[rows], rows, left)
    second = _places(labels, theirs, ids, rows, right) + sum(sizes[:-1])
    low, high, kept = np.minimum(first, second), np.maximum(first, second), first != second
    return Verdicts(low[kept], high[kept], grades[rows][kept], Verdicts.none(sum(sizes)).entity)


def entity_names(cells: Strings) -> Strings:
    """So that 7 and 7.0 are one. A blank or a placeholder leaves its row unjudged."""
    return strings("" if one.casefold() in PLACEHOLDERS else one for one in plain_ids(cells))


def _columns(labels: Table, left: Lookup, right: Lookup) -> tuple[str, str | None]:
    """Those of the ids. An entity's rows have only one."""
    first, second = map(labels.find, PAIR)
    if first and second:
        return first, second

    def found(name: str, table: Lookup) -> float:
        ids = listed_ids(labels[name][spread(len(labels), 500)], table.index)[1]
        return float((table.index.rows(ids) >= 0).mean()) if len(ids) else 0.0

    free = [n for n in labels.columns if n not in ENTITY and not says_yes_and_no(labels[n])]
    free = sorted(free, key=lambda name: name not in names.ANY_ID) if len(free) > 2 else free
    ways = [(a, b) for a in free[:4] for b in free[:4] if a != b]
    fits = {(a, b): min(found(a, left), found(b, right)) for a, b in ways}
    if fits and fits[best := max(fits, key=fits.__getitem__)] > 0.5:
        return best
    own = [name for name in free if max(found(name, left), found(name, right)) > 0.5]
    if not own or len(labels.columns) < 2:
        raise UserError(f"{labels.name} has no column with the ids of {left.name}. {_FORMS}.")
    return own[0], None


def _grades(labels: Table, others: Sequence[str], column: str | None) -> tuple[Ints, np.ndarray]:
    """And which rows have one. Without a column of verdicts, every row is a match."""
    if column is None:
        flags = [n for n in others if n not in _NO_VERDICT and says_yes_and_no(labels[n])]
        column = next((name for name in others if name in _VERDICT or name in names.LABEL), None)
        if column is None and len(flags) > 1:
            raise UserError(
                f"Which of {limits.some(flags)} in {labels.name} says whether a pair matches? "
                "Name it with --label."
            )
        column = column or next(iter(flags), NONE)
    if column == NONE:
        return np.ones(len(labels), np.int64), np.ones(len(labels), bool)
    cells = labels[labels.require(column, "--label")]
    grades, unjudged = grades_of(cells)
    if (unread := ~unjudged & ~np.isin(grades, (0, 1))).any():
        raise UserError(
            f"{labels.name} has {cells[unread][0]!r} in its column {column} "
            f"({labels.where(unread)}). Write 1 for a match, 0 for none, or unsure."
        )
    return np.where(unjudged, UNSURE, np.nan_to_num(grades)).astype(np.int64), cells != ""


def _entities(labels: Table, key: str, tables: Sequence[Lookup], column: str | None) -> Verdicts:
    others = [name for name in labels.columns if name != key]
    named = [labels.require(column, "--label")] if column else [n for n in others if n in ENTITY]
    if len(named := named or others) > 1 or says_yes_and_no(labels[named[0]]):
        raise UserError(f"{labels.name} names neither pairs of ids nor their entities. {_FORMS}.")
    cells = entity_names(labels[named[0]])
    rows, ids = np.flatnonzero(cells != ""), _unguarded(labels[key])[cells != ""]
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


def _unguarded(cells: Strings) -> Strings:
    return strings(map(as_typed, cells))
