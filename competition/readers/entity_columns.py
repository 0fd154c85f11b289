"""What the columns of a file of labels hold: ids of rows, verdicts, or the names of entities."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from ..dataset.records import Lookup
from ..io import limits, names
from ..io.cells import spread
from ..io.spreadsheet import as_typed
from ..io.table import Table, strings
from ..runtime.arrays import Ints, Strings
from ..runtime.errors import UserError
from ..settings.data import NONE
from ..text.id_lists import listed_ids
from .retrieval.verdicts import grades_of, says_yes_and_no

PAIR = ("left_id", "right_id")
FORMS = "Give it the columns left_id, right_id and label, or id and cluster_id"

_CLUSTER = names.Names(r"(.*_)?(cluster|entity)(_(id|no|number|key|name))?")
_ENTITY = names.Names(r"(.*_)?(group|true|truth|label)(_.*)?")
_PARTNER = names.Names(r"(.*_)?(match(es)?|duplicates?|dup|same|other)(_.*)?")
_VERDICT = names.Names(r"(is_)?(label|match|duplicate|same|verdict|status|answer|decision|y)")
_NO_VERDICT = names.Names(r"(left|right)_.*|score")
_SAMPLE = 500


def id_columns(
    labels: Table, left: Lookup, right: Lookup, named: str | None
) -> tuple[str, str | None]:
    """Two for pairs, and one for entities. `named` is the user's --label, which holds no ids."""
    first, second = map(labels.find, PAIR)
    if first and second:
        return first, second
    taken, some = labels.find(named or ""), spread(len(labels), _SAMPLE)
    free = [n for n in labels.columns if n != taken and not _is_like_verdicts(labels, n)]
    entities = [name for name in free if _names_entities(name)]
    free = [name for name in free if name not in entities] or free[:1]
    if len(free) > 2:
        free.sort(key=lambda name: (name in names.ROW_NUMBER, name not in names.ANY_ID))

    def found(name: str, table: Lookup) -> float:
        ids = listed_ids(unguarded(labels[name][some]), table.index)[1]
        return float((table.index.rows(ids) >= 0).mean()) if len(ids) else 0.0

    def lead(way: tuple[str, ...]) -> float:
        rows, ids = listed_ids(unguarded(labels[way[1]][some]), right.index)
        ours = left.index.rows(unguarded(labels[way[0]][some]))[rows]
        return likeness(left, ours, right, right.index.rows(ids))

    fits = {
        way: min(found(way[0], left), found(way[1], right)) for way in permutations(free[:4], 2)
    }
    if ways := [way for way, fit in fits.items() if fit > 0.5]:
        # Any column of small numbers fits the ids of a numbered table, so the records must tell.
        ours, theirs = best = max(ways, key=lambda way: (round(lead(way), 1), fits[way]))
        is_told = names.side(theirs) or theirs in _PARTNER or not labels.columns[theirs].is_whole
        may_be_entities = labels.columns[ours].is_unique or labels.columns[theirs].is_unique
        are_judged = not entities and verdict_column(labels, best, None) != NONE
        if is_told or are_judged or not may_be_entities or lead(best) > 0.1:
            return ours, theirs
    own = [name for name in free if found(name, left) + found(name, right) > 0.5]
    if not own or len(labels.columns) < 2:
        raise UserError(f"{labels.name} has no column with the ids of {left.name}. {FORMS}.")
    return min(own, key=lambda name: not labels.columns[name].is_unique), None


def verdict_column(labels: Table, ids: Sequence[str], named: str | None) -> str:
    """`NONE` if there is none."""
    if named is not None:
        return named if named == NONE else labels.require(named, "--label")
    others = [n for n in labels.columns if n not in ids and n not in _NO_VERDICT]
    flags = [name for name in others if _is_like_verdicts(labels, name)]
    called = [name for name in others if name in _VERDICT or name in names.LABEL]
    both = [name for name in flags if says_yes_and_no(labels[name])]
    found = [n for n in called if n in names.LABEL][:1] or called[:1] or both or flags or [NONE]
    if len(found) > 1:
        raise UserError(
            f"Which of {limits.some(found)} in {labels.name} says whether a pair matches? "
            "Name it with --label."
        )
    return found[0]


def entity_column(labels: Table, key: str | None, named: str | None) -> str:
    others = [name for name in labels.columns if name != key]
    others = [name for name in others if name not in names.ROW_NUMBER] or others
    found = (
        [labels.require(named, "--label")]
        if named
        else [name for name in others if names.plain(name) == "cluster_id"]
        or [name for name in others if name in _CLUSTER]
        or [name for name in others if name in _ENTITY]
        or others
    )
    if len(found) != 1:
        raise UserError(
            f"{labels.name} names neither pairs of ids nor their entities. {FORMS}, or name its "
            "column of entities with --label."
        )
    if found[0] not in _CLUSTER and says_yes_and_no(labels[found[0]]):
        raise UserError(
            f"The column {found[0]} of {labels.name} says yes and no, but not which rows belong "
            "together. Give each entity a name or a number, or list pairs as left_id and right_id."
        )
    return found[0]


def likeness(left: Lookup, ours: Ints, right: Lookup, theirs: Ints) -> float:
    """The mean share of words that these pairs have in common, less that of random pairs."""
    known = np.flatnonzero((ours >= 0) & (theirs >= 0))
    known = known[spread(len(known), _SAMPLE)]
    if not len(known):
        return 0.0

    def shared(first: Ints, second: Ints) -> float:
        pairs = zip(left.texts[first], right.texts[second], strict=True)
        words = ((set(a.casefold().split()), set(b.casefold().split())) for a, b in pairs)
        return float(np.mean([len(a & b) / max(len(a | b), 1) for a, b in words]))

    drawn = np.random.default_rng(0).integers([len(left.ids), len(right.ids)], size=(_SAMPLE, 2))
    return shared(ours[known], theirs[known]) - shared(*drawn.T)


def unguarded(cells: Strings) -> Strings:
    return strings(map(as_typed, cells))


def _names_entities(name: str) -> bool:
    return (name in _CLUSTER or name in _ENTITY) and not names.side(name)


def _is_like_verdicts(labels: Table, name: str) -> bool:
    """Even with a typo, or with one verdict only. It would else pass for a list of matches."""
    if name in names.ROW_NUMBER or name in names.ANY_ID or name in _CLUSTER or names.side(name):
        return False
    grades, unjudged = grades_of(labels[name][spread(len(labels), _SAMPLE)])
    grades = grades[~unjudged]
    return len(grades) > 0 and np.isin(grades, (0, 1)).mean() >= 0.75
