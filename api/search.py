"""Searching a corpus: cheap retrieval finds candidates, and a bundle's model ranks them."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ..competition.readers.corpus import Corpus as Corpus
from ..competition.readers.corpus import texts_of as texts_of
from ..competition.runtime.arrays import Floats
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.progress import log, progress
from ..stacking.bundle.scorer import Scorer
from ..stacking.search.duplicates import Pair, find_clusters
from ..stacking.search.retrieval import Retriever

_PAIRS_AT_ONCE = 10_000


class Index:
    """What `Bundle.index` returns. Results are DataFrames with `id`, `text` and `score`."""

    def __init__(
        self,
        scorer: Scorer,
        predict: Callable[[list[tuple[str, str]]], Floats],
        texts: "pd.Series[str]",
        positive: str | None,
    ) -> None:
        self._scorer, self._predict, task = scorer, predict, scorer.about.task
        if positive is not None and positive not in task.classes:
            raise unknown("label", positive, task.classes)
        self._positive = task.positive if positive is None else task.classes.index(positive)
        if task.has_classes and self._positive is None:
            raise UserError(
                f"Which of {', '.join(task.classes)} is a match? Name it with --positive."
            )
        clean = texts.map(scorer.tokenizer.normalise).to_numpy(object)
        self._texts = texts[clean != ""].map(str.strip)
        if self._texts.empty:
            raise UserError("The corpus holds no text. Give a file with a text on each line.")
        # Copies are retrieved and scored as one text, so that they cannot crowd others out.
        self._distinct, _ = pd.factorize(clean[clean != ""])
        first = np.unique(self._distinct, return_index=True)[1]
        self._spelled: list[str] = self._texts.iloc[first].tolist()
        rich = scorer.about.layout.rich_characters
        self._retriever = Retriever(self._spelled, scorer.tokenizer, rich_characters=rich)
        self._score([(self._spelled[0], self._spelled[-1])])  # the libraries load on first use

    def __len__(self) -> int:
        return len(self._texts)

    def search(self, query: str, *, top: int = 10, candidates: int = 50) -> pd.DataFrame:
        """The `top` best texts, best first, among the `candidates` that share most with `query`."""
        if min(top, candidates) < 1:
            raise UserError("--top and --candidates must be at least 1.")
        if not isinstance(query, str):
            raise UserError(
                f"search takes one text, not a {type(query).__name__}. For several queries, call "
                "it for each: [index.search(query) for query in queries]."
            )
        if not self._scorer.tokenizer.normalise(query):
            raise UserError("The query is empty. Give a text to search for.")
        found = np.sort(self._retriever.nearest(query, max(top, candidates)))
        scores = self._score([(query, self._spelled[text]) for text in found.tolist()])
        rows = np.flatnonzero(np.isin(self._distinct, found))
        table = self._table(rows, scores[np.searchsorted(found, self._distinct[rows])])
        return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)[:top]

    def duplicates(self, *, threshold: float | None = None, candidates: int = 10) -> pd.DataFrame:
        """The texts that have duplicates, with a `cluster` number, the largest cluster first.

        A cluster starts with its centre. `score` is a text's with the centre, and NaN for the
        centre and its copies. Each text is scored with the `candidates` that share most with it.
        """
        if candidates < 1:
            raise UserError("--candidates must be at least 1.")
        threshold = self._threshold() if threshold is None else threshold
        if not self._scorer.about.task.symmetric:
            log.warning(
                "This model did not learn from pairs of equals, so it may find no duplicates."
            )
        pairs: list[Pair] = []
        with progress("Finding candidates", len(self._spelled)) as show:
            for first, second in self._retriever.neighbours(candidates):
                pairs += zip(first.tolist(), second.tolist(), strict=True)
                show(pairs[-1][0] if pairs else 0)
        centre, score = np.arange(len(self._spelled)), np.full(len(self._spelled), np.nan)
        for own, members in find_clusters(pairs, self._score_many, threshold).items():
            centre[list(members)], score[list(members)] = own, list(members.values())
        centre, score = centre[self._distinct], score[self._distinct]
        size = np.bincount(centre)[centre]
        rows = np.lexsort((-np.nan_to_num(score, nan=np.inf), centre, -size))
        rows = rows[size[rows] > 1]
        table = self._table(rows, score[rows])
        table.insert(0, "cluster", pd.factorize(centre[rows])[0] + 1)
        return table

    def _threshold(self) -> float:
        task, decoder = self._scorer.about.task, self._scorer.ensemble.test_decoder
        if not task.has_classes:
            raise UserError("Above which score are two texts duplicates? Say it with --threshold.")
        if not task.has_threshold:
            return 0.5
        return decoder.cuts[0] if self._positive == 1 else 1 - decoder.cuts[0]

    def _score(self, pairs: list[tuple[str, str]]) -> Floats:
        task, scores = self._scorer.about.task, self._predict(pairs)
        if not task.has_classes:
            return scores
        return task.probabilities(scores.reshape(len(pairs), -1))[:, self._positive]

    def _score_many(self, pairs: Sequence[Pair]) -> list[float]:
        scores: list[float] = []
        with progress(f"Scoring {len(pairs):,} pairs", len(pairs)) as show:
            for start in range(0, len(pairs), _PAIRS_AT_ONCE):
                some = pairs[start : start + _PAIRS_AT_ONCE]
                scores += self._score(
                    [(self._spelled[a], self._spelled[b]) for a, b in some]
                ).tolist()
                show(len(scores))
        return scores

    def _table(self, rows: np.ndarray, scores: Floats) -> pd.DataFrame:
        texts = self._texts.iloc[rows]
        return pd.DataFrame({"id": texts.index, "text": texts.to_numpy(), "score": scores})
