"""All that finds candidates for new queries in any corpus, as a bundle holds it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.retrieval import Candidates, Matches
from ...competition.runtime.arrays import Ints
from ...competition.runtime.digest import digest_number
from ...competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ...competition.runtime.packed import pack, unpack
from .corpus_index import CorpusIndex
from .learnt import VIEWS, Neighbours
from .pool import UNTRAINED, Searcher
from .sources import Encoding

QUERIES_PER_PART = 1000
RETRIEVER = "tuned."
_ABOUT, _LEARNT = "finder.json", "learnt.safetensors"


@dataclass(frozen=True)
class Finder:
    """By default, that of a model which learnt from given pairs."""

    sources: Sequence[str] = ("bm25", "characters")
    weights: Mapping[str, float] = field(default_factory=UNTRAINED.copy)
    count: int = 50
    english: bool = False
    learnt: Mapping[str, Any] = field(default_factory=dict)
    """The map and the retriever's weights; and for `neighbours`, the training queries and hashes
    of their matches' texts."""

    @property
    def retriever(self) -> dict[str, Any]:
        """The weights of the source `tuned`, if it is in use."""
        own = [name for name in self.learnt if name.startswith(RETRIEVER)]
        return {name.removeprefix(RETRIEVER): self.learnt[name] for name in own}

    @property
    def lacks_queries(self) -> bool:
        return "neighbours" in self.sources and "queries.bytes" not in self.learnt

    def without_data(self) -> "Finder":
        """With digests in place of the training queries and their vectors."""
        if "neighbours" not in self.sources:
            return self
        learnt = {name: own for name, own in self.learnt.items() if name != "vectors"}
        queries = unpack(learnt.pop("queries.bytes"), learnt.pop("queries.offsets"))
        return replace(self, learnt=learnt | {"digests": np.array([*map(digest_number, queries)])})

    def with_queries(self, texts: Iterable[str]) -> "Finder":
        """It still `lacks_queries`, unless all of them are among `texts`."""
        if not self.lacks_queries:
            return self
        given, wanted = (
            {digest_number(text): text for text in texts},
            self.learnt["digests"].tolist(),
        )
        if not given.keys() >= set(wanted):
            return self
        packed = zip(
            ("queries.bytes", "queries.offsets"), pack([given[n] for n in wanted]), strict=True
        )
        return replace(self, learnt={**self.learnt, **dict(packed)})

    def in_corpus(self, index: CorpusIndex, texts: Sequence[str]) -> Searcher:
        """A known match counts wherever a corpus has its very text."""
        learnt, neighbours = self.learnt, None
        if "neighbours" in self.sources:
            queries = list(unpack(learnt["queries.bytes"], learnt["queries.offsets"]))
            known: dict[str, Encoding] = (
                {"vectors": learnt["vectors"]} if "vectors" in learnt else {}
            )
            for view in VIEWS:
                if view in index.sources and view not in known:
                    known[view] = index.sources[view].encode(queries)
            neighbours = Neighbours(known, self._matches_among(texts, 0), index.size)
        return Searcher(index, learnt.get("map"), neighbours)

    def after_change(self, searcher: Searcher, texts: Sequence[str], gone: Ints) -> Searcher:
        """With these further documents, and without some."""
        index, neighbours = searcher.index.changed(texts, gone), searcher.neighbours
        if neighbours is not None:
            kept = neighbours.matches.take(~np.isin(neighbours.matches.documents, gone))
            matches = kept + self._matches_among(texts, searcher.index.size)
            neighbours = Neighbours(neighbours.known, matches, index.size)
        return Searcher(index, searcher.map, neighbours)

    def _matches_among(self, texts: Sequence[str], start: int) -> Matches:
        ours = pd.DataFrame({"query": self.learnt["asking"], "text": self.learnt["matches"]})
        both = ours.merge(pd.DataFrame({"text": _hashes(texts)}).reset_index()).drop_duplicates()
        return Matches(
            both["query"].to_numpy(), start + both["index"].to_numpy(), np.ones(len(both))
        )

    def find(
        self, searcher: Searcher, queries: Sequence[str], itself: Ints, count: int, threads: int
    ) -> Candidates:
        found = searcher.propose(searcher.index.encode(queries), itself, count, threads)
        return found.best(self.weights, count)

    def save(self, folder: Path) -> None:
        write_json(
            folder / _ABOUT, {key: value for key, value in vars(self).items() if key != "learnt"}
        )
        write_arrays(folder / _LEARNT, self.learnt)

    @classmethod
    def load(cls, folder: Path) -> "Finder":
        return cls(**read_json(folder / _ABOUT), learnt=read_arrays(folder / _LEARNT))


def known_matches(
    queries: Sequence[str], encodings: Mapping[str, Encoding], matches: Matches, corpus: np.ndarray
) -> dict[str, Any]:
    """What `Finder.learnt` holds for `neighbours`."""
    asking, places = np.unique(matches.queries, return_inverse=True)
    known: dict[str, Any] = {
        "asking": places,
        "matches": _hashes(corpus.tolist())[matches.documents],
    }
    known["queries.bytes"], known["queries.offsets"] = pack([queries[at] for at in asking.tolist()])
    return known | ({"vectors": encodings["vectors"][asking]} if "vectors" in encodings else {})


def _hashes(texts: Sequence[str]) -> Ints:
    """Copies of a text are documents of their own, told apart by their order."""
    hashes = pd.util.hash_array(np.array(texts, object), categorize=False).view(np.int64)
    return np.asarray(hashes + pd.Series(hashes).groupby(hashes).cumcount().to_numpy())
