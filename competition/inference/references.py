"""Rows that hold ids of texts: which column points into which `--texts` table, and the texts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from pathlib import PurePath

import numpy as np
import pandas as pd

from ..io import limits, names
from ..io.cells import Column
from ..io.table import Table, end_to_end, strings
from ..runtime.arrays import Strings
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..text.respelling import IdIndex

_LEFT = names.Names(r"(.*_)?(l|ltable|lid|left)(_.*)?")
_RIGHT = names.Names(r"(.*_)?(r|rtable|rid|right)(_.*)?")


def joined(sources: Sequence[Table]) -> list[Table]:
    """Each table of texts, with the rows that later files add to it."""
    wholes = list(sources)
    for number, later in combinations(range(len(sources)), 2):
        whole, more = wholes[number], sources[later]
        if _continues(more, whole):
            new = more.take(IdIndex(_ids(whole)).rows(_ids(more)) < 0)
            wholes[number] = replace(end_to_end([whole, new]), name=f"{whole.name} or {more.name}")
    return wholes


def find_references(
    table: Table, sources: Sequence[Table], wholes: Sequence[Table]
) -> list[tuple[str, int]]:
    """The columns of `table` that hold ids of texts, each with the number of its source.

    Files with the same columns may be a table for each side, so they are tried apart first.
    """
    try:
        return _references(table, sources)
    except UserError:  # the texts of train and test often come in a file each
        firsts = [
            number
            for number, source in enumerate(sources)
            if not any(_continues(source, earlier) for earlier in sources[:number])
        ]
        if len(firsts) == len(sources):
            raise
    found = _references(table, [wholes[number] for number in firsts])
    return [(name, firsts[place]) for name, place in found]


def _references(table: Table, sources: Sequence[Table]) -> list[tuple[str, int]]:
    claims = [_fitting_columns(table, source, alone=len(sources) == 1) for source in sources]
    shared = any(set(one) & set(other) for one, other in combinations(claims, 2))
    if shared:
        claims = _share_out(table, sources, claims)
    references = [(name, number) for number, own in enumerate(claims) for name in own]
    if shared and len(references) == len(dict(references)):
        # The first text looked up becomes the left one.
        references.sort(key=lambda r: (side_of(r[0]) or 0, [*table.columns].index(r[0])))
    return references


def look_up(table: Table, references: Sequence[tuple[str, int]], wholes: Sequence[Table]) -> Table:
    """`table` with a column `ID_COLUMN.TEXT_COLUMN` for each text that its ids point to."""
    columns, broken = dict(table.columns), dict(table.broken)
    for name, number in references:
        source = wholes[number]
        if name not in columns:
            raise UserError(f"{table.name} lacks the column {name!r}, which holds ids of texts.")
        rows = IdIndex(_ids(source)).rows(table[name])
        for line, cell in zip(table.lines[rows < 0].tolist(), table[name][rows < 0], strict=True):
            problem = f"the id {cell!r} is not in {source.name}" if cell else f"{name} is empty"
            broken.setdefault(line, problem)
        for text in _text_columns(source):
            columns[f"{name}.{text}"] = Column(strings([*source[text], ""])[rows])
    return replace(table, columns=columns, broken=broken)


def _continues(later: Table, earlier: Table) -> bool:
    """Whether it has the same columns, and the same texts for any id that both have."""
    if {*later.columns} != {*earlier.columns}:
        return False
    rows = IdIndex(_ids(earlier)).rows(_ids(later))
    found = rows >= 0
    return all(
        np.array_equal(later[n][found], earlier[n][rows[found]]) for n in _text_columns(earlier)
    )


def _fitting_columns(table: Table, source: Table, *, alone: bool) -> list[str]:
    key, index = _key_column(source), IdIndex(_ids(source))
    fitting = [
        name
        for name, column in table.columns.items()
        if (index.rows(strings(column.sample)) >= 0).sum() > 0.9 * len(column.sample)
    ]
    # Small numbers fit by chance, so labels and the rows' own ids come last.
    named = [name for name in fitting if names.key(name) == names.key(key)]
    likely = [n for n in fitting if n not in names.ROW_ID and n not in names.OUTCOME]
    likely = [n for n in likely if n not in names.ROW_NUMBER and table.columns[n].distinct > 2]
    sided = [name for name in likely if side_of(name) is not None]
    if len(sided) == 2:
        return sided
    if named and key not in names.ROW_ID and source.header is not None:
        return named
    if chosen := likely[-2:] if alone else likely or named:
        return chosen
    raise UserError(
        f"No column of {table.name} holds the ids of {source.name} (its column {key}). "
        "Check that --texts names the right file, and that both spell the ids alike."
    )


def _share_out(table: Table, sources: Sequence[Table], claims: list[list[str]]) -> list[list[str]]:
    """Which table a column points into, where its ids are found in several."""
    claims = [_best_named(own, source) for own, source in zip(claims, sources, strict=True)]
    rivals = [
        (sources[a], sources[b])
        for a, b in combinations(range(len(sources)), 2)
        if set(claims[a]) & set(claims[b])
        and not _go_together(sources[a], sources[b], {*claims[a], *claims[b]})
    ]
    if not rivals:
        return claims
    ways = [way for way in product(*claims) if len(set(way)) == len(way)]
    if len(ways) > 1:
        ways = [way for way in ways if _has_every_id(table, way, sources)] or ways
    if len(ways) == 1:
        return [[name] for name in ways[0]]
    if len(ways) == 2 and (ordered := [way for way in ways if [*map(side_of, way)] == [0, 1]]):
        ((left, right),) = ordered
        log.warning(
            "%s and %s share ids. Reading %s from the first and %s from the second. "
            "If that is wrong, give --texts in the other order.",
            *(sources[0].name, sources[1].name, left, right),
        )
        return [[left], [right]]
    one, other = rivals[0]
    shared = _ids(one)[IdIndex(_ids(other)).rows(_ids(one)) >= 0]
    columns = ", ".join(dict.fromkeys(name for own in claims for name in own))
    raise UserError(
        f"{one.name} and {other.name} share {limits.counted(len(shared), 'id')} "
        f"({', '.join(shared[:5])}), so it is unclear where to look up the columns {columns} of "
        f"{table.name}. Name each table's column of ids as the column that points into it, or "
        "merge the tables into one."
    )


def _best_named(columns: list[str], source: Table) -> list[str]:
    """Those named most like the table: idAbt for Abt.csv, and ltable_id for tableA.csv."""
    file, key = PurePath(source.name).name.partition(".")[0], _key_column(source)
    side = side_of(file) if side_of(key) is None else side_of(key)

    def likeness(name: str) -> tuple[bool, bool, int]:
        words = [word[:4] for word in names.plain(name).split("_") if len(word) > 2]
        return (
            names.key(name) == names.key(key),
            side is not None and side_of(name) == side,
            sum(word in names.key(file) for word in words),
        )

    best = max(map(likeness, columns))
    return [name for name in columns if likeness(name) == best]


def side_of(name: str) -> int | None:
    """0 or 1, if a column's or a file's name tells its side."""
    if sided := names.side(name):
        return sided[1]
    return 0 if name in _LEFT else 1 if name in _RIGHT else None


def _go_together(one: Table, other: Table, columns: set[str]) -> bool:
    """Whether two tables describe the same things, as one of words and one of characters do."""
    rows = IdIndex(_ids(other)).rows(_ids(one))
    found, ours, theirs = rows >= 0, set(_text_columns(one)), set(_text_columns(other))
    if not all(np.array_equal(one[n][found], other[n][rows[found]]) for n in ours & theirs):
        return False
    if ours == theirs or len(columns) == 1 or any(n in names.CHARACTERS for n in ours ^ theirs):
        return True
    # Two tables that just number their rows may well have the same ids by chance.
    key = _key_column(one)
    by_chance = one.columns[key].is_whole and (key in names.ROW_ID or key != _key_column(other))
    return bool(found.all()) and len(one) == len(other) and not by_chance


def _has_every_id(table: Table, columns: Sequence[str], sources: Sequence[Table]) -> bool:
    return all(
        (IdIndex(_ids(source)).rows(table[name][table[name] != ""]) >= 0).all()
        for name, source in zip(columns, sources, strict=True)
    )


def _text_columns(source: Table) -> list[str]:
    key = _key_column(source)
    return [name for name, column in source.columns.items() if name != key and column.is_wordy]


def _key_column(source: Table) -> str:
    named = [name for name in source.columns if name in names.ANY_ID]
    unnumbered = [name for name in source.columns if name not in names.ROW_NUMBER]
    return (named or unnumbered or [*source.columns])[0]


def _ids(source: Table) -> Strings:
    key = _key_column(source)
    if not source.columns[key].is_unique:
        repeats = pd.Series(source[key], dtype=object).duplicated().to_numpy() & (source[key] != "")
        if repeats.any():
            raise UserError(
                f"{source.name} repeats {limits.counted(int(repeats.sum()), 'id')} in its column "
                f"{key} ({source.where(repeats)}). Give each text one id."
            )
    return source[key]
