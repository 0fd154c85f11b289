"""Small runs for the tests of bundles."""

import pandas as pd

from pairstack.api import Run
from tests.samples import CHEAP


def small_run(**settings):
    usual = {"members": ["linear"], "folds": {"count": 3}, "blend": {"method": "mean"}}
    files = {"train": "train.csv", "test": "test.csv", "work": "work", "metric": "auc"}
    return Run(**usual | files | CHEAP | settings)


def numbers(path):
    return pd.read_csv(path).iloc[:, 1:].to_numpy().squeeze()
