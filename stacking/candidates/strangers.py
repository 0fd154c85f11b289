"""Lowering the scores of a query that resembles nothing in the corpus.

A model that learnt to rank gives its best candidate a high score, however poor they all are.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.retrieval import Candidates, Matches
from ...competition.runtime.arrays import Bools, Floats
from .unjudged import Logistic

_COSINES = ("characters", "vectors")
_FEWEST_QUERIES = 10
_SCALE = 10
_NAME = "strangers"


def fit_strangers(found: Candidates, matches: Matches) -> dict[str, Any]:
    """What `Finder.learnt` holds for this. Without its matches, a labelled query is a stranger."""
    is_match = matches.places_among(found.queries, found.documents) >= 0
    answered = np.isin(found.queries, found.queries[is_match])
    known, strangers = _best(found, answered), _best(found, answered & ~is_match)
    if len(strangers) < _FEWEST_QUERIES:
        return {}
    values = np.concatenate([known, strangers])
    model = Logistic.fit(values, np.arange(len(values)) < len(known), penalty=3)
    return {f"{_NAME}.centre": model.centre, f"{_NAME}.weights": model.weights}


def familiarity(learnt: Mapping[str, Any], found: Candidates) -> "pd.Series[float]":
    """By query, a factor for its scores: 1, unless it looks more like a stranger than not."""
    from scipy.special import expit

    queries = np.unique(found.queries)
    if f"{_NAME}.weights" not in learnt:
        return pd.Series(1.0, queries)
    model = Logistic(learnt[f"{_NAME}.centre"], learnt[f"{_NAME}.weights"])
    margins = model.margins(_best(found, np.ones(len(found.queries), bool)))
    return pd.Series((2 * expit(margins)).clip(1e-6, 1), queries)


def _best(found: Candidates, rows: Bools) -> Floats:
    """For each query, the highest similarity among these rows by each source."""
    signals = {name: _SCALE * found.signals[name] for name in _COSINES if name in found.signals}
    table = pd.DataFrame(signals or {"bm25": np.log1p(found.signals.get("bm25", 0 * rows))})
    return table[rows].groupby(found.queries[rows]).max().to_numpy()
