"""Queries, a corpus and known matches: a competition whose pairs are yet to be found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..runtime.arrays import Floats, Ints, Strings
from ..runtime.digest import digest
from .form import KEY, SubmissionForm
from .records import Lookup
from .rows import build_rows
from .schema import CONTEXT, Schema

FUSION = "fusion"
"""The signal that sums up all sources."""
_STAND_INS = 10


@dataclass(frozen=True)
class Matches:
    queries: Ints
    documents: Ints
    """Places among the queries and in the corpus."""
    grades: Floats
    """All above 0."""

    def take(self, kept: np.ndarray) -> "Matches":
        return Matches(self.queries[kept], self.documents[kept], self.grades[kept])

    def places_among(self, queries: Ints, documents: Ints) -> Ints:
        """For each of these pairs, which match it is, or -1."""
        ours, theirs = (
            pd.Index((q.astype(np.int64) << 32) + d)
            for q, d in ((self.queries, self.documents), (queries, documents))
        )
        return np.asarray(ours.get_indexer(theirs))


@dataclass(frozen=True)
class Queries:
    table: Lookup
    itself: Ints
    """Where both sides are one table, each query's own place in it; else -1."""
    matches: Matches | None = None
    units: Strings | None = None
    """Queries with one name here stay in one fold."""

    def __len__(self) -> int:
        return len(self.itself)


@dataclass(frozen=True)
class Candidates:
    """Sorted by query."""

    queries: Ints
    documents: Ints
    signals: Mapping[str, Floats] = field(default_factory=dict)
    """What the sources make of each pair."""


@dataclass(frozen=True)
class Retrieval:
    queries: Mapping[str, Queries]
    """By split."""
    corpus: Lookup
    has_folds: bool = False
    """Whether the units are the user's own folds."""

    @cached_property
    def digest(self) -> str:
        """Of all that is learnt from."""
        train = self.queries["train"]
        return digest(self.corpus.digest, train.table.digest, train.itself, train.matches)

    def have_seen_matches(self, fold: Ints | None) -> np.ndarray:
        """The training queries that share a match with another `fold` or, without the folds, the
        validation queries that share one with training."""
        asked, known = (
            self.queries["valid" if fold is None else "train"],
            self.queries["train"].matches,
        )
        assert asked.matches is not None and known is not None
        if fold is None:
            seen = np.isin(asked.matches.documents, known.documents)
        else:
            seen = (
                pd.Series(fold[known.queries])
                .groupby(known.documents)
                .transform("nunique")
                .to_numpy()
                > 1
            )
        return np.isin(np.arange(len(asked)), asked.matches.queries[seen])

    def with_valid_in_train(self) -> "Retrieval":
        train, valid = self.queries["train"], self.queries["valid"]
        assert (
            train.matches and valid.matches and train.units is not None and valid.units is not None
        )
        moved = replace(valid.matches, queries=valid.matches.queries + len(train))
        matches = Matches(*map(np.append, vars(train.matches).values(), vars(moved).values()))
        ids = np.where(
            np.isin(valid.table.ids, train.table.ids), "valid:" + valid.table.ids, valid.table.ids
        )
        cells = {n: np.append(own, valid.table.cells[n]) for n, own in train.table.cells.items()}
        table = Lookup(train.table.name, np.append(train.table.ids, ids), cells)
        both = Queries(
            table,
            np.append(train.itself, valid.itself),
            matches,
            np.append(train.units, valid.units),
        )
        others = {name: one for name, one in self.queries.items() if name != "valid"}
        return replace(self, queries=others | {"train": both})

    def stand_ins(self, split: str) -> Candidates:
        """The matches and a few other documents, for checking a run before anything is searched."""
        queries, count = self.queries[split], min(_STAND_INS, len(self.corpus.ids))
        codes = ((np.arange(len(queries)) << 32)[:, None] + np.arange(count)).ravel()
        if matches := queries.matches:
            codes = np.union1d(codes, (matches.queries.astype(np.int64) << 32) + matches.documents)
        asking, documents = np.divmod(codes, 1 << 32)
        return Candidates(asking, documents, {FUSION: np.zeros(len(codes), np.float32)})


def candidate_rows(
    queries: Queries, corpus: Lookup, found: Candidates, form: SubmissionForm
) -> pd.DataFrame:
    """As `Dataset` describes them. Every query must have a candidate."""
    asking, offered = queries.table.ids[found.queries], corpus.ids[found.documents]
    cells: dict[str, np.ndarray] = {"group": asking}
    cells |= {name: column[found.queries] for name, column in queries.table.cells.items()}
    cells |= {name: column[found.documents] for name, column in corpus.cells.items()}
    cells |= {CONTEXT + name: column for name, column in found.signals.items()}
    more: dict[str, np.ndarray] = {KEY + form.keys[0]: asking, KEY + form.outputs[0]: offered}
    if matches := queries.matches:
        places = matches.places_among(found.queries, found.documents)
        cells["label"] = np.array(["0", "1"], object)[(places >= 0).astype(int)]
        missed = matches.take(~np.isin(np.arange(len(matches.grades)), places))
        lists = np.full(len(asking), "", object)
        firsts = np.searchsorted(found.queries, missed.queries)
        for row, grade in zip(firsts.tolist(), missed.grades.tolist(), strict=True):
            lists[row] += f" {grade}"
        more = {"grade": np.append(matches.grades, 0)[places], "missed": lists}
    if queries.units is not None:
        more["fold"] = queries.units[found.queries]
    rows = build_rows(Schema.with_columns(cells, [CONTEXT + n for n in found.signals]), cells)
    rows.insert(0, "id", asking + " " + offered)
    return rows.assign(**more)
