"""Which column of the rows holds the ids of which table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import PurePath

import numpy as np

from ...dataset.records import ROW_KEY
from ...dataset.schema import SIDES, Side
from ...inference.references import side_of
from ...io import names
from ...io.cells import Column, spread
from ...io.table import Table, row_numbers, strings
from ...runtime.errors import UserError
from ...settings.data import NONE, DataSettings, flag
from ...text.respelling import IdIndex

_SAMPLE = 500
_OF_THE_WORLD = names.Names(
    r"(.*_)?(tax|vat|national|passport|soc|social|ssn|licen[cs]e|e?mail)_.*"
)


def find_keys(
    sources: Mapping[Side, Table], rows: Mapping[Side, Table], data: DataSettings
) -> tuple[dict[Side, Table], dict[Side, str]]:
    """Each table with its column of ids, and that column. Any `rows` point into the tables."""
    keys = {}
    for side, source in sources.items():
        if (asked := getattr(data, f"{side}_key")) is None:
            keys[side] = find_key(source, rows[side]) if side in rows else _own_key(source)
        else:
            keys[side] = ROW_KEY if asked == NONE else source.require(asked, flag(f"{side}_key"))
    return {side: with_key(source, keys[side]) for side, source in sources.items()}, keys


def with_key(source: Table, key: str | None) -> Table:
    """With the rows' numbers, if those are the key. A row that was left out keeps its number."""
    if key != ROW_KEY:
        return source
    left_out = np.setdiff1d(list(source.broken), source.lines)
    numbers = np.arange(len(source)) + np.searchsorted(left_out, source.lines)
    return replace(source, columns=source.columns | {ROW_KEY: Column(strings(map(str, numbers)))})


def _own_key(source: Table) -> str:
    """By the columns' names. A number that a record has in the world, as a tax id, is a field."""
    ids = [name for name in source.columns if name in names.ANY_ID and name not in _OF_THE_WORLD]
    whole = [name for name in ids if source.columns[name].is_unique and all(source[name])]
    counters = [n for n, own in source.columns.items() if n in names.ROW_NUMBER and own.is_serial]
    called = [name for name in ids if name in names.ROW_ID]
    return [*(name for name in called if name in whole), *whole, *called, *counters, ROW_KEY][0]


def find_key(source: Table, rows: Table) -> str:
    """A table's column of ids: by its name, unless the rows point to another one instead."""
    named, free = _named_key(source, [*rows.columns]), _may_hold_ids(rows)
    may_be_key = named in names.ANY_ID or source.columns[named].distinct > 0.9 * len(source)
    if may_be_key and max(_shares_found(rows, free, source[named]).values(), default=0) > 0.5:
        return named
    # Row numbers and flags fit any numbered column by chance.
    free = [n for n in free if n not in names.ROW_NUMBER and rows.columns[n].distinct > 2]
    free = [n for n in free if not (n in names.ROW_ID and rows.columns[n].is_whole)]
    for name, column in source.columns.items():
        is_key = name not in names.ROW_NUMBER and column.distinct > 0.9 * len(source)
        if is_key and max(_shares_found(rows, free, column.cells).values(), default=0) > 0.9:
            return name
    if named in names.ROW_ID:
        return named
    counters = [n for n, own in source.columns.items() if n in names.ROW_NUMBER and own.is_serial]
    for name in [*counters, ROW_KEY]:
        ids = with_key(source, name)[name]
        if max(_shares_found(rows, free, ids).values(), default=0) > 0.9:
            return name
    return named


def _named_key(source: Table, named: Sequence[str]) -> str:
    """`named` are columns of the rows, which may have its name."""
    columns = list(source.columns)
    candidates = [name for name in columns if name in names.ANY_ID] or columns
    wanted = {names.key(name) for name in named}
    for preference in (
        lambda name: name not in names.ROW_NUMBER,
        lambda name: name in names.ROW_ID or names.key(name) in wanted,
        lambda name: source.columns[name].distinct > 0.9 * len(source),
    ):
        candidates = list(filter(preference, candidates)) or candidates
    return candidates[0]


def find_id_columns(
    rows: Table, sources: Mapping[Side, Table], keys: Mapping[Side, str], given: Mapping[Side, str]
) -> dict[Side, str]:
    """For each side that has a table. `given` holds those that the user named."""
    free = list(dict.fromkeys([*_may_hold_ids(rows), *given.values()]))
    fits = {side: _shares_found(rows, free, source[keys[side]]) for side, source in sources.items()}

    def merit(way: dict[Side, str]) -> tuple[float, ...]:
        return (
            sum(fits[side][name] > 0.5 for side, name in way.items()),
            sum(_is_named_for(name, side, sources[side], keys[side]) for side, name in way.items()),
            sum(name not in names.ROW_ID and name not in names.ROW_NUMBER for name in way.values()),
            sum(name not in names.OUTCOME or name in names.ANY_ID for name in way.values()),
            sum(rows.columns[name].distinct > 2 for name in way.values()),
            sum(fits[side][name] for side, name in way.items()),
        )

    options = [[given[side]] if side in given else _likely(free, fits[side]) for side in sources]
    ways = [dict(zip(sources, w, strict=True)) for w in product(*options) if len({*w}) == len(w)]
    chosen = max(ways, key=merit, default={})
    for side in sorted(sources, key=lambda side: max(fits[side].values(), default=0)):
        source = sources[side]
        if side not in chosen or (side not in given and not fits[side][chosen[side]]):
            raise UserError(
                f"No column of {rows.name} holds the ids of {source.name} (its column "
                f"{keys[side]}). Check that --{side}-table names the right file, and that both "
                f"spell the ids alike. --{side}-key names another column of ids."
            )
    if len(chosen) == 2 and sources["left"].name != sources["right"].name:
        _check_not_swapped(rows, sources, keys, chosen, fits)
    if len(chosen) == 2 and ROW_KEY in keys.values():
        _check_counted_from_0(rows, sources, keys, [chosen[side] for side in SIDES])
    return chosen


