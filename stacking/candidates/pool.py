"""What all sources propose for some queries, each pair scored by every source."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...competition.dataset.retrieval import FUSION, Candidates, Matches
from ...competition.runtime.arrays import Bools, Floats, Ints
from ...features.primitives.nearest import Nearest, best_of
from .corpus_index import CorpusIndex
from .learnt import Neighbours, mapped
from .sources import Encoding

DEPTH = 60
"""How many documents each source proposes, unless more candidates are wanted."""
UNTRAINED = {"bm25_z": 1.0, "characters_z": 0.5, "vectors_z": 1.2}
"""The weights of the fusion that has seen no label."""
_WITH_NEIGHBOURS = "_neighbours_"
"""In the name of a term of the fusion that is no column of the candidates."""
_HUBNESS_SCALE = 20
"""It makes a cosine vary about as much as a z-score, so that one penalty suits both."""


@dataclass(frozen=True)
class Searcher:
    """A corpus's sources, and those of the learnt ones that are in use."""

    index: CorpusIndex
    map: Floats | None = None
    neighbours: Neighbours | None = None

    def propose(
        self,
        queries: Mapping[str, Encoding],
        itself: Ints,
        count: int,
        threads: int,
        hidden: Matches | None = None,
        wanted: Ints | None = None,
    ) -> "Proposals":
        """At least `count` for each query, if the corpus has them, and its `wanted` document.

        The search goes as if the corpus lacked the query `itself`, and its `hidden` documents.
        """
        depth, sources = max(count, DEPTH), dict(self.index.sources)
        barred = _codes(itself[:, None]).ravel()
        spare = 1
        if hidden is not None:
            barred = np.append(barred, (hidden.queries.astype(np.int64) << 32) + hidden.documents)
            spare += int(np.bincount(hidden.queries, minlength=1).max())
        barred = barred[barred >= 0]
        if self.map is not None:
            sources["map"], queries = (
                sources["vectors"],
                {**queries, "map": mapped(queries["vectors"], self.map)},
            )
        tops = {
            name: _without(source.search(queries[name], depth + spare, threads), barred, depth)
            for name, source in sources.items()
        }
        votes = self.neighbours.votes(queries, threads) if self.neighbours else {}
        if votes:
            total = (
                pd.concat(votes.values())
                .groupby(["query", "document"])["share"]
                .sum()
                .reset_index()
            )
            asking, documents, shares = (total[name].to_numpy() for name in total)
            best = best_of(asking, documents, shares, len(itself), depth + spare)
            tops["neighbours"] = _without(best, barred, depth)
        places = {name: _codes(top.documents) for name, top in tops.items()}
        codes = np.unique(np.concatenate([own[own >= 0] for own in places.values()]))
        padding = self._padding(codes, len(itself), count, spare)
        codes = np.union1d(codes, np.setdiff1d(padding, barred))
        if wanted is not None:
            codes = np.union1d(codes, _codes(wanted[:, None]))
        asking, documents = np.divmod(codes, 1 << 32)
        signals: dict[str, Floats] = {}
        for name, source in sources.items():
            signals |= _beside_the_top(
                name, source.scores(queries[name], asking, documents), tops[name].scores, asking
            )
        for view, table in votes.items():
            rows = pd.Index(
                (table["query"].to_numpy() << 32) + table["document"].to_numpy()
            ).get_indexer(pd.Index(codes))
            signals |= {
                f"neighbours_{view}_{what}": np.append(table[what], 0)[rows]
                for what in ("best", "share")
            }
        if self.neighbours:
            times = self.neighbours.times_matched(documents)
            signals |= {
                "neighbours_matched": 1.0 * (times > 0),
                "neighbours_times": np.log1p(times),
            }
            # A source says more of a document that no training query matched.
            signals |= {f"{n}{_WITH_NEIGHBOURS}z": signals[f"{n}_z"] * (times > 0) for n in sources}
            if "vectors" in self.neighbours.known:
                distinct, rows = np.unique(documents, return_inverse=True)
                hubness = self.neighbours.hubness(sources["vectors"].vectors_of(distinct), threads)
                signals[f"vectors{_WITH_NEIGHBOURS}hubness_z"] = _HUBNESS_SCALE * hubness[rows]
        ranks = {name: _ranks(own, codes) for name, own in places.items()}
        return Proposals(
            asking, documents, ranks, {n: s.astype(np.float32) for n, s in signals.items()}
        )

    def _padding(self, codes: Ints, queries: int, count: int, spare: int) -> Ints:
        """The corpus's first documents, for the queries that share something with too few."""
        short = np.flatnonzero(np.bincount(codes >> 32, minlength=queries) < count)
        return ((short << 32)[:, None] + self.index.first_documents(count + spare)).ravel()


