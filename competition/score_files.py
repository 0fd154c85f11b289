"""Scoring a file of predictions against a file of gold labels."""

from collections.abc import Sequence
from pathlib import Path

from .settings.data import DataSettings
from .shapes.catalogue import SHAPES
from .submission.gold_file import read_scored_table
from .submission.scored_files import ScoredFiles


def score_files(
    gold: str | Path,
    predictions: str | Path,
    *,
    metric: str | None = None,
    label: str | Sequence[str] | None = None,
    positive: str | None = None,
    prediction: str | None = None,
    group: str | None = None,
    label_order: str | Sequence[str] | None = None,
) -> dict[str, float]:
    """Every metric that applies, with `metric` first. Rows are matched by id, or refused.

    `label` and `group` name columns of the gold file, and `prediction` one of the other file.
    `label_order` lists grades from lowest to highest. Where the file holds probabilities, the
    metrics of labels take the likeliest class. Groups that a metric skips are counted in a warning.
    """
    table = read_scored_table(Path(predictions))
    judged = read_scored_table(Path(gold))
    given = DataSettings.model_validate(
        {"label": label, "positive": positive, "group": group, "label_order": label_order}
    )
    files = ScoredFiles(judged, table, given, metric, prediction)
    return next(found for shape in SHAPES.values() if (found := shape.score(files)) is not None)
