"""Making labels as people have them fit to learn from, and saying whether they can be scored.

A file of matches leaves most pairs unjudged, and says nothing of the rows that have no match.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...competition.dataset.records import Lookup
from ...competition.dataset.retrieval import Candidates, Matches, Queries, Retrieval
from ...competition.io.cells import spread
from ...competition.runtime.arrays import Bools, Floats, Ints
from .agreement import agreement
from .labelled import MOST_QUERIES, LabelledCandidates
from .no_match import CandidateLists, share_without_match
from .unjudged import Guesser, KnownMatches

Search = Callable[[str, Queries, Ints, Matches | None], Candidates]
"""The candidates of some sorted queries of a split, with some documents hidden from each."""

_RANDOM_PAIRS = 500
_FEWEST_UNLABELLED = 30
"""Fewer rows to predict cannot tell how many of them have no match."""
_COMPLETE, _COMPLETE_ACROSS_TABLES = 0.75, 0.6
"""The share of the surest candidates that complete lists still hold, despite look-alikes."""

_INCOMPLETE = (
    "the labelled rows seem to have more matches than are listed, of which about {:.0%} are known. "
    "The model learnt from guesses for the others. For a score, list every match of 100 rows or "
    "more. If the file does so already, pass --complete-labels."
)
_UNKNOWN_SHARE = (
    "a list of matches does not tell how many rows have none. For a score, give "
    f"{_FEWEST_UNLABELLED} rows or more to predict with --test or --left-table, or list rows "
    "without a match, with an empty right id."
)
_CONTESTED = (
    "many unlabelled rows resemble a right row that is known to match another, and a list of "
    "matches does not tell whether they match it too. For a score, list some rows without a match, "
    "with an empty right id."
)


@dataclass(frozen=True)
class Completed:
    found: Mapping[str, Candidates]
    notes: tuple[str, ...] = ()
    no_score: str | None = None


@dataclass(frozen=True)
class _Sample:
    """Of unlabelled rows, with their candidates."""

    table: Lookup
    found: Candidates
    scale: float
    """How many rows each stands for."""

    @classmethod
    def of(cls, table: Lookup, retrieval: Retrieval, search: Search) -> "_Sample":
        some = table.take(spread(len(table.ids), MOST_QUERIES))
        found = search("unlabelled", retrieval.queries_of(some), np.arange(len(some.ids)), None)
        return cls(some, found, len(table.ids) / len(some.ids))


def complete_labels(
    retrieval: Retrieval,
    found: Mapping[str, Candidates],
    fold: Ints,
    search: Search,
    *,
    decides: bool,
) -> Completed:
    """`fold` is for each training query. A metric that `decides` may answer "none"."""
    listed, guesser = _examine(retrieval, found["train"], fold, decides=decides)
    incomplete, corpus = listed is not None, retrieval.corpus
    if not (decides or incomplete):
        return Completed(found)
    splits = {
        name: LabelledCandidates.of(queries, corpus, found[name], guesser, incomplete=incomplete)
        for name, queries in retrieval.queries.items()
        if queries.matches
    }
    no_score = _INCOMPLETE.format(listed) if incomplete else None
    share, notes, rest = None, list[str](), None
    if hides := decides and retrieval.lacks_rows_without_match:
        rest, contested = _look_alikes(retrieval, splits["train"], fold, search)
        no_score = no_score or (_CONTESTED if contested else None)
        for name, one in splits.items():
            one = one.with_copies(
                partial(search, name, one.queries), guesser if incomplete else None
            )
            splits[name] = one.with_look_alikes(rest.table, rest.found) if rest else one
    if decides and (asked := _rows_to_predict(retrieval)):
        share = _share(splits["train"], _Sample.of(asked, retrieval, search), fold)
    if share is not None:
        notes.append(f"About {share:.0%} of the rows to predict seem to have no match.")
    elif hides and retrieval.unlabelled is not None:  # the labels cover the left table
        share = 0
    elif hides:
        share, no_score = 0.5, no_score or _UNKNOWN_SHARE
    elif not any(one.guessed for one in splits.values()):
        return Completed(found)
    done = {
        name: one.weighted(share, _look_alike_count(one, rest, share or 0) if rest else 0)
        for name, one in splits.items()
    }
    return Completed({**found, **done}, tuple(notes), no_score)


def _examine(
    retrieval: Retrieval, found: Candidates, fold: Ints, *, decides: bool
) -> tuple[float | None, Guesser | None]:
    """The share of matches that are listed, where it seems far from all; and what guesses more."""
    queries = retrieval.queries["train"]
    assert queries.matches and queries.rejected and queries.complete is not None
    asking = np.unique(queries.matches.queries)
    rows = np.isin(found.queries, asking[spread(len(asking), MOST_QUERIES)])
    rows &= queries.rejected.places_among(found.queries, found.documents) < 0
    ours, theirs = found.queries[rows], found.documents[rows]
    known = queries.matches.places_among(ours, theirs) >= 0
    if queries.complete.all() or not known.any():
        return None, None
    values = agreement(queries.table, retrieval.corpus, ours, theirs)
    examples = KnownMatches(values, known, fold[ours], _non_matches(queries, retrieval.corpus))
    listed = None
    if (retrieval.one_table and decides) or examples.are_copies():
        # A review may have met one kind of match only, which a model would take for all there are.
        is_review = len(queries.rejected.grades) > 0
        share = examples.share_among_alike() if is_review else examples.share_listed()
        if share < (_COMPLETE if retrieval.one_table else _COMPLETE_ACROSS_TABLES):
            listed = share
    return listed, examples.guesser(incomplete=listed is not None)


def _non_matches(queries: Queries, corpus: Lookup) -> Floats:
    """The agreement of the pairs that were judged so, and of random ones."""
    assert queries.rejected is not None
    rejected = queries.rejected.take(spread(len(queries.rejected.grades), MOST_QUERIES))
    random = np.random.default_rng(0)
    ours = np.append(rejected.queries, random.integers(len(queries), size=_RANDOM_PAIRS))
    theirs = np.append(rejected.documents, random.integers(len(corpus.ids), size=_RANDOM_PAIRS))
    return agreement(queries.table, corpus, ours, theirs)


def _look_alikes(
    retrieval: Retrieval, train: LabelledCandidates, fold: Ints, search: Search
) -> tuple[_Sample | None, bool]:
    """The unlabelled left rows, if a document seems to match one left row at most.

    And whether the labels suggest so, while those rows do not.
    """
    queries, corpus, rest = train.queries, retrieval.corpus, retrieval.unlabelled
    matches = queries.matches
    assert matches is not None
    if retrieval.one_table or rest is None or not len(rest.ids):
        return None, False
    if len(np.unique(matches.documents)) < 0.98 * len(matches.documents):
        return None, False
    sample = _Sample.of(rest, retrieval, search)
    best, owners = train.claims(sample.found)
    if not len(best):
        return None, False
    theirs = agreement(
        sample.table, corpus, sample.found.queries[best], sample.found.documents[best]
    )
    ours = agreement(queries.table, corpus, matches.queries, matches.documents)
    known, folds = (
        np.arange(len(ours) + len(theirs)) < len(ours),
        fold[np.append(matches.queries, owners)],
    )
    examples = KnownMatches(
        np.concatenate([ours, theirs]), known, folds, _non_matches(queries, corpus)
    )
    share = examples.share_listed()
    is_alone = share / (share + (1 - share) * sample.scale) >= _COMPLETE
    if not examples.are_copies():
        return None, False
    return (sample, False) if is_alone else (None, True)


def _look_alike_count(split: LabelledCandidates, rest: _Sample, share: float) -> float:
    """What each stands for: documents whose match is not known have look-alikes too."""
    known, matched = split.has_match.sum(), (1 - share) * rest.scale * len(rest.table.ids)
    return float(rest.scale * (1 + known / max(matched, 1)))


def _rows_to_predict(retrieval: Retrieval) -> Lookup | None:
    """The test queries or, where those are too few, the rest of the left table."""
    test, rest = retrieval.queries.get("test"), retrieval.unlabelled
    asked = test.table if test else None
    if asked is not None and rest is not None:
        asked = asked.without(retrieval.queries["train"].table.ids)
    return next((one for one in (asked, rest) if one and len(one.ids) >= _FEWEST_UNLABELLED), None)


def _share(train: LabelledCandidates, asked: _Sample, fold: Ints) -> float | None:
    """Of the rows without a match. None if it agrees with the share in the labels."""
    has_match, has_none, found = train.has_match, train.has_none, train.found
    if not (has_none.any() and train.completion.matches.any()):
        return None
    used = np.flatnonzero(has_match | has_none)
    used = used[spread(len(used), 2 * MOST_QUERIES)]
    rows = np.isin(found.queries, used) & train.scored
    spreads = {name: 3 * own.std() + 1e-6 for name, own in found.signals.items()}

    def lists(table: Lookup, some: Candidates, kept: Bools | slice) -> CandidateLists:
        values = agreement(table, train.corpus, some.queries[kept], some.documents[kept])
        signals = [some.signals[name][kept] / unit for name, unit in spreads.items()]
        return CandidateLists(some.queries[kept], np.column_stack([values, *signals]))

    share = share_without_match(
        lists(train.table, found, rows),
        train.completion.matches[rows],
        has_match[used],
        fold[train.anchors[used]],
        lists(asked.table, asked.found, slice(None)),
    )
    if len(train.completion.anchors):
        return share
    labelled, sizes = has_none[used].mean(), np.array([len(used), len(asked.table.ids)])
    error = np.sqrt(labelled * (1 - labelled) * (1 / sizes).sum())
    return share if abs(share - labelled) > 0.1 + 2 * error else None
