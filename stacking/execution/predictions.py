"""Stored predictions: a Parquet file in which every row carries its id."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...competition.runtime.arrays import Floats

_FILE = "predictions.parquet"


def write_predictions(folder: Path, ids: pa.Array, values: Floats) -> None:
    columns = {f"p{number}": values[:, number] for number in range(values.shape[1])}
    pq.write_table(pa.table({"id": ids, **columns}), folder / _FILE)


def read_predictions(folder: Path) -> Floats:
    """The values alone: the ids are part of the artifact's key."""
    with pq.ParquetFile(folder / _FILE) as file:
        table = file.read([name for name in file.schema_arrow.names if name != "id"])
    return np.column_stack([column.to_numpy() for column in table.columns])
