"""The fuzzy ratios of RapidFuzz, which forgive word order, extra words and typos."""

from typing import ClassVar

import numpy as np

from ...competition.dataset.pairs import Level
from ...competition.runtime.arrays import Ints
from ..batch import LONGEST, Batch, Columns
from ..comparison import Compare, Comparison, Measures
from ..family import Layout, State
from ..primitives.strings import score, spellings


class Fuzzy(Comparison[Measures]):
    """Ratios from 0 to 1 on the letters of the tokens, joined by spaces. 0 for an empty text."""

    measures: ClassVar = {
        "ratio": "Twice the longest common subsequence, over both lengths",
        "partial_ratio": "The ratio of the shorter text and the best-fitting part of the longer",
        "token_sort_ratio": "The ratio after sorting the tokens",
        "token_set_ratio": "The best ratio among the shared tokens and each text's sorted set",
    }

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return not layout.several_fields

    @classmethod
    def defaults(cls, layout: Layout) -> Measures:
        if layout.several_fields:
            return Measures(word=("token_set_ratio",), fields=("left", "both"))
        return Measures(word=("all",))

    def prepare(self, batch: Batch, level: Level, state: State) -> Compare:
        from rapidfuzz import fuzz

        longest = LONGEST["char"]
        tokens = spellings(batch.tokens(level, cut=True), longest)
        texts = np.fromiter((" ".join(text)[:longest] for text in tokens), object, len(tokens))
        filled = batch.tokens(level).lengths > 0

        def compare(left: Ints, right: Ints) -> Columns:
            scale = (filled[left] & filled[right]) / 100
            return {
                name: scale * score(getattr(fuzz, name), texts, left, right)
                for name in self.wanted[level]
            }

        return compare
