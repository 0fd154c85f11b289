"""A labelled split's candidates on their way to training rows: guesses, and queries added."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...competition.dataset.records import Lookup
from ...competition.dataset.retrieval import Candidates, Completion, Matches, Queries
from ...competition.io.cells import spread
from ...competition.runtime.arrays import Bools, Floats, Ints
from .agreement import agreement
from .unjudged import Guesser

MOST_QUERIES = 2000
"""That any estimate draws on."""

_MOST_HIDDEN = 100
_RAREST, _COMMONEST = 0.02, 0.98
"""The share of rows without a match. No threshold may count on there being none of a kind."""
_RARE, _WEIGHT_IF_RARE = 0.1, 0.15
_LEAST_FOR_COPIES = 0.2


@dataclass(frozen=True)
class LabelledCandidates:
    """Two kinds of added query show what having no match looks like.

    A copy of a labelled query is searched for with its matches hidden. A look-alike is an
    unlabelled row whose best candidate is known to match another row.
    """

    queries: Queries
    corpus: Lookup
    found: Candidates
    completion: Completion
    """Its counts are 1 for each pair that can be scored."""
    guessed: bool
    is_look_alike: Bools
    """For each added query."""

    @classmethod
    def of(
        cls,
        queries: Queries,
        corpus: Lookup,
        found: Candidates,
        guesser: Guesser | None,
        *,
        incomplete: bool,
    ) -> "LabelledCandidates":
        """Unless the lists are `incomplete`, a query with a known match has no further one."""
        assert queries.matches and queries.rejected and queries.complete is not None
        matches, rejected = (
            own.places_among(found.queries, found.documents) >= 0
            for own in (queries.matches, queries.rejected)
        )
        answered = queries.complete[found.queries] | np.isin(found.queries, queries.matches.queries)
        unjudged = ~(matches | rejected | queries.complete[found.queries])
        guessed, weights = unjudged & (incomplete | ~answered), np.ones(len(matches))
        if guesser and guessed.any():
            values = agreement(
                queries.table, corpus, found.queries[guessed], found.documents[guessed]
            )
            matches[guessed], weights[guessed] = guesser.guess(values)
        none = np.zeros(0, np.int64)
        added = queries.table.take(none), none, queries.matches.take(none)
        completion = Completion(*added, matches, weights, 1.0 * answered, unjudged)
        return cls(queries, corpus, found, completion, bool(guessed.any()), none > 0)

    @property
    def table(self) -> Lookup:
        """Of the queries, the added ones included. The next three follow it."""
        return self.queries.table.followed_by(self.completion.added)

    @property
    def anchors(self) -> Ints:
        return np.append(np.arange(len(self.queries)), self.completion.anchors)

    @property
    def has_match(self) -> Bools:
        assert self.queries.matches is not None
        return np.isin(np.arange(len(self.anchors)), self.queries.matches.queries)

    @property
    def has_none(self) -> Bools:
        return (
            np.isin(np.arange(len(self.anchors)), self.found.queries[self.scored]) & ~self.has_match
        )

    @property
    def scored(self) -> Bools:
        return self.completion.counts > 0

    def with_copies(
        self, search: Callable[[Ints, Matches], Candidates], guesser: Guesser | None
    ) -> "LabelledCandidates":
        """With a `guesser`, the copies may still meet matches that nobody knew of."""
        queries, found = self.queries, self.found
        assert queries.matches is not None
        seeming = Matches(found.queries, found.documents, self.completion.weights)
        partners = (queries.matches + seeming.take(self.completion.matches)).distinct()
        asking = np.unique(queries.matches.queries)
        most = min(_MOST_HIDDEN, len(self.corpus.ids) - 2)
        asking = asking[np.bincount(partners.queries)[asking] <= most]
        if not len(asking := asking[spread(len(asking), MOST_QUERIES)]):
            return self
        copies = search(asking, partners.take(np.isin(partners.queries, asking)))
        matches, ones = np.zeros(len(copies.queries), bool), np.ones(len(copies.queries))
        table = queries.table.take(asking)
        weights: Floats = ones
        if guesser:
            values = agreement(queries.table, self.corpus, copies.queries, copies.documents)
            matches, weights = guesser.guess(values)
        added = replace(table, ids=table.ids + " (matches hidden)")
        more = Completion(
            added, asking, partners.of_queries(asking), matches, weights, ones, ones < 0
        )
        return self._followed_by(copies, more, look_alikes=False)

    def claims(self, others: Candidates) -> tuple[Ints, Ints]:
        """The rows of `others` that are a query's best and another's known match; and whose."""
        matches = self.queries.matches
        assert matches is not None
        owner = np.full(len(self.corpus.ids), -1)
        owner[matches.documents] = matches.queries
        best = np.flatnonzero(np.diff(others.queries, prepend=-1))
        best = best[owner[others.documents[best]] >= 0]
        return best, owner[others.documents[best]]

    def with_look_alikes(self, table: Lookup, others: Candidates) -> "LabelledCandidates":
        """Only the pair with that best candidate is known not to match."""
        assert self.queries.complete is not None
        best, owners = self.claims(others)
        asking = others.queries[best]
        rows = np.flatnonzero(np.isin(others.queries, asking))
        signals = {name: own[rows] for name, own in others.signals.items()}
        known, hidden = 1.0 * np.isin(rows, best), self.completion.hidden.take(best[:0])
        unjudged = (known > 0) & ~self.queries.complete.all()
        more = Completion(table.take(asking), owners, hidden, known < 0, known, known, unjudged)
        found = Candidates(others.queries[rows], others.documents[rows], signals)
        return self._followed_by(found, more, look_alikes=True)

    def weighted(self, share: float | None, look_alike_count: float = 0) -> Candidates:
        """So that `share` of the queries have no match; without it, as they are."""
        completion, has_none, queries = self.completion, self.has_none, self.found.queries
        counts, weights = completion.counts, completion.weights
        if share is not None and has_none.any():
            share = float(np.clip(share, _RAREST, _COMMONEST))
            total = share / (1 - share) * self.has_match.sum()
            alike = np.append(np.zeros(len(self.queries), bool), self.is_look_alike)
            theirs = min(look_alike_count * alike.sum(), (1 - _LEAST_FOR_COPIES) * total)
            by_query = np.ones(len(has_none))
            for kind, weight in ((alike, theirs), (has_none & ~alike, total - theirs)):
                by_query[kind] = weight / max(kind.sum(), 1)
            counts = counts * by_query[queries]
            if share < _RARE:
                weights = weights * np.where(queries < len(self.queries), 1, _WEIGHT_IF_RARE)
        return replace(self.found, completion=replace(completion, counts=counts, weights=weights))

    def _followed_by(
        self, more: Candidates, theirs: Completion, *, look_alikes: bool
    ) -> "LabelledCandidates":
        start, found, ours = len(self.anchors), self.found, self.completion
        both = Candidates(
            np.append(found.queries, start + np.unique(more.queries, return_inverse=True)[1]),
            np.append(found.documents, more.documents),
            {name: np.append(own, more.signals[name]) for name, own in found.signals.items()},
        )
        per_row: dict[str, Any] = {
            name: np.append(getattr(ours, name), getattr(theirs, name))
            for name in ("anchors", "matches", "weights", "counts", "unjudged")
        }
        hidden = ours.hidden + replace(theirs.hidden, queries=start + theirs.hidden.queries)
        completion = Completion(ours.added.followed_by(theirs.added), hidden=hidden, **per_row)
        kinds = np.append(self.is_look_alike, np.full(len(theirs.anchors), look_alikes))
        return replace(self, found=both, completion=completion, is_look_alike=kinds)
