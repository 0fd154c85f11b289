"""Measures for fields of words: texts, names and categories."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...competition.dataset.schema import SIDES
from ...competition.runtime.arrays import Floats
from ...competition.runtime.digest import digest
from ..primitives.counting import ratio
from ..primitives.entries import Entries, in_parts
from ..primitives.terms import gram_entries, term_entries, unit_weights, weights_of
from .field_values import Measured, Values

_WORDS_OF_A_NAME = 24


def text_measures(values: Values, state: Mapping[str, Any]) -> Measured:
    from rapidfuzz import fuzz

    words, grams = term_entries(values.words), gram_entries(values.distinct)
    by_word, by_gram = unit_weights(words, state, "word"), unit_weights(grams, state, "gram")
    weights, sides = weights_of(words.indices, state, "word"), (values.left, values.right)
    parts = [
        [
            both.products(by_word, by_word),
            *(n for own in both.unshared(weights) for n in _sizes(own)),
        ]
        for both in in_parts(words, *sides)
    ]
    cosine, *sizes = map(np.concatenate, zip(*parts, strict=True))
    found = {
        "word_cosine": cosine,
        "gram_cosine": np.concatenate(
            [p.products(by_gram, by_gram) for p in in_parts(grams, *sides)]
        ),
        "ratio": values.score(fuzz.ratio) / 100,
        "partial_ratio": values.score(fuzz.partial_ratio, spaces=False) / 100,
        "token_set_ratio": values.score(fuzz.token_set_ratio) / 100,
    }
    totals = words.sums(weights)
    for side, rows, (total, count, rarest) in zip(
        SIDES, sides, (sizes[:3], sizes[3:]), strict=True
    ):
        found[f"{side}_covered"] = 1 - ratio(total, totals[rows])
        found[f"{side}_unshared"], found[f"{side}_rarest_unshared"] = count, rarest
    return found


def covered(values: Values, state: Mapping[str, Any]) -> Floats:
    """The share of the left value's words that the right one has, by their weights."""
    words = term_entries(values.words)
    weights = weights_of(words.indices, state, "word")
    shared = [both.products(weights) for both in in_parts(words, values.left, values.right)]
    return ratio(np.concatenate(shared), words.sums(weights)[values.left])


def _sizes(own: Entries) -> tuple[Any, Any, Any]:
    """Each row's sum, number of entries and largest entry."""
    largest = np.zeros(own.height)
    np.maximum.at(largest, own.rows, own.data.astype(float))
    return own.sums(), own.indptr[1:] - own.indptr[:-1], largest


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
