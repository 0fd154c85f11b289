"""A batch arranged by question, for QCN.

QCN sees a word, never its place, so whatever it computes for a word of an answer holds for that
word in every answer to the same question. Its answers are thus one list of distinct words,
about half as long as the answers end to end, and a table of how often each answer uses each word.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from .spans import Ragged, Spans


@dataclass(frozen=True)
class Questions:
    """All tokens are indices into the batch's."""

    subjects: Ragged
    """One per question, as are `bodies`."""
    bodies: Ragged | None
    rows: Spans
    """How many answers each question has."""
    order: Ints
    """The batch's rows, question by question. The answers are in this order."""
    vocabulary: Ints
    """The distinct tokens of all answers."""
    words: Ragged
    """For each question, the distinct words of its answers, as indices into `vocabulary`."""
    answers: Ragged
    """For each answer, its words, as indices into `words.values`."""

    @classmethod
    def of(cls, texts: Ragged, subject: Ints, body: Ints | None, answer: Ints) -> "Questions":
        names = subject if body is None else subject * len(texts) + body
        _, firsts, question, sizes = np.unique(
            names, return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(question, kind="stable")
        answers = texts.take(answer[order])
        vocabulary, tokens = np.unique(answers.values, return_inverse=True)
        keys = question[order][answers.spans.owners] * len(vocabulary) + tokens
        distinct, numbers = np.unique(keys, return_inverse=True)
        asked_in, words = np.divmod(distinct, len(vocabulary))
        return cls(
            subjects=texts.take(subject[firsts]),
            bodies=None if body is None else texts.take(body[firsts]),
            rows=Spans(sizes),
            order=order,
            vocabulary=vocabulary,
            words=Ragged(words, Spans(np.bincount(asked_in))),
            answers=Ragged(numbers, answers.spans),
        )

    @cached_property
    def counts(self) -> Floats:
        """For each question an (answers, words) table of counts, flattened and laid end to end."""
        words, answer = self.words.spans, self.answers.spans.owners
        table_rows = Spans(words.lengths[self.rows.owners])
        cells = table_rows.starts[answer] + words.positions[self.answers.values]
        return np.bincount(cells, minlength=int(table_rows.lengths.sum())).astype(np.float32)
