"""A file of any format as named columns of strings, which remember their lines."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..dataset.form import SubmissionForm
from ..runtime.arrays import Bools, Ints, Strings
from ..runtime.errors import UserError, unknown
from ..settings.data import DataSettings
from ..text.lists import Joined
from ..text.notation import Notation
from . import limits, names
from .cells import Column

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Convention:
    """What a competition's own format fixes, and so need not be inferred."""

    roles: Mapping[str, str]
    """For each role, the column."""
    labels: tuple[str, ...]
    """Those that a file of predictions may use, whether or not the gold file does."""
    positive: str
    negative: str
    """The name for all other labels together."""
    metric: str
    form: SubmissionForm
    keys: tuple[str, ...]
    """The columns that identify a row in that form."""


@dataclass(frozen=True)
class Table:
    name: str
    """The file, for messages."""
    format: str
    columns: dict[str, Column]
    lines: Ints
    """Where each row starts in the file, from 1, counted in `unit`."""
    unit: str = "line"
    header: tuple[str, ...] | None = None
    """The columns' names as the file spells them. Without any, they are called '1', '2', …"""
    delimiter: str | None = None
    encoding: str | None = None
    unquoted: tuple[str, ...] = ()
    """In JSON, the columns whose first value is a number."""
    hollow: tuple[int, ...] = ()
    """In a table of two columns, the lines that hold only the separator. They gave no row."""
    broken: Mapping[int, str] = field(default_factory=dict)
    """For the line of each row that had to be forced into the columns, what was wrong."""
    convention: Convention | None = None
    notation: Notation | None = field(default_factory=Notation)
    """How to read a column whose cells do not tell. With None, values stay as they were typed."""

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> Strings:
        return self.columns[column].cells

    def find(self, name: str) -> str | None:
        """The column called `name`, whatever its case and spaces."""
        if name in self.columns:
            return name
        wanted = names.key(name)
        return next((c for c in self.columns if wanted and names.key(c) == wanted), None)

    def require(self, name: str, flag: str) -> str:
        """The column that a user means by `name`, which may be its number."""
        if found := self.find(name):
            return found
        if name.isdecimal() and len(name) < 6 and 1 <= int(name) <= len(self.columns):
            return list(self.columns)[int(name) - 1]
        raise unknown(f"column of {self.name} for {flag}:", name, self.columns)

    def holding(self, cells: Strings) -> list[str]:
        """The columns that have all of these cells and no others, in any order."""
        wanted = set(cells)
        return [n for n in self.columns if self[n][0] in wanted and set(self[n]) == wanted]

    def where(self, rows: Bools) -> str:
        return limits.listed(self.unit, self.lines[rows].tolist())

    def read_as(self, data: DataSettings) -> "Table":
        notation = Notation(decimal=data.decimal, days_first=data.days_first)
        return replace(self, notation=None if data.typed is False else notation)

    def take(self, rows: Bools) -> "Table":
        if rows.all():
            return self
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])


def end_to_end(tables: Sequence[Table]) -> Table:
    """The rows of successive pieces of one file, which have the same columns."""
    columns = {n: Column(np.concatenate([t[n] for t in tables])) for n in tables[0].columns}
    return replace(tables[0], columns=columns, lines=np.concatenate([t.lines for t in tables]))


def strings(cells: Iterable[str]) -> Strings:
    return np.fromiter(cells, dtype=object)


def row_numbers(start: int, count: int) -> Strings:
    return strings(map(str, range(start, start + count)))


def storable(cell: str) -> str:
    """JSON can spell half of an emoji, which UTF-8 cannot hold."""
    text = _SURROGATE.sub("\ufffd", cell).strip()
    return cell.with_text(text) if isinstance(cell, Joined) else text


def trimmed(cells: Iterable[str]) -> Strings:
    return strings(cell.strip() if cell.isascii() else storable(cell) for cell in cells)


def _if_other(cells: Sequence[str], own: Strings) -> Strings | None:
    if own.tolist() == cells:
        return None
    return strings(cell if cell.isascii() else _SURROGATE.sub("\ufffd", cell) for cell in cells)


def make_table(
    name: str,
    format: str,
    header: Sequence[str] | None,
    columns: Sequence[Sequence[str]],
    lines: Sequence[int],
    unit: str = "line",
) -> Table:
    """Trims each cell, names each column once, and drops the columns of trailing separators."""
    if not lines:
        raise UserError(f"{name} has no rows. Check that it is the right file, and complete.")
    limits.check_width(name, len(columns))
    named: dict[str, Column] = {}
    spellings = []
    for number, cells in enumerate(columns, 1):
        if max(map(len, cells)) > limits.FIELD_CHARACTERS:
            row = max(range(len(cells)), key=lambda row: len(cells[row]))
            raise limits.field_too_long(f"{name}, {unit} {lines[row]},")
        spelling = "" if header is None else storable(header[number - 1])
        own = trimmed(cells)
        if spelling or any(own) or len(columns) == 2:
            title = spelling or (str(number) if header is None else f"unnamed {number}")
            named[f"{title} ({number})" if title in named else title] = Column(
                own, _if_other(cells, own)
            )
            spellings.append(spelling)
    spelled = None if header is None else tuple(spellings)
    return Table(name, format, named, np.array(lines, dtype=np.int64), unit, spelled)
