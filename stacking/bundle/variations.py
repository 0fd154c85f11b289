"""New pairs made from the training pairs, for a teacher to label.

A blend knows its training texts by heart. To learn what it makes of other texts, a student must
ask it about some.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from random import Random

import numpy as np
import pandas as pd

from ...competition.text.tokenizer import Tokenizer

Words = tuple[str, ...]

_NOISE = 0.06
"""The chance that a word is dropped. So is that of a change, and that of a new word before it."""


class Variations:
    def __init__(self, rows: pd.DataFrame, tokenizer: Tokenizer, seed: int) -> None:
        self._rows, self._tokenizer, self._random = rows, tokenizer, Random(seed)
        self._lefts, self._rights = rows["left"].tolist(), rows["right"].tolist()
        self._words = lru_cache(1 << 17)(self._split)
        unit = pd.factorize(rows["group"])[0] if "group" in rows else np.arange(len(rows))
        self._unit, self._numbers = unit, np.random.default_rng(seed)

    def sample(self, count: int) -> pd.DataFrame:
        """About `count` training rows as they are, in whole groups."""
        rank = self._numbers.permutation(self._unit.max() + 1)[self._unit]
        chosen = np.flatnonzero(rank <= np.sort(rank)[:count][-1])
        return self._rows.iloc[chosen].reset_index(drop=True)

    def varied(self, count: int) -> pd.DataFrame:
        """A sample with other texts. A group keeps its question, so that it stays a group."""
        rows = self.sample(count)
        if "left_chars" in rows:  # edited words would no longer agree with the characters
            others = self._numbers.integers(len(self._rows), size=len(rows))
            return rows.assign(
                **{name: self._rows[name].to_numpy()[others] for name in ("right", "right_chars")}
            )
        ways: list[Callable[[Words, Words], tuple[Words, Words]]]
        ways = [self._spliced, self._reworded, self._reworded, self._spliced, self._noisy]
        ways += [self._noisy, self._with_a_stranger]
        pairs = [
            self._random.choice(ways)(self._words(left), self._words(right))
            for left, right in zip(rows["left"].tolist(), rows["right"].tolist(), strict=True)
        ]
        lefts, rights = (
            ["".join(words).strip() for words in side] for side in zip(*pairs, strict=True)
        )
        return (
            rows.assign(right=rights) if "group" in rows else rows.assign(left=lefts, right=rights)
        )

    def _noisy(self, left: Words, right: Words) -> tuple[Words, Words]:
        return self._with_noise(left), self._with_noise(right)

    def _reworded(self, left: Words, right: Words) -> tuple[Words, Words]:
        """Some words become others wherever they stand, which keeps what the two texts share."""
        chosen = [word for word in dict.fromkeys(left + right) if self._random.random() < 0.3]
        new = {word: self._any_word() for word in chosen}
        return tuple(new.get(w, w) for w in left), tuple(new.get(w, w) for w in right)

    def _spliced(self, left: Words, right: Words) -> tuple[Words, Words]:
        """The start of this pair with the end of another."""
        row, share = self._random.randrange(len(self._lefts)), self._random.uniform(0.25, 0.75)

        def spliced(start: Words, end: Words) -> Words:
            return start[: round(share * len(start))] + end[round(share * len(end)) :]

        other_left, other_right = self._words(self._lefts[row]), self._words(self._rights[row])
        return spliced(left, other_left), spliced(right, other_right)

    def _with_a_stranger(self, left: Words, right: Words) -> tuple[Words, Words]:
        return self._noisy(left, self._words(self._random.choice(self._rights)))

    def _with_noise(self, words: Words) -> Words:
        changed: list[str] = []
        for word in words:
            luck = self._random.random() / _NOISE
            changed += [self._any_word()] if 1 <= luck < 3 else []
            changed += [word] if luck >= 2 else []
        return tuple(changed) or words

    def _any_word(self) -> str:
        return self._random.choice(self._words(self._random.choice(self._rights)) or ("",))

    def _split(self, text: str) -> Words:
        """Words with the space after them, so that joining any of them gives a text."""
        words: list[str] = []
        for chunk in re.findall(r"\S+", text):
            is_unspaced = self._tokenizer.is_for_jieba(chunk)
            words += self._tokenizer.words(chunk) if is_unspaced else [chunk + " "]
        return tuple(words)
