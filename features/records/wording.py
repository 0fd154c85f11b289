"""Measures for fields of words: texts, names and categories."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...competition.runtime.digest import digest
from ..primitives.counting import ratio, row_sums, with_values
from ..primitives.terms import count_grams, count_terms, dots, unit_vectors, weighted
from .field_values import Measured, Values

_WORDS_OF_A_NAME = 24


def word_counts(values: Values) -> Any:
    return count_terms(values.words, list)  # type: ignore[arg-type]


def text_measures(values: Values, state: Mapping[str, Any]) -> Measured:
    from rapidfuzz import fuzz

    counts, left, right = word_counts(values), values.left, values.right
    by_word = unit_vectors(counts, state, "word")
    by_gram = unit_vectors(count_grams(values.distinct), state, "gram")
    found = {
        "word_cosine": dots(by_word, left, by_word, right),
        "gram_cosine": dots(by_gram, left, by_gram, right),
        "ratio": values.score(fuzz.ratio) / 100,
        "partial_ratio": values.score(fuzz.partial_ratio, spaces=False) / 100,
        "token_set_ratio": values.score(fuzz.token_set_ratio) / 100,
    }
    weights, present = weighted(counts, state, "word"), with_values(counts, np.ones(counts.nnz))
    for side, ours, theirs in (("left", left, right), ("right", right, left)):
        own = weights[ours]
        unshared = own - own.multiply(present[theirs])
        found[f"{side}_covered"] = 1 - ratio(row_sums(unshared), row_sums(own))
        found[f"{side}_unshared"] = np.diff(unshared.indptr)
        found[f"{side}_rarest_unshared"] = _row_maxima(unshared)
    return found


def _row_maxima(matrix: Any) -> Any:
    largest = np.zeros(matrix.shape[0])
    np.maximum.at(largest, np.repeat(np.arange(len(largest)), np.diff(matrix.indptr)), matrix.data)
    return largest


def name_measures(values: Values) -> Measured:
    """For people and companies, whose words are misspelt, reordered and cut to initials."""
    from rapidfuzz.distance import JaroWinkler

    names = [own[:_WORDS_OF_A_NAME] for own in values.words]

    def alike(one: str, other: str) -> float:
        is_initial = min(len(one), len(other)) == 1 and one[0] == other[0]
        return max(JaroWinkler.similarity(one, other), 0.9 * is_initial)

    def measure(left: int, right: int) -> tuple[float, ...]:
        ours, theirs = names[left], names[right]
        if not ours or not theirs:
            return (math.nan,) * 4
        table = [[alike(one, other) for other in theirs] for one in ours]
        means = [sum(map(max, rows)) / len(rows) for rows in (table, [*zip(*table, strict=True)])]
        acronym = any(
            len(long) > 1 and short[0] == "".join(word[0] for word in long)
            for short, long in ((ours, theirs), (theirs, ours))
        )
        return min(means), max(means), table[-1][-1], acronym

    found = values.each_pair(measure, "best_words_min", "best_words_max", "last_word", "acronym")
    return {"jaro_winkler": values.score(JaroWinkler.similarity), **found}


def category_measures(
    values: Values, common: list[list[str]], *, digests: bool = False
) -> Measured:
    """`common` holds each side's commonest categories, for trees to learn which go together."""
    from rapidfuzz import fuzz

    # A+ is not A-, and C# is not C++.
    signs = [value[len(value.rstrip("+-#")) :] for value in values.distinct]
    meant = values.squashed + np.array(signs, object)
    found = {"equal": meant[values.left] == meant[values.right]}
    found["token_set_ratio"] = values.score(fuzz.token_set_ratio) / 100
    names = np.array([*map(digest, values.spaced)], object) if digests else values.spaced
    for side, rows, own in zip(("left", "right"), (values.left, values.right), common, strict=True):
        found |= {f"{side}={one}": (names == one)[rows] for one in own}
    return found
