"""Choosing on the folds: which sources to use, their weights, and how many candidates to keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from ...competition.dataset.retrieval import Matches
from ...competition.runtime.arrays import Bools, Floats, Ints
from .pool import UNTRAINED, Proposals
from .sources import TUNED

LEARNT = ("map", "neighbours", TUNED)
"""In the order in which they are tried, so that the dearest must add to the others."""

Weights = dict[str, float]

_COUNTS = (5, 10, 20, 30, 50)
_PENALTY = 3.0
_STANDARD_ERRORS = 1.5
"""By how many a step must gain. Several are tried, so one would let too many through by chance.

`tuned` only has to gain: it was asked for, and its training is paid for by now.
"""


class FusionPlan(BaseModel):
    sources: list[str]
    weights: Weights
    fold_weights: list[Weights]
    """For each fold's queries, from the other folds."""
    count: int
    recall: dict[str, float]
    """At `count`, of each source that was tried and of the fusion."""
    untrained: bool
    """Whether the weights are those that need no label."""

    def describe(self) -> str:
        recall = ", ".join(
            f"{name} {value:.3f}"
            + (" (no gain, left out)" if name not in (*self.sources, "all") else "")
            for name, value in self.recall.items()
        )
        return f"Candidates: {self.count} a query. Their recall on the folds: {recall}."


@dataclass(frozen=True)
class Trials:
    """The proposals for some training queries, each made without its own fold's matches."""

    proposals: Proposals
    matches: Matches
    fold: Ints
    """For each query."""
    folds: int

    def plan(self, *, forced: bool, fewest: int, count: int | None, enough: float) -> FusionPlan:
        """With `forced`, every source stays. More candidates must add `enough` to the recall."""
        tried = sorted(self.proposals.ranks, key=lambda name: name == TUNED)
        sources = [name for name in tried if name not in LEARNT or forced]
        untrained = not set(sources) & set(LEARNT)
        weights = [dict(UNTRAINED)] * self.folds if untrained else self._cross_fitted(sources)
        for more in [list[str]()] * untrained + [[name] for name in tried if name not in sources]:
            rival = self._cross_fitted(sources + more)
            gains = self._precisions(sources + more, rival) - self._precisions(sources, weights)
            doubt = _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5
            if gains.mean() > (0 if TUNED in more else doubt):
                sources, weights, untrained = sources + more, rival, False
        places = self._places(sources, weights)
        if count is None:
            counts = [fewest, *(one for one in _COUNTS if one > fewest)]
            most = self._recall(places < counts[-1])
            count = next(one for one in counts if most - self._recall(places < one) <= enough)
        recall = {name: self._recall(self.proposals.ranks[name] <= count) for name in tried}
        return FusionPlan(
            sources=sources,
            weights=weights[0] if untrained else self._fit(sources, np.ones(len(places), bool)),
            fold_weights=weights,
            count=count,
            recall=recall | {"all": self._recall(places < count)},
            untrained=untrained,
        )

    @property
    def _right(self) -> Bools:
        return self.matches.places_among(self.proposals.queries, self.proposals.documents) >= 0

    def _cross_fitted(self, sources: Sequence[str]) -> list[Weights]:
        return [
            self._fit(sources, self.fold[self.proposals.queries] != fold)
            for fold in range(self.folds)
        ]

    def _fit(self, sources: Sequence[str], among: Bools) -> Weights:
        """A softmax over each query's proposals, drawn towards the untrained weights."""
        from scipy.optimize import minimize

        proposals, right = self.proposals, self._right
        kept = among & proposals.proposed_by(sources)
        kept &= np.isin(proposals.queries, proposals.queries[kept & right])
        lacking = set(LEARNT) - set(sources)
        names = [
            n
            for n in proposals.signals
            if n.split("_")[0] in sources
            and lacking.isdisjoint(n.split("_"))
            and (n.endswith("_z") or n.startswith("neighbours"))
        ]
        values = np.column_stack([proposals.signals[name][kept] for name in names]).astype(float)
        query, start = (
            np.unique(proposals.queries[kept], return_inverse=True)[1],
            np.array([UNTRAINED.get(n, 0.0) for n in names]),
        )
        wanted = right[kept] / np.bincount(query, right[kept])[query]
        penalty = np.array([_PENALTY if name.endswith("_z") else _PENALTY / 10 for name in names])

        def loss(weights: Floats) -> tuple[float, Floats]:
            margins = (values @ weights).clip(-300, 300)
            logs = margins - np.log(np.bincount(query, np.exp(margins))[query])
            pull = penalty * (weights - start)
            return pull @ (weights - start) / 2 - wanted @ logs, pull + (
                np.exp(logs) - wanted
            ) @ values

        found = (
            minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
            if len(query)
            else start
        )
        return dict(zip(names, found.tolist(), strict=True))

    def _places(self, sources: Sequence[str], weights: Sequence[Mapping[str, float]]) -> Floats:
        proposals, fold = self.proposals, self.fold[self.proposals.queries]
        fused = np.select([fold == n for n in range(self.folds)], [*map(proposals.fused, weights)])
        proposed = proposals.proposed_by(sources)
        return np.where(proposed, proposals.places(np.where(proposed, fused, -np.inf)), np.inf)

    def _precisions(self, sources: Sequence[str], weights: Sequence[Mapping[str, float]]) -> Floats:
        """The average precision of each query that has matches."""
        right = self._right
        queries, places = self.proposals.queries[right], self._places(sources, weights)[right]
        places = places[np.lexsort((places, queries))]
        hits = np.arange(len(queries)) - np.searchsorted(queries, queries) + 1
        return self._per_query(queries, hits / (places + 1))

    def _recall(self, found: Bools) -> float:
        return float(self._per_query(self.proposals.queries[found & self._right], None).mean())

    def _per_query(self, queries: Ints, values: Floats | None) -> Floats:
        matches = np.bincount(self.matches.queries, minlength=len(self.fold))
        return np.asarray(
            np.bincount(queries, values, len(self.fold))[matches > 0] / matches[matches > 0]
        )
