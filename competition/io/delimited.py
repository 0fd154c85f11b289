"""Comma-, tab-, semicolon- and pipe-separated text, with or without quoting."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, pairwise

from ..runtime.errors import UserError
from ..runtime.progress import log
from ..settings.data import DataSettings
from . import limits
from .grid import HEAD_ROWS, Row, tables_from_rows, usual_width
from .table import Table

_ENCLOSED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
_FENCE = re.compile(r"```\w*\s*")
_NAMES = {"\t": "tab", "|": "pipe", ";": "semicolon", ",": "comma"}
_HEAD_START = {"\t": 0.3, "|": 0.02, ";": 0.01, ",": 0.0}
"""The rarer a character is inside texts, the sooner it is believed to separate them."""


def read_delimited(
    name: str,
    lines: Iterable[str],
    settings: DataSettings,
    expected: Collection[str],
    size: int | None = None,
    *,
    keep_spaces: bool = False,
) -> Iterator[Table]:
    """One table, or one for every `size` rows. `lines` is gone through several times."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.FIELD_CHARACTERS + 1))
    delimiter = _given(settings.delimiter) if settings.delimiter else _sniff(lines)
    width = usual_width(_head(lines, delimiter))
    quoting = settings.quoting
    if quoting is None:
        quoting = _is_quoted(_unhinted(lines), delimiter, width)
    if quoting:
        rows = _quoted_rows(name, _unhinted(lines), delimiter, width, keep_spaces)
    else:
        rows = _bare_rows(_unhinted(lines), delimiter)
    if width > 1:  # a table that was copied with its Markdown fence
        rows = (row for row in rows if len(row[1]) != 1 or not _FENCE.fullmatch(row[1][0]))
    format = f"{_NAMES.get(delimiter, repr(delimiter))}-separated"
    tables = tables_from_rows(
        name, format, rows, header=settings.header, expected=expected, joiner=delimiter, size=size
    )
    first = next(tables)
    hollow = _hollow(first, lines, delimiter)
    for table, following in pairwise(chain([first], tables, [None])):
        assert table is not None
        own = [line for line in hollow if following is None or line < following.lines[0]]
        hollow = hollow[len(own) :]
        yield replace(table, delimiter=delimiter, hollow=tuple(own))


def _unhinted(lines: Iterable[str]) -> Iterator[str]:
    """The lines, with Excel's hint `sep=,` blanked."""
    rest = iter(lines)
    return chain([re.sub(r"^sep=.$", "", line) for line in islice(rest, 1)], rest)


def _hollow(first: Table, lines: Iterable[str], delimiter: str) -> list[int]:
    if len(first.columns) != 2:
        return []
    marks, start = (delimiter, f'""{delimiter}""'), int(first.lines[0])
    hollow: list[int] = []
    for number, line in enumerate(lines, 1):
        if line in marks:
            hollow.append(number)
        elif number < start:  # those above a title or the header are no rows
            hollow.clear()
    return hollow


def _given(delimiter: str) -> str:
    character = {"\\t": "\t", "space": " ", **{v: k for k, v in _NAMES.items()}}.get(
        delimiter, delimiter
    )
    if len(character) != 1 or character in '"\n\r':
        raise UserError(f"--delimiter {delimiter!r} will not do. Give one character, or 'tab'.")
    return character


