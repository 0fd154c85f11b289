"""From rows of cells to a table: the title, the header, blank rows and ragged rows."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from ..runtime.progress import log
from ..text.gaps import PLACEHOLDERS
from . import limits, names
from .cells import is_code, is_number
from .table import Table, make_table

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

HEAD_ROWS = 300
TITLE_ROWS = 12
_TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")


def tables_from_rows(
    name: str,
    format: str,
    rows: Iterable[Row],
    *,
    header: bool | None,
    expected: Collection[str],
    joiner: str = " ",
    unit: str = "line",
    size: int | None = None,
) -> Iterator[Table]:
    """One table, or one for every `size` rows.

    `expected` holds the column names of a sister file, which help to recognise a header.
    """
    filled = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(filled, HEAD_ROWS))
    grid = [cells for _, cells in head]
    limits.check_width(name, max(map(_used, grid), default=0))
    at = None if header is False else _find_header(grid, expected, certain=bool(header))
    titles = None if at is None else grid[at]
    if at:
        skipped = limits.listed(unit, [line for line, _ in head[:at]])
        log.info("%s: skipped the title above the header (%s).", name, skipped)
    start = 0 if at is None else at + 1
    needed, width = _widths(titles, grid[start:])
    longest = max(range(width), key=lambda c: _characters(grid[start:], c), default=0)

    flat: list[str] = []
    lines: list[int] = []
    repeats: list[int] = []
    broken: dict[int, str] = {}

    def table() -> Table:
        padded = None if titles is None else titles + [""] * width
        columns = [flat[column::width] for column in range(width)]
        return replace(make_table(name, format, padded, columns, lines, unit), broken=broken)

    is_first = True
    for line, cells in chain(head[start:], filled):
        if cells == titles:
            repeats.append(line)
            continue
        if len(lines) == size:
            yield table()
            flat, lines, broken, is_first = [], [], {}, False
        if len(cells) != width:
            if len(cells) < needed or _used(cells) > needed:
                broken[line] = f"{limits.counted(len(cells), 'field')} instead of {width}"
            cells = _fit(cells, needed, longest, joiner) + [""] * (width - needed)
        flat += cells
        lines.append(line)
    if lines and _is_total(flat[-width:]):
        log.warning("%s: skipped the row of totals (%s %d).", name, unit, lines[-1])
        broken.pop(lines.pop(), None)
        del flat[-width:]
    if repeats:
        log.info("%s: skipped the repeated header (%s).", name, limits.listed(unit, repeats))
    if lines or is_first:
        yield table()


def usual_width(grid: Sequence[list[str]]) -> int:
    counts = Counter(map(len, grid))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _used(cells: list[str]) -> int:
    """How many cells there are without the empty ones at the end."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def _is_total(cells: list[str]) -> bool:
    words = [cell.strip(" :").casefold() for cell in cells if cell.strip() and not is_number(cell)]
    return len(words) == 1 and words[0] in _TOTALS and "" in cells


def _characters(grid: Sequence[list[str]], column: int) -> int:
    return sum(len(cells[column]) for cells in grid if column < len(cells))


def _widths(titles: list[str] | None, body: Sequence[list[str]]) -> tuple[int, int]:
    """How many fields a row needs, and how many it has with the file's trailing separators."""
    usual = usual_width(body)
    if titles is None:
        return max((_used(cells) for cells in body if len(cells) == usual), default=0), usual
    needed = _used(titles)
    if usual == needed - 1 and not any(len(cells) == needed for cells in body):
        return usual, usual  # a test file that names the label, and leaves it out of every row
    return needed, len(titles) if usual == len(titles) else needed


def _fit(cells: list[str], width: int, longest: int, joiner: str) -> list[str]:
    """Surplus fields most likely come from a separator inside the longest text."""
    surplus = _used(cells) - width
    if surplus > 0:
        end = longest + surplus + 1
        cells = [*cells[:longest], joiner.join(cells[longest:end]), *cells[end:]]
    return cells[:width] + [""] * (width - len(cells))


def _find_header(grid: list[list[str]], expected: Collection[str], *, certain: bool) -> int | None:
    """The header is the first row about as full as those below it, if it reads like one."""
    filled = [sum(1 for cell in cells if cell.strip()) for cells in grid]
    if not grid:
        return None
    usual = sorted(filled)[len(filled) // 2]
    if len(grid[0]) == 2 and not grid[0][0]:  # an unnamed index and one column
        filled[0] = 2
    for at, cells in enumerate(grid[:TITLE_ROWS]):
        if filled[at] < min(2, usual) or (len(cells) < usual - 1 and at + 1 < len(grid)):
            continue
        reads_like_one = _is_header(cells, grid[at + 1 :], expected)
        if filled[at] >= usual:
            return at if certain or reads_like_one else None
        if reads_like_one and not any(
            _is_header(grid[below], grid[below + 1 :], expected) and filled[below] > filled[at]
            for below in range(at + 1, min(len(grid), TITLE_ROWS))
        ):
            if len(cells) == usual - 1:  # R writes no name above its row names
                cells.insert(0, "")
            return at
    return 0 if certain else None


def _is_header(cells: list[str], below: Sequence[list[str]], expected: Collection[str]) -> bool:
    titles = [cell.strip() for cell in cells]
    if len(titles) > 2 and [title for title in titles if title] == [
        str(number) for number in range(sum(map(bool, titles)))
    ]:  # pandas numbers the columns that have no names
        return any(not is_number(cell) for row in below[:1] for cell in row)
    if titles[0] in names.ROW_ID and len(titles) > 1:
        return True
    below = [row for row in below if row != cells]
    known = {names.key(name) for name in expected if not name.isdecimal()}
    votes = 0.0
    for at, title in enumerate(titles):
        if title:
            column = [row[at].strip() for row in below if at < len(row) and row[at].strip()]
            votes += _vote(title, column, names.key(title) in known or names.is_familiar(title))
    # Beside a file without a header, one word such as 'result' in a text is no proof of one.
    return votes > (1.5 if expected and not known else 0)


def _shape(code: str) -> str:
    return re.sub(r"\d+", "0", code)


def _vote(title: str, column: list[str], familiar: bool) -> float:
    """Positive where `title` is unlike the cells below it, and negative where it is like them."""
    if is_number(title) or title.casefold() in PLACEHOLDERS:
        return -2.5
    if column.count(title) > max(2, len(column) / 50):
        return -1
    if column and sum(map(is_code, column)) >= 0.9 * len(column):
        shapes = {_shape(cell) for cell in column}
        if _shape(title) in shapes or (is_code(title) and len(shapes) > 3 and not familiar):
            return -1
        if familiar:
            return math.inf  # the other names may be those of classes, such as 0, 1 and 2
        return 2 if all(map(is_number, column)) else 1
    if familiar:
        return 0.5 if " " in title else 1
    if len(column) >= 10 and len(set(column)) <= len(column) / 5 and title not in column:
        return 1.5
    if re.fullmatch(r"[\w.#-]{1,30}", title, re.ASCII):
        words = sum(1 for cell in column if cell.isascii() and " " not in cell)
        return 0.5 if words < 0.1 * len(column) else 0
    return -0.5 if len(title) < 20 else -1
