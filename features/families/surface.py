"""Surface: lengths, numbers, negation, question words and the marks of small talk."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...competition.runtime.arrays import Bools, Floats
from ...competition.runtime.errors import unknown
from ..batch import Batch, Columns, LeftText
from ..family import Family, Layout, State
from ..primitives.counting import ratio
from ..primitives.entries import Entries, compared
from ..primitives.lexicon import CUES, QUESTION_KINDS, number_in

_PER_TEXT = {
    "words": "Words",
    "characters": "Characters",
    "distinct": "Distinct words, over all words",
    "capitals": "Capital letters, over all characters as typed",
    "ends_asking": "Whether the last token is a question mark",
    "negations": "Negations: not, never, 不, 没 and the like",
    "question_words": "Question words: how, why, 怎么, 吗 and the like",
    "question_marks": "Question marks",
    "exclamations": "Exclamation marks",
    "links": "Web and mail addresses",
    "numbers": "Tokens that begin with a digit",
    "thanks": "Words of thanks",
    "laughter": "Laughter and smileys",
    "first_person": "I, we, 我 and the like",
    "second_person": "You, 你 and the like",
    "advice": "Words of advice: try, should, 建议 and the like",
}
_PER_PAIR = {
    "length_ratio": "The left text's characters, over those of both texts",
    "length_gap": "The difference in characters",
    "negation_clash": "Whether just one of the texts is negated",
    "numbers_shared": "Numbers in both texts; 3, three and 三 are the same",
    "numbers_unshared": "Numbers in one text only",
    "numbers_clash": "Whether each text has a number that the other lacks",
    "question_shared": f"Kinds of question in both texts, among: {', '.join(QUESTION_KINDS)}",
    "question_unshared": "Kinds of question in one text only",
}
_PATTERNS = (*CUES.values(), *QUESTION_KINDS.values())


@dataclass(frozen=True)
class SurfaceOptions:
    left: tuple[str, ...] = ()
    """What is counted in the left text; "all" stands for everything."""
    body: tuple[str, ...] = ()
    right: tuple[str, ...] = ()
    fields: tuple[LeftText, ...] = ("both",)
    """What the right text is compared with, where the left side has several fields."""

    def __post_init__(self) -> None:
        for name in (*self.left, *self.body, *self.right):
            if name != "all" and name not in _PER_TEXT:
                raise unknown("surface measure", name, ["all", *_PER_TEXT])


class Surface(Family[SurfaceOptions]):
    """Counts in each text and their agreement. The word lists are Chinese and English.

    TEXT is `left`, `body` or `right`; the options of those names say what is counted in each.
    With a body, the other columns begin with the field that the right text is compared with.
    """

    reads = ()

    @classmethod
    def defaults(cls, layout: Layout) -> SurfaceOptions:
        brief = ("words", "characters", "negations", "question_words", "question_marks")
        if layout.several_fields or layout.groups:
            return SurfaceOptions(left=brief, body=(*brief, "thanks", "laughter"), right=("all",))
        return SurfaceOptions(left=brief, right=brief)

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {f"TEXT_{name}": meaning for name, meaning in _PER_TEXT.items()} | _PER_PAIR

    def transform(self, batch: Batch, state: State) -> Columns:
        matches, columns = _matches(batch), {}
        per_text = text_statistics(batch, matches)
        for field, texts in (batch.left_fields | {"right": batch.right}).items():
            names = getattr(self.options, field)
            for name in _PER_TEXT if "all" in names else names:
                columns[f"{field}_{name}"] = per_text[name][texts]
        numbers, right = _numbers(batch), batch.right
        kinds = _question_kinds(matches)
        size, negated = per_text["characters"], per_text["negations"] > 0
        is_there = np.ones(len(numbers.data))
        totals = numbers.sums(is_there)
        for text, prefix in self.layout.prefixes(self.options.fields).items():
            left = batch.side(text)
            shared = (
                compared(numbers, left, right).products(is_there) if len(is_there) else totals[left]
            )
            per_pair = {
                "length_ratio": ratio(size[left], size[left] + size[right]),
                "length_gap": np.abs(size[left] - size[right]),
                "negation_clash": negated[left] != negated[right],
                "numbers_shared": shared,
                "numbers_unshared": totals[left] + totals[right] - 2 * shared,
                "numbers_clash": np.minimum(totals[left], totals[right]) > shared,
                "question_shared": (kinds[left] & kinds[right]).sum(axis=1),
                "question_unshared": (kinds[left] ^ kinds[right]).sum(axis=1),
            }
            columns |= {prefix + name: values for name, values in per_pair.items()}
        return columns


def text_statistics(batch: Batch, matches: Floats | None = None) -> dict[str, Floats]:
    """For each text of the batch, everything that is counted in one text."""
    texts, matches = batch.texts, _matches(batch) if matches is None else matches
    capitals = [0 if t == t.lower() else sum(map(str.isupper, t)) / len(t) for t in texts.raw]
    return {
        "words": texts.word.lengths.astype(np.float64),
        "characters": texts.char.lengths.astype(np.float64),
        "distinct": ratio(np.diff(batch.counts("word").entries.indptr), texts.word.lengths),
        "capitals": np.array(capitals, np.float64),
        "ends_asking": np.array([text.endswith("?") for text in texts.clean], np.float64),
        **dict(zip(CUES, matches.T, strict=False)),
    }


def _question_kinds(matches: Floats) -> Bools:
    kinds, names = matches[:, len(CUES) :] > 0, list(QUESTION_KINDS)
    kinds[:, names.index("what")] &= ~kinds[:, names.index("when")]  # jieba splits 什么时候
    return kinds


def _matches(batch: Batch) -> Floats:
    """For each text and pattern, the words that match. Each distinct word is looked at once."""
    used, width = batch.used_tokens("word"), len(_PATTERNS)
    hits = {at: found for at, word in used.items() if (found := _matching(word))}
    own, table = _among(batch, list(hits)), np.array(list(hits.values())).reshape(-1, width)
    places = own.rows[:, None] * width + np.arange(width)
    values = own.data[:, None] * table[own.indices]
    sums = np.bincount(places.ravel(), values.ravel(), own.height * width)
    return sums.astype(float).reshape(own.height, width)


@lru_cache(maxsize=1 << 14)
def _matching(word: str) -> tuple[bool, ...]:
    """Nothing, if it matches no pattern."""
    word = word.lower()
    return tuple(bool(one.search(word)) for one in _PATTERNS) if _any_pattern().search(word) else ()


@lru_cache
def _any_pattern() -> re.Pattern[str]:
    return re.compile("|".join(pattern.pattern for pattern in _PATTERNS))


def _numbers(batch: Batch) -> Entries:
    """A row per text, with an entry in the column of each number that it holds."""
    values = {at: number_in(word.lower()) for at, word in batch.used_tokens("word").items()}
    found = {at: value for at, value in values.items() if value is not None}
    if not found:
        return Entries(np.zeros(0), np.zeros(0, int), np.zeros(len(batch.texts) + 1, int))
    numbers: dict[float, int] = {}
    columns = np.array([numbers.setdefault(value, len(numbers)) for value in found.values()], int)
    own = _among(batch, list(found))
    return Entries.counting(own.rows, columns[own.indices], own.height)


def _among(batch: Batch, words: list[int]) -> Entries:
    """The counts of these sorted words, with a column for each."""
    counts = batch.counts("word")
    columns = np.full(len(counts.keys), -1, np.int32)
    columns[words] = np.arange(len(words))
    own = counts.entries.where(columns[counts.entries.indices] >= 0, counts.entries.data)
    return Entries(own.data, columns[own.indices], own.indptr, own.rows)
