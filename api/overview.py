"""What `pairstack check` tells about a competition."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..competition.checks.findings import examine
from ..competition.competition import Competition
from ..competition.readers.assemble import read_dataset
from ..competition.settings.sections import Settings


def overview(
    competition: Competition, members: Sequence[str], families: Sequence[str]
) -> dict[str, Any]:
    """`rows` counts the files' rows; `folds.sizes` those that are trained on."""
    dataset, task, folds = competition.dataset, competition.task, competition.folds
    findings = examine(dataset)
    return {
        "name": competition.settings.name,
        "task": task.kind,
        "classes": list(task.classes),
        "positive": None if task.positive is None else task.classes[task.positive],
        "symmetric": task.symmetric,
        "metric": competition.metric.name,
        "language": dataset.language,
        "rows": {name: len(rows) for name, rows in dataset.splits.items()},
        "columns": dataset.columns,
        "unused": dataset.why_unused,
        "folds": {
            "scheme": folds.scheme,
            "reason": folds.reason,
            "count": folds.count,
            "sizes": np.bincount(folds.fold).tolist(),
        },
        "members": list(members),
        "features": list(families),
        **findings.to_json(),
        "summary": [
            *competition.describe(),
            f"Members: {', '.join(members)}.",
            f"Features: {', '.join(families)}.",
            *findings.lines(),
        ],
        "warnings": competition.warnings(),
    }


def first_rows(settings: Settings, count: int) -> list[dict[str, Any]]:
    """The first training rows as they were understood. It needs no folds, so any file will do."""
    rows = read_dataset(settings.data, metric=settings.metric).train.head(count)
    front = [name for name in ("left", "right", "label") if name in rows]
    rows = rows[[*front, *(name for name in rows.columns if name not in front)]].astype(object)
    return [dict(row) for _, row in rows.where(rows.notna(), None).iterrows()]
