"""A corpus that is ready to be searched. A change gives a new one, and leaves this one as it is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...competition.dataset.records import Lookup
from ...competition.runtime.arrays import Floats, Ints, Strings
from ...competition.runtime.compiled import FEW_ROWS
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import muted
from .reranking import Reranker
from .scorer import Scorer

MOST_CHANGED = 0.05
"""The share of rows that may come and go before the terms' weights are counted again."""


@dataclass(frozen=True)
class IndexedCorpus:
    rows: Lookup
    documents: Ints
    """For each row, its document, or -1 once it is removed. Copies are retrieved and scored as one
    document, so that they cannot crowd others out."""
    keys: Strings
    """For each row, what it shares with its copies."""
    reranker: Reranker
    changes: int = 0
    """How many rows came and went since it was built."""

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        rows: Lookup,
        stored: Path | None = None,
        vectors: Mapping[str, Floats] | None = None,
    ) -> "IndexedCorpus":
        """`vectors` are those of the rows by source, if they are known already."""
        keys = _keys(scorer, rows)
        if not any(keys):
            raise UserError("The corpus holds no text. Give a file with a text on each line.")
        # A stored index has its own order.
        order = _sorted_rows(rows, keys) if stored is None else np.arange(len(keys))
        if scorer.finder is None:
            order = order[keys[order] != ""]
        # For a retrieval model every document counts, as it did in training.
        documents = np.arange(len(order)) if scorer.finder else pd.factorize(keys[order])[0]
        first = order[np.unique(documents, return_index=True)[1]]
        own = {name: each[first] for name, each in (vectors or {}).items()}
        reranker = Reranker(scorer, _numbered(rows.take(first), 0), stored, own)
        with muted():  # the libraries load on first use
            for _, some, found in reranker.candidates(
                reranker.as_queries(np.arange(1)), FEW_ROWS + 1
            ):
                reranker.predictions(some, found)
        return cls(rows.take(order), documents, keys[order], reranker)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.documents >= 0))

    def rebuilt(self) -> "IndexedCorpus":
        """As if it had been built from the rows that it now has. No text is embedded again."""
        if not self.changes:
            return self
        kept, vectors = np.flatnonzero(self.documents >= 0), self.reranker.searcher.index.vectors()
        rows = self.rows.take(kept)
        own = {name: each[self.documents[kept]] for name, each in vectors.items()}
        return self.of(self.reranker.scorer.with_corpus(rows), rows, None, own)


class Editor:
    """Changes a corpus at a cost that follows the change. For one thread at a time."""

    def __init__(self, corpus: IndexedCorpus) -> None:
        self.corpus = corpus
        self.rows: dict[str, list[int]] = {}
        """By id."""
        for row, name in enumerate(map(str, corpus.rows.ids)):
            self.rows.setdefault(name, []).append(row)
        self._documents = dict(zip(corpus.keys, corpus.documents.tolist(), strict=True))
        self._copies = Counter(corpus.documents.tolist())
        self._texts = Counter(corpus.rows.texts.tolist())

    def change(self, added: Lookup, removed: Sequence[str]) -> "Editor":
        """Returns the editor of the new corpus. After an error, this one is as it was."""
        old, scorer = self.corpus, self.corpus.reranker.scorer
        added = added.take(kept_rows(scorer, added))
        keys = _keys(scorer, added)
        gone = np.array([row for name in removed for row in self.rows[name]], np.int64)
        if len(gone) == len(old) and not any(keys):
            raise UserError(
                "An index cannot be empty. Add the new rows before you remove the last."
            )
        documents, first = self._numbers(keys)
        copies, texts = Counter(documents.tolist()), Counter(added.texts.tolist())
        copies.subtract(old.documents[gone].tolist())
        texts.subtract(old.rows.texts[gone].tolist())
        dropped = [number for number, more in copies.items() if not self._copies[number] + more]
        new = np.flatnonzero([not self._texts[text] for text in added.texts])
        lost = [text for text, more in texts.items() if not self._texts[text] + more]
        reranker = old.reranker.changed(
            scorer.with_changes(added.take(new), lost),
            _numbered(added.take(first), len(old.reranker.corpus.ids)),
            np.array(dropped, np.int64),
        )
        corpus = IndexedCorpus(
            old.rows.followed_by(added),
            np.append(old.documents, documents),
            np.append(old.keys, keys),
            reranker,
            old.changes + len(keys) + len(gone),
        )
        corpus.documents[gone] = -1
        if corpus.changes > MOST_CHANGED * len(corpus):
            return Editor(corpus.rebuilt())
        self.corpus = corpus
        for name in removed:
            del self.rows[name]
        for row, name in enumerate(map(str, added.ids), len(old.documents)):
            self.rows.setdefault(name, []).append(row)
        self._documents.update(zip(keys, documents.tolist(), strict=True))
        self._copies.update(copies)
        self._texts.update(texts)
        return self

    def _numbers(self, keys: Strings) -> tuple[Ints, Ints]:
        """The documents of new rows, and the rows that bring a new one."""
        reranker, first, found = self.corpus.reranker, list[int](), dict[str, int]()
        documents = np.zeros(len(keys), np.int64)
        for row, key in enumerate(keys):
            number = found[key] if key in found else self._documents.get(key, -1)
            if reranker.scorer.finder or not (key in found or self._copies[number]):
                number = found[key] = len(reranker.corpus.ids) + len(first)
                first.append(row)
            documents[row] = number
        return documents, np.array(first, np.int64)


def kept_rows(scorer: Scorer, rows: Lookup) -> Ints:
    """Those that an index takes. Only for a retrieval model does a blank one count."""
    return np.arange(len(rows.ids)) if scorer.finder else np.flatnonzero(_keys(scorer, rows) != "")


def _keys(scorer: Scorer, rows: Lookup) -> Strings:
    return np.array([*map(scorer.tokenizer.normalise, rows.texts)], object)


def _numbered(rows: Lookup, start: int) -> Lookup:
    return replace(rows, ids=np.arange(start, start + len(rows.ids)).astype(str).astype(object))


def _sorted_rows(corpus: Lookup, clean: Strings) -> Ints:
    """By content, so that no tie is settled by the order of the file. Copies go by their ids."""
    ids = [*map(str, corpus.ids)]
    keys = [*zip(clean, *corpus.cells.values(), map(len, ids), ids, strict=True)]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__))
