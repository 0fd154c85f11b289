"""Short hashes of data and settings, which name the artifacts in a work folder."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

_LENGTH = 16

NEUTRAL = {"neutral": True}
"""The metadata of an option whose default switches it off. At that default it is not hashed, so
adding such an option leaves every stored artifact current."""


def digest(*parts: object) -> str:
    """A hash of JSON-like values, dataclasses, pydantic models and arrays."""
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:_LENGTH]


def digest_strings(strings: Sequence[str]) -> str:
    """Like `digest`, but in little memory for millions of strings."""
    hasher = hashlib.sha256(np.fromiter(map(len, strings), "<i8", len(strings)).tobytes())
    for start in range(0, len(strings), 65536):
        hasher.update("".join(strings[start : start + 65536]).encode(errors="surrogatepass"))
    return hasher.hexdigest()[:_LENGTH]


def digest_number(*texts: str) -> int:
    """A hash that fits a 64-bit integer, and is quick enough for each token of a text."""
    content = "\0".join(texts).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)


def digest_file(path: Path) -> str:
    return sha256(path)[:_LENGTH]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return digest_strings(value.tolist())
        content = hashlib.sha256(np.ascontiguousarray(value).tobytes()).hexdigest()
        return [value.dtype.str, value.shape, content]
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value) and not isinstance(value, type):
        off = {
            f.name
            for f in fields(value)
            if f.metadata == NEUTRAL and f.default == vars(value)[f.name]
        }
        return {name: inner for name, inner in asdict(value).items() if name not in off}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"Cannot hash a {type(value).__name__}.")
