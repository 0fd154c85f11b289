"""How many of the rows to predict have no match, judged by their best candidates."""

from dataclasses import dataclass

import numpy as np

from ...competition.runtime.arrays import Bools, Floats, Ints
from .unjudged import Logistic

_SHARES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class CandidateLists:
    """Some queries' candidates, sorted by query, with numbers that tell how well each fits."""

    queries: Ints
    values: Floats

    def best(self, model: Logistic) -> Floats:
        starts = np.flatnonzero(np.diff(self.queries, prepend=-1))
        return np.maximum.reduceat(model.margins(self.values), starts)


def share_without_match(
    labelled: CandidateLists, matches: Bools, has_match: Bools, fold: Ints, asked: CandidateLists
) -> float:
    """The mixture of queries with and without a match that explains the `asked` ones best.

    `matches` is for each labelled candidate, and `has_match` and `fold` for each labelled query.
    """
    query = np.unique(labelled.queries, return_inverse=True)[1]
    known, unknown = np.zeros(len(fold)), []
    for hidden in np.unique(fold).tolist():
        rest = fold[query] != hidden
        model = Logistic.fit(labelled.values[rest], matches[rest])
        known[fold == hidden] = labelled.best(model)[fold == hidden]
        unknown.append(asked.best(model))
    odds = Logistic.fit(known[:, None], has_match).margins(np.concatenate(unknown)[:, None])
    ratios = np.exp(odds.clip(-30, 30)) * (~has_match).sum() / has_match.sum()
    fits = [np.log(share + (1 - share) * ratios).sum() for share in _SHARES]
    return float(_SHARES[np.argmax(fits)])
