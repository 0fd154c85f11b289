"""What a rival gets from benchmarks/peers.py, and hands back, in the current folder."""

import json
import time
from pathlib import Path

import pandas as pd


def read():
    """The order, the training rows and the validation rows."""
    order, *tables = (
        json.loads(Path(f"{name}.json").read_text()) for name in ("order", "train", "valid")
    )
    return order, *map(pd.DataFrame, tables)


def time_and_write(name, fit, predict):
    start = time.perf_counter()
    fit()
    fitted = time.perf_counter()
    result = {"name": name, "probabilities": [float(value) for value in predict()]}
    result |= {"training": fitted - start, "predicting": time.perf_counter() - fitted}
    Path("result.json").write_text(json.dumps(result))
