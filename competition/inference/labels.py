"""What the labels mean, however they are spelled, and which cells are no label."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..io.cells import is_number
from ..io.table import strings
from ..runtime.arrays import Bools, Strings
from ..scoring.tasks.regression import MOST_GRADES
from ..text.gaps import PLACEHOLDERS, is_gap, is_spreadsheet_error
from ..text.respelling import TRUTH
from ..text.values import number

MOST_CLASSES = 1000


def meaning(label: str) -> str:
    """Equal for '1', '1.0', 'True' and 'yes', and for 'Good' and 'good'."""
    if not math.isnan(value := number(label)):
        return repr(value + 0.0).removesuffix(".0")
    folded = unicodedata.normalize("NFKC", label).casefold()
    return TRUTH.get(folded, folded)


@dataclass(frozen=True)
class Spelling:
    """The training file's labels."""

    spelled: dict[str, str]
    """For the meaning of each class, its commonest spelling."""
    numeric: bool
    absent: frozenset[str]
    """The meanings that stand for no label."""

    @classmethod
    def learn(cls, cells: Iterable[str], classes: Iterable[str] = ()) -> "Spelling":
        """`classes` are labels that the user has named, and so are no stray words."""
        spelled: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for cell, count in Counter(cells).most_common(10 * MOST_CLASSES):
            if (meant := meaning(cell)) not in PLACEHOLDERS and not is_spreadsheet_error(meant):
                spelled.setdefault(meant, _with_point(cell))
                counts[meant] += count
        named = {meant for meant in map(meaning, classes) if meant in counts}
        numeric = all(map(is_number, named)) and _words_are_stray(counts)
        # A rare -1 beside 0, 1, … marks rows on which the annotators did not agree.
        lone = [meant for meant in counts if meant.startswith("-")] in ([], ["-1"])
        unlabelled = lone and {"0", "1"} <= set(counts) and counts["-1"] < 0.05 * counts.total()
        return cls(spelled, numeric, PLACEHOLDERS | ({"-1"} - named if unlabelled else set()))

    def apply(self, cells: Strings) -> tuple[Strings, Bools]:
        """The labels in the training file's spelling, and which rows have one."""
        codes, distinct = pd.factorize(cells)
        meanings = [meaning(cell) for cell in distinct]
        labels = strings(map(self.spelled.get, meanings, meanings if self.numeric else distinct))
        usable = [
            m not in self.absent and (is_number(m) if self.numeric else not is_spreadsheet_error(m))
            for m in meanings
        ]
        return labels[codes], np.array(usable, dtype=bool)[codes]


def _words_are_stray(counts: Counter[str]) -> bool:
    """Whether the labels are numbers, so that a word among them is no class."""
    values = [number(meant) for meant in counts if is_number(meant)]
    words = [n for meant, n in counts.items() if not is_number(meant) and not is_gap(meant)]
    numbers = sum(n for meant, n in counts.items() if is_number(meant))
    if len(values) > MOST_GRADES or not all(value.is_integer() for value in values):
        return numbers > sum(words) or len(values) > MOST_CLASSES
    if len(values) < 2:  # 'yes' and 'TBD' are two classes
        return numbers > 0.95 * counts.total()
    share = sum(words) / (sum(words) + numbers)
    return share < 0.05 or (share <= 0.2 and len(words) > 1 and max(words) == 1)


def _with_point(label: str) -> str:
    if not is_number(label):
        return label
    return label.replace(",", ".") if re.fullmatch(r"[0-9.,+-]+", label) else meaning(label)