def _may_hold_ids(rows: Table) -> list[str]:
    """`target` and `duplicate_of` may, though they are named as labels are."""

    def is_label(name: str) -> bool:
        column = rows.columns[name]
        is_scale = column.is_numeric and (name in names.GRADE or not column.is_like_ids)
        return name in names.OUTCOME and name not in names.ANY_ID and is_scale

    return [name for name in rows.columns if not is_label(name)]


def _likely(free: list[str], fits: Mapping[str, float]) -> list[str]:
    return [name for name in free if fits[name] or name in names.ANY_ID]


def _shares_found(rows: Table, free: list[str], ids: np.ndarray) -> dict[str, float]:
    index, shares = IdIndex(ids), {}
    for name in free:
        cells = strings(cell for cell in dict.fromkeys(rows[name]) if cell)
        # Only a column that some of the sample fits is worth reading whole.
        if fits := len(cells) and (index.rows(cells[spread(len(cells), _SAMPLE)]) >= 0).any():
            shares[name] = float((index.rows(cells) >= 0).mean())
        shares.setdefault(name, float(fits))
    return shares


def _is_named_for(name: str, side: Side, source: Table, key: str) -> int:
    """As ltable_id is for the left table, and idAbt for Abt.csv."""
    file = names.key(PurePath(source.name).name.partition(".")[0])
    words = [word[:4] for word in names.plain(name).split("_") if len(word) > 2]
    same_name = names.key(name) == names.key(key) and key not in names.ROW_ID
    return (side_of(name) == SIDES.index(side)) + same_name + any(word in file for word in words)


def _check_not_swapped(
    rows: Table,
    sources: Mapping[Side, Table],
    keys: Mapping[Side, str],
    chosen: Mapping[Side, str],
    fits: Mapping[Side, Mapping[str, float]],
) -> None:
    """Two tables that number their rows take each other's ids, and give unrelated pairs."""
    left, right = chosen["left"], chosen["right"]
    straight = fits["left"][left] + fits["right"][right]
    crossed = fits["left"][right] + fits["right"][left]
    if [side_of(left), side_of(right)] == [1, 0] or crossed > straight:
        swapped = True
    else:
        ours, theirs = (
            _overlap(rows, sources, keys, way) for way in ([left, right], [right, left])
        )
        swapped = crossed == straight and theirs > 1.5 * ours + 0.02
    if swapped:
        first, second = sorted((left, right), key=lambda name: side_of(name) or 0)
        raise UserError(
            f"The tables seem to be swapped: the column {first} of {rows.name} fits "
            f"{sources['right'].name}, and {second} fits {sources['left'].name}. Exchange "
            "--left-table and --right-table."
        )


def _check_counted_from_0(
    rows: Table, sources: Mapping[Side, Table], keys: Mapping[Side, str], columns: Sequence[str]
) -> None:
    """Numbers from 1, or a spreadsheet's from 2, find rows as well, but the wrong ones."""

    def overlap(start: int) -> float:
        shifted = {
            side: replace(t, columns=t.columns | {ROW_KEY: Column(row_numbers(start, len(t)))})
            for side, t in sources.items()
            if keys[side] == ROW_KEY
        }
        return _overlap(rows, {**sources, **shifted}, keys, columns)

    for start in (1, 2):
        if overlap(start) > 1.5 * overlap(0) + 0.02:
            source = next(sources[side] for side in SIDES if keys[side] == ROW_KEY)
            raise UserError(
                f"{source.name} has no ids, so its rows are numbered from 0, but {rows.name} seems "
                f"to count them from {start}. Add those numbers to the table, as a column id."
            )


def _overlap(
    rows: Table, sources: Mapping[Side, Table], keys: Mapping[Side, str], columns: Sequence[str]
) -> float:
    """The mean share of words that the two records of a row have in common."""
    sides = []
    for side, column in zip(SIDES, columns, strict=True):
        source, ids = sources[side], rows[column][spread(len(rows), _SAMPLE)]
        fields = [source[name] for name in source.columns if name != keys[side]]
        sides.append(
            [
                set(" ".join(field[at] for field in fields).lower().split() if at >= 0 else ())
                for at in IdIndex(source[keys[side]]).rows(ids)
            ]
        )
    return float(np.mean([len(a & b) / max(len(a | b), 1) for a, b in zip(*sides, strict=True)]))
