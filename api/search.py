"""Searching a corpus: cheap retrieval finds candidates, and a bundle's model ranks them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..competition.dataset.records import Lookup, equal_rows
from ..competition.dataset.retrieval import Queries
from ..competition.readers.corpus import Corpus, records_of
from ..competition.readers.records.given import cells_of
from ..competition.runtime.arrays import Floats, Ints, Strings
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.progress import log, muted, progress
from ..stacking.bundle.deduplication import Deduplicator
from ..stacking.bundle.reranking import Reranker
from ..stacking.bundle.saved_index import save_index
from ..stacking.bundle.scorer import Scorer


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
        if stored is None:  # a stored index has its own order
            order = _sorted_rows(corpus, clean)
            corpus, clean = corpus.take(order), clean[order]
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
            trial = self._reranker.as_queries(np.arange(1))
            for _, some, found in self._reranker.candidates(trial, 1):
                self._reranker.predictions(some, found)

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
        asked = Lookup("", np.array(["0"], object), cells)
        found = self._matches(asked, np.full(1, -1), top, candidates, lambda done: None)
        return found.drop(columns=["query", "rank"])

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
            found = self._matches(numbered, self._own_rows(table), top, candidates, show)
        return found.assign(query=table.ids[found["query"].to_numpy()])

    def duplicates(self, *, threshold: float | None = None, candidates: int = 10) -> pd.DataFrame:
        """The texts that have duplicates, with a `cluster` number, the largest cluster first.

        A cluster starts with its centre. `score` is a text's with the centre, and NaN for the
        centre and its copies. Each text is scored with the `candidates` that share most with it.
        Without a `threshold`, what counts as a duplicate is calibrated on those candidates.
        """
        if candidates < 1:
            raise UserError("--candidates must be at least 1.")
        count = len(self._reranker.corpus.ids)
        if not self._of_equals:
            log.warning(
                "This model did not learn from pairs of equals, so it may find no duplicates."
            )
        deduplicator = Deduplicator(self._reranker, self._positive, self._match_scores)
        centre, scores = np.arange(count), np.full(count, np.nan)
        for own, members in deduplicator.clusters(candidates, threshold).items():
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

    @property
    def _of_equals(self) -> bool:
        """Whether the model learnt from pairs whose two sides are of one kind."""
        about = self._scorer.about
        return about.task.symmetric or bool(
            about.reading.queries and about.reading.queries.one_table
        )

    def _matches(
        self,
        asked: Lookup,
        own_rows: Ints,
        top: int,
        candidates: int | None,
        show: Callable[[float], None],
    ) -> pd.DataFrame:
        count = self._reranker.finder.count if candidates is None else candidates
        if min(top, count) < 1:
            raise UserError("--top and --candidates must be at least 1.")
        # A query's own text stays a candidate where other rows hold copies of it.
        own = self._distinct[own_rows]
        alone = (own_rows >= 0) & (np.bincount(self._distinct)[own] == 1)
        queries, parts = Queries(asked, np.where(alone, own, -1)), []
        for part in self._reranker.scored(queries, max(top, count), self._match_scores):
            parts.append(part)
            show(part["query"].max() + 1 if len(part) else 0)
        best = pd.concat(parts).merge(self._copies, on="document")
        best = best[best["row"] != own_rows[best["query"].to_numpy()]]
        best = (
            best.sort_values(["query", "score", "row"], ascending=[True, False, True])
            .groupby("query")
            .head(top)
        )
        table = self._table(best["row"].to_numpy(), best["score"].to_numpy())
        table.insert(0, "rank", best.groupby("query").cumcount().to_numpy() + 1)
        table.insert(0, "query", best["query"].to_numpy())
        return table

    def _own_rows(self, queries: Lookup) -> Ints:
        """For each query that is itself a row of the corpus, that row; otherwise -1.

        It has the row's id and text, or the queries are all of the corpus's texts in any order.
        """
        nowhere = np.full(len(queries.ids), -1)
        if not self._of_equals:
            return nowhere
        ours, theirs = (
            pd.DataFrame({"id": table.ids.astype(str), "text": table.texts})
            for table in (self._corpus, queries)
        )
        rows = equal_rows(ours, theirs)
        if (rows >= 0).all():
            return rows
        by_text = equal_rows(ours[["text"]], theirs[["text"]])
        if len(ours) == len(theirs) and (by_text >= 0).all():
            return by_text
        # Two files may have one text on the same line by chance.
        numbered = (pd.to_numeric(theirs["id"], errors="coerce") <= 2 * len(theirs)).all()
        return nowhere if numbered and self._scorer.finder is None else rows

    def _match_scores(self, predictions: Floats) -> Floats:
        task = self._scorer.about.task
        if not task.has_classes:
            return predictions[:, 0]
        return task.probabilities(predictions)[:, self._positive]

    def _table(self, rows: np.ndarray, scores: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {"id": self._corpus.ids[rows], "text": self._corpus.texts[rows], "score": scores}
        )


def _sorted_rows(corpus: Lookup, clean: Strings) -> Ints:
    """By content, so that no tie is settled by the order of the file. Copies go by their ids."""
    ids = [*map(str, corpus.ids)]
    keys = [*zip(clean, *corpus.cells.values(), map(len, ids), ids, strict=True)]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__))
