"""Queries that are rows of the corpus: which row each is, and what their matches imply."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...dataset.records import Lookup
from ...dataset.retrieval import Matches, Queries
from ...folds.overlap import components
from ...io.cells import spread
from ...io.table import strings
from ...runtime.arrays import Ints, Strings
from ...runtime.errors import UserError

_SAMPLE = 500
_MOST_PAIRS = 20_000_000
"""That the clusters of known matches may hold."""


def is_one_table(left: Lookup, corpus: Lookup, queries: Queries, *, by_text: bool) -> bool:
    """Whether rows with one id are one row, whatever the order and however many each side has.

    Without ids, `by_text` asks whether nearly all left rows are in the corpus. Two tables may agree
    in ids and texts too, but then those rows are the known matches.
    """
    places = left.rows_in(corpus, by_text=by_text)
    shared = np.flatnonzero(places >= 0)
    if not len(shared) or (by_text and len(shared) < 0.9 * len(places)):
        return False
    shared = shared[spread(len(shared), _SAMPLE)]
    if np.mean(_overlaps(left.texts[shared], corpus.texts[places[shared]]) == 1) < 0.9:
        return False
    own, matches = queries.table.rows_in(corpus, by_text=by_text), queries.matches
    if matches is None:
        return True
    others = own[matches.queries] != matches.documents
    return bool(others.mean() > 0.5 if by_text else others.any())


def both_ways(queries: Queries, size: int) -> Queries:
    """Judgments between two queries hold for both. Rows that a chain joins share a fold."""
    assert queries.matches is not None and queries.rejected is not None
    itself = queries.itself
    matches, rejected = (_mirrored(own, itself) for own in (queries.matches, queries.rejected))
    inside = matches.take(itself[matches.queries] >= 0)
    clusters = components(itself[inside.queries], inside.documents, size)[itself]
    clusters = np.where(itself < 0, size + np.arange(len(itself)), clusters)
    units = strings(map(str, clusters.tolist())) if queries.units is None else queries.units
    return replace(queries, matches=matches, rejected=rejected, units=units)


def with_partners(
    queries: Queries, left: Lookup, corpus: Lookup, elsewhere: Strings, *, by_text: bool
) -> Queries:
    """The rows that are named only as matches become queries, unless their id is `elsewhere`."""
    matches = queries.matches
    assert matches is not None and queries.complete is not None
    partners, first = np.unique(matches.documents, return_index=True)
    rows = corpus.take(partners).rows_in(left, by_text=by_text)
    new = (rows >= 0) & ~np.isin(partners, queries.itself)
    new &= ~pd.Index(left.ids[rows]).isin(elsewhere)
    units = queries.units
    return replace(
        queries,
        table=queries.table.followed_by(left.take(rows[new])),
        itself=np.append(queries.itself, partners[new]),
        complete=np.append(queries.complete, np.zeros(new.sum(), bool)),
        units=None if units is None else np.append(units, units[matches.queries[first[new]]]),
    )


def closed(queries: Queries, corpus: Lookup, file: str) -> Queries:
    """With the matches that chains imply, if those rows are as alike as duplicates are.

    Papers that cite each other form chains as well, and are no duplicates. A pair that was judged
    not to match stays so.
    """
    matches, itself = queries.matches, queries.itself
    assert matches is not None and queries.rejected is not None
    inside = matches.take(itself[matches.queries] >= 0)
    cluster = components(itself[inside.queries], inside.documents, len(corpus.ids))
    asking = np.unique(inside.queries)
    members = pd.DataFrame({"cluster": cluster, "document": np.arange(len(cluster))})
    sample = asking[spread(len(asking), _SAMPLE)]
    shuffled = members.sample(frac=1, random_state=0).groupby("cluster").head(5)
    implied = _pairs_within(sample, cluster[itself[sample]], shuffled, queries)
    listed, found = (
        _overlaps(queries.table.texts[some.queries], corpus.texts[some.documents])
        for some in (own.take(spread(len(own.grades), _SAMPLE)) for own in (inside, implied))
    )
    if not len(found) or np.median(found) < np.median(listed) / 2:
        return queries
    sizes = np.bincount(cluster)[cluster[itself[asking]]]
    if sizes.sum() > _MOST_PAIRS:
        raise UserError(
            f"The matches of {file} chain {sizes.max():,} rows into one cluster, and imply over "
            f"{_MOST_PAIRS:,} pairs. Check them, or pass --complete-labels to take them as listed."
        )
    implied = _pairs_within(asking, cluster[itself[asking]], members, queries)
    lowest = np.full(len(implied.grades), matches.grades.min())
    return replace(queries, matches=(matches + replace(implied, grades=lowest)).distinct())


def _pairs_within(asking: Ints, clusters: Ints, members: pd.DataFrame, queries: Queries) -> Matches:
    """Of each query with the `members` of its cluster, where no judgment is known."""
    assert queries.matches is not None and queries.rejected is not None
    pairs = pd.DataFrame({"query": asking, "cluster": clusters}).merge(members)
    found = Matches(pairs["query"].to_numpy(), pairs["document"].to_numpy(), np.ones(len(pairs)))
    judged = (queries.matches + queries.rejected).distinct()
    is_new = judged.places_among(found.queries, found.documents) < 0
    return found.take(is_new & (queries.itself[found.queries] != found.documents))


def _mirrored(pairs: Matches, itself: Ints) -> Matches:
    rows = np.flatnonzero(itself >= 0)
    asking = np.append(rows, -1)[pd.Index(itself[rows]).get_indexer(pd.Index(pairs.documents))]
    back = Matches(asking, itself[pairs.queries], pairs.grades)
    both = pairs + back.take((back.queries >= 0) & (back.documents >= 0))
    return both.take(itself[both.queries] != both.documents).distinct()


def _overlaps(first: Strings, second: Strings) -> np.ndarray:
    """The share of their runs of three characters that two texts have in common."""
    shares = []
    for pair in zip(first, second, strict=True):
        ours, theirs = (
            {word[at : at + 3] for word in text[:2000].split() for at in range(len(word))}
            for text in pair
        )
        shares.append(len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0)
    return np.array(shares)
