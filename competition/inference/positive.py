"""Noticing that the label taken as positive seems to mean 'different'."""

import numpy as np
import pandas as pd
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist

from ..io.cells import spread
from ..runtime.progress import log
from ..scoring.tasks.task import Task

_FEWEST_ROWS = 5


def warn_if_inverted(train: pd.DataFrame, task: Task) -> None:
    """Judged on identical texts or, where there are few, on the most similar pairs."""
    if not task.has_threshold or "group" in train:
        return
    rows = train[spread(len(train), 20_000)]
    left, right = ([text[:300].casefold() for text in rows[side]] for side in ("left", "right"))
    similarity = cpdist(left, right, scorer=Indel.normalized_similarity)
    similarity[[not text for text in left]] = 0
    positive = (rows["label"] == task.classes[1]).to_numpy()
    alike, what, most = similarity == 1, "identical", 0.5
    if alike.sum() < _FEWEST_ROWS:
        alike = similarity > max(0.7, float(np.quantile(similarity, 0.95)))
        what, most = "nearly identical", positive.mean() / 3
    if alike.sum() >= _FEWEST_ROWS and positive[alike].mean() < most:
        negative = task.classes[0]
        log.warning(
            "%d of %d pairs of %s texts have the label %s, yet %s is taken as the positive class. "
            "If %s means a match, pass --positive %s.",
            *((~positive[alike]).sum(), alike.sum(), what),
            *(negative, task.classes[1], negative, negative),
        )
