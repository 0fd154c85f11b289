"""A user's function, which gets the blend's scores with their rows and returns other scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.pairs import Pairs
from ...competition.dataset.schema import METADATA, SIDES, TEXT_COLUMNS, record_field
from ...competition.runtime.arrays import Floats
from ...competition.runtime.errors import UserError
from ...competition.runtime.plugins import own_line
from ...competition.scoring.decoder import Decoder
from ...competition.scoring.tasks.task import Task

_FLOAT32 = 1e-6


@dataclass(frozen=True)
class Postprocess:
    name: str
    function: Callable[[Floats, pd.DataFrame], Any]
    before: Decoder
    """The blend's own decoder, which calibrates what the function gets."""

    def __call__(self, task: Task, scores: Floats, pairs: Pairs) -> Floats:
        given = np.array(scores[:, 0] if task.width == 1 else scores, np.float64)
        try:
            returned = np.asarray(self.function(given, as_rows(pairs)), np.float64)
        except Exception as error:
            place = f" at {line}" if (line := own_line(error)) else ""
            raise self._error(f"failed{place}: {error!r}") from error
        if returned.shape not in (given.shape, scores.shape):
            raise self._error(f"got scores of the shape {given.shape}, and gave {returned.shape}")
        values = returned.reshape(scores.shape)
        if not np.isfinite(values).all():
            raise self._error("gave scores that are NaN or infinite")
        if not task.has_classes:
            return values
        if task.column_per_class and values.min() >= 0 and values.any(axis=1).all():
            return np.asarray(values / values.sum(axis=1, keepdims=True))
        if task.column_per_class or (abs(values - 0.5) > 0.5 + _FLOAT32).any():
            raise self._error("gave scores that are no probabilities. Keep them from 0 to 1")
        return values.clip(0, 1)

    def _error(self, problem: str) -> UserError:
        return UserError(f"The function {self.name} of --postprocess {problem}.")


def as_rows(pairs: Pairs) -> pd.DataFrame:
    """All that is known of a row when it is predicted, and so no label."""
    columns: dict[str, Any] = dict(pairs.extra)
    for column, cells in pairs.record.items():
        side, _, name = record_field(column)
        columns[f"{side}_{name}"] = cells
    texts = pairs.texts.raw
    for side, fields in zip(SIDES, (pairs.left_fields, pairs.right_fields), strict=True):
        for name, field in zip(TEXT_COLUMNS[side], fields, strict=False):
            columns[name] = [texts[text] for text in field.tolist()]
    columns |= {name: own for name in METADATA if (own := getattr(pairs, name)) is not None}
    return pd.DataFrame(columns)
