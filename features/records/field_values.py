"""The values of one field on both sides of some rows, each distinct one prepared once."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ...competition.runtime.arrays import Floats, Strings
from ..primitives.strings import score
from ..primitives.terms import words

MISSING = -1.0
"""Every measure's value where it has nothing to compare. All others are 0 or more."""

_LONGEST = 300
"""How many characters the measures with a quadratic cost read."""

Measured = Mapping[str, Any]
"""By name, a number per row; NaN where there is nothing to compare."""


class Values:
    """`left` and `right` index `distinct`."""

    def __init__(self, left: Strings, right: Strings) -> None:
        numbers: dict[str, int] = {}
        cells = [*left.tolist(), *right.tolist()]
        codes = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int64)
        self.distinct = list(numbers)
        self.left, self.right = codes[: len(left)], codes[len(left) :]

    @cached_property
    def words(self) -> list[list[str]]:
        return [words(value) for value in self.distinct]

    @cached_property
    def spaced(self) -> Strings:
        return np.array([" ".join(own)[:_LONGEST] for own in self.words], object)

    @cached_property
    def squashed(self) -> Strings:
        return np.array(["".join(own) for own in self.words], object)

    @cached_property
    def present(self) -> Any:
        """For each distinct value, whether it has a letter or a digit."""
        return np.array([bool(own) for own in self.words], bool)

    def score(self, scorer: Any, *, spaces: bool = True) -> Floats:
        """One of RapidFuzz's measures."""
        texts = self.spaced if spaces else np.array([t[:_LONGEST] for t in self.squashed], object)
        return score(scorer, texts, self.left, self.right)

    def each_pair(self, measure: Callable[[int, int], tuple[float, ...]], *names: str) -> Measured:
        """`measure` of two places in `distinct`, computed once for each distinct pair."""
        if len(self.left) == 1:
            return dict(
                zip(names, np.array([measure(self.left[0], self.right[0])], float).T, strict=True)
            )
        count = max(len(self.distinct), 1)
        pairs, places = np.unique(
            self.left.astype(np.int64) * count + self.right, return_inverse=True
        )
        found = np.array([measure(*divmod(pair, count)) for pair in pairs.tolist()], float)
        return dict(zip(names, found.reshape(len(pairs), len(names))[places].T, strict=True))
