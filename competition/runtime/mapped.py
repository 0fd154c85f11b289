"""Arrays that lie in a file, so that all processes of a machine share one copy in memory."""

import ctypes
import json
import mmap
import sys
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Place = tuple[Path, int, tuple[int, ...], str]
"""An array's file, offset, shape and type."""

_TYPES = {"U8": "|u1", "I32": "<i4", "I64": "<i8", "F32": "<f4"}


class _File(mmap.mmap):
    path: Path


def write_mappable(path: Path, arrays: Mapping[str, Array]) -> None:
    """A safetensors file. The library's own writer would hold two more copies in memory."""
    codes, header, end = {dtype: code for code, dtype in _TYPES.items()}, {}, 0
    ordered = sorted(arrays.items(), key=lambda item: -item[1].itemsize)  # keeps all aligned
    for name, array in ordered:
        span = [end, end := end + array.nbytes]
        header[name] = {"dtype": codes[array.dtype.str], "shape": array.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, array in ordered:
            file.write(np.ascontiguousarray(array).ravel().data)


def map_arrays(path: Path) -> dict[str, Array]:
    """The arrays of a safetensors file. Writing to one does not change the file."""
    file = _map(path)
    start = 8 + int.from_bytes(file[:8], "little")
    return {
        name: _view(file, start + about["data_offsets"][0], about["shape"], _TYPES[about["dtype"]])
        for name, about in json.loads(file[8:start]).items()
    }


def place_of(array: Array) -> Place | None:
    """Where another process can find `array`, if it is mapped from a file that is still there."""
    file = _file_of(array)
    if file is None or not array.flags.c_contiguous or not file.path.exists():
        return None
    offset = array.ctypes.data - np.frombuffer(file, np.uint8).ctypes.data
    return file.path, offset, array.shape, array.dtype.str


def array_at(path: Path, offset: int, shape: tuple[int, ...], dtype: str) -> Array:
    return _view(_map(path), offset, shape, dtype)


def release(array: Array) -> None:
    """Give back the memory of a mapped array's whole file. What is read again is mapped again."""
    file = _file_of(array)
    if file is not None and hasattr(mmap, "MADV_DONTNEED"):
        file.madvise(mmap.MADV_DONTNEED)


def return_freed_memory() -> None:
    """glibc keeps what a big step has freed, where other processes could use it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _map(path: Path) -> _File:
    with path.open("rb") as opened:
        file = _File(opened.fileno(), 0, access=mmap.ACCESS_COPY)
    file.path = path.absolute()
    return file


def _view(file: _File, offset: int, shape: tuple[int, ...], dtype: str) -> Array:
    return np.frombuffer(file, dtype, prod(shape), offset).reshape(shape)


def _file_of(array: Array) -> _File | None:
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return owner if isinstance(owner, _File) else None
