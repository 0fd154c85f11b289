"""How a column writes its values, and the one spelling in which a model gets them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

import numpy as np

from ..settings.sections import StrictModel
from .contacts import home_country, plain_email, plain_phone
from .gaps import lookalikes, means_no_value
from .values import AMBIGUOUS, date_clues, dates, is_date, number_clues, quantity

_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[ T]00:00(:00(\.0+)?)?(Z|\+00:00)?")
_WHOLE = re.compile(r"(-?\d+)\.0+")
_TRUTHS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}
_EXPONENT = re.compile(r"\d([.,]\d{1,20})?[eE]\+\d\d")
_ROUNDED = re.compile(r"\d([.,]\d{1,8})?E\+\d\d|\d[.,]\d{3,8}e\+\d\d|[1-9]\d{5}0{6,}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \u202f])\d{3}(\1\d{3})*")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_SHORT_YEAR = re.compile(r"(\d\d?[-/.]\d\d?[-/.]|\d\d?\D{4,16})(\d\d)(?=$|[ T]\d\d?:)")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?[.\d]* ?([ap]m)?", re.IGNORECASE)
_SERIAL = re.compile(r"(\d{1,5})([.,]\d+)?")
_MILLISECONDS = re.compile(r"-?\d{6,10}000")
_SPREADSHEET_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1)
_FEWEST_TO_OVERRULE = 3


class Notation(StrictModel):
    """What a single cell cannot tell. None is what nothing has told yet."""

    decimal: Literal[".", ","] | None = None
    """Whether 1,200 or 1.200 is the fraction."""
    days_first: bool | None = None
    serial_dates: bool = False
    """Whether 2001 is a spreadsheet's number of a day, and not a year."""
    first_year: int = 1930
    """Of the hundred that two digits stand for."""
    country: int | None = None
    """The calling code of the phone numbers without one."""
    digits: int = 0
    """How many a code has, with the zeros in front that a spreadsheet drops."""
    words: tuple[str, ...] = ()
    """The placeholders that are values here, as NA is among countries."""

    def given(self, clues: Counter[str]) -> "Notation":
        """For a column with these `clues`. What they leave open stays as it is."""
        found: dict[str, object] = {}
        if votes := clues["decimal ,"] - clues["decimal ."]:
            found["decimal"] = "," if votes > 0 else "."
        elif clues["money"] or _straddles_a_thousand(clues, overrules=self.decimal is not None):
            found["decimal"] = "," if clues["ambiguous ."] > clues["ambiguous ,"] else "."
        if votes := clues["day first"] - clues["month first"] or clues["dotted date"]:
            found["days_first"] = votes > 0
        if votes := clues["serial"] - clues["year"]:
            found["serial_dates"] = votes > 0
        return self.model_copy(update=found)

    def of_field(self, kind: str, own: Sequence[str], both: Sequence[str]) -> "Notation":
        """With what training fixes, from samples of a column and of its whole field."""
        found: dict[str, object] = {"words": lookalikes(own, kind)}
        if kind == "phone":
            found["country"] = home_country(both)
        elif kind == "code":
            codes = (_plain_code(untyped(cell), None) for cell in both)
            lengths = [len(cell) for cell in codes if cell.isdecimal()]
            longest = max(lengths, default=0)
            found["digits"] = longest if 2 * lengths.count(longest) > len(both) else 0
        elif kind == "date":
            years = dates([cell for cell in both if not _SHORT_YEAR.match(cell)])[:, 1]
            if len(years := years[~np.isnan(years)]):
                found["first_year"] = int(np.percentile(years, [1, 99]).mean()) - 50
        return self.model_copy(update=found)


def _straddles_a_thousand(clues: Counter[str], *, overrules: bool) -> bool:
    """As 629 and 1.299 do. Neither 2 and 2.333, nor 50 and 66.667, nor 1500 and 1.299."""
    ambiguous = clues["ambiguous ."] + clues["ambiguous ,"]
    return (
        ambiguous >= (_FEWEST_TO_OVERRULE if overrules else 1)
        and clues["hundreds"] > clues["units"]
        and 2 * clues["few thousands"] >= ambiguous
        and not clues["ungrouped"]
    )


def clues_of(cells: Sequence[str], kind: str) -> Counter[str]:
    """Those of several parts of one column add up."""
    find = {"number": number_clues, "date": date_clues}.get(kind)
    return find(cells) if find else Counter()