@dataclass(frozen=True)
class Proposals:
    """Sorted by query."""

    queries: Ints
    documents: Ints
    ranks: Mapping[str, Floats]
    """By source, from 1; infinite where it did not propose the pair."""
    signals: Mapping[str, Floats]
    """Each name starts with that of its source."""

    @classmethod
    def joined(cls, parts: Sequence["Proposals"], places: Sequence[Ints]) -> "Proposals":
        """`places` holds each part's queries' numbers in the whole."""
        queries = np.concatenate(
            [own[part.queries] for part, own in zip(parts, places, strict=True)]
        )
        ranks = {
            name: np.concatenate([part.ranks[name] for part in parts]) for name in parts[0].ranks
        }
        signals = {
            name: np.concatenate([part.signals[name] for part in parts])
            for name in parts[0].signals
        }
        whole = cls(queries, np.concatenate([part.documents for part in parts]), ranks, signals)
        return whole.take(np.argsort(queries, kind="stable"))

    def take(self, rows: Ints | Bools) -> "Proposals":
        ranks, signals = (
            {n: c[rows] for n, c in own.items()} for own in (self.ranks, self.signals)
        )
        return Proposals(self.queries[rows], self.documents[rows], ranks, signals)

    def proposed_by(self, sources: Collection[str]) -> Bools:
        return np.asarray(np.any([np.isfinite(self.ranks[name]) for name in sources], axis=0))

    def fused(self, weights: Mapping[str, float]) -> Floats:
        return np.asarray(
            sum(w * self.signals[n].astype(float) for n, w in weights.items() if n in self.signals)
        )

    def places(self, scores: Floats) -> Ints:
        """Within each query, from 0."""
        order = np.lexsort((self.documents, -scores, self.queries))
        return np.asarray(np.argsort(order) - np.searchsorted(self.queries, self.queries))

    def best(
        self, weights: Mapping[str, float], count: int, wanted: Ints | None = None
    ) -> Candidates:
        """Each query's `count` best by the fusion, the best first.

        A `wanted` document that is not among them takes the place of the last.
        """
        fused = self.fused(weights)
        places = self.places(fused)
        order = places
        if wanted is not None:
            is_wanted = self.documents == wanted[self.queries]
            order = self.places(np.where(is_wanted, np.inf, fused))
        rows = np.flatnonzero(order < count)
        rows = rows[np.lexsort((places[rows], self.queries[rows]))]
        kept, fused = self.take(rows), fused[rows]
        gaps = fused - fused[np.searchsorted(kept.queries, kept.queries)]
        share = gaps - np.log(np.bincount(kept.queries, np.exp(gaps))[kept.queries])
        signals = {
            FUSION: share,
            "fused": fused,
            "fused_rank": np.log1p(places[rows]),
            **{name: own for name, own in kept.signals.items() if _WITH_NEIGHBOURS not in name},
        }
        signals |= {
            f"{name}_rank": np.log(rank.clip(max=2 * DEPTH)) for name, rank in kept.ranks.items()
        }
        return Candidates(
            kept.queries, kept.documents, {n: s.astype(np.float32) for n, s in signals.items()}
        )


def _without(found: Nearest, barred: Ints, depth: int) -> Nearest:
    """The first `depth` pairs of each query whose codes are not `barred`."""
    order = np.argsort(np.isin(_codes(found.documents), barred), axis=1, kind="stable")[:, :depth]
    return Nearest(
        np.take_along_axis(found.documents, order, 1), np.take_along_axis(found.scores, order, 1)
    )


def _codes(documents: Ints) -> Ints:
    return np.where(documents >= 0, (np.arange(len(documents)) << 32)[:, None] + documents, -1)


def _ranks(places: Ints, codes: Ints) -> Floats:
    ranks, (queries, at) = np.full(len(codes), np.inf, np.float32), np.nonzero(places >= 0)
    ranks[np.searchsorted(codes, places[queries, at])] = at + 1
    return ranks


def _beside_the_top(name: str, scores: Floats, top: Floats, asking: Ints) -> dict[str, Floats]:
    """A score means little across queries, so it is measured against the query's best ones."""
    top = top[:, :DEPTH]
    spread = (top.std(axis=1) + 0.02 * abs(top[:, 0]) + 1e-6)[asking]
    z = (scores - top.mean(axis=1)[asking]) / spread
    return {name: scores, f"{name}_z": z.clip(min=-8), f"{name}_gap": scores - top[asking, 0]}
