"""python-Levenshtein's sequence and set ratios. No other file imports that GPL library."""

from typing import ClassVar

import numpy as np

from ...competition.dataset.pairs import Level
from ...competition.runtime.arrays import Ints
from ..batch import Batch, Columns
from ..comparison import Compare, Comparison, Measures
from ..family import Layout, State
from ..primitives.strings import spellings

_LONGEST_TOKEN = 50


class Matching(Comparison[Measures]):
    """Tokens are matched to tokens, and a misspelt one matches in part. 0 for an empty text."""

    measures: ClassVar = {
        "sequence_ratio": "The similarity of the best matching that keeps the tokens' order",
        "set_ratio": "The similarity of the best matching in any order",
    }

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return False

    @classmethod
    def defaults(cls, layout: Layout) -> Measures:
        return Measures(word=("all",), fields=("left",))

    def prepare(self, batch: Batch, level: Level, state: State) -> Compare:
        import Levenshtein

        scorers = {"sequence_ratio": Levenshtein.seqratio, "set_ratio": Levenshtein.setratio}
        texts = spellings(batch.tokens(level, cut=True), _LONGEST_TOKEN)

        def compare(left: Ints, right: Ints) -> Columns:
            pairs = list(zip(texts[left], texts[right], strict=True))
            return {
                name: np.array([scorers[name](a, b) if a and b else 0.0 for a, b in pairs])
                for name in self.wanted[level]
            }

        return compare
