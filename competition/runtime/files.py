"""Reading and writing our own files: JSON and arrays, never pickle."""

import json
import sys
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load, save_file

from .errors import UserError

ModelT = TypeVar("ModelT", bound=BaseModel)

_WAITS = 20


def write_atomically(path: Path, content: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(content)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yields a file to write in place of `path`. A reader sees the old or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        yield draft
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while any program has the file open, as a virus scanner briefly does."""
    for _ in range(_WAITS if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.1)
    draft.replace(path)


def write_json(path: Path, value: object, *, indent: int | None = None) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=indent) + "\n"
    write_atomically(path, text.encode(errors="backslashreplace"))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_model(path: Path, model: type[ModelT]) -> ModelT | None:
    """A JSON file as a pydantic model. None if the file is missing or damaged."""
    try:
        return model.model_validate(read_json(path))
    except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
        return None


def read_undamaged(path: Path, model: type[ModelT], fix: str) -> ModelT | None:
    """For a file that cannot be made again. None only if it is missing."""
    if (found := read_model(path, model)) is None and path.exists():
        raise UserError(f"{path} is damaged. {fix}")
    return found


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Without a copy in memory."""
    with drafting(path) as draft:
        draft.touch()
        usual = draft.stat().st_mode  # the library makes a file that only its owner may read
        try:
            save_file({name: np.ascontiguousarray(a) for name, a in arrays.items()}, draft)
        except SafetensorError as error:  # as on a full disk
            raise OSError(str(error)) from error
        with suppress(OSError):  # some mounted drives have no permissions
            draft.chmod(usual)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    return dict(load(path.read_bytes()))
