"""The made-up shops as DataFrames, and cheap runs on them."""

from random import Random

import pandas as pd

from pairstack.api import Run
from pairstack.competition.demo.shops import make_shops


def shops(count=120, seed=0):
    """The left table, the right table and the labelled pairs."""
    left, right, pairs = make_shops(Random(seed), count)
    tables = (pd.DataFrame(rows[1:], columns=rows[0]) for rows in (left, right))
    return *tables, pd.DataFrame(pairs, columns=["left_id", "right_id", "label"])


def matching_run(count=160, **changes):
    left, right, pairs = shops(count)
    usual = {
        "train": pairs[100:].reset_index(drop=True),
        "test": pairs[:100].drop(columns="label"),
        "left_table": left,
        "right_table": right,
        "missing": ["n/a"],
        "metric": "f1",
        "members": ["linear"],
        "features": {"families": ["fields", "rivals"]},
        "blend": {"stackers": ["stack-linear"], "method": "stack-linear"},
        "folds": {"count": 3},
        "jobs": 1,
        "work": "w",
    }
    return Run(**usual | changes)


def known_matches(left, pairs):
    """A row for each left record; its right id is empty where it has no match."""
    matches = pairs[pairs["label"] == 1].drop(columns="label")
    return left[["id"]].rename(columns={"id": "left_id"}).merge(matches, how="left").fillna("")


def linking_run(**changes):
    left, right, pairs = shops()
    usual = {
        "task": "retrieval",
        "train": known_matches(left, pairs)[:90],
        "left_table": left,
        "right_table": right,
        "metric": "f1",
        "preset": "quick",
        "members": ["fusion", "probe"],
        "features": {"families": ["columns", "fields"]},
        "blend": {"method": "mean", "stackers": []},
        "folds": {"count": 3},
        "jobs": 1,
        "work": "w",
    }
    return Run(**usual | changes)
