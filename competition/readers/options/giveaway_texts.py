"""Texts beside a question that tell which option is right, such as the feedback on it."""

import numpy as np
import regex

from ...dataset.reading import Options
from ...io import names
from ...io.cells import spread
from ...io.table import Table
from ...runtime.arrays import Floats, Ints
from ...settings.data import DataSettings
from .finding import PROMPT

_WORD = regex.compile(r"\p{Han}|[^\W\p{Han}]+")
_SAMPLE = 1000
_FEWEST_ROWS = 12
_SMALLEST_SHARE = 0.1
_NEARLY_ALWAYS = 0.9


def giveaway_texts(
    train: Table, test: Table | None, options: Options, answers: Ints, data: DataSettings
) -> dict[str, str]:
    """For each such column of the question, why it is left out. `answers` are the options' places.

    A passage to read may hold the answer too. It stays if it does so in the test file as well.
    """
    named = {train.find(name) for name in (*data.columns_of("left"), data.body or "")}
    found = {}
    for name in options.question:
        if name in named or _is_the_question(train, name, options):
            continue
        truth, picks = answers[spread(len(train), _SAMPLE)], _picks(train, name, options)
        counted = (picks >= 0) & (truth >= 0) & (truth < len(options.columns))
        rows, right = counted.sum(axis=1), (counted & (picks == truth)).sum(axis=1)
        enough = rows >= max(_FEWEST_ROWS, _SMALLEST_SHARE * len(truth))
        telling = enough & (right >= _NEARLY_ALWAYS * rows)
        if test is not None and {name, *options.columns} <= test.columns.keys() and len(test):
            shares = [(own >= 0).mean(axis=1) for own in (_picks(test, name, options), picks)]
            telling &= shares[0] < shares[1] / 2
        if telling.any():
            way = int(np.argmax(right * telling))
            found[name] = f"points to the right option in {right[way]:,} of {len(truth):,} rows"
    return found


def _is_the_question(table: Table, name: str, options: Options) -> bool:
    """An easy question shares its words with the right option, and is needed all the same."""
    asks = np.mean([cell.endswith(("?", "？")) for cell in table.columns[name].sample]) > 0.5
    is_alone = len(options.question) == 1 and (name in names.TEXT or name in PROMPT)
    return bool(asks or is_alone or (name == options.question[0] and name in names.QUESTION))


def _picks(table: Table, column: str, options: Options) -> Ints:
    """(ways, rows): the option that the text quotes most, quotes least or calls by its mark."""
    rows = spread(len(table), _SAMPLE)
    texts, offered = table[column][rows], [table[name][rows] for name in options.columns]
    quoted, called = np.zeros((2, len(texts), len(offered)))
    for row, text in enumerate(texts):
        spelled, words = set(_WORD.findall(text)), _words(text)
        own = [_words(cells[row]) for cells in offered]
        shared = set.intersection(*own)
        quoted[row] = [len((one - shared) & words) / max(len(one - shared), 1) for one in own]
        called[row] = [mark in spelled for mark in options.marks[: len(offered)]]
    return np.stack([_only_highest(scores) for scores in (quoted, -quoted, called)])


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _only_highest(scores: Floats) -> Ints:
    """-1 where several are."""
    alone = (scores == scores.max(axis=1, keepdims=True)).sum(axis=1) == 1
    return np.where(alone, scores.argmax(axis=1), -1)
