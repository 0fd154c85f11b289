"""The members' part: they learn from the guessed labels, and put the doubtful pairs in order."""

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from .matching import Fit
from .pair_model import sample_by_class
from .resolver import Resolution

_MOST_MATCHES, _FEWEST = 1500, 30
"""That the members learn from."""
_MOST_DOUBTFUL, _DOUBT = 8000, 5
_JUDGED_WEIGHT = 5
_SHARE, _SHARE_IF_JUDGED, _MANY_JUDGED = 0.3, 0.8, 1000


def examples(fit: Fit) -> tuple[Ints, Ints, Floats] | None:
    """Rows of the graph, their labels and their weights. None if there are too few."""
    known, guess = fit.to_learn_from, fit.guess
    usable = np.flatnonzero(known.judged[guess.rows] | ~fit.known.judged[guess.rows])
    rows, matches = guess.rows[usable], guess.matches[usable]
    if min(matches.sum(), (~matches).sum()) < _FEWEST:
        return None
    # Most non-matches are hopeless, and teach nothing.
    near = np.argsort(np.where(matches | known.judged[rows], -np.inf, -fit.margins[rows]))
    near = np.sort(near[: 4 * matches.sum() + known.judged.sum() + 2 * _MOST_MATCHES])
    chosen = near[sample_by_class(matches[near], _MOST_MATCHES)[0]]
    chosen = np.union1d(chosen, np.flatnonzero(known.judged[rows])[: 3 * _MOST_MATCHES])
    weights = np.where(known.judged[rows[chosen]], _JUDGED_WEIGHT, 1.0)
    return rows[chosen], matches[chosen].astype(np.int64), weights


def doubtful_pairs(margins: Floats, resolution: Resolution) -> Ints:
    """`margins` are less the threshold. A link is in doubt too if another nearly beats it."""
    distance = abs(resolution.margins if resolution.cluster is None else margins)
    rows = np.flatnonzero(distance < _DOUBT)
    return np.sort(rows[np.argsort(distance[rows], kind="stable")[:_MOST_DOUBTFUL]])


def members_share(fit: Fit) -> float:
    """From guesses they learn little that the guesses did not know."""
    return float(np.interp(fit.known.judged.sum(), [0, _MANY_JUDGED], [_SHARE, _SHARE_IF_JUDGED]))


def with_opinion(
    margins: Floats, of_fields: Floats, rows: Ints, chances: Floats, share: float
) -> Floats:
    """The members deal out these rows' margins anew, in their own order. So thresholds hold.

    They see only the fields, so only that part of the margins is theirs to deal.
    """
    dealt, both = np.empty(len(rows)), margins.copy()
    dealt[np.lexsort((of_fields[rows], chances))] = np.sort(of_fields[rows])
    both[rows] += share * (dealt - of_fields[rows])
    return both
