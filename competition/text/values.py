"""Quantities and dates, as people type them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..runtime.arrays import Floats

_SCALES: dict[str, dict[str, float]] = {
    "mass": {"mg": 1e-3, "g": 1, "gram": 1, "kg": 1e3, "oz": 28.3495, "ounce": 28.3495}
    | {"lb": 453.592, "pound": 453.592},
    "length": {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "inch": 0.0254}
    | {"inche": 0.0254, '"': 0.0254, "ft": 0.3048, "feet": 0.3048, "mi": 1609.344},
    "volume": {"ml": 1e-3, "cl": 1e-2, "l": 1, "liter": 1, "litre": 1, "floz": 0.0295735},
    "data": {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    "time": {"ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600, "hr": 3600, "hour": 3600},
    "frequency": {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    "dollar": {"$": 1, "usd": 1, "us$": 1},
    "euro": {"€": 1, "eur": 1, "euro": 1},
    "sterling": {"£": 1, "gbp": 1},
    "yuan or yen": {"¥": 1, "元": 1, "円": 1, "cny": 1, "rmb": 1, "jpy": 1},
}
_UNITS = {unit: (kind, size) for kind, own in _SCALES.items() for unit, size in own.items()}
_SYMBOLS = {meaning: unit for unit, meaning in reversed(_UNITS.items())}
_OF_MONEY = {"k": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
_QUANTITY = re.compile(
    r"(?P<minus>-(?=[a-z$€£¥₹₩₽]))?"
    r"(?P<before>[a-z]{0,2}[$€£¥₹₩₽]|usd|eur|gbp|chf|cny|rmb|jpy|inr|cad|aud|rs\.)? ?"
    r"(?P<number>[-+]?(?:\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|\d[\d.,]{0,30}(?:e[-+]?\d\d?)?|\.\d+))"
    r" ?(?P<after>[^\d]{0,8})"
)
_DURATION = re.compile(r"\d{1,3}(:[0-5]\d){1,2}")
_DECIMAL_COMMA = re.compile(r"\d,(\d{1,2}|\d{4,})(?![\d.,])|\d\.\d{3}[.,]\d")
_DECIMAL_POINT = re.compile(r"\d\.(\d{1,2}|\d{4,})(?![\d.,])|\d,\d{3}[.,]\d")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.'’\xa0\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
AMBIGUOUS = re.compile(r"(?<![\d.,])(?<!\d[ '])([1-9]\d{0,2})([.,])\d{3}(?![\d.,eE])")
"""A number that is either a fraction or a thousand times as much."""
_ONLY_A_FRACTION = re.compile(r"(?<![\d.,])(?:0|\d{4,})([.,])\d{3}(?![\d.,])")
_UNMARKED = re.compile(r"(?<![\d.,])\d{1,15}(?![\d.,])")
_MONEY = re.compile(r"[$€£¥₹₩₽元円]|\b(usd|eur|gbp|chf)\b", re.IGNORECASE)

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([ t]\d\d?:\d\d.{0,20})?"
_USUAL_DAY = re.compile(r"(?:19|20)[0-9]{2}(-?)[0-9]{2}\1[0-9]{2}")
_YEAR_FIRST = re.compile(rf"(\d{{4}}([-/.]\d\d?){{2}}|(1[89]|20)\d{{6}}){_TIME}")
_YEAR_LAST = re.compile(
    rf"((\d\d?)[-/.](\d\d?)[-/.](\d\d){{1,2}}|\d\d?(st|nd|rd|th|\.)?[- ]{_MONTH}[-, ]+(\d\d){{1,2}}"
    rf"|{_MONTH} (\d\d?(st|nd|rd|th)?,? )?\d{{4}}){_TIME}"
)


class Quantity(NamedTuple):
    number: float
    """As written; NaN if the cell is no quantity."""
    dimension: str = ""
    """What the unit measures, or the unit itself if we do not know it; empty without one."""
    size: float = 1.0
    """Of the unit."""

    @property
    def unit(self) -> str:
        """In one spelling, such as `$` for USD."""
        return _SYMBOLS.get((self.dimension, self.size), self.dimension)


class Exact(str):
    """A number from a table that has types, in which a point is never between thousands."""

    __slots__ = ()

    def strip(self, chars: str | None = None, /) -> str:
        return self


def number(cell: str) -> float:
    """The value of '1', '1.0', '1,0' or '1,234.5', and NaN for whatever is not a finite number."""
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return _number(text, decimal_commas=False) if _GROUPED.fullmatch(cell) else math.nan
    return value if math.isfinite(value) and "_" not in cell else math.nan


def number_clues(cells: Iterable[str]) -> Counter[str]:
    """How many of a column's cells speak for each reading of its 1,500 or 1.500."""
    cells = list(cells)
    text = "\n".join(cells)
    clues = Counter(f"decimal {mark}" for mark in _ONLY_A_FRACTION.findall(text))
    clues["decimal ."] += len(_DECIMAL_POINT.findall(text)) + (Exact in set(map(type, cells)))
    clues["decimal ,"] += len(_DECIMAL_COMMA.findall(text)) if "," in text else 0
    if +clues:
        return +clues
    for cell in cells:
        if found := AMBIGUOUS.search(cell):
            clues[f"ambiguous {found[2]}"] += 1
            clues["few thousands"] += len(found[1]) == 1
            clues["money"] += _MONEY.search(cell) is not None
        elif found := _UNMARKED.search(cell):
            size = int(found[0])
            clues["units" if size < 20 else "hundreds" if size < 1000 else "ungrouped"] += 1
    return +clues