def _head(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    """The first rows, read with quotes and without: whichever gives the more even widths."""
    head = list(islice(filter(str.strip, _unhinted(lines)), HEAD_ROWS))
    bare = [line.split(delimiter) for line in head]
    try:
        quoted = list(csv.reader(head, delimiter=delimiter, skipinitialspace=delimiter != " "))
    except csv.Error:
        return bare
    if all(len(cells) == 1 for cells in bare[:1] + quoted):  # one column of quoted texts
        return quoted
    return max(quoted, bare, key=_evenness)


def _evenness(grid: list[list[str]]) -> float:
    width = usual_width(grid)
    even = sum(len(cells) >= width and not any(cells[width:]) for cells in grid)
    return even / len(grid) if width > 1 else 0


def _sniff(lines: Iterable[str]) -> str:
    heads = {delimiter: _head(lines, delimiter) for delimiter in _NAMES}
    evenness = {delimiter: _evenness(head) for delimiter, head in heads.items()}
    perfect = [d for d in _NAMES if evenness[d] == 1 and usual_width(heads[d]) > 2]
    plausible = perfect or [delimiter for delimiter in _NAMES if evenness[delimiter] > 0]
    return max(plausible, key=lambda d: evenness[d] + _HEAD_START[d], default=",")


def _is_quoted(lines: Iterable[str], delimiter: str, width: int) -> bool:
    """Tab-separated files often hold quotes as plain characters, even at the start of a text."""
    if delimiter != "\t":
        return True
    enclosed = bare = 0
    for line in islice((line for line in lines if '"' in line), 5000):
        cells = line.split(delimiter)
        if len(cells) != width:
            enclosed += 1  # part of a field that holds a tab or a line break
            continue
        for cell in cells:
            if _ENCLOSED.fullmatch(cell):
                enclosed += 1
            elif '"' in cell and (cell is not cells[-1] or cell.count('"') % 2 == 0):
                bare += 1
    return enclosed >= bare


def _bare_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    return ((number, line.split(delimiter)) for number, line in enumerate(lines, 1))


def _quoted_rows(
    name: str, lines: Iterator[str], delimiter: str, width: int, keep_spaces: bool
) -> Iterator[Row]:
    """Standard CSV, except that a stray quote never swallows the rows after it."""
    record: list[str] = []
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            record.append(line)
            yield line + "\n"

    at = reread = 0
    strays: list[int] = []
    while True:
        spaces = delimiter != " "
        with suppress(csv.Error):
            for cells in csv.reader(
                feed(), delimiter=delimiter, skipinitialspace=spaces, strict=True
            ):
                if len(record) > 1:
                    if _swallows_rows(cells, record, delimiter, width):
                        break
                elif 0 < len(cells) < width and record[0].count(delimiter) == width - 1:
                    break
                yield at + 1, _with_spaces(cells, record, delimiter) if keep_spaces else cells
                at += len(record)
                record.clear()
        if not record:
            break
        strays.append(at + 1)
        reread += len(record)
        if reread > 20 * (at + len(record) + len(again)) + 10_000:
            raise UserError(
                f"{name} has quotes that never close, from line {strays[0]} on. "
                "If quotes are plain characters in this file, pass --no-quoting."
            )
        yield at + 1, _split_alone(record[0], delimiter, width)
        at += 1
        again.extendleft(reversed(record[1:]))
        record.clear()
    if strays:
        log.warning("%s has stray quotes in %s.", name, limits.listed("line", strays))


def _with_spaces(cells: list[str], lines: list[str], delimiter: str) -> list[str]:
    """The cells with the spaces at their starts, unless one of those stands before a quote."""
    text = "\n".join(lines)
    if not (text.startswith(" ") or f"{delimiter} " in text):
        return cells
    spaced = next(csv.reader([line + "\n" for line in lines], delimiter=delimiter))
    return spaced if [*map(str.strip, spaced)] == [*map(str.strip, cells)] else cells


def _swallows_rows(cells: list[str], lines: list[str], delimiter: str, width: int) -> bool:
    """Whether a record of several lines is better read as several rows."""
    if len(cells) < width or any(cells[width:]):
        return len(cells) > 1 and lines[0].count(delimiter) >= width - 1
    whole = all(line.count(delimiter) == width - 1 for line in lines if line)
    # Commas are common in prose, so two lines may well have the right number by chance.
    numbered = {line.partition(delimiter)[0].strip().isdecimal() for line in lines if line}
    many = len(lines) > 3 and len(numbered) == 1
    return whole and width > 1 and (delimiter == "\t" or many or _alike(lines, delimiter))


def _alike(lines: list[str], delimiter: str) -> bool:
    """Whether all lines start with a number, or all end with one, as rows do."""
    split = [line.split(delimiter) for line in lines if line]
    return any(all(cells[end].strip().isdecimal() for cells in split) for end in (0, -1))


def _split_alone(line: str, delimiter: str, width: int) -> list[str]:
    """A line that is not standard CSV, in whichever way gives the right number of fields."""
    bare = [
        cell.strip()[1:-1].replace('""', '"') if _ENCLOSED.fullmatch(cell.strip()) else cell
        for cell in line.split(delimiter)
    ]
    if len(line) > limits.FIELD_CHARACTERS:
        return bare
    if '\\"' in line:
        escaped = next(csv.reader([line], delimiter=delimiter, escapechar="\\"))
        if len(escaped) == width:
            return escaped
    return bare if len(bare) == width else next(csv.reader([line], delimiter=delimiter))
