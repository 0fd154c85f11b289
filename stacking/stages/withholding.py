"""Whether a score that rests on completed labels is sure enough to be printed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...competition.competition import Competition
from ...competition.runtime.arrays import Floats
from ...competition.scoring.metrics.metric import Truth, WeightedJudgments
from ..ensemble.uncertainty import estimate

_TOLERANCE = 0.05
"""How far a printed score may lie from the truth."""
_WIDEST_INTERVAL = 0.14
_MISJUDGED = 0.15
"""Of the rows that are taken to have a match, so many may have none."""


def reason_for_no_score(
    competition: Competition, decisions: Floats, scored: np.ndarray
) -> str | None:
    """`decisions` are cross-validated, and count in the rows that are `scored`."""
    table, metric = competition.train.rows, competition.metric
    if competition.dataset.no_score or "unjudged" not in table or not metric.wants_labels:
        return competition.dataset.no_score
    rows = np.flatnonzero(scored)
    table, labels, decisions = (
        table.iloc[rows],
        competition.train_labels.take(rows),
        decisions[rows],
    )
    found = estimate(labels, metric, decisions)
    doubtful = table["unjudged"].to_numpy() & (decisions == 1)
    pairs = table.groupby(["query", "right"]).ngroup().to_numpy()
    # Were those pairs matches, the copies of their queries would not have met them.
    unmet = np.isin(pairs, pairs[doubtful]) & ~doubtful & (labels.truth.targets == 0)
    lenient = replace(labels.truth, targets=np.maximum(labels.truth.targets, doubtful))
    if abs(metric(lenient, decisions * ~unmet) - found.value) > _TOLERANCE:
        return (
            f"the model accepts {doubtful.sum():,} pairs of the labelled rows that nobody has "
            "judged. For a score, list every match of those rows. If the file does so already, "
            "pass --complete-labels."
        )
    if found.value - _with_fewer_matches(competition, table, labels.truth, decisions) > _TOLERANCE:
        return (
            "rows without a match are hard to tell from the others here, so it depends on how "
            "many there are. For a score, list some of them, with an empty right id."
        )
    if (width := found.high - found.low) > _WIDEST_INTERVAL and not metric.source:
        queries = table.loc[labels.truth.targets == 1, "query"].nunique()
        wanted = -(-queries * (width / _WIDEST_INTERVAL) ** 2 // 50) * 50
        return (
            f"{queries:,} rows with known matches are too few to tell it within {_TOLERANCE}. "
            f"For a score, give the matches of about {wanted:,.0f} rows."
        )
    return None


def _with_fewer_matches(
    competition: Competition, table: pd.DataFrame, truth: Truth, decisions: Floats
) -> float:
    """The score if the estimated share of rows with a match is too high. NaN if none was made."""
    retrieval = competition.dataset.retrieval
    assert retrieval is not None and isinstance(truth, WeightedJudgments)
    alone = (table["hidden"] != "").to_numpy()
    if not alone.any() or (retrieval.unlabelled and not len(retrieval.unlabelled.ids)):
        return np.nan
    firsts = ~table["group"].duplicated().to_numpy()
    with_match, without = (truth.weights[firsts & own].sum() for own in (~alone, alone))
    more = _MISJUDGED / (1 - _MISJUDGED) * (with_match + without) / without
    return competition.metric(replace(truth, weights=truth.weights * (1 + more * alone)), decisions)


def without_scores(board: dict[str, Any], reason: str) -> dict[str, Any]:
    """What `scores.json` holds then: each score is null, and `no_score` tells why."""

    def blank(line: dict[str, Any]) -> dict[str, Any]:
        kept = ("folds", "marks", "seconds", "method", "weights")
        figures: dict[str, Any] = {
            "cv": None,
            "valid": None,
            "cv_interval": [None, None],
            "other_metrics": {},
        }
        return figures | {key: line[key] for key in kept if key in line}

    members = {name: blank(line) for name, line in board["members"].items()}
    board = board | {"members": members, "skipped_groups": {}, "no_score": f"No score: {reason}"}
    if blend := board.get("blend"):
        against = {"member": blend["against_best_member"]["member"], "cv": None, "valid": None}
        board["blend"] = blank(blend) | {"against_best_member": against, "methods": {}}
    return board
