"""Overlap: how many tokens and n-grams two texts share."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ...competition.dataset.pairs import Level
from ...competition.runtime.arrays import Floats, Ints
from ..batch import Batch, Columns
from ..comparison import Compare, Comparison, Measures
from ..family import Layout, State, Training
from ..primitives.counting import entry_idf, fit_idf, ratio
from ..primitives.lexicon import is_stop_word

_FORMS = {
    "shared": "{} in both texts",
    "left_only": "{} in the left text only",
    "right_only": "{} in the right text only",
    "jaccard": "{} in both texts, over those in either",
    "dice": "{} in both texts, over the mean of the two texts",
    "left_contained": "{} in both texts, over those in the left",
    "right_contained": "{} in both texts, over those in the right",
}
_FORMULAS: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    "shared": lambda shared, left, right: shared,
    "left_only": lambda shared, left, right: left - shared,
    "right_only": lambda shared, left, right: right - shared,
    "jaccard": lambda shared, left, right: ratio(shared, left + right - shared),
    "dice": lambda shared, left, right: ratio(2 * shared, left + right),
    "left_contained": lambda shared, left, right: ratio(shared, left),
    "right_contained": lambda shared, left, right: ratio(shared, right),
}
_UNITS = {
    "": "Distinct tokens",
    "content_": "Distinct tokens other than stop words and punctuation",
    "idf_": "The summed IDF of distinct tokens",
    "bigram_": "Distinct bigrams",
    "trigram_": "Distinct trigrams",
}
_ORDERS = {"bigram_": 2, "trigram_": 3}


class Overlap(Comparison[Measures]):
    """Shared tokens and n-grams: plain, without stop words, and weighted by IDF."""

    reads = ("corpus",)
    measures: ClassVar = {
        unit + form: meaning.format(what)
        for unit, what in _UNITS.items()
        for form, meaning in _FORMS.items()
    }

    @classmethod
    def defaults(cls, layout: Layout) -> Measures:
        contained = ("idf_left_contained", "idf_right_contained")
        if layout.several_fields:
            return Measures(word=("content_shared", *contained), char=("trigram_left_contained",))
        usual = ("content_jaccard", "bigram_jaccard", "idf_jaccard", "idf_shared", *contained)
        tokens = (*usual, "idf_left_only", "idf_right_only")
        letters = ("bigram_jaccard", "trigram_jaccard", "trigram_left_contained")
        return Measures(word=tokens, char=tokens if layout.rich_characters else letters)

    def fit(self, training: Training) -> State:
        state: dict[str, Floats] = {}
        for level in self.wanted:
            state |= fit_idf(training.documents(level), 1, level)
        return state

    def prepare(self, batch: Batch, level: Level, state: State) -> Compare:
        units = []
        for unit in _UNITS:
            if forms := [form for form in _FORMS if unit + form in self.wanted[level]]:
                counts = batch.counts(level, _ORDERS.get(unit, 1))
                weights: Floats = np.ones(len(counts.entries.data))
                if unit == "idf_":
                    weights = entry_idf(state, level, counts)
                elif unit == "content_":
                    used, is_content = batch.used_tokens(level), np.ones(len(counts.keys), bool)
                    is_content[[at for at, token in used.items() if is_stop_word(token)]] = False
                    weights *= is_content[counts.entries.indices]
                units.append((unit, forms, counts, weights, counts.entries.sums(weights)))

        def compare(left: Ints, right: Ints) -> Columns:
            columns, both = dict[str, Floats](), {}
            for unit, forms, counts, weights, totals in units:
                if (order := _ORDERS.get(unit, 1)) not in both:
                    both[order] = counts.compared(left, right)
                sums = both[order].products(weights), totals[left], totals[right]
                columns |= {unit + form: _FORMULAS[form](*sums) for form in forms}
            return columns

        return compare
