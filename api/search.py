"""Searching a corpus: cheap retrieval finds candidates, and a bundle's model ranks them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..competition.dataset.records import Lookup
from ..competition.dataset.retrieval import Candidates, Queries
from ..competition.readers.corpus import Corpus, records_of
from ..competition.readers.records.given import cells_of
from ..competition.runtime.arrays import Floats, Ints
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.progress import log, muted, progress
from ..stacking.bundle.reranking import Reranker
from ..stacking.bundle.saved_index import save_index
from ..stacking.bundle.scorer import Scorer
from ..stacking.search.duplicates import Pair, find_clusters

_PAIRS_AT_ONCE = 10_000


class Index:
    """What `Bundle.index` returns. Results are DataFrames with `id`, `text` and `score`."""

    def __init__(
        self, scorer: Scorer, corpus: Lookup, positive: str | None, stored: Path | None = None
    ) -> None:
        self._scorer, task = scorer, scorer.about.task
        if positive is not None and positive not in task.classes:
            raise unknown("label", positive, task.classes)
        self._positive = task.positive if positive is None else task.classes.index(positive)
        if task.has_classes and self._positive is None:
            raise UserError(
                f"Which of {', '.join(task.classes)} is a match? Name it with --positive."
            )
        clean = np.array([*map(scorer.tokenizer.normalise, corpus.texts)], object)
        if not any(clean):
            raise UserError("The corpus holds no text. Give a file with a text on each line.")
        if scorer.finder is not None:  # every document counts, as it did in training
            clean = np.arange(len(clean)).astype(str)
        self._corpus = corpus.take(np.flatnonzero(clean != ""))
        # Copies are retrieved and scored as one text, so that they cannot crowd others out.
        self._distinct, _ = pd.factorize(clean[clean != ""])
        first = np.unique(self._distinct, return_index=True)[1]
        self._copies = pd.DataFrame({"document": self._distinct, "row": np.arange(len(self))})
        distinct = replace(self._corpus.take(first), ids=first.astype(str).astype(object))
        self._reranker = Reranker(scorer, distinct, stored)
        with muted():  # the libraries load on first use
            self._matches(self._as_queries(np.arange(1)), 1, 1, lambda done: None)

    def __len__(self) -> int:
        return len(self._corpus.ids)

    def search(
        self, query: str | Mapping[str, Any], *, top: int = 10, candidates: int | None = None
    ) -> pd.DataFrame:
        """The `top` best texts, best first, among the `candidates` that the sources find.

        By default those are 50, or as many as a retrieval run chose. A record is a dict.
        """
        layout = self._scorer.about.reading.records
        if not isinstance(query, str) and not (layout and isinstance(query, Mapping)):
            raise UserError(
                f"search takes one text, not a {type(query).__name__}. For several queries, call "
                "search_all."
            )
        cells = cells_of([query], layout, "left") if layout else {"left": np.array([query], object)}
        if not self._scorer.tokenizer.normalise(cells["left"][0]):
            raise UserError("The query is empty. Give a text to search for.")
        asked = Queries(Lookup("", np.array(["0"], object), cells), np.full(1, -1))
        return self._matches(asked, top, candidates, lambda done: None).drop(
            columns=["query", "rank"]
        )

    def search_all(
        self,
        queries: Corpus,
        *,
        top: int = 10,
        candidates: int | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """`search` for each of `queries`, which may be whatever a corpus may.

        The result starts with the columns `query`, for the query's id, and `rank`, from 1.
        """
        table = records_of(queries, self._scorer.about.reading.records, "left", None, encoding)
        table = table.take(
            np.flatnonzero([bool(self._scorer.tokenizer.normalise(t)) for t in table.texts])
        )
        if not len(table.ids):
            raise UserError("There is no query. Give a file with a text on each line.")
        numbered = replace(table, ids=np.arange(len(table.ids)).astype(str).astype(object))
        with progress("Searching", len(table.ids)) as show:
            found = self._matches(Queries(numbered, self._own_places(table)), top, candidates, show)
        return found.assign(query=table.ids[found["query"].to_numpy()])

    def duplicates(self, *, threshold: float | None = None, candidates: int = 10) -> pd.DataFrame:
        """The texts that have duplicates, with a `cluster` number, the largest cluster first.

        A cluster starts with its centre. `score` is a text's with the centre, and NaN for the
        centre and its copies. Each text is scored with the `candidates` that share most with it.
        """
        if candidates < 1:
            raise UserError("--candidates must be at least 1.")
        threshold = self._threshold() if threshold is None else threshold
        reading, count = self._scorer.about.reading, len(self._reranker.corpus.ids)
        if not (
            self._scorer.about.task.symmetric or (reading.queries and reading.queries.one_table)
        ):
            log.warning(
                "This model did not learn from pairs of equals, so it may find no duplicates."
            )
        known = self._neighbours(candidates)

        def score(pairs: Sequence[Pair]) -> list[float]:
            # A model of retrieval scores a pair only among its query's other candidates.
            return (
                [known.get(pair, 0.0) for pair in pairs]
                if self._scorer.finder
                else self._score_many(pairs)
            )

        centre, scores = np.arange(count), np.full(count, np.nan)
        for own, members in find_clusters(known, score, threshold).items():
            centre[list(members)], scores[list(members)] = own, list(members.values())
        centre, scores = centre[self._distinct], scores[self._distinct]
        size = np.bincount(centre)[centre]
        rows = np.lexsort((-np.nan_to_num(scores, nan=np.inf), centre, -size))
        rows = rows[size[rows] > 1]
        table = self._table(rows, scores[rows])
        table.insert(0, "cluster", pd.factorize(centre[rows])[0] + 1)
        return table

    def save(self, folder: str | Path) -> None:
        """Write the corpus and its index. `Bundle.index` takes the folder in place of a corpus."""
        save_index(Path(folder), self._scorer, self._corpus, self._reranker.searcher.index)

    def _matches(
        self, queries: Queries, top: int, candidates: int | None, show: Callable[[float], None]
    ) -> pd.DataFrame:
        count = self._reranker.finder.count if candidates is None else candidates
        if min(top, count) < 1:
            raise UserError("--top and --candidates must be at least 1.")
        parts = []
        for rows, some, found in self._reranker.candidates(queries, max(top, count)):
            scored = {
                "query": rows[found.queries],
                "document": found.documents,
                "score": self._score(some, found),
            }
            parts.append(pd.DataFrame(scored))
            show(rows[-1] + 1)
        best = pd.concat(parts).merge(self._copies, on="document")
        best = (
            best.sort_values(["query", "score", "row"], ascending=[True, False, True])
            .groupby("query")
            .head(top)
        )
        table = self._table(best["row"].to_numpy(), best["score"].to_numpy())
        table.insert(0, "rank", best.groupby("query").cumcount().to_numpy() + 1)
        table.insert(0, "query", best["query"].to_numpy())
        return table

    def _neighbours(self, count: int) -> dict[Pair, float]:
        """Each text's candidates. Only a model of retrieval scores them here."""
        known: dict[Pair, float] = {}
        everything = np.arange(len(self._reranker.corpus.ids))
        queries = replace(self._as_queries(everything), itself=everything)
        with progress("Finding candidates", len(queries)) as show:
            for rows, some, found in self._reranker.candidates(queries, count):
                scores = (
                    self._score(some, found)
                    if self._scorer.finder
                    else np.zeros(len(found.queries))
                )
                ends = np.sort([rows[found.queries], found.documents], axis=0)
                shares = np.any(
                    [found.signals[name] > 0 for name in self._reranker.searcher.index.sources],
                    axis=0,
                )
                for first, second, score in zip(
                    *ends[:, shares].tolist(), scores[shares].tolist(), strict=True
                ):
                    known[first, second] = max(known.get((first, second), score), score)
                show(rows[-1] + 1)
        return known

    def _as_queries(self, documents: Ints) -> Queries:
        """The corpus's own records, on the left side."""
        some, layout = self._reranker.corpus.take(documents), self._scorer.about.reading.records
        cells = {"left": some.texts} if layout is None else layout.on_the_left(some.cells)
        return Queries(replace(some, cells=cells), np.full(len(documents), -1))

    def _own_places(self, queries: Lookup) -> Ints:
        """For a model that learnt within one table, where each query stands in the corpus."""
        reading = self._scorer.about.reading.queries
        if reading is None or not reading.one_table:
            return np.full(len(queries.ids), -1)
        ours, theirs = (
            replace(t, ids=t.ids.astype(str).astype(object)) for t in (self._corpus, queries)
        )
        places = ours.index.rows(theirs.ids)
        return np.where(ours.texts[places] == theirs.texts, places, -1)

    def _threshold(self) -> float:
        task, decoder = self._scorer.about.task, self._scorer.ensemble.test_decoder
        if not task.has_classes:
            raise UserError("Above which score are two texts duplicates? Say it with --threshold.")
        if not task.has_threshold:
            return 0.5
        return decoder.cuts[0] if self._positive == 1 else 1 - decoder.cuts[0]

    def _score(self, queries: Queries, found: Candidates) -> Floats:
        if not len(found.queries):
            return np.zeros(0)
        task, scores = (
            self._scorer.about.task,
            self._scorer.scores(self._reranker.rows(queries, found)),
        )
        return task.probabilities(scores)[:, self._positive] if task.has_classes else scores[:, 0]

    def _score_many(self, pairs: Sequence[Pair]) -> list[float]:
        scores: list[float] = []
        with progress(f"Scoring {len(pairs):,} pairs", len(pairs)) as show:
            for start in range(0, len(pairs), _PAIRS_AT_ONCE):
                first, second = np.array(pairs[start : start + _PAIRS_AT_ONCE]).T
                scores += self._score(
                    self._as_queries(first), Candidates(np.arange(len(first)), second)
                ).tolist()
                show(len(scores))
        return scores

    def _table(self, rows: np.ndarray, scores: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {"id": self._corpus.ids[rows], "text": self._corpus.texts[rows], "score": scores}
        )
