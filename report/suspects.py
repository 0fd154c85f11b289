"""The training rows whose labels the out-of-fold blend believes least."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..competition.dataset.schema import SIDES
from ..competition.io.spreadsheet import as_text
from ..competition.runtime.files import write_atomically
from .report_data import ReportData

FILE = "suspect-labels.csv"

_MOST_ROWS = 10_000
_DEVIATIONS = 2


def suspects(data: ReportData) -> pd.DataFrame:
    """The most doubtful first.

    With classes, `doubt` is 1 minus the probability of the label, and a row is listed where another
    class is likelier. With numbers it is the error, listed where that is twice the usual or more.
    """
    scored, task = data.splits[0], data.task
    truth, said = scored.labels.truth, scored.blend.predictions
    if task.has_classes:
        chances, given = task.probabilities(said), truth.targets.astype(np.int64)
        doubt = 1 - chances[np.arange(len(scored)), given]
        listed = chances.argmax(axis=1) != given
    else:
        doubt = abs(said - task.ideal(truth.targets)).max(axis=1)
        listed = doubt > _DEVIATIONS * np.sqrt(np.mean(doubt**2))
    worst = np.flatnonzero(listed)[np.argsort(-doubt[listed], kind="stable")][:_MOST_ROWS]
    rows = scored.split.rows.iloc[scored.rows[worst]]
    if task.has_classes:
        suggested = task.spell(task.probabilities(said[worst]).argmax(axis=1))
    else:
        suggested = [" ".join(f"{value:.4g}" for value in row) for row in said[worst]]
    texts = {side: scored.split.schema.text(rows, side) for side in SIDES}
    found = {"id": rows["id"], "label": rows["label"], "suggested": suggested}
    return pd.DataFrame(found | {"doubt": doubt[worst].round(4)} | texts)


def write_suspects(data: ReportData, folder: Path) -> None:
    table = suspects(data)
    cells = {name: table[name].map(as_text) for name in table.columns if name != "doubt"}
    text = table.assign(**cells).to_csv(index=False, lineterminator="\r\n")
    write_atomically(folder / FILE, text.encode("utf-8-sig", errors="replace"))
