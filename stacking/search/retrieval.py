"""Cheap retrieval: the texts of a corpus that share most with a query, by TF-IDF cosine."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...competition.runtime.arrays import Ints
from ...competition.text.tokenizer import Tokenizer

_CELLS_AT_ONCE = 8_000_000


class Retriever:
    """Over characters and their pairs where one carries meaning, else over runs of 3 and 4."""

    def __init__(self, texts: Sequence[str], tokenizer: Tokenizer, *, rich_characters: bool):
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._tokenizer = tokenizer
        self._orders = (1, 2) if rich_characters else (3, 4)
        self._vectorizer = TfidfVectorizer(
            analyzer=self._terms, sublinear_tf=True, dtype=np.float32
        )
        self._texts = self._vectorizer.fit_transform(texts)
        self._by_term = self._texts.T.tocsr()

    def nearest(self, query: str, count: int) -> Ints:
        """The `count` best texts, in no order."""
        cosines = (self._vectorizer.transform([query]) @ self._by_term).toarray()
        return np.asarray(_best(cosines, count)[0])

    def neighbours(self, count: int) -> Iterator[tuple[Ints, Ints]]:
        """Block by block, each text with up to `count` others that share something with it."""
        total = self._texts.shape[0]
        step = max(_CELLS_AT_ONCE // total, 1)
        for start in range(0, total, step):
            cosines = (self._texts[start : start + step] @ self._by_term).toarray()
            rows = np.arange(len(cosines))
            cosines[rows, start + rows] = 0
            best = _best(cosines, count)
            found, places = np.nonzero(np.take_along_axis(cosines, best, axis=1))
            yield start + found, best[found, places]

    def _terms(self, text: str) -> list[str]:
        clean = self._tokenizer.normalise(text)
        if self._tokenizer.settings.tokenizer == "whitespace":  # token ids have no spelling
            return clean.split() or [""]
        padded = clean if 1 in self._orders else f" {clean} "
        terms = [padded[at : at + n] for n in self._orders for at in range(len(padded) - n + 1)]
        return terms or [clean]


def _best(cosines: np.ndarray, count: int) -> Ints:
    count = min(count, cosines.shape[1])
    return np.argpartition(-cosines, count - 1, axis=1)[:, :count]
