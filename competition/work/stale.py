"""Which of a work folder's files are still of use, and removing the others."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .folder import WorkFolder, size_of
from .manifest import MANIFEST, is_whole, read_manifest

_KINDS = (
    *("candidates", "text", "corpus", "vectors", "fitted", "features", "pretrained"),
    *("models", "predictions", "blends"),
)
"""Fold tables, studies, plans and the history are small, and could not be made again."""
_RESUMED = ("candidates", "models", "features", "pretrained")
_ARTIFACT = re.compile(r".+-[0-9a-f]{16}-[0-9a-f]{6}")


@dataclass(frozen=True)
class Stale:
    path: Path
    reason: str
    size: int


def find_stale(work: WorkFolder, used: Iterable[str]) -> list[Stale]:
    """`used` holds the paths, from the work folder, of the artifacts to keep."""
    wanted = {work.root / path for path in used}
    # Until its successor is made, an earlier version's artifact is what a blend uses.
    awaited = {without_version(path) for path in wanted if not path.exists()}
    found = dict.fromkeys(work.leftovers(), "unfinished")
    for path in _ours(work.root / kind for kind in _KINDS):
        if path not in wanted and without_version(path) not in awaited:
            found[path] = "replaced"
        elif not is_whole(path):
            found[path] = "damaged"
    for path in _ours([work.root / "checkpoints"]):
        results = {work.root / kind / path.name for kind in _RESUMED} & wanted
        if all(map(is_whole, results)):
            found[path] = "replaced"
    for path in _ours([work.root / "states"]):
        if work.root / "fitted" / path.name not in wanted:
            found[path] = "replaced"
        elif not any(one.parent.name == "predictions" for one in awaited):
            found[path] = "used up"  # they only save time, and no job is left to read them
    sizes = {path: sum(map(size_of, _own_files(path))) for path in found}
    return [Stale(path, found[path], sizes[path]) for path in sorted(found) if _own_files(path)]


def remove(stale: Stale) -> None:
    """A file that the user has put into an artifact's folder stays there."""
    for path in _own_files(stale.path):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for folder in [*sorted(stale.path.glob("**/"), reverse=True), stale.path]:
        with suppress(OSError):
            folder.rmdir()


def _ours(homes: Iterable[Path]) -> Iterator[Path]:
    for path in (path for home in homes for path in home.glob("*")):
        if _ARTIFACT.fullmatch(path.name) and path.is_dir() and not path.is_symlink():
            yield path


def _own_files(path: Path) -> list[Path]:
    """What an artifact's manifest lists, and the manifest last. Anything else is ours whole."""
    if path.parent.name not in _KINDS or not _ARTIFACT.fullmatch(path.name):
        return [path]
    if (manifest := read_manifest(path)) is None:
        return [path] if (path / MANIFEST).exists() else []
    listed = manifest.files
    inside = [file for file in path.rglob("*") if file.relative_to(path).as_posix() in listed]
    return [*inside, path / MANIFEST]


def without_version(path: Path) -> Path:
    return path.with_name(path.name.rpartition("-")[0])
