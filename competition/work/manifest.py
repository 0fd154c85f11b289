"""`manifest.json`: what an artifact holds, and which code made it."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..runtime.digest import digest_file
from ..runtime.files import read_model

MANIFEST = "manifest.json"


class Manifest(BaseModel):
    format: int
    versions: dict[str, Any]
    seconds: float
    """How long the artifact took to make."""
    files: dict[str, str]
    """Each file's hash, by its path within the artifact."""


def read_manifest(folder: Path) -> Manifest | None:
    return read_model(folder / MANIFEST, Manifest)


def is_whole(folder: Path) -> bool:
    """Whether an artifact's files are as its manifest says."""
    manifest = read_manifest(folder)
    try:
        return manifest is not None and all(
            digest_file(folder / name) == hashed for name, hashed in manifest.files.items()
        )
    except (FileNotFoundError, ValueError):  # the latter for a name that no file can have
        return False


def seconds_of(folder: Path) -> float:
    """How long an artifact took to make; 0 if it is not there."""
    manifest = read_manifest(folder)
    return manifest.seconds if manifest else 0.0