def is_open(cell: str, kind: str, notation: Notation) -> bool:
    """Whether `cell` has two readings, of which `notation` chooses neither."""
    if kind == "number":
        return notation.decimal is None and AMBIGUOUS.search(cell) is not None
    return kind == "date" and notation.days_first is None and date_clues([cell])["either"] > 0


def is_rounded(cell: str) -> bool:
    """Whether a spreadsheet has cut off the digits of a long code, as in 4.00638E+12."""
    return _ROUNDED.fullmatch(cell) is not None


def untyped(cell: str) -> str:
    """Without what a cell's type adds, as 7.0, TRUE and a date's midnight."""
    if len(cell) < 36 and (found := _WHOLE.fullmatch(cell) or _MIDNIGHT.fullmatch(cell)):
        return found[1]
    return _TRUTHS.get(cell, cell)


def canonical(cells: Sequence[str], kind: str, notation: Notation) -> list[str]:
    """A gap becomes empty, and what cannot be read stays as it was typed."""
    cells = ["" if means_no_value(cell, kind, notation.words) else cell for cell in cells]
    if kind == "number":
        return [plain_quantity(cell, notation) for cell in cells]
    cells = [*map(untyped, cells)]
    if kind == "date":
        return _plain_dates(cells, notation)
    spell: dict[str, Callable[[str], str]] = {
        "code": lambda cell: _plain_code(cell, notation.digits),
        "phone": lambda cell: plain_phone(_plain_code(cell, None), notation.country),
        "email": plain_email,
    }
    return [cell and spell[kind](cell) for cell in cells] if kind in spell else cells


def plain_quantity(cell: str, notation: Notation) -> str:
    """'1299 €' for '€1.299,00'."""
    found = quantity(cell, decimal_commas=notation.decimal == ",")
    if math.isnan(found.number) or ":" in cell:
        return cell
    value = found.number + 0.0
    digits = f"{value:.15g}"
    if len(digits) > 10 and value % 1 > 0 and float(np.float32(value)) == value:
        digits = str(np.float32(value))  # a table of single precision
    return f"{digits} {found.unit}".strip()


def _plain_code(cell: str, digits: int | None) -> str:
    if is_rounded(cell):
        return ""
    if _GROUPED.fullmatch(cell):
        cell = re.sub(r"\D", "", cell)
    elif _EXPONENT.fullmatch(cell):
        cell = untyped(f"{Decimal(cell.replace(',', '.')):f}")
    return (
        cell.lstrip("0").zfill(max(digits, 1)) if digits is not None and cell.isdecimal() else cell
    )


def _plain_dates(cells: list[str], notation: Notation) -> list[str]:
    """As 2001-02-03, with the time of day if there is one."""

    def in_full(found: re.Match[str]) -> str:
        return f"{found[1]}{notation.first_year + (int(found[2]) - notation.first_year) % 100}"

    cells = [_from_count(cell, notation.serial_dates) for cell in cells]
    rows = [at for at, cell in enumerate(cells) if not _ISO_DAY.fullmatch(cell) and is_date(cell)]
    written = [
        _SHORT_YEAR.sub(in_full, cells[at], 1) if _SHORT_YEAR.match(cells[at]) else cells[at]
        for at in rows
    ]
    days = dates(written, days_first=bool(notation.days_first))[:, 1:].tolist()
    for at, cell, (year, month, day) in zip(rows, written, days, strict=True):
        if not math.isnan(year):
            cells[at] = f"{year:04.0f}-{month:02.0f}-{day:02.0f}{_time_of_day(cell)}"
        elif cell.isdecimal():  # a mistyped day still looks like the right one
            cells[at] = f"{cell[:4]}-{cell[4:6]}-{cell[6:]}"
    return cells


def _from_count(cell: str, serial_dates: bool) -> str:
    """A spreadsheet counts days, and pandas' JSON milliseconds."""
    if (found := _SERIAL.fullmatch(cell)) and (serial_dates or len(found[1]) == 5):
        seconds = round(float(cell.replace(",", ".")) * 86_400)
        return untyped(str(_SPREADSHEET_EPOCH + timedelta(seconds=seconds)))
    if _MILLISECONDS.fullmatch(cell):
        return untyped(str(_UNIX_EPOCH + timedelta(milliseconds=int(cell))))
    return cell


def _time_of_day(cell: str) -> str:
    if not (found := _CLOCK.search(cell)):
        return ""
    hour = int(found[1]) % 12 + 12 * (found[4].lower() == "pm") if found[4] else int(found[1])
    return f" {hour:02}:{found[2]}:{found[3] or '00'}".removesuffix(" 00:00:00")
