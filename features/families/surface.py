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
from ..primitives.counting import Sparse, ratio, row_sums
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
        per_text, columns = text_statistics(batch), {}
        for field, texts in (batch.left_fields | {"right": batch.right}).items():
            names = getattr(self.options, field)
            for name in _PER_TEXT if "all" in names else names:
                columns[f"{field}_{name}"] = per_text[name][texts]
        numbers, right = _numbers(batch), batch.right
        kinds = _question_kinds(batch)
        size, negated = per_text["characters"], per_text["negations"] > 0
        totals = row_sums(numbers)
        for compared, prefix in self.layout.prefixes(self.options.fields).items():
            left = batch.side(compared)
            shared = row_sums(numbers[left].multiply(numbers[right]))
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


def text_statistics(batch: Batch) -> dict[str, Floats]:
    """For each text of the batch, everything that is counted in one text."""
    texts = batch.texts
    capitals = [0 if t == t.lower() else sum(map(str.isupper, t)) / len(t) for t in texts.raw]
    return {
        "words": texts.word.lengths.astype(np.float64),
        "characters": texts.char.lengths.astype(np.float64),
        "distinct": ratio(np.diff(batch.counts("word").matrix.indptr), texts.word.lengths),
        "capitals": np.array(capitals, np.float64),
        "ends_asking": np.array([text.endswith("?") for text in texts.clean], np.float64),
        **dict(zip(CUES, _matches(batch, CUES).T, strict=True)),
    }


def _question_kinds(batch: Batch) -> Bools:
    kinds, names = _matches(batch, QUESTION_KINDS) > 0, list(QUESTION_KINDS)
    kinds[:, names.index("what")] &= ~kinds[:, names.index("when")]  # jieba splits 什么时候
    return kinds


def _matches(batch: Batch, patterns: Mapping[str, re.Pattern[str]]) -> Floats:
    """For each text and pattern, the words that match. Each distinct word is looked at once."""
    used, counts = batch.used_tokens("word"), batch.counts("word").matrix
    any_of = _any_of(tuple(patterns.values()))
    hits = {at: word.lower() for at, word in used.items() if any_of.search(word.lower())}
    table = [[bool(p.search(word)) for p in patterns.values()] for word in hits.values()]
    return np.asarray(counts[:, list(hits)] @ np.reshape(table, (len(hits), len(patterns))))


@lru_cache
def _any_of(patterns: tuple[re.Pattern[str], ...]) -> re.Pattern[str]:
    return re.compile("|".join(pattern.pattern for pattern in patterns))


def _numbers(batch: Batch) -> Sparse:
    """A row per text, with a 1 in the column of each number that it holds."""
    from scipy.sparse import csr_array

    values = {at: number_in(word.lower()) for at, word in batch.used_tokens("word").items()}
    found = {at: value for at, value in values.items() if value is not None}
    distinct, columns = np.unique(np.array(list(found.values())), return_inverse=True)
    counts = batch.counts("word").matrix
    entries = np.ones(len(found)), (np.array(list(found), np.int64), columns)
    return (counts @ csr_array(entries, shape=(counts.shape[1], len(distinct)))).sign()
