"""Quantities and dates, as people type them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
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

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([ t]\d\d?:\d\d.{0,20})?"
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


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Whether a column writes one and a half as 1,5. That tells what its 1,500 means."""
    votes = (bool(_DECIMAL_COMMA.search(c)) - bool(_DECIMAL_POINT.search(c)) for c in cells)
    return sum(votes) > 0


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
    digits = re.sub("[ ']", "", digits).rstrip(".,")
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


def has_days_first(cells: Iterable[str]) -> bool:
    """Whether a column writes the 13th of May as 13/5. Without such a date, only dots say so."""
    votes = 0.0
    for cell in cells:
        if (match := _YEAR_LAST.fullmatch(_plain(cell))) and match[2]:
            votes += (int(match[2]) > 12) - (int(match[3]) > 12) + 1e-9 * ("." in match[1])
    return votes > 0


def dates(cells: Sequence[str], *, days_first: bool = False) -> Floats:
    """A row for each cell: its day's number, year, month and day; NaN where it is no date."""
    texts = pd.Series([_plain(cell) for cell in cells], dtype=object)
    found = np.full((len(texts), 4), np.nan)
    # pandas would apply `dayfirst` to 2001-02-03 too.
    for pattern, day_first in ((_YEAR_FIRST, False), (_YEAR_LAST, days_first)):
        matches = [pattern.fullmatch(text) for text in texts]
        rows = [row for row, match in enumerate(matches) if match]
        days = pd.Series([match[1] for match in matches if match], dtype=object)
        read = pd.to_datetime(days, format="mixed", dayfirst=day_first, errors="coerce").dt
        serial = read.year * 365.2425 + read.day_of_year
        found[rows] = np.column_stack([serial, read.year, read.month, read.day])
    return found


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-").casefold().strip()
