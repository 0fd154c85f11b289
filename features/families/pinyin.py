"""Distances on pinyin: someone who types Chinese by sound often picks a homophone."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from ...competition.dataset.pairs import Tokens
from ...competition.runtime.arrays import Ints
from ..batch import Batch, Columns
from ..family import Family, Layout, NoOptions, State
from ..primitives.counting import count, ratio, row_sums
from ..primitives.strings import score, spellings, symbols


class Pinyin(Family[NoOptions]):
    """Each character as its commonest reading without the tone, so that 微粒贷 equals 微利代."""

    reads = ()

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return False

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {
            "levenshtein_ratio": "1 minus the edit distance in syllables over the longer length",
            "letter_ratio": "The same in letters, so that similar sounds match in part",
            "jaccard": "Distinct syllables in both texts, over those in either",
            "homophones": "How much the longest common subsequence grows when read aloud",
        }

    def transform(self, batch: Batch, state: State) -> Columns:
        from rapidfuzz.distance import LCSseq, Levenshtein

        characters = batch.tokens("char", cut=True)
        sounds = _read_aloud(characters, batch.used_tokens("char"))
        written, spoken, present = symbols(characters), symbols(sounds), count(sounds).present
        letters = np.fromiter(map("".join, spellings(sounds, 6)), object, len(sounds))
        sizes, filled = row_sums(present), sounds.lengths > 0

        def compare(left: Ints, right: Ints) -> Columns:
            shared = row_sums(present[left].multiply(present[right]))
            both = filled[left] & filled[right]
            similarity = Levenshtein.normalized_similarity
            return {
                "levenshtein_ratio": both * score(similarity, spoken, left, right),
                "letter_ratio": both * score(similarity, letters, left, right),
                "jaccard": ratio(shared, sizes[left] + sizes[right] - shared),
                "homophones": score(LCSseq.similarity, spoken, left, right)
                - score(LCSseq.similarity, written, left, right),
            }

        return batch.map(compare, "char", batch.whole_left, batch.right)


def _read_aloud(characters: Tokens, used: Mapping[int, str]) -> Tokens:
    syllables: dict[str, int] = {}
    numbers = np.zeros(len(characters.vocabulary), np.int32)
    for token, character in used.items():
        numbers[token] = syllables.setdefault(_sound(character), len(syllables))
    return Tokens(numbers[characters.ids], characters.offsets, list(syllables), known=0)


@lru_cache(maxsize=1 << 16)
def _sound(character: str) -> str:
    from pypinyin import lazy_pinyin

    return "".join(lazy_pinyin(character))
