"""What `pairstack check` tells about a setup."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..competition.checks.findings import examine
from ..competition.checks.giveaways import read_without_giveaways
from ..competition.settings.sections import Settings
from ..competition.setup import Setup
from ..competition.shapes.catalogue import shape_of


def overview(
    setup: Setup, members: Sequence[str], families: Sequence[str], notes: Sequence[str]
) -> dict[str, Any]:
    """`rows` counts the files' rows; `folds.sizes` those that are trained on."""
    dataset, task, shape, folds = setup.dataset, setup.task, setup.shape, setup.shown_folds
    findings = None if shape.source else examine(dataset)
    return {
        "name": setup.settings.name,
        "task": shape.name if shape.source else task.kind,
        "classes": list(task.classes),
        "positive": None if task.positive is None else task.classes[task.positive],
        "symmetric": task.symmetric,
        "metric": setup.metric.name,
        "language": dataset.language,
        "rows": shape.sizes(dataset),
        "columns": dataset.columns,
        "unused": dataset.why_unused,
        "folds": folds
        and {
            "scheme": folds.scheme,
            "reason": folds.reason,
            "count": folds.count,
            "sizes": np.bincount(folds.fold[folds.scored]).tolist(),
        },
        "members": list(members),
        "features": list(families),
        **(findings.to_json() if findings else {}),
        "summary": [
            *setup.describe(),
            f"Members: {', '.join(members)}.",
            f"Features: {', '.join(families)}.",
            *notes,
            *(findings.lines() if findings else ()),
        ],
        "warnings": setup.warnings(),
    }


def first_rows(settings: Settings, count: int) -> list[dict[str, Any]]:
    """The first training rows as they were understood. It needs no folds, so any file will do."""
    dataset = read_without_giveaways(settings)
    rows = shape_of(dataset.reading).first_rows(dataset, count)
    front = [name for name in ("left", "right", "label") if name in rows]
    rows = rows[[*front, *(name for name in rows.columns if name not in front)]].astype(object)
    return [dict(row) for _, row in rows.where(rows.notna(), None).iterrows()]
