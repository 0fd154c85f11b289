"""Whether a score that rests on completed labels is sure enough to be printed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...competition.competition import Competition
from ...competition.runtime.arrays import Floats
from ..ensemble.crossfit import CrossFitted
from ..ensemble.uncertainty import estimate

_TOLERANCE = 0.05
"""How far a printed score may lie from the truth."""
_WIDEST_INTERVAL = 0.14
_MOST_OVERLAP = 0.08
"""Beyond it, the share of rows without a match cannot be estimated well enough."""


def reason_for_no_score(
    competition: Competition, outputs: CrossFitted, scored: np.ndarray
) -> str | None:
    """The `outputs` count in the rows that are `scored`."""
    table, metric = competition.train.rows, competition.metric
    if competition.dataset.no_score or "unjudged" not in table or not metric.wants_labels:
        return competition.dataset.no_score
    rows = np.flatnonzero(scored)
    table, labels, decisions = (
        table.iloc[rows],
        competition.train_labels.take(rows),
        outputs.decisions[rows],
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
    retrieval = competition.dataset.retrieval
    is_estimated = retrieval and not (retrieval.unlabelled and not len(retrieval.unlabelled.ids))
    scores = outputs.predictions[rows, 0]
    if is_estimated and overlap(table, labels.truth.targets, scores) > _MOST_OVERLAP:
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


def overlap(table: pd.DataFrame, targets: Floats, scores: Floats) -> float:
    """How often a query whose partners are hidden has a better candidate than one that has them."""
    rows = pd.DataFrame({"score": scores, "matched": targets > 0, "alone": table["hidden"] != ""})
    best = rows.groupby(table["group"].to_numpy()).max()
    matched, alone = (np.sort(best["score"][best[kind]]) for kind in ("matched", "alone"))
    if not (len(matched) and len(alone)):
        return 0.0
    return float(np.searchsorted(matched, alone).mean() / len(matched))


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
