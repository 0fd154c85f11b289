"""Texts that are too long for a model: as pieces that each fit, or as the passages that matter."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ...competition.io.cells import spread
from ...competition.runtime.arrays import Floats, Ints

Tokenise = Callable[[list[str]], Sequence[Sequence[int] | Ints]]
"""All of each text's ids, without special tokens."""

MOST_PIECES = 256
"""Of a text with more, so many are spread over it."""

_PASSAGES_THAT_FIT = 3
"""Sentences are cut so that at least this many fit into a model's input."""
_NOVELTY, _LEAD = 0.15, 0.15
"""What it counts that a passage is unlike the rest, and that it is the first. Holding all of the
other text counts 1."""
_TEXTS_KEPT = 256
_CHARACTERS_AT_ONCE = 1_000_000
"""A tokenizer takes many times the memory of its texts."""


class _Split(NamedTuple):
    passages: list[str]
    lengths: Ints
    terms: Ints
    """The text's distinct tokens, in order."""
    rarity: Floats
    """Of each term: a token in every passage tells nothing of any."""
    held: Ints
    """Two rows: the place of a term, and of a passage that has it."""
    interest: Floats
    """Of each passage, whatever the other text."""


class Passages:
    """`room` is the number of tokens that the model takes, without its special ones."""

    def __init__(self, tokenise: Tokenise, room: int) -> None:
        self._tokenise, self._room = tokenise, max(room, 2)
        self._split = lru_cache(_TEXTS_KEPT)(self._split_anew)

    def pieces(self, texts: Sequence[str]) -> list[list[str]]:
        """Each text as runs of whole sentences that fit. A short text is its only piece."""
        pieces = [[text] for text in texts]
        unsure = [at for at, text in enumerate(texts) if _most_tokens(text) > self._room]
        for at, ids in zip(unsure, self._ids([texts[at] for at in unsure]), strict=True):
            if len(ids) > self._room:
                split, runs, used = self._split(texts[at], len(ids)), list[str](), self._room + 1
                for passage, length in zip(split.passages, split.lengths.tolist(), strict=True):
                    if used + length > self._room:
                        runs.append("")
                        used = 0
                    runs[-1], used = runs[-1] + passage, used + length
                pieces[at] = runs[spread(len(runs), MOST_PIECES)]
        return pieces

    def excerpts(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        """Each pair so that it fits. The longer text gives way, down to half of the room."""
        fitted, room = list(pairs), self._room
        unsure = [at for at, pair in enumerate(pairs) if sum(map(_most_tokens, pair)) > room]
        texts = list(dict.fromkeys(text for at in unsure for text in pairs[at]))
        ids = dict(zip(texts, self._ids(texts), strict=True))
        for at in sorted(unsure, key=lambda at: max(pairs[at], key=len)):
            left, right = pairs[at]
            sizes = len(ids[left]), len(ids[right])
            each = max(room // 2, room - min(sizes))
            fitted[at] = (
                self._nearest(left, sizes[0], ids[right], each),
                self._nearest(right, sizes[1], ids[left], each),
            )
        return fitted

    def nearest(self, texts: Sequence[str], others: Sequence[str]) -> list[str]:
        """Each text so that it fits alone, with the passages that bear most on the other."""
        fitted = list(texts)
        unsure = [at for at, text in enumerate(texts) if _most_tokens(text) > self._room]
        distinct = list(dict.fromkeys(side[at] for at in unsure for side in (texts, others)))
        ids = dict(zip(distinct, self._ids(distinct), strict=True))
        for at in sorted(unsure, key=texts.__getitem__):
            fitted[at] = self._nearest(texts[at], len(ids[texts[at]]), ids[others[at]], self._room)
        return fitted

    def _nearest(self, text: str, size: int, other: Ints, room: int) -> str:
        """The last passage, where a verdict often stands, and those that share most with `other`.

        A token that has been found counts less in the next passage. They stay in their order.
        """
        if size <= room:
            return text
        split = self._split(text, size)
        is_shared, count = np.isin(split.terms, other), len(split.passages)
        worth = split.rarity / max(split.rarity[is_shared].sum(), 1e-9)
        terms, holders = split.held[:, is_shared[split.held[0]]]
        is_open, chosen, best = np.ones(count, bool), [], count - 1
        while True:
            chosen.append(best)
            room -= split.lengths[best]
            worth[terms[holders == best]] /= 2
            is_open[best] = False
            is_open &= split.lengths <= room
            if not is_open.any():
                return "".join(split.passages[at] for at in sorted(chosen)).strip()
            merit = np.bincount(holders, worth[terms], count) + split.interest
            best = int(np.argmax(np.where(is_open, merit, -1)))

    def _split_anew(self, text: str, size: int) -> _Split:
        most = max(len(text) * self._room // (_PASSAGES_THAT_FIT * size), 4)
        sentence = rf".{{0,{most}}}?(?:[.!?…][\"')\]”’]*\s|[。！？\n])"
        found = re.findall(rf"(?s)(?:{sentence}|.{{1,{most}}}(?:\s|\Z)|.{{1,{most}}})\s*", text)
        ids = self._ids(found)
        lengths = np.array([len(own) for own in ids])
        owners = np.repeat(np.arange(len(found)), lengths)
        term, holders = np.divmod(np.unique(np.concatenate(ids) * len(found) + owners), len(found))
        terms, places, counts = np.unique(term, return_inverse=True, return_counts=True)
        rarity = np.log((len(found) + 1) / counts) / np.log(len(found) + 1)
        novelty = np.bincount(holders, np.repeat(rarity, counts), len(found)) / (lengths + 4)
        interest = _NOVELTY * novelty + _LEAD * (np.arange(len(found)) == 0)
        return _Split(found, lengths, terms, rarity, np.stack([places, holders]), interest)

    def _ids(self, texts: list[str]) -> list[Ints]:
        ids = list[Ints]()
        numbers = (end // _CHARACTERS_AT_ONCE for end in accumulate(map(len, texts)))
        for _, part in groupby(zip(numbers, texts, strict=True), itemgetter(0)):
            whole = [text.encode(errors="replace").decode() for _, text in part]
            ids += [np.array(own, np.int64) for own in self._tokenise(whole)]
        return ids


def _most_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) + 1
