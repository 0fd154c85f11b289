"""A family's state and its tables on disk: safetensors, JSON and Parquet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..competition.member import FeatureTable
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ..competition.runtime.mapped import Array, map_arrays
from .family import State
from .pretrained.model_files import FILE

_FILES = "files.safetensors"
"""A pretrained model's files, which are mapped and not read into memory."""


def save_state(state: State, folder: Path) -> None:
    arrays = {
        name: value
        for name, value in state.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    }
    rest = {name: value for name, value in state.items() if name not in arrays}
    files = {name: arrays.pop(name) for name in list(arrays) if _is_file(name, arrays[name])}
    if files:
        write_arrays(folder / _FILES, files)
    write_arrays(folder / "state.safetensors", arrays)
    try:
        write_json(folder / "state.json", {name: _plain(value) for name, value in rest.items()})
    except TypeError as error:
        raise UserError(
            f"What a feature family learnt cannot be stored: {error}. `fit` must return a dict of "
            "numeric arrays, numbers, strings, lists and dicts."
        ) from None


def load_state(folder: Path) -> State:
    files = map_arrays(folder / _FILES) if (folder / _FILES).exists() else {}
    return {
        **read_json(folder / "state.json"),
        **read_arrays(folder / "state.safetensors"),
        **files,
    }


def save_table(table: FeatureTable, folder: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = dict(zip(table.names, np.ascontiguousarray(table.values.T), strict=True))
    pq.write_table(pa.table(columns), folder / "table.parquet", use_dictionary=False)


def load_tables(folders: Sequence[Path], rows: int) -> FeatureTable:
    """Stored tables side by side, read in slices so that no second copy is held."""
    import pyarrow.parquet as pq

    names = [name for folder in folders for name in column_names(folder)]
    values, left = np.empty((rows, len(names)), np.float32), 0
    for folder in folders:
        with pq.ParquetFile(folder / "table.parquet") as file:
            top, right = 0, left + file.metadata.num_columns
            for batch in file.iter_batches():
                block = np.array([column.to_numpy() for column in batch.columns]).T
                values[top : top + len(block), left:right] = block
                top += len(block)
        left = right
    return FeatureTable(names, values)


def column_names(folder: Path) -> list[str]:
    import pyarrow.parquet as pq

    return list(pq.read_schema(folder / "table.parquet").names)


def _is_file(name: str, array: Array) -> bool:
    return name.startswith(FILE) and array.dtype == np.uint8


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value
