"""A family's state and its tables on disk: safetensors, JSON and Parquet."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ..competition.member import FeatureTable
from ..competition.runtime.arrays import Floats
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ..competition.runtime.mapped import Array, array_at, map_arrays
from .family import State
from .pretrained.model_files import FILE

_ROWS_AT_ONCE = 20_000
_BYTES_IN_MEMORY = 200_000_000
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


def save_table(parts: Iterable[FeatureTable], folder: Path) -> None:
    """No more than one of the `parts` is held at a time."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        file = None
        for part in parts:
            table = pa.table(
                dict(zip(part.names, np.ascontiguousarray(part.values.T), strict=True))
            )
            file = file or stack.enter_context(
                pq.ParquetWriter(folder / "table.parquet", table.schema, use_dictionary=False)
            )
            file.write_table(table, row_group_size=_ROWS_AT_ONCE)


def load_tables(
    folders: Sequence[Path],
    rows: int,
    wanted: Callable[[str], bool] = lambda name: True,
    scratch: Path | None = None,
) -> FeatureTable:
    """The `wanted` columns of stored tables side by side, of which no second copy is held.

    A large table is mapped from a file in `scratch`, so that only the rows in use take memory.
    """
    chosen = {folder: [*filter(wanted, column_names(folder))] for folder in folders}
    names = [name for own in chosen.values() for name in own]
    each = (_blocks(folder, own) for folder, own in chosen.items() if own)
    blocks = (np.concatenate(parts).T for parts in zip(*each, strict=True))
    if scratch is None or 4 * rows * len(names) <= _BYTES_IN_MEMORY:
        values = np.empty((rows, len(names)), np.float32)
        for number, block in enumerate(blocks):
            values[number * _ROWS_AT_ONCE : (number + 1) * _ROWS_AT_ONCE] = block
        return FeatureTable(names, values)
    scratch.mkdir(parents=True, exist_ok=True)
    with (path := scratch / uuid.uuid4().hex).open("wb") as file:
        file.writelines(np.ascontiguousarray(block).data for block in blocks)
    return FeatureTable(names, array_at(path, 0, (rows, len(names)), "<f4"))


def _blocks(folder: Path, names: list[str]) -> Iterator[Floats]:
    """Of the shape (columns, `_ROWS_AT_ONCE`) but for the last, wherever the file's groups end."""
    import pyarrow.parquet as pq

    rest = np.empty((len(names), 0), np.float32)
    with pq.ParquetFile(folder / "table.parquet") as file:
        schema = file.schema_arrow
        places = [schema.get_field_index(name) for name in names]
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(_ROWS_AT_ONCE, [group]):
                block = np.array([batch.column(at).to_numpy() for at in places])
                rest = np.hstack([rest, block]) if rest.size else block
                if rest.shape[1] >= _ROWS_AT_ONCE:
                    yield rest[:, :_ROWS_AT_ONCE]
                    rest = rest[:, _ROWS_AT_ONCE:]
    if rest.size:
        yield rest


def column_names(folder: Path) -> list[str]:
    import pyarrow.parquet as pq

    return list(pq.read_schema(folder / "table.parquet").names)


def _is_file(name: str, array: Array) -> bool:
    return name.startswith(FILE) and array.dtype == np.uint8


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value
