"""Arrays that lie in a file, so that all processes of a machine share one copy in memory."""

import ctypes
import json
import mmap
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Place = tuple[Path, int, tuple[int, ...], str]
"""An array's file, offset, shape and type."""

_WORTH_RELEASING = 200_000_000
_TYPES = {"U8": "|u1", "I32": "<i4", "I64": "<i8", "F32": "<f4"}


def map_arrays(path: Path) -> dict[str, Array]:
    """The arrays of a safetensors file, which the library's own reader would copy.

    Writing to one does not change the file.
    """
    file = np.asarray(np.memmap(path, mode="c"))
    start = 8 + int.from_bytes(file[:8].tobytes(), "little")
    header, data = json.loads(file[8:start].tobytes()), file[start:]
    return {
        name: data[slice(*one["data_offsets"])].view(_TYPES[one["dtype"]]).reshape(one["shape"])
        for name, one in header.items()
    }


def place_of(array: Array) -> Place | None:
    """Where another process can find `array`, if it is mapped from a file that is still there."""
    file = _file_of(array)
    if file is None or not array.flags.c_contiguous or not Path(file.filename).exists():
        return None
    offset = file.offset + array.ctypes.data - file.ctypes.data
    return file.filename, offset, array.shape, array.dtype.str


def array_at(path: Path, offset: int, shape: tuple[int, ...], dtype: str) -> Array:
    return np.asarray(np.memmap(path, dtype, "c", offset, shape))


def release(array: Array) -> None:
    """Give back the memory of a mapped array's whole file. What is read again is mapped again."""
    file = _file_of(array)
    if file is not None and hasattr(mmap, "MADV_DONTNEED"):
        file.base.madvise(mmap.MADV_DONTNEED)


def take_rows(array: Array, rows: Array) -> Array:
    """Of a large mapped array, only the copy stays in memory."""
    taken: Array = array[rows]
    if array.nbytes > _WORTH_RELEASING:
        release(array)
    return taken


def return_freed_memory() -> None:
    """glibc keeps what a big step has freed, where other processes could use it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _file_of(array: Any) -> Any:
    """The `np.memmap` that `array` is a view of, or None."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if isinstance(array, np.memmap) and array.filename else None
