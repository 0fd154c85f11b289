"""Metrics of numbers."""

import numpy as np

from ...runtime.arrays import Floats
from .metric import Metric, Need, Truth, mean_ranks


def rmse(truth: Truth, predictions: Floats) -> float:
    return float(np.sqrt(np.mean((truth.ideal() - predictions) ** 2)))


def pearson(truth: Truth, predictions: Floats) -> float:
    return correlation(truth.targets, predictions[:, 0])


def spearman(truth: Truth, predictions: Floats) -> float:
    return correlation(mean_ranks(truth.targets), mean_ranks(predictions[:, 0]))


def correlation(first: Floats, second: Floats) -> float:
    """0 where either side is constant: such a model has told nothing."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


RMSE = Metric(
    "rmse", rmse, (Need.NUMBER,), higher_is_better=False, graded=True, on_label_scale=True
)
PEARSON = Metric("pearson", pearson, (Need.NUMBER,), graded=True)
SPEARMAN = Metric("spearman", spearman, (Need.NUMBER,), graded=True, by_order=True)
