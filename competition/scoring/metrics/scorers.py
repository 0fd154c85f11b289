"""A scikit-learn scorer as a function of targets and predictions."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from ...runtime.arrays import Floats


def is_scorer(metric: Any) -> bool:
    """Whether it takes (estimator, X, y)."""
    try:
        parameters = inspect.signature(metric).parameters.values()
    except (TypeError, ValueError):
        return False
    needed = [p for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    return len(needed) == 3 and needed[2].name != "groups"


class Scored:
    def __init__(self, scorer: Any) -> None:
        self.scorer, model = scorer, _Replay(np.array([0.0, 1.0]))
        with suppress(Exception):  # the trial only shows which method it calls
            scorer(model, np.zeros((2, 1)), model.said)
        self.labels_if_classes = model.has_predicted

    def __call__(self, targets: Floats, predictions: Floats) -> float:
        return float(self.scorer(_Replay(predictions), np.zeros((len(targets), 1)), targets))


class _Replay(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A model whose predictions are made already."""

    def __init__(self, said: Floats) -> None:
        self.said, self.has_predicted = said, False
        self.classes_ = np.arange(2 if said.ndim == 1 else said.shape[1], dtype=np.float64)

    def predict(self, rows: Any) -> Floats:
        self.has_predicted = True
        return self.said

    def predict_proba(self, rows: Any) -> Floats:
        return self.said if self.said.ndim > 1 else np.column_stack([1 - self.said, self.said])
