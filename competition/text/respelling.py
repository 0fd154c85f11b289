"""One id or category under several spellings, as pandas, R and spreadsheets write them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd

from ..runtime.arrays import Ints, Strings

TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}

_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. ]\d{3})+")
_FLOAT = re.compile(r"-?\d{1,20}([.,]\d{1,20}|(\.\d{1,20})?[eE]\+\d\d?)", re.ASCII)
_DECIMAL = re.compile(r"[+-]?\d{1,20}([.,]\d{1,20})?", re.ASCII)


def composed(text: str) -> str:
    """Accents and spaces that look alike are alike, so that equal texts are found equal."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def plain_ids(cells: Iterable[str]) -> list[str]:
    """The ids of one column, with '112.0', '1e+05' and '1,200' as whole numbers. '007' stays."""
    cells = [cell if cell.isascii() else unicodedata.normalize("NFKC", cell) for cell in cells]
    # '1.000' may be one or a thousand. Only a neighbour such as '1.001' tells.
    grouped = any(_THOUSANDS.fullmatch(cell) and not cell.endswith("000") for cell in cells)

    def plain(cell: str) -> str:
        if _THOUSANDS.fullmatch(cell):
            return re.sub(r"\D", "", cell) if grouped else cell
        if not _FLOAT.fullmatch(cell):
            return cell
        value = Decimal(cell.replace(",", "."))
        rounded = "E" in cell and int(value.as_tuple().exponent) > 0  # Excel's 1.23457E+11
        return cell if rounded or value != int(value) else str(int(value))

    return [cell if cell.isdecimal() else plain(cell) for cell in cells]


class IdIndex:
    """Finds ids as they are spelled, else as numbers. Blank and repeated ids are never found."""

    def __init__(self, ids: Strings) -> None:
        self._ids = ids
        self._exact = _places(ids.tolist())

    def __contains__(self, cell: str) -> bool:
        """As it is spelled."""
        return cell in self._exact

    @cached_property
    def _as_numbers(self) -> tuple[dict[str, int], dict[str, int]]:
        ours = plain_ids(self._ids)
        return _places(ours), _places([*map(_unpadded, ours)])

    def rows(self, cells: Strings) -> Ints:
        """For each cell, its place among the ids, or -1."""
        codes, distinct = pd.factorize(cells)
        rows = np.array([self._exact.get(cell, -1) for cell in distinct], dtype=np.int64)
        if (rows < 0).any():
            theirs, (plain, unpadded) = plain_ids(distinct), self._as_numbers
            spellings = Counter(map(_unpadded, set(theirs)))
            for at in np.flatnonzero(rows < 0):
                rows[at] = plain.get(theirs[at], -1)
                # Zeros in front count wherever either file has both '007' and '7'.
                if rows[at] < 0 and spellings[short := _unpadded(theirs[at])] == 1:
                    rows[at] = unpadded.get(short, -1)
        return rows[codes]


def unify_ids(columns: list[Strings]) -> list[Strings]:
    """Columns that name the same things, with '7' and '7.0' both spelled as the first to occur."""
    codes, distinct = pd.factorize(np.concatenate(columns))
    plain = plain_ids(distinct)
    if any(_FLOAT.fullmatch(cell) for cell in plain):  # beside 1.1, the id 1.0 is not the id 1
        return columns
    first: dict[str, str] = {}
    unified = np.array([*map(first.setdefault, plain, distinct)], dtype=object)[codes]
    return np.split(unified, np.cumsum([len(column) for column in columns[:-1]], dtype=np.int64))


def respell(cells: Strings, known: Iterable[str]) -> Strings:
    """Each cell as the one `known` category that it spells. If there is none or several, as is."""
    categories = set(known)
    if categories.issuperset(cells):
        return cells
    return respell_by(cells, [*map(spellings, categories)], spellings)


def spellings(cell: str) -> list[str]:
    """The cell itself, then ever looser forms of it."""
    return [cell, _folded(cell), _number(cell), _number_or_truth(cell)]


def respell_by(
    cells: Strings, known: list[list[str]], forms: Callable[[str], list[str]]
) -> Strings:
    """As `respell`, for categories that are known only by what `forms` makes of them."""
    meant: dict[tuple[int, str], list[str]] = {}
    for own in known:
        for key in enumerate(own):
            meant.setdefault(key, []).append(own[0])

    def spelled(cell: str) -> str:
        found = (meant.get(key, []) for key in enumerate(forms(cell)))
        return next((categories[0] for categories in found if len(categories) == 1), cell)

    codes, distinct = pd.factorize(cells)
    return np.array([*map(spelled, distinct)], dtype=object)[codes]


def _places(ids: list[str]) -> dict[str, int]:
    counts = Counter(ids)
    return {cell: at for at, cell in enumerate(ids) if cell and counts[cell] == 1}


def _unpadded(cell: str) -> str:
    return (cell.lstrip("0") or "0") if cell.isdecimal() else cell


def _folded(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def _number(cell: str) -> str:
    cell = _folded(cell)
    if not _DECIMAL.fullmatch(cell) or _THOUSANDS.fullmatch(cell):
        return cell
    return f"{Decimal(cell.replace(',', '.')).normalize():f}"


def _number_or_truth(cell: str) -> str:
    return TRUTH.get(_folded(cell)) or _number(cell)
