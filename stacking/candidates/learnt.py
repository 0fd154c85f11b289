"""The sources that learn from matches: a map between vectors, and similar queries' matches."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...competition.dataset.retrieval import Matches
from ...competition.runtime.arrays import Floats, Ints
from ...features.embeddings.distances import unit_rows
from ...features.primitives.nearest import Nearest, SparseIndex
from .sources import Encoding, SentenceVectors

VIEWS = ("characters", "vectors")
"""The sources in whose terms two queries are compared."""

_PENALTY = 1.0
_NEIGHBOURS = 30
_TEMPERATURE = 0.07
_MOST_MATCHES = 100
"""Of one neighbour."""


def fit_map(queries: Floats, documents: Floats, matches: Matches) -> Floats:
    """Ridge regression from a query's vector to its matches', drawn towards no change."""
    share = 1 / np.bincount(matches.queries)[matches.queries, None]
    asking, pull = queries[matches.queries].astype(np.float64), _PENALTY * np.eye(queries.shape[1])
    gram, moments = (
        (asking * share).T @ other + pull for other in (asking, documents[matches.documents])
    )
    return np.linalg.solve(gram, moments).astype(np.float32)


def mapped(queries: Floats, weights: Floats) -> Floats:
    return unit_rows(queries @ weights).astype(np.float32)


@dataclass(frozen=True)
class Neighbours:
    """Training queries, by view, and their matches in the corpus at hand."""

    known: Mapping[str, Encoding]
    matches: Matches
    size: int
    """Of the corpus."""

    @classmethod
    def of(cls, encodings: Mapping[str, Encoding], matches: Matches, size: int) -> "Neighbours":
        queries, places = np.unique(matches.queries, return_inverse=True)
        known = {view: encodings[view][queries] for view in VIEWS if view in encodings}
        return cls(known, Matches(places, matches.documents, matches.grades), size)

    def times_matched(self, documents: Ints) -> Ints:
        return np.asarray(self._times[documents.clip(max=self.size)])

    @cached_property
    def _times(self) -> Ints:
        """The last stands for the documents beyond the corpus."""
        return np.bincount(self.matches.documents, minlength=self.size + 1)

    def hubness(self, documents: Floats, threads: int) -> Floats:
        """Each document's cosine with the training query that is nearest to it.

        A document that is near many queries is seldom the match of one (Conneau et al., 2018).
        """
        return self._by_vectors.search(documents, 1, threads).scores[:, 0]

    def votes(self, queries: Mapping[str, Encoding], threads: int) -> dict[str, pd.DataFrame]:
        """By view, for a query and a document: the similarity of the nearest training query that
        it matches, and its share of the nearest ones' votes."""
        votes = {}
        for view in self.known:
            nearest = self._nearest(view, queries[view], threads)
            weights = np.exp((nearest.scores - nearest.scores[:, :1]) / _TEMPERATURE) * (
                nearest.documents >= 0
            )
            weights /= weights.sum(axis=1, keepdims=True).clip(min=1e-9)
            asking = np.repeat(np.arange(len(weights)), weights.shape[1])
            columns = {
                "query": asking,
                "neighbour": nearest.documents,
                "best": nearest.scores,
                "share": weights,
            }
            table = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
            groups = table.merge(self._listed, on="neighbour").groupby(["query", "document"])
            votes[view] = groups.agg({"best": "max", "share": "sum"}).reset_index()
        return votes

    @cached_property
    def _listed(self) -> pd.DataFrame:
        table = pd.DataFrame(
            {"neighbour": self.matches.queries, "document": self.matches.documents}
        )
        return table.groupby("neighbour").head(_MOST_MATCHES)

    @cached_property
    def _by_characters(self) -> SparseIndex:
        return SparseIndex(self.known["characters"])

    @cached_property
    def _by_vectors(self) -> SentenceVectors:
        return SentenceVectors({"vectors": self.known["vectors"]}, np.asarray)

    def _nearest(self, view: str, queries: Encoding, threads: int) -> Nearest:
        index = self._by_characters if view == "characters" else self._by_vectors
        return index.search(queries, _NEIGHBOURS, threads)
