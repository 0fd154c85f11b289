"""What the values of a column are: numbers, codes, categories or texts."""

import math
import re
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from ..runtime.arrays import Bools, Floats, Strings
from ..text.gaps import PLACEHOLDERS, is_gap
from ..text.values import number

_TOKEN_IDS = re.compile(r"[A-Za-z]{0,4}_?\d+( +[A-Za-z]{0,4}_?\d+)*", re.ASCII)
_CODE = re.compile(r"(?=.*\d)[!-~]+")
_LIST_MARKS = str.maketrans("[],'\"", "     ")
_SAMPLE = 2000


def is_number(cell: str) -> bool:
    return not math.isnan(number(cell))


def is_code(cell: str) -> bool:
    """Whether `cell` is one ASCII word with a digit in it, as ids are."""
    return _CODE.fullmatch(cell) is not None


def token_text(cell: str) -> str:
    """Token ids split by spaces, though they were saved as '3,14' or as a list."""
    return " ".join(cell.translate(_LIST_MARKS).split())


def numbers(cells: Strings) -> Floats:
    codes, distinct = pd.factorize(cells)
    return np.array([number(cell) for cell in distinct], dtype=np.float64)[codes]


def spread(count: int, most: int) -> slice:
    """At most `most` of `count` rows, from all over the file."""
    return slice(None, None, max(1, math.ceil(count / most)))


class Column:
    """A column's cells, and what they look like. Shares are judged on a sample."""

    def __init__(self, cells: Strings, written: Strings | None = None) -> None:
        self.cells = cells
        self.written = cells if written is None else written
        """With the spaces around them, for an answer that gives the table back."""

    def take(self, rows: Bools) -> "Column":
        return Column(self.cells[rows], None if self.written is self.cells else self.written[rows])

    @cached_property
    def sample(self) -> list[str]:
        cells = self.cells[spread(len(self.cells), _SAMPLE)]
        filled = [cell for cell in cells if cell.casefold() not in PLACEHOLDERS]
        rest = [cell for cell in filled if not is_gap(cell)]
        return rest if rest and all(map(is_number, rest)) else filled

    @cached_property
    def distinct(self) -> int:
        return len(pd.unique(self.cells))

    @cached_property
    def length(self) -> float:
        return sum(map(len, self.sample)) / max(1, len(self.sample))

    @property
    def is_unique(self) -> bool:
        return self.distinct == len(self.cells)

    @property
    def is_blank(self) -> bool:
        return set(self.sample) <= {"-1", "-1.0"}

    @cached_property
    def is_numeric(self) -> bool:
        return self._mostly(is_number)

    @cached_property
    def is_whole(self) -> bool:
        return self._mostly(lambda cell: number(cell).is_integer())

    @cached_property
    def is_token_ids(self) -> bool:
        several = self._mostly(lambda cell: " " in token_text(cell) and not is_number(cell), 0.3)
        return several and self._mostly(lambda cell: _TOKEN_IDS.fullmatch(token_text(cell)))

    @cached_property
    def is_category(self) -> bool:
        """Few short values that recur."""
        kinds = len(set(self.sample))
        short = self.length <= 25 and not self._mostly(lambda cell: cell.count(" ") > 2, 0.5)
        return 0 < kinds <= min(50, 0.7 * len(self.sample)) and short

    @cached_property
    def is_wordy(self) -> bool:
        """Words or token ids, however few, as opposed to numbers, codes and dates."""
        if self.is_token_ids:
            return True
        if self.is_numeric or self._mostly(is_code, 0.8):
            return False
        return self._mostly(lambda cell: any(map(str.isalpha, cell)), 0.5)

    @property
    def is_text(self) -> bool:
        return self.is_wordy and not self.is_category

    @property
    def is_serial(self) -> bool:
        """A different whole number or code in each row."""
        return self._is_whole_or_code and self.is_unique

    @property
    def is_like_ids(self) -> bool:
        """More whole numbers or codes than a scale of grades has."""
        return self._is_whole_or_code and self.distinct > 10

    @property
    def _is_whole_or_code(self) -> bool:
        return self.is_whole or (not self.is_numeric and self._mostly(is_code))

    def _mostly(self, test: Callable[[str], object], share: float = 0.9) -> bool:
        passed = sum(1 for cell in self.sample if test(cell))
        return passed > 0 and passed >= share * len(self.sample)
