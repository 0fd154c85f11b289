"""What `pairstack check` tells about a competition."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..competition.checks.findings import examine
from ..competition.checks.giveaways import read_without_giveaways
from ..competition.competition import Competition
from ..competition.dataset.retrieval import FUSION
from ..competition.dataset.schema import CONTEXT
from ..competition.settings.data import RETRIEVAL
from ..competition.settings.sections import Settings


def overview(
    competition: Competition, members: Sequence[str], families: Sequence[str], notes: Sequence[str]
) -> dict[str, Any]:
    """`rows` counts the files' rows; `folds.sizes` those that are trained on."""
    dataset, task = competition.dataset, competition.task
    folds = competition.query_folds or competition.folds
    findings = None if dataset.retrieval else examine(dataset)
    return {
        "name": competition.settings.name,
        "task": RETRIEVAL if dataset.retrieval else task.kind,
        "classes": list(task.classes),
        "positive": None if task.positive is None else task.classes[task.positive],
        "symmetric": task.symmetric,
        "metric": competition.metric.name,
        "language": dataset.language,
        "rows": dataset.sizes,
        "columns": dataset.columns,
        "unused": dataset.why_unused,
        "folds": {
            "scheme": folds.scheme,
            "reason": folds.reason,
            "count": folds.count,
            "sizes": np.bincount(folds.fold[folds.scored]).tolist(),
        },
        "members": list(members),
        "features": list(families),
        **(findings.to_json() if findings else {}),
        "summary": [
            *competition.describe(),
            f"Members: {', '.join(members)}.",
            f"Features: {', '.join(families)}.",
            *notes,
            *(findings.lines() if findings else ()),
        ],
        "warnings": competition.warnings(),
    }


def first_rows(settings: Settings, count: int) -> list[dict[str, Any]]:
    """The first training rows as they were understood. It needs no folds, so any file will do."""
    dataset = read_without_giveaways(settings)
    rows = dataset.train
    if dataset.retrieval:
        rows = rows[rows["grade"] > 0].drop(columns=["missed", "fold", CONTEXT + FUSION])
    rows = rows.head(count)
    front = [name for name in ("left", "right", "label") if name in rows]
    rows = rows[[*front, *(name for name in rows.columns if name not in front)]].astype(object)
    return [dict(row) for _, row in rows.where(rows.notna(), None).iterrows()]
