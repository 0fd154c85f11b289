"""Tables of made-up firms, and runs on them that leave out the members."""

from random import Random

import pandas as pd

from pairstack.api import Run
from pairstack.api.entities import comparing
from pairstack.competition.demo.firms import HEADER, make_firms
from pairstack.competition.scoring.metrics.entities import cluster_scores


def firms(count=60, seed=0, entries=(1, 2, 3)):
    """The table, and each row's firm."""
    rows, truth = make_firms(Random(seed), count, entries)
    return pd.DataFrame(rows, columns=HEADER, dtype=object), pd.Series(truth)


def two_tables(count=80, entries=(2,)):
    """Each firm's first row is on the right, and its others on the left. With the true pairs."""
    table, truth = firms(count, entries=entries)
    later = truth.duplicated()
    partner = dict(zip(truth[~later], table["id"][~later], strict=True))
    pairs = set(zip(table["id"][later], truth[later].map(partner), strict=True))
    return table[later].reset_index(drop=True), table[~later].reset_index(drop=True), pairs


def run_on(left, right=None, **settings):
    task = "dedupe" if right is None else "link"
    return Run(task=task, left_table=left, right_table=right, preset="quick", jobs=1, **settings)


def resolved(run):
    with comparing(run.pipeline) as source:
        return source.resolve(None)


def answer(left, right=None, **settings):
    return resolved(run_on(left, right, **settings)).answer.table


def f1(table, truth):
    return cluster_scores(truth.to_numpy(), pd.factorize(table["cluster_id"])[0])["pairwise-f1"]


def links(table):
    return set(zip(table["left_id"], table["right_id"], strict=True))


def judged(*rows):
    return pd.DataFrame(rows, columns=["left_id", "right_id", "label"])


def read_back(path):
    read = pd.read_excel if str(path).endswith("xlsx") else pd.read_csv
    return read(path, dtype=object, keep_default_na=False)
