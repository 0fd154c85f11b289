"""xlsx workbooks: the sheet that holds the table, and what its formulas stand for."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from ..runtime.errors import UserError, unknown
from ..runtime.progress import log
from ..settings.data import DataSettings
from . import limits, names
from .cells import is_number
from .grid import TITLE_ROWS, tables_from_rows
from .table import Table
from .typed import as_cell

# Not openpyxl's `unescape`: it would also change a text that really holds '_x0041_'.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_")
_MERGED = re.compile(rb"mergeCell ref=.([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)")


@dataclass
class _Sheet:
    title: str
    visible: bool
    rows: dict[int, list[str]] = field(default_factory=dict)
    """By their numbers, and without the empty ones."""
    formulas: set[tuple[int, int]] = field(default_factory=set)
    """The row and the column of each, from 1."""
    errors: set[int] = field(default_factory=set)

    def rows_with(self, cells: int) -> int:
        return sum(sum(map(bool, row)) >= cells for row in self.rows.values())


def read_workbook(
    name: str, content: bytes, settings: DataSettings, expected: Collection[str]
) -> Table:
    import openpyxl

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which are not read
            book = openpyxl.load_workbook(BytesIO(content), read_only=True)
            sheets = [_read(page) for page in _wanted(name, book.worksheets, settings.sheet)]
            sheet = _choose(name, sheets, expected)
            if sheet.formulas:  # openpyxl gives either the formulas or their stored values
                book = openpyxl.load_workbook(BytesIO(content), read_only=True, data_only=True)
                _fill_in_values(name, sheet, book[sheet.title])
            # In this quick mode openpyxl does not read which cells are merged.
            xml = ZipFile(BytesIO(content)).read(book[sheet.title]._worksheet_path)
            _fill_merged(sheet, [*map(bytes.decode, _MERGED.findall(xml))])
    except UserError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise UserError(f"{name} is not a sound workbook ({error}). Save it again.") from None
    if sheet.errors:
        log.warning(
            "%s has error cells, such as #N/A or #NAME?, in %s. They are read as those words.",
            *(name, limits.listed("row", sorted(sheet.errors))),
        )
    width = max(map(len, sheet.rows.values()), default=0)
    limits.check_width(name, width)
    rows = ((line, row + [""] * (width - len(row))) for line, row in sheet.rows.items())
    return next(
        tables_from_rows(name, "xlsx", rows, header=settings.header, expected=expected, unit="row")
    )


def _wanted(name: str, pages: list[Any], title: str | None) -> list[Any]:
    if title is None or len(pages) == 1:
        return pages
    by_title = {page.title: page for page in pages}
    if title not in by_title:
        raise unknown(f"sheet of {name}:", title, by_title)
    return [by_title[title]]


def _rows(page: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    page.reset_dimensions()  # some writers state them wrongly
    return enumerate(page.iter_rows(), 1)


def _read(page: Any) -> _Sheet:
    sheet = _Sheet(page.title, page.sheet_state == "visible")
    for line, row in _rows(page):
        # The cells at the end may have only a colour or a border.
        if last := max((at for at, cell in enumerate(row, 1) if cell.value is not None), default=0):
            sheet.rows[line] = [_text(cell.value) for cell in row[:last]]
            sheet.formulas |= {(line, at) for at, c in enumerate(row, 1) if c.data_type == "f"}
            sheet.errors |= {line for cell in row if cell.data_type == "e"}
    return sheet


def _text(value: Any) -> str:
    text = as_cell(getattr(value, "text", value))  # an array formula is an object
    if "_x0" not in text:
        return text
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text.replace("_x000D_\n", "\n"))


def _choose(name: str, sheets: list[_Sheet], expected: Collection[str]) -> _Sheet:
    """The longest table. Notes have one column, and a sister file's columns tell its partner."""
    if len(sheets) == 1:
        return sheets[0]
    known = {names.key(column) for column in expected if not column.isdecimal()} - {""}

    def has_known_header(sheet: _Sheet) -> bool:
        top = list(sheet.rows.values())[:TITLE_ROWS]
        return any(len(known.intersection(map(names.key, row))) > 1 for row in top)

    tables = [sheet for sheet in sheets if sheet.rows_with(2) > 1 or has_known_header(sheet)]
    tables = tables or [sheet for sheet in sheets if sheet.rows] or sheets[:1]
    tables = [sheet for sheet in tables if sheet.visible] or tables
    tables = list(filter(has_known_header, tables)) or tables
    sizes = [sheet.rows_with(2) or len(sheet.rows) for sheet in tables]
    chosen, titles = tables[sizes.index(max(sizes))], ", ".join(repr(s.title) for s in tables)
    fix = "Name the right one with --sheet, or save it as a file of its own."
    if sizes.count(max(sizes)) > 1:
        raise UserError(f"{name} has tables in several sheets: {titles}. {fix}")
    if len(tables) > 1:
        problem = f"{name} has tables in several sheets: {titles}."
        log.warning("%s Reading the longest, %r. %s", problem, chosen.title, fix)
    else:
        log.warning("%s has several sheets. Reading %r; --sheet names another.", name, chosen.title)
    return chosen


def _fill_merged(sheet: _Sheet, ranges: list[str]) -> None:
    """A merged cell fills its range, unless it is in the header, above it, or a row's banner."""
    from openpyxl.utils import range_boundaries

    width, last = max(map(len, sheet.rows.values()), default=0), max(sheet.rows, default=0)
    header = next((n for n, row in sheet.rows.items() if 2 * sum(map(bool, row)) > width), 0)
    for left, top, right, bottom in map(range_boundaries, ranges):
        first, right = sheet.rows.get(top, []), min(right, width)
        if top <= header or len(first) < left or right - left + 1 == width:
            continue
        for line in range(top, min(bottom, last) + 1):
            if row := sheet.rows.get(line):
                row += [""] * (right - len(row))
                row[left - 1 : right] = [first[left - 1]] * (right - left + 1)


def _fill_in_values(name: str, sheet: _Sheet, page: Any) -> None:
    """pandas saves a text that starts with '=' as a formula, for which no value is stored."""
    formulas = Counter(column for _, column in sheet.formulas)
    texts = Counter(
        column
        for line, row in sheet.rows.items()
        for column, cell in enumerate(row, 1)
        if " " in cell or not cell.isascii()
        if column in formulas and (line, column) not in sheet.formulas and not is_number(cell)
    )
    kept: set[int] = set()
    for line, row in _rows(page):
        for column, cell in enumerate(row, 1):
            if (line, column) not in sheet.formulas:
                continue
            unstored = cell.value is None and cell.data_type != "str"  # "str" is an empty text
            # XlsxWriter stores 0 for every formula, which is no value among texts.
            if unstored or (_text(cell.value) == "0" and texts[column] > formulas[column]):
                kept.add(line)
            else:
                sheet.rows[line][column - 1] = _text(cell.value)
                if cell.data_type == "e":
                    sheet.errors.add(line)
    if kept:
        log.warning(
            "%s has formulas without a stored value in %s. They are read as texts that start with "
            "'='. If they are meant as formulas, open the workbook in a spreadsheet and save it.",
            *(name, limits.listed("row", sorted(kept))),
        )
