"""Queries, a corpus and known matches: a competition whose pairs are yet to be found."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..runtime.arrays import Bools, Floats, Ints, Strings
from ..runtime.digest import digest
from .form import KEY, SubmissionForm
from .records import Lookup
from .rows import build_rows
from .schema import CONTEXT, Schema

FUSION = "fusion"
"""The signal that sums up all sources."""
_FEWEST_WITHOUT_MATCH = 10


@dataclass(frozen=True)
class Matches:
    queries: Ints
    documents: Ints
    """Places among the queries and in the corpus."""
    grades: Floats
    """All above 0."""

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(*map(np.append, vars(self).values(), vars(other).values()))

    def distinct(self) -> "Matches":
        """In order. Of a pair that is listed twice, the higher grade counts."""
        best = pd.Series(self.grades).groupby([self.queries, self.documents]).max()
        queries, documents = (best.index.get_level_values(n).to_numpy(np.int64) for n in range(2))
        return Matches(queries, documents, best.to_numpy(float))

    def of_queries(self, rows: Ints) -> "Matches":
        """Those of the sorted queries `rows`, numbered as they stand there."""
        own = self.take(np.isin(self.queries, rows))
        return replace(own, queries=np.searchsorted(rows, own.queries))

    def take(self, kept: np.ndarray | slice) -> "Matches":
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
    rejected: Matches | None = None
    """The pairs that were judged not to match. All other pairs are unjudged."""
    complete: Bools | None = None
    """The queries of which the file lists every match, or says that they have none."""

    @classmethod
    def of(cls, table: Lookup, home: Lookup | None, *, by_text: bool = False) -> "Queries":
        """`home` is the corpus, if they are its own documents."""
        nowhere = np.full(len(table.ids), -1)
        return cls(table, nowhere if home is None else table.rows_in(home, by_text=by_text))

    def __len__(self) -> int:
        return len(self.itself)

    def followed_by(self, other: "Queries", split: str) -> "Queries":
        """Both are labelled. An id that both have gets the other's `split` before it."""
        assert self.matches and other.matches and self.rejected and other.rejected
        assert self.units is not None and other.units is not None
        assert self.complete is not None and other.complete is not None
        matches, rejected = (
            ours + replace(theirs, queries=theirs.queries + len(self))
            for ours, theirs in ((self.matches, other.matches), (self.rejected, other.rejected))
        )
        ids = other.table.ids
        ids = np.where(np.isin(ids, self.table.ids), f"{split}:" + ids, ids)
        return Queries(
            self.table.followed_by(replace(other.table, ids=ids)),
            np.append(self.itself, other.itself),
            matches,
            np.append(self.units, other.units),
            rejected,
            np.append(self.complete, other.complete),
        )


@dataclass(frozen=True)
class Completion:
    """What is added to labels that leave pairs unjudged, or say nothing of rows without a match.

    Queries without a match are added, and numbered after the labelled ones.
    """

    added: Lookup
    anchors: Ints
    """For each added query, the labelled one whose fold it shares."""
    hidden: Matches
    """The documents that were hidden from added queries."""
    matches: Bools
    weights: Floats
    counts: Floats
    unjudged: Bools
    """For each candidate: whether it is known or guessed to match, its weight in training and in
    a score, and whether the file leaves it open."""


@dataclass(frozen=True)
class Candidates:
    """Sorted by query."""

    queries: Ints
    documents: Ints
    signals: Mapping[str, Floats] = field(default_factory=dict)
    """What the sources make of each pair."""
    completion: Completion | None = None


@dataclass(frozen=True)
class Retrieval:
    queries: Mapping[str, Queries]
    """By split."""
    corpus: Lookup
    has_folds: bool = False
    """Whether the units are the user's own folds."""
    unlabelled: Lookup | None = None
    """The rows of the left table that no labelled file names."""
    one_table: bool = False
    by_text: bool = False
    """Whether only its text tells which row of that table a query is."""
    train_only: range = range(0)
    """The training queries that come from outside, and are in no fold."""

    def queries_of(self, table: Lookup) -> Queries:
        return Queries.of(table, self.corpus if self.one_table else None, by_text=self.by_text)

    @property
    def lacks_rows_without_match(self) -> bool:
        """Whether the training labels name too few to learn the answer "none" from."""
        train = self.queries["train"]
        assert train.matches is not None and train.complete is not None
        without = np.delete(train.complete, train.matches.queries).sum()
        return bool(without < max(_FEWEST_WITHOUT_MATCH, len(train) / 50))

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
        both = self.queries["train"].followed_by(self.queries["valid"], "valid")
        others = {name: one for name, one in self.queries.items() if name != "valid"}
        return replace(self, queries=others | {"train": both})


def candidate_rows(
    queries: Queries, corpus: Lookup, found: Candidates, form: SubmissionForm
) -> pd.DataFrame:
    """As `Dataset` describes them. Every query must have a candidate."""
    table, anchors, completion = queries.table, np.arange(len(queries)), found.completion
    if completion:
        table, anchors = table.followed_by(completion.added), np.append(anchors, completion.anchors)
    asking, offered = table.ids[found.queries], corpus.ids[found.documents]
    cells: dict[str, np.ndarray] = {"group": asking}
    cells |= {name: column[found.queries] for name, column in table.cells.items()}
    cells |= {name: column[found.documents] for name, column in corpus.cells.items()}
    cells |= {CONTEXT + name: column for name, column in found.signals.items()}
    more: dict[str, np.ndarray] = {KEY + form.keys[0]: asking, KEY + form.outputs[0]: offered}
    if matches := queries.matches:
        more = _graded(matches, found)
        cells["label"] = np.array(["0", "1"], object)[(more["grade"] > 0).astype(int)]
    if completion:
        hidden = np.full(len(anchors), "", object)
        texts = pd.Series(corpus.texts[completion.hidden.documents], dtype=object)
        lists = texts.groupby(completion.hidden.queries).agg(list)
        hidden[lists.index.to_numpy(np.int64)] = [*map(json.dumps, lists)]
        cells |= {"hidden": hidden[found.queries], "weight": completion.weights}
        more |= {"query": anchors[found.queries], "unjudged": completion.unjudged}
        more |= {"count": completion.counts, "scored": completion.counts > 0}
    if queries.units is not None:
        more["fold"] = queries.units[anchors[found.queries]]
    rows = build_rows(Schema.with_columns(cells, [CONTEXT + n for n in found.signals]), cells)
    rows.insert(0, "id", asking + " " + offered)
    return rows.assign(**more)


def _graded(matches: Matches, found: Candidates) -> dict[str, np.ndarray]:
    """The columns `grade` and `missed`."""
    places = matches.places_among(found.queries, found.documents)
    missed = matches.take(~np.isin(np.arange(len(matches.grades)), places))
    lists = np.full(len(places), "", object)
    firsts = np.searchsorted(found.queries, missed.queries)
    for row, grade in zip(firsts.tolist(), missed.grades.tolist(), strict=True):
        lists[row] += f" {grade}"
    grades = np.append(matches.grades, 0)[places]
    if found.completion:
        grades[found.completion.matches & (places < 0)] = matches.grades.min()
    return {"grade": grades, "missed": lists}
