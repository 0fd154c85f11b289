"""What a peer gets from benchmarks/peers.py, and hands back, in the current folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

_ROWS_FOR_A_LINE = 1000


def read():
    """The order, the training rows and the rows to predict."""
    order, *tables = (
        json.loads(Path(f"{name}.json").read_text()) for name in ("order", "train", "judged")
    )
    return order, *map(pd.DataFrame, tables)


def pairs_of(table):
    return table[["left", "right"]].to_numpy().tolist()


def write(predictions):
    """A probability per class, or a value, for each row."""
    Path("predictions.json").write_text(json.dumps(np.asarray(predictions, float).tolist()))


def write_by_a_line(order, train, judged, scores_of):
    """Maps a frozen model's scores to the labels, by a line fitted on a few training rows."""
    from sklearn.linear_model import LinearRegression, LogisticRegression

    sample = train.sample(min(len(train), _ROWS_FOR_A_LINE), random_state=0)
    line = LogisticRegression(C=100) if order["classes"] else LinearRegression()
    line.fit(scores_of(sample), sample["label"])
    write((line.predict_proba if order["classes"] else line.predict)(scores_of(judged)))
