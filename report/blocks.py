"""What a section is made of. All strings here are plain text, which the page escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from .text import figure

Figure = dict[str, Any]
"""Plotly's JSON form, whose strings have been through `text.label`."""


@dataclass(frozen=True)
class Chart:
    kind: ClassVar = "chart"
    title: str
    caption: str
    views: Sequence[tuple[str, Figure]]
    """Several get a row of buttons. Buttons of one name switch together."""
    wide: bool = False


@dataclass(frozen=True)
class Cell:
    text: str
    order: float | None = None
    """What a column of numbers is sorted by."""
    aside: str = ""


@dataclass(frozen=True)
class TableBlock:
    kind: ClassVar = "table"
    title: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    wide: bool = False
    leading: int | None = None
    """A row to stress."""

    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        columns = range(len(self.columns))
        return [any(row[column].order is not None for row in self.rows) for column in columns]


@dataclass(frozen=True)
class Lines:
    """A list, in which a line that starts with a space belongs to the one above."""

    kind: ClassVar = "lines"
    title: str
    lines: Sequence[str]
    caption: str = ""


@dataclass(frozen=True)
class Remark:
    """Why something is absent, or how to get it."""

    kind: ClassVar = "remark"
    text: str


@dataclass(frozen=True)
class Widget:
    """Data for the script `assets/KIND.js` to draw."""

    kind: str
    caption: str
    data: Any


Block = Chart | TableBlock | Lines | Remark | Widget


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


def number(value: float | None, interval: Sequence[float | None] = (), sign: str = "") -> Cell:
    known = value is not None and value == value
    ends = [figure(end, sign) for end in interval if end is not None and abs(end) < float("inf")]
    aside = " to ".join(ends) if known and len(ends) == 2 else ""
    return Cell(figure(value, sign), value if known else None, aside)
