"""A bundle at work on a corpus: its sources find candidates, and its model scores them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ...competition.dataset.dataset import ENGLISH
from ...competition.dataset.form import SubmissionForm
from ...competition.dataset.records import Lookup
from ...competition.dataset.retrieval import Candidates, Queries, candidate_rows
from ...competition.dataset.rows import build_rows
from ...competition.readers.formats.cells import spread
from ...competition.readers.inference.language import name_language
from ...competition.runtime.arrays import Ints
from ..search.corpus_index import CorpusIndex
from ..search.finder import Finder
from ..search.pool import Searcher
from .scorer import Scorer

_PAIRS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Reranker:
    scorer: Scorer
    corpus: Lookup
    stored: Path | None = None
    """The folder that holds the corpus's index, if one does."""

    @cached_property
    def finder(self) -> Finder:
        if self.scorer.finder is not None:
            return self.scorer.finder
        if self.scorer.about.reading.anonymised:  # token ids have no spelling
            return Finder(sources=("bm25",))
        sample = self.corpus.texts[spread(len(self.corpus.ids), 500)].tolist()
        return Finder(english=name_language(sample) in ENGLISH)

    @cached_property
    def searcher(self) -> Searcher:
        texts, finder, embedder = self.corpus.texts.tolist(), self.finder, self.scorer.embedder
        if self.stored is None:
            index = CorpusIndex.of(texts, finder.sources, english=finder.english, embedder=embedder)
        else:
            index = CorpusIndex.load(self.stored, len(texts), embedder)
        return finder.in_corpus(index, texts)

    def candidates(
        self, queries: Queries, count: int
    ) -> Iterator[tuple[Ints, Queries, Candidates]]:
        """Part by part: some queries' places, those queries, and their candidates."""
        step = max(_PAIRS_AT_ONCE // count, 1)
        for start in range(0, len(queries), step):
            rows = np.arange(start, min(start + step, len(queries)))
            some = Queries(queries.table.take(rows), queries.itself[rows])
            inputs = (
                self.searcher,
                some.table.texts.tolist(),
                some.itself,
                count,
                self.scorer.threads,
            )
            yield rows, some, self.finder.find(*inputs)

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
