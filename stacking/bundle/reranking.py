"""A bundle at work on a corpus: its sources find candidates, and its model scores them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...competition.dataset.dataset import ENGLISH
from ...competition.dataset.form import SubmissionForm
from ...competition.dataset.records import Lookup
from ...competition.dataset.retrieval import Candidates, Matches, Queries, candidate_rows
from ...competition.dataset.rows import build_rows
from ...competition.dataset.schema import CONTEXT, Schema
from ...competition.inference.language import name_language
from ...competition.io.cells import spread
from ...competition.runtime.arrays import Floats, Ints, Strings
from ...competition.runtime.progress import muted
from ..candidates.corpus_index import CorpusIndex
from ..candidates.finder import Finder
from ..candidates.pool import Searcher
from ..candidates.strangers import familiarity
from .scorer import Scorer

PAIRS_AT_ONCE = 10_000


class Placed(NamedTuple):
    """Given pairs, with the rows that the model compares them with."""

    rows: pd.DataFrame
    own: Ints
    """For each pair, its row."""
    factors: Floats
    """For each pair, what its score is multiplied by."""


@dataclass(frozen=True)
class Reranker:
    scorer: Scorer
    corpus: Lookup
    stored: Path | None = None
    """The folder that holds the corpus's index, if one does."""
    vectors: Mapping[str, Floats] = field(default_factory=dict)
    """The corpus's, for the sources that know them already."""
    prepared: tuple[Finder, Searcher] | None = None

    def changed(self, scorer: Scorer, added: Lookup, gone: Ints) -> "Reranker":
        """With further documents, which are numbered on, and without some."""
        searcher = self.finder.after_change(self.searcher, added.texts.tolist(), gone)
        return Reranker(scorer, self.corpus.followed_by(added), prepared=(self.finder, searcher))

    @cached_property
    def finder(self) -> Finder:
        if self.prepared is not None:
            return self.prepared[0]
        if self.scorer.finder is not None:
            return self.scorer.finder
        if self.scorer.about.reading.anonymised:  # token ids have no spelling
            return Finder(sources=("bm25",))
        sample = self.corpus.texts[spread(len(self.corpus.ids), 500)].tolist()
        return Finder(english=name_language(sample) in ENGLISH)

    @cached_property
    def searcher(self) -> Searcher:
        if self.prepared is not None:
            return self.prepared[1]
        texts, finder, embedders = self.corpus.texts.tolist(), self.finder, self.scorer.embedders
        if self.stored is None:
            index = CorpusIndex.of(
                texts,
                finder.sources,
                english=finder.english,
                embedders=embedders,
                vectors=self.vectors,
            )
        else:
            index = CorpusIndex.load(self.stored, texts, embedders)
        return finder.in_corpus(index, texts)

    def as_queries(self, documents: Ints) -> Queries:
        """The corpus's own records, on the left side."""
        some, layout = self.corpus.take(documents), self.scorer.about.reading.records
        cells = {"left": some.texts} if layout is None else layout.on_the_left(some.cells)
        return Queries(replace(some, cells=cells), np.full(len(documents), -1))

    def candidates(
        self, queries: Queries, count: int
    ) -> Iterator[tuple[Ints, Queries, Candidates]]:
        """Part by part: some queries' places, those queries, and their candidates."""
        for rows, some in _parts(queries, PAIRS_AT_ONCE // count):
            yield rows, some, self._find(some, count)

    def scored(
        self, queries: Queries, count: int, score: Callable[[Floats], Floats]
    ) -> Iterator[pd.DataFrame]:
        """Part by part: the `query`, `document` and `score` of each query's `count` candidates.

        `score` makes one number of each prediction. No score depends on `count` or another query.
        """
        sizes = self._group_sizes(count)
        step = 1 if self.scorer.ensemble.is_collective else PAIRS_AT_ONCE // sizes[-1]
        for rows, some in _parts(queries, step):
            tables, lists = [], [self._find(some, size) for size in sizes]
            factors = familiarity(self.finder.learnt, lists[0])
            for found in lists:
                scores = score(self.predictions(some, found)) * factors[found.queries].to_numpy()
                tables.append(self.table(rows, found).assign(score=scores))
            first = pd.concat(tables).drop_duplicates(["query", "document"])
            yield first.groupby("query").head(count)

    def scores_of(self, pairs: pd.DataFrame) -> Floats:
        """What a search would give each pair, whatever the other pairs are."""
        parts = []
        for _, (rows, own, factors) in self.in_parts(pairs):
            with muted():  # that the tables lack these records is no surprise here
                parts.append(self.scorer.scores(rows)[own] * factors[:, None])
        return np.concatenate(parts)

    def in_parts(self, pairs: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, Placed]]:
        scorer = self.scorer
        step = 1 if scorer.ensemble.is_collective else max(PAIRS_AT_ONCE // self.finder.count, 1)
        for start in range(0, len(pairs), step):
            some = pairs.iloc[start : start + step]
            yield some, self.placed(some, alone=not scorer.compares_rows)

    def placed(
        self, pairs: pd.DataFrame, *, alone: bool, originals: Strings | None = None
    ) -> Placed:
        """Each pair among its query's candidates, or `alone` with what the sources make of it.

        A right text that the corpus lacks counts as if it alone were added. Made-up pairs take
        the places of their `originals`, as `Pairs` has those.
        """
        cells = {name: pairs[name].to_numpy(object) for name in self._record_columns}
        asked, texts = pd.factorize(cells["left"])
        found, wanted = self._find_with(texts, asked, cells["right"], originals)
        factors = familiarity(self.finder.learnt, found).to_numpy()
        is_own = found.documents == wanted[found.queries]
        kept, own = np.flatnonzero(is_own), np.arange(len(pairs))
        if not alone:  # pairs with the same list of candidates share it
            lists = np.split(found.documents, np.flatnonzero(np.diff(found.queries)) + 1)
            keys = [(int(query), one.tobytes()) for query, one in zip(asked, lists, strict=True)]
            firsts: dict[tuple[int, bytes], int] = {}
            first = np.array([*map(firsts.setdefault, keys, own.tolist())])
            place = kept - np.searchsorted(found.queries, own)
            kept = np.flatnonzero(first[found.queries] == found.queries)
            own = np.searchsorted(found.queries[kept], first) + place
        asking, others = found.queries[kept], np.flatnonzero(~is_own[kept])
        columns: dict[str, np.ndarray] = {name: column[asking] for name, column in cells.items()}
        for name, column in self.corpus.cells.items():
            columns[name][others] = column[found.documents[kept[others]]]
        signals = {CONTEXT + name: column[kept] for name, column in found.signals.items()}
        columns |= signals | {"group": asking.astype(str).astype(object)}
        return Placed(build_rows(Schema.with_columns(columns, signals), columns), own, factors)

    def table(self, rows: Ints, found: Candidates) -> pd.DataFrame:
        """`rows` are the queries' places. A candidate that is not `related` only fills a list."""
        related = np.any([found.signals[name] > 0 for name in self.searcher.index.sources], axis=0)
        return pd.DataFrame(
            {"query": rows[found.queries], "document": found.documents, "related": related}
        )

    def predictions(self, queries: Queries, found: Candidates) -> Floats:
        if not len(found.queries):
            return np.zeros((0, self.scorer.about.task.width), np.float32)
        rows = self.rows(queries, found)
        if "group" in rows:  # two queries with one text would otherwise be one group
            rows["group"] = found.queries.astype(str).astype(object)
        return self.scorer.scores(rows)

    def rows(
        self, queries: Queries, found: Candidates, form: SubmissionForm | None = None
    ) -> pd.DataFrame:
        """As the model reads them."""
        scorer = self.scorer
        if scorer.finder is not None:
            return candidate_rows(queries, self.corpus, found, form or SubmissionForm())
        if scorer.about.reading.records is None:
            texts = queries.table.texts[found.queries], self.corpus.texts[found.documents]
            return scorer.rows_of([*zip(*texts, strict=True)])
        cells = {name: column[found.queries] for name, column in queries.table.cells.items()}
        cells |= {name: column[found.documents] for name, column in self.corpus.cells.items()}
        return build_rows(scorer.about.reading.input_schema(), cells)

    def _find(self, queries: Queries, count: int) -> Candidates:
        texts, threads = queries.table.texts.tolist(), self.scorer.threads
        return self.finder.find(self.searcher, texts, queries.itself, count, threads)

    def _find_with(
        self, queries: Strings, asked: Ints, texts: Strings, originals: Strings | None
    ) -> tuple[Candidates, Ints]:
        """A list for each of the queries `asked` that holds its text, and that text's document."""
        (first, last), finder, searcher = self._places, self.finder, self.searcher
        about, hidden = self.scorer.about.reading.queries, None
        wanted, itself = np.array([last.get(text, -1) for text in texts]), np.full(len(texts), -1)
        if about and about.one_table:
            lefts = queries[asked] if originals is None else originals[:, 0]
            itself[:] = [first.get(text, -1) for text in lefts]
        if originals is not None:
            gone = np.array([last.get(text, -1) for text in originals[:, 1]])
            rows = np.flatnonzero((gone >= 0) & (gone != wanted))
            hidden = Matches(rows, gone[rows], np.ones(len(rows)))
        hosts = np.flatnonzero((wanted < 0) | (wanted == itself))
        wanted[hosts] = searcher.index.size + np.arange(len(hosts))
        encoded = {name: own[asked] for name, own in searcher.index.encode(list(queries)).items()}
        searcher = replace(searcher, index=searcher.index.with_guests(list(texts[hosts]), hosts))
        found = searcher.propose(encoded, itself, finder.count, self.scorer.threads, hidden, wanted)
        return found.best(finder.weights, finder.count, wanted), wanted

    @cached_property
    def _places(self) -> tuple[Mapping[str, int], Mapping[str, int]]:
        """By text, its first and its last document."""
        places = [*zip(self.corpus.texts.tolist(), range(len(self.corpus.ids)), strict=True)]
        return dict(places[::-1]), dict(places)

    @property
    def _record_columns(self) -> list[str]:
        layout = self.scorer.about.reading.records
        return ["left", "right", *(layout.columns if layout else ())]

    def _group_sizes(self, count: int) -> list[int]:
        """A model that compares candidates always meets its usual number of them first.

        Further ones get their scores in the first group that holds them: one of twice that
        number, then of four times, and so on.
        """
        scorer = self.scorer
        grouped = scorer.about.reading.input_schema().grouped
        if not (scorer.finder or grouped or scorer.ensemble.is_collective):
            return [count]
        sizes = [self.finder.count]
        while sizes[-1] < min(count, len(self.corpus.ids)):
            sizes.append(2 * sizes[-1])
        return sizes


def _parts(queries: Queries, step: int) -> Iterator[tuple[Ints, Queries]]:
    step = max(step, 1)
    for start in range(0, len(queries), step):
        rows = np.arange(start, min(start + step, len(queries)))
        yield rows, Queries(queries.table.take(rows), queries.itself[rows])
