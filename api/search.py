"""Searching a corpus: cheap retrieval finds candidates, and a bundle's model ranks them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from ..competition.dataset.records import Lookup, equal_rows
from ..competition.dataset.retrieval import Queries
from ..competition.dataset.schema import Side
from ..competition.io import names
from ..competition.readers.corpus import Corpus, identified_records, records_of
from ..competition.readers.entity_tables import CLUSTER
from ..competition.readers.records.given import cells_of
from ..competition.runtime.arrays import Floats, Ints
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.progress import log, progress
from ..stacking.bundle.deduplication import Deduplicator
from ..stacking.bundle.indexed_corpus import Editor, IndexedCorpus, kept_rows
from ..stacking.bundle.saved_index import check_new_folder, save_index
from ..stacking.bundle.scorer import Scorer


class Index:
    """What `Bundle.index` returns. Results are DataFrames with `id`, `text` and `score`.

    Any number of threads may search it, also while one of them changes it.
    """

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
        self._corpus = IndexedCorpus.of(scorer, corpus, stored)
        self._changing, self._last_number = Lock(), -1
        self._editor: Editor | None = None

    def __len__(self) -> int:
        return len(self._corpus)

    def add(
        self,
        rows: Corpus,
        *,
        replace: bool = False,
        column: str | None = None,
        encoding: str | None = None,
    ) -> list[Any]:
        """Add whatever a corpus may be, and return the ids. Rows without ids are numbered on.

        An id that the index has is refused, unless the new row is to `replace` the old one.
        Blank rows are left out, as from a corpus, and their ids are not returned.
        """
        added, has_ids = self._records(rows, "right", column, encoding)
        with self._changing:
            editor = self._edit()
            if not has_ids:
                numbers = range(self._last_number + 1, self._last_number + 1 + len(added.ids))
                are_texts = isinstance(editor.corpus.rows.ids[0], str)
                ids = np.array([*map(str if are_texts else int, numbers)], object)
                added = Lookup(added.name, ids, added.cells, added.entities)
            taken = [name for name in dict.fromkeys(map(str, added.ids)) if name in editor.rows]
            if taken and not replace:
                raise UserError(
                    f"The index has the id {taken[0]!r} already, so nothing was added. Give the "
                    "row another id, or pass replace=True."
                )
            self._change(editor, added, taken)
        return list(added.ids[kept_rows(self._scorer, added)].tolist())

    def remove(self, ids: Iterable[Any] | str | int) -> None:
        """Remove the rows with these ids."""
        given = [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids
        wanted = list(dict.fromkeys(map(str, given)))
        with self._changing:
            editor = self._edit()
            if lacking := [name for name in wanted if name not in editor.rows]:
                raise UserError(f"The index has no id {lacking[0][:80]!r}, so nothing was removed.")
            self._change(editor, editor.corpus.rows.take(slice(0)), wanted)

    def match(
        self, records: Corpus, *, threshold: float | None = None, encoding: str | None = None
    ) -> pd.DataFrame:
        """For each new record, in order, its best stored row: `query`, `id`, `text` and `score`.

        If the corpus is an answer of dedupe, `cluster_id` is that row's entity. Where the score is
        not above the `threshold`, by default the run's, the record is new and those are missing.
        """
        corpus, (table, _) = self._corpus, self._records(records, "left", None, encoding)
        lowest = self._deduplicator(corpus).lowest_threshold() if threshold is None else threshold
        rows = np.flatnonzero([bool(self._scorer.tokenizer.normalise(t)) for t in table.texts])
        if not len(rows):
            raise UserError("There is no record to match. Give at least one with a value.")
        found = self._matches(corpus, table.take(rows), np.full(len(rows), -1), 1, None)
        best = found.drop(columns=["query", "rank"]).set_axis(rows[found["query"].to_numpy()])
        scores = best.pop("score")
        best = best[scores > lowest].astype(object).reindex(range(len(table.ids)))
        best.insert(0, "query", table.ids)
        return best.assign(score=scores)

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
        found = self._matches(self._corpus, asked, np.full(1, -1), top, candidates)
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
        corpus = self._corpus
        with progress("Searching", len(table.ids)) as show:
            found = self._matches(
                corpus, table, self._own_rows(corpus, table), top, candidates, show
            )
        return found.assign(query=table.ids[found["query"].to_numpy()])

    def duplicates(self, *, threshold: float | None = None, candidates: int = 10) -> pd.DataFrame:
        """The texts that have duplicates, with a `cluster` number, the largest cluster first.

        A cluster starts with its centre. `score` is a text's with the centre, and NaN for the
        centre and its copies. Each text is scored with the `candidates` that share most with it.
        Without a `threshold`, what counts as a duplicate is calibrated on those candidates.
        """
        if candidates < 1:
            raise UserError("--candidates must be at least 1.")
        corpus = self._rebuilt()
        count = len(corpus.reranker.corpus.ids)
        if not self._of_equals:
            log.warning(
                "This model did not learn from pairs of equals, so it may find no duplicates."
            )
        centre, scores = np.arange(count), np.full(count, np.nan)
        for own, members in self._deduplicator(corpus).clusters(candidates, threshold).items():
            centre[list(members)], scores[list(members)] = own, list(members.values())
        centre, scores = centre[corpus.documents], scores[corpus.documents]
        size = np.bincount(centre)[centre]
        rows = np.lexsort((-np.nan_to_num(scores, nan=np.inf), centre, -size))
        rows = rows[size[rows] > 1]
        table = _table(corpus.rows, rows, scores[rows])
        table.insert(0, "cluster", pd.factorize(centre[rows])[0] + 1)
        return table

    def save(self, folder: str | Path) -> None:
        """Write the corpus and its index, or replace an earlier one in a single step.

        `Bundle.index` takes the folder in place of a corpus.
        """
        check_new_folder(Path(folder))
        corpus = self._rebuilt()
        save_index(Path(folder), self._scorer, corpus.rows, corpus.reranker.searcher.index)

    def _records(
        self, rows: Corpus, side: Side, column: str | None, encoding: str | None
    ) -> tuple[Lookup, bool]:
        """A dict of fields is one record, and any other dict holds texts by their ids."""
        layout = self._scorer.about.reading.records
        fields = (
            {names.key(field.source) for field in layout.side(side).fields} if layout else set()
        )
        if isinstance(rows, Mapping) and any(names.key(str(key)) in fields for key in rows):
            rows = [rows]
        if isinstance(rows, pd.DataFrame) and not len(rows):
            rows = []
        return identified_records(rows, layout, side, column, encoding)

    def _edit(self) -> Editor:
        if self._editor is None:
            self._editor = Editor(self._corpus)
            self._note_numbers(self._editor.rows)
        return self._editor

    def _change(self, editor: Editor, added: Lookup, removed: list[str]) -> None:
        self._editor = editor.change(added, removed)
        self._corpus = self._editor.corpus
        self._note_numbers(map(str, added.ids))

    def _note_numbers(self, ids: Iterable[str]) -> None:
        """So that the number of a removed row is not given out again."""
        self._last_number = max([self._last_number, *map(int, filter(str.isdecimal, ids))])

    def _rebuilt(self) -> IndexedCorpus:
        with self._changing:
            if self._corpus.changes:
                self._corpus, self._editor = self._corpus.rebuilt(), None
            return self._corpus

    def _deduplicator(self, corpus: IndexedCorpus) -> Deduplicator:
        return Deduplicator(corpus.reranker, self._positive, self._match_scores)

    @property
    def _of_equals(self) -> bool:
        """Whether the model learnt from pairs whose two sides are of one kind."""
        about = self._scorer.about
        return about.task.symmetric or bool(
            about.reading.queries and about.reading.queries.one_table
        )

    def _matches(
        self,
        corpus: IndexedCorpus,
        asked: Lookup,
        own_rows: Ints,
        top: int,
        candidates: int | None,
        show: Callable[[float], None] = lambda done: None,
    ) -> pd.DataFrame:
        count = corpus.reranker.finder.count if candidates is None else candidates
        if min(top, count) < 1:
            raise UserError("--top and --candidates must be at least 1.")
        # A query's own text stays a candidate where other rows hold copies of it.
        own, alone = corpus.documents[own_rows], own_rows >= 0
        if alone.any():
            alone &= np.bincount(corpus.documents + 1)[own + 1] == 1
        asked = replace(asked, ids=np.arange(len(asked.ids)).astype(str).astype(object))
        queries, parts = Queries(asked, np.where(alone, own, -1)), []
        for part in corpus.reranker.scored(queries, max(top, count), self._match_scores):
            parts.append(part)
            show(part["query"].max() + 1 if len(part) else 0)
        best = pd.concat(parts)
        rows = np.flatnonzero(np.isin(corpus.documents, best["document"]))
        best = best.merge(pd.DataFrame({"document": corpus.documents[rows], "row": rows}))
        best = best[best["row"] != own_rows[best["query"].to_numpy()]]
        best = (
            best.sort_values(["query", "score", "row"], ascending=[True, False, True])
            .groupby("query")
            .head(top)
        )
        table = _table(corpus.rows, best["row"].to_numpy(), best["score"].to_numpy())
        table.insert(0, "rank", best.groupby("query").cumcount().to_numpy() + 1)
        table.insert(0, "query", best["query"].to_numpy())
        return table

    def _own_rows(self, corpus: IndexedCorpus, queries: Lookup) -> Ints:
        """For each query that is itself a row of the corpus, that row; otherwise -1.

        It has the row's id and text, or the queries are all of the corpus's texts in any order.
        """
        nowhere = np.full(len(queries.ids), -1)
        if not self._of_equals:
            return nowhere
        kept = np.append(np.flatnonzero(corpus.documents >= 0), -1)
        ours, theirs = (
            pd.DataFrame({"id": table.ids.astype(str), "text": table.texts})
            for table in (corpus.rows.take(kept[:-1]), queries)
        )
        rows = kept[equal_rows(ours, theirs)]
        if (rows >= 0).all():
            return rows
        by_text = kept[equal_rows(ours[["text"]], theirs[["text"]])]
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


def _table(corpus: Lookup, rows: Ints, scores: Floats) -> pd.DataFrame:
    entities = {} if corpus.entities is None else {CLUSTER: corpus.entities[rows]}
    return pd.DataFrame(
        {"id": corpus.ids[rows], **entities, "text": corpus.texts[rows], "score": scores}
    )
