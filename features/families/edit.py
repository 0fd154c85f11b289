"""Edit distances, common subsequences and common substrings."""

from typing import ClassVar

import numpy as np

from ...competition.dataset.pairs import Level
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.compiled import compiled, spares_numba
from ..batch import Batch, Columns
from ..comparison import Compare, Comparison, Measures
from ..family import Layout, State
from ..primitives.counting import ratio
from ..primitives.strings import score, symbols


class Edit(Comparison[Measures]):
    """Measures that respect the order of the tokens."""

    measures: ClassVar = {
        "levenshtein": "Insertions, deletions and substitutions that turn one text into the other",
        "levenshtein_ratio": "1 minus that distance over the longer length",
        "subsequence": "The length of the longest common subsequence",
        "subsequence_ratio": "That length over the shorter text's",
        "substring": "The length of the longest common run of tokens",
        "substring_ratio": "That length over the shorter text's",
        "jaro_winkler": "Jaro-Winkler similarity",
        "prefix": "The length of the common beginning",
        "suffix": "The length of the common end",
    }

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return not layout.several_fields

    @classmethod
    def defaults(cls, layout: Layout) -> Measures:
        if layout.several_fields:
            return Measures(word=("subsequence_ratio", "substring"), char=("levenshtein_ratio",))
        return Measures(word=("levenshtein_ratio", "subsequence_ratio"), char=("all",))

    def prepare(self, batch: Batch, level: Level, state: State) -> Compare:
        from rapidfuzz import distance

        scorers = {
            "levenshtein": distance.Levenshtein.distance,
            "subsequence": distance.LCSseq.similarity,
            "jaro_winkler": distance.JaroWinkler.similarity,
            "prefix": distance.Prefix.similarity,
            "suffix": distance.Postfix.similarity,
        }
        tokens = batch.tokens(level, cut=True)
        texts, lengths = symbols(tokens), tokens.lengths
        wanted = {name.removesuffix("_ratio") for name in self.wanted[level]}

        def compare(left: Ints, right: Ints) -> Columns:
            shorter = np.minimum(lengths[left], lengths[right])
            longer = np.maximum(lengths[left], lengths[right])
            columns: dict[str, Floats] = {}
            for name in wanted:
                if (
                    name == "substring"
                    and spares_numba(len(left))
                    and all(type(t) is str for t in texts)
                ):
                    values: Floats = np.array(
                        [*map(_longest_run, texts[left], texts[right])], float
                    )
                elif name == "substring":
                    values = np.zeros(len(left))
                    _longest_common_runs(tokens.ids, tokens.offsets, left, right, values)
                else:
                    values = score(scorers[name], texts, left, right)
                if name == "levenshtein":
                    columns |= {name: values, f"{name}_ratio": ratio(longer - values, longer)}
                else:
                    columns |= {
                        name: values * (shorter > 0),
                        f"{name}_ratio": ratio(values, shorter),
                    }
            return columns

        return compare


def _longest_run(first: str, second: str) -> int:
    best = 0
    for start in range(len(first)):
        while start + best < len(first) and first[start : start + best + 1] in second:
            best += 1
    return best


@compiled
def _longest_common_runs(ids: Ints, offsets: Ints, left: Ints, right: Ints, out: Floats) -> None:
    for row in range(len(left)):
        first = ids[offsets[left[row]] : offsets[left[row] + 1]]
        second = ids[offsets[right[row]] : offsets[right[row] + 1]]
        best = 0
        # Each shift lines the texts up in one way. Those that overlap too little cannot win.
        for shift in range(1 - len(first), len(second)):
            start, end = max(0, -shift), min(len(first), len(second) - shift)
            if end - start > best:
                run = 0
                for at in range(start, end):
                    run = run + 1 if first[at] == second[at + shift] else 0
                    best = max(best, run)
        out[row] = best
