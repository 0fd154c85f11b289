"""Telling a real test file from the copies of training rows that a code competition hands out."""

import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.schema import SIDES, Schema, Side
from ..io.cells import spread
from ..shapes.catalogue import shape_of

_NEARLY_ALL = 0.95
_FEW_ROWS = 100
"""A file that is no longer is a placeholder if most of it is copied."""
_SAMPLE = 1000


def has_placeholder_test(dataset: Dataset) -> bool:
    """Such a file says nothing of the rows that will really be predicted."""
    if dataset.test is None or dataset.test.empty or dataset.entities:
        return False
    sides = SIDES[:1] if dataset.retrieval else SIDES
    test = dataset.test[spread(len(dataset.test), _SAMPLE)]
    copied = _contents(test, sides).isin(_contents(dataset.train, sides)).mean()
    return bool(
        copied
        > (0.5 if shape_of(dataset.reading).sizes(dataset)["test"] <= _FEW_ROWS else _NEARLY_ALL)
    )


def _contents(rows: pd.DataFrame, sides: tuple[Side, ...]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([Schema.of(rows).text(rows, side) for side in sides])
