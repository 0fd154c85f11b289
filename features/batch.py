"""Rows ready for the families: what several of them need is computed once."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..competition.dataset.pairs import LEVELS, Level, Pairs, Texts, Tokens
from ..competition.dataset.schema import TEXT_COLUMNS
from ..competition.runtime.arrays import Ints
from ..competition.runtime.cores import in_threads
from ..competition.runtime.packed import take_strings
from ..competition.runtime.parts import IN_PROCESS, PartRunner
from ..competition.runtime.progress import log
from .pretrained.state_cache import StateCache
from .primitives import ragged
from .primitives.counting import Counts, count

LeftText = Literal["left", "body", "both"]
"""What the right text is compared with: one field of the left side, or "both" for them joined."""

Columns = Mapping[str, Any]
"""Arrays by name, each with one number per row."""

LONGEST: Mapping[Level, int] = {"word": 400, "char": 2000}
"""How much of a text the measures with a quadratic cost read."""

_TOKENS_PER_SLICE = 80_000


class Batch:
    """Some rows, with only the texts that they use.

    `left` and `right` are each side's first field, `left_fields` has all those of the left side by
    name, and `whole_left` is them joined into one text. Each of these indexes `texts`.

    In a symmetric task `left` is the shorter text of each pair, so that nothing computed from the
    two depends on their order.
    """

    def __init__(
        self,
        pairs: Pairs,
        *,
        symmetric: bool = False,
        threads: int = 1,
        device: str = "auto",
        warn: Callable[[str], None] = log.warning,
    ) -> None:
        self.pairs = pairs = _without_unused_texts(pairs)
        self.threads, self.device = threads, device
        self.texts, self.left, self.right = pairs.texts, pairs.left, pairs.right
        _, *further = pairs.left_fields
        if symmetric and not further:
            self.left, self.right = _shorter_first(pairs)
        self.left_fields = dict(zip(TEXT_COLUMNS["left"], (self.left, *further), strict=False))
        self.whole_left = self.left
        for field in further:
            self.texts, self.whole_left = _with_joined_texts(self.texts, self.whole_left, field)
        self.checkpoints: Path | None = None
        """A folder for the family at work that outlasts a kill. It may not exist yet."""
        self.state_cache: StateCache | None = None
        """Takes the lower layers' states, if a member tunes the top ones."""
        self.runner: PartRunner = IN_PROCESS
        """Where a pretrained model reads its parts."""
        self.report: Callable[[float], None] | None = None
        """Takes the share of these rows that a pretrained model has read, if a bar covers more."""
        self.warn = warn
        self._counts: dict[tuple[Level, int, bool], Counts] = {}

    def __len__(self) -> int:
        return len(self.pairs)

    def side(self, field: LeftText) -> Ints:
        """A field that the rows have not got is `left`."""
        return self.whole_left if field == "both" else self.left_fields.get(field, self.left)

    def tokens(self, level: Level, *, cut: bool = False) -> Tokens:
        tokens = self.texts.at(level)
        return ragged.cut(tokens, LONGEST[level]) if cut and self._too_long(level) else tokens

    def counts(self, level: Level, n: int = 1, *, cut: bool = False) -> Counts:
        key = level, n, cut and self._too_long(level)
        if key not in self._counts:
            self._counts[key] = count(self.tokens(level, cut=cut), n)
        return self._counts[key]

    def used_tokens(self, level: Level) -> dict[int, str]:
        """The part of the vocabulary that occurs in these texts, by id."""
        tokens = self.texts.at(level)
        if len(tokens.ids) < len(tokens.vocabulary) // 10:
            used = sorted(set(tokens.ids.tolist()))
        else:
            used = np.flatnonzero(np.bincount(tokens.ids)).tolist()
        return {token: tokens.vocabulary[token] for token in used}

    def map(self, function: Callable[..., Columns], level: Level, *texts: Ints) -> Columns:
        """`function(*texts)`, computed in slices of bounded size on all threads."""
        if len(texts[0]) == 1:
            return function(*texts)
        lengths = self.texts.at(level).lengths
        work = np.cumsum(1 + sum(lengths[side] for side in texts))
        starts = np.flatnonzero(np.diff(work // _TOKENS_PER_SLICE)) + 1
        if not len(starts):
            return function(*texts)
        cuts = (slice(*ends) for ends in pairwise([0, *starts.tolist(), len(work)]))
        parts = [*in_threads(lambda at: function(*(t[at] for t in texts)), cuts, self.threads)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _too_long(self, level: Level) -> bool:
        tokens = self.texts.at(level)
        if len(tokens.ids) <= LONGEST[level] or tokens.lengths.max() <= LONGEST[level]:
            return False
        self.warn(
            f"Some texts are long. Edit distances and word alignments read only their first "
            f"{LONGEST['word']} words or {LONGEST['char']:,} characters. Nets that are not "
            "pretrained read only their first `max_tokens` tokens."
        )
        return True


def _without_unused_texts(pairs: Pairs) -> Pairs:
    texts, used = pairs.texts, np.zeros(len(pairs.texts), bool)
    for field in pairs.fields:
        used[field] = True
    if used.all():
        return pairs
    kept, numbers = np.flatnonzero(used), np.cumsum(used, dtype=np.int32) - 1
    raw, clean = (take_strings(strings, kept) for strings in (texts.raw, texts.clean))
    fewer = Texts(raw, clean, ragged.take(texts.word, kept), ragged.take(texts.char, kept))
    return pairs.map_fields(lambda indices: numbers[indices], fewer)


def _with_joined_texts(texts: Texts, first: Ints, second: Ints) -> tuple[Texts, Ints]:
    """`texts` with each distinct `first` and `second` joined as a text, and where each row's is."""
    _, rows, places = np.unique(
        first.astype(np.int64) * len(texts) + second, return_index=True, return_inverse=True
    )
    first, second = first[rows], second[rows]
    raw, clean = (
        strings + [f"{strings[a]} {strings[b]}".strip() for a, b in zip(first, second, strict=True)]
        for strings in (list(texts.raw), list(texts.clean))
    )
    word, char = (
        ragged.concatenate(texts.at(level), ragged.join(texts.at(level), first, second))
        for level in LEVELS
    )
    return Texts(raw, clean, word, char), (places + len(texts)).astype(np.int32)


def _shorter_first(pairs: Pairs) -> tuple[Ints, Ints]:
    texts, left, right = pairs.texts, pairs.left, pairs.right
    excess = texts.char.lengths[left] - texts.char.lengths[right]
    swap, ties, raw = excess > 0, np.flatnonzero(excess == 0), texts.raw
    swap[ties] = [raw[a] > raw[b] for a, b in zip(left[ties], right[ties], strict=True)]
    return np.where(swap, right, left), np.where(swap, left, right)