def quantity(cell: str, *, decimal_commas: bool = False) -> Quantity:
    """Of '$1,299.00', '1.299,00 €', '2.5 kg' or '3:45'."""
    text = _plain(cell)
    if _DURATION.fullmatch(text):
        parts = reversed(text.split(":"))
        return Quantity(sum(int(part) * 60**at for at, part in enumerate(parts)), "time")
    if not (match := _QUANTITY.fullmatch(text)):
        return Quantity(math.nan)
    after = re.sub(r"[ .-]", "", match["after"])
    unit = match["before"] or after
    dimension, size = _UNITS.get(unit) or _UNITS.get(unit.removesuffix("s")) or (unit, 1.0)
    factor = _OF_MONEY.get(after, 1) * (-1 if match["minus"] else 1) if match["before"] else 1
    return Quantity(factor * _number(match["number"], decimal_commas), dimension, size)


def _number(digits: str, decimal_commas: bool) -> float:
    digits = re.sub("[ '’]", "", digits).rstrip(".,")
    marks = re.findall("[.,]", digits)
    point: str | None
    if _THOUSANDS.fullmatch(digits):
        point = "," if decimal_commas else "."
    else:
        point = marks[-1] if marks and marks.count(marks[-1]) == 1 else None
    try:
        value = float("".join("." if c == point else c.strip(".,") for c in digits))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def is_date(cell: str) -> bool:
    text = _plain(cell)
    return bool(_YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text))


def date_clues(cells: Iterable[str]) -> Counter[str]:
    """How many of a column's cells speak for each reading of its 01/02/2003, and of its 2003."""
    clues: Counter[str] = Counter()
    for cell in cells:
        if (match := _YEAR_LAST.fullmatch(_plain(cell))) and match[2]:
            first, second = int(match[2]), int(match[3])
            clues["day first"] += first > 12
            clues["month first"] += second > 12
            clues["either"] += first != second and max(first, second) <= 12
            clues["dotted date"] += "." in match[1]
        elif (whole := cell.partition(".")[0]).isdecimal() and len(whole) in (4, 5):
            clues["year" if len(whole) == 4 and int(whole) < 2200 else "serial"] += 1
    return +clues


def dates(cells: Sequence[str], *, days_first: bool = False) -> Floats:
    """A row for each cell: its day's number, year, month and day; NaN where it is no date."""
    texts = {row: _plain(cell) for row, cell in enumerate(cells)}
    found = np.full((len(texts), 4), np.nan)
    for row in [row for row, text in texts.items() if _USUAL_DAY.fullmatch(text)]:
        with suppress(ValueError):  # pandas takes milliseconds even for one
            day = date.fromisoformat(texts[row])
            found[row] = day.year * 365.2425 + day.timetuple().tm_yday, day.year, day.month, day.day
            del texts[row]
    # pandas would apply `dayfirst` to 2001-02-03 too.
    for pattern, day_first in ((_YEAR_FIRST, False), (_YEAR_LAST, days_first)):
        matches = [pattern.fullmatch(text) for text in texts.values()]
        if not (rows := [row for row, match in zip(texts, matches, strict=True) if match]):
            continue
        days = pd.Series([match[1] for match in matches if match], dtype=object)
        read = pd.to_datetime(days, format="mixed", dayfirst=day_first, errors="coerce").dt
        serial = read.year * 365.2425 + read.day_of_year
        found[rows] = np.column_stack([serial, read.year, read.month, read.day])
    return found


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-").casefold().strip()
