"""TF-IDF cosines and BM25."""

from typing import Any, ClassVar

import numpy as np

from ...competition.dataset.pairs import Level
from ...competition.runtime.arrays import Floats, Ints
from ..batch import Batch, Columns
from ..comparison import Compare, Comparison, Measures
from ..family import Layout, State, Training
from ..primitives.counting import entry_idf, fit_idf, unit_values
from ..primitives.entries import Entries

_ORDERS = {"bigram_cosine": 2, "trigram_cosine": 3}
_K1, _B = 1.2, 0.75


class Tfidf(Comparison[Measures]):
    """The measures of search engines. Rare and unseen tokens share the highest IDF."""

    reads = ("corpus",)
    measures: ClassVar = {
        "cosine": "The cosine of the TF-IDF vectors of tokens, with counts as 1 + log count",
        "bigram_cosine": "The same for bigrams",
        "trigram_cosine": "The same for trigrams",
        "bm25": f"BM25 (k1 = {_K1}, b = {_B}) of the right text for the left's distinct tokens",
        "bm25_reverse": "BM25 of the left text for the right's distinct tokens",
    }

    @classmethod
    def defaults(cls, layout: Layout) -> Measures:
        char = ("cosine", "bigram_cosine") if layout.rich_characters else ("trigram_cosine",)
        return Measures(word=("cosine", "bm25"), char=char)

    def fit(self, training: Training) -> State:
        state: dict[str, Any] = {}
        for level, names in self.wanted.items():
            documents = training.documents(level)
            state[f"{level}.length"] = max(len(documents.ids) / max(len(documents), 1), 1)
            for n in {_ORDERS.get(name, 1) for name in names}:
                state |= fit_idf(documents, n, f"{level}{n}")
        return state

    def prepare(self, batch: Batch, level: Level, state: State) -> Compare:
        # Each measure sums, over the shared n-grams, a left value times a right one.
        factors: dict[str, tuple[int, tuple[Floats, Floats]]] = {}
        for name in self.wanted[level]:
            n = _ORDERS.get(name, 1)
            counts = batch.counts(level, n)
            weights = entry_idf(state, f"{level}{n}", counts)
            if name.startswith("bm25"):
                terms = _bm25_terms(counts.entries, weights, state[f"{level}.length"])
                pair = np.ones(len(terms)), terms
                factors[name] = n, pair if name == "bm25" else pair[::-1]
            else:
                unit = unit_values(counts.entries, weights)
                factors[name] = n, (unit, unit)

        def compare(left: Ints, right: Ints) -> Columns:
            orders = {n for n, _ in factors.values()}
            both = {n: batch.counts(level, n).compared(left, right) for n in orders}
            return {name: both[n].products(*pair) for name, (n, pair) in factors.items()}

        return compare


def _bm25_terms(counts: Entries, weights: Floats, mean_length: float) -> Floats:
    damping = (_K1 * (1 - _B + _B * counts.sums() / mean_length))[counts.rows]
    return np.asarray(weights * (counts.data * (_K1 + 1) / (counts.data + damping)))
