"""The work folder: artifacts named by a hash of all they depend on, written atomically."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..runtime.digest import digest, digest_file
from ..runtime.errors import UserError
from ..runtime.files import read_json, read_model, write_json
from ..runtime.progress import log
from .lock import locked, unwritable
from .manifest import MANIFEST, Manifest, is_whole, read_manifest

FORMAT = 3
"""The version of the folder's layout and of its files' formats. A folder keeps the one it has."""

_MARKER = "work.json"
_WRITTEN_LATE = ("models", "predictions", "blends", "studies", "history")
_DRAFT = re.compile(r"\.draft-[0-9a-f]{32}|\..+\.[0-9a-f]{8}\.draft")


class _Marker(BaseModel):
    format: int


@dataclass(frozen=True)
class Artifact:
    """A folder of files that one step made, or will make.

    `key` covers the data and the settings. `versions` covers the code: its maker's version and
    those of all it was made from. They are kept apart so that outdated artifacts can be found.
    """

    home: Path
    name: str
    key: str
    versions: Mapping[str, int]
    parents: Sequence["Artifact"] = field(default=(), compare=False, repr=False)

    @property
    def path(self) -> Path:
        return self.home / f"{self.name}-{self.key}-{digest(self.versions)[:6]}"

    def exists(self) -> bool:
        """Whether it is there and whole. A damaged one stays until it is written again."""
        if not self.path.exists():
            return False
        if is_whole(self.path):
            return True
        _report_damage(self.path, self.path.stat().st_ctime_ns)
        return False

    def manifest(self) -> dict[str, Any]:
        return dict(read_json(self.path / MANIFEST))

    def lineage(self) -> list["Artifact"]:
        """This artifact, and all that it is made from."""
        return [self, *(part for parent in self.parents for part in parent.lineage())]

    def other_versions(self) -> list["Artifact"]:
        """The artifacts from the same data and settings but other code, the latest first."""
        found = self.home.glob(f"{self.name}-{self.key}-*/{MANIFEST}")
        return [
            Artifact(self.home, self.name, self.key, manifest.versions)
            for path in sorted(found, key=lambda path: path.stat().st_mtime, reverse=True)
            if (manifest := read_manifest(path.parent)) and manifest.versions != self.versions
        ]

    def outdated(self) -> "Artifact | None":
        """The latest of `other_versions` that is whole."""
        return next((other for other in self.other_versions() if other.exists()), None)

    @contextmanager
    def writing(self, seconds: float | None = None) -> Iterator[Path]:
        """Yields an empty folder, which becomes the artifact when the block ends well.

        `seconds` is how long it took to make, if that was not inside the block.
        """
        start = time.monotonic()
        draft = self.home / f".draft-{uuid.uuid4().hex}"
        draft.mkdir(parents=True)
        try:
            yield draft
            files = sorted(path for path in draft.rglob("*") if path.is_file())
            manifest = Manifest(
                format=FORMAT,
                versions=dict(self.versions),
                seconds=round(time.monotonic() - start if seconds is None else seconds, 3),
                files={path.relative_to(draft).as_posix(): digest_file(path) for path in files},
            )
            write_json(draft / MANIFEST, manifest.model_dump(), indent=1)
            if self.path.exists() and not is_whole(self.path):
                shutil.rmtree(self.path)
            try:
                draft.rename(self.path)
            except OSError:
                if not self.path.exists():  # else another process finished the same step first
                    raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@cache
def _report_damage(path: Path, _changed_at: int) -> None:
    """Once, however often it is looked at."""
    log.warning("%s is damaged and will be computed again.", short(path))


class WorkFolder:
    """One competition's work folder. Opening it writes nothing."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.scratch = root / ".pairstack-scratch"
        """For files that last no longer than the command that holds the folder."""
        self.is_held = False
        """Whether this command has the lock, without which it must not write."""
        if root.exists() and not root.is_dir():
            raise UserError(f"The work folder {short(root)} is a file. Name a folder with --work.")
        if (stored := self.format or 0) > FORMAT:
            raise UserError(
                f"The work folder {short(root)} has format {stored}, and this pairstack reads "
                f"up to {FORMAT}. Upgrade pairstack, or name another folder with --work."
            )

    @contextmanager
    def held(self, *, sweep: bool = True) -> Iterator[None]:
        """Keep other commands out. Before and after, what killed processes left is removed."""
        if self.is_held or (self.exists() and not self.writable):
            yield
            return
        with locked(short(self.root)):
            self.is_held = True
            try:
                if sweep:
                    self._sweep()
                yield
            finally:
                self.is_held = False
                if sweep:
                    self._sweep()

    def exists(self) -> bool:
        return (self.root / _MARKER).exists()

    def holds_work(self) -> bool:
        return self.exists() or any((self.root / name).exists() for name in ("run.json", "models"))

    @property
    def writable(self) -> bool:
        return os.access(self.root, os.W_OK)

    def require_writable(self) -> None:
        """A finished folder can be exported from while it is read-only, but not added to."""
        for folder in (self.root, *(self.root / name for name in _WRITTEN_LATE)):
            if folder.exists() and not os.access(folder, os.W_OK):
                raise unwritable(short(self.root), f"{short(folder)} is read-only")

    def create(self) -> None:
        if read_model(self.root / _MARKER, _Marker) is None:
            if self.exists():
                log.warning("%s is damaged and is made again.", short(self.root / _MARKER))
            write_json(self.root / _MARKER, {"format": self.format or FORMAT})

    def leftovers(self) -> list[Path]:
        """Drafts and scratch files, which are of no use unless a command is running."""
        hidden = [
            path for place in (".*", "*/.*", "checkpoints/*/.*") for path in self.root.glob(place)
        ]
        return [path for path in hidden if path == self.scratch or _DRAFT.fullmatch(path.name)]

    @property
    def format(self) -> int | None:
        """Where the marker is lost or damaged, the oldest tokens tell."""
        if marker := read_model(self.root / _MARKER, _Marker):
            return marker.format
        manifests = map(read_manifest, self.root.glob("text/*/"))
        return min((manifest.format for manifest in manifests if manifest), default=None)

    def _sweep(self) -> None:
        for path in self.leftovers():
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)

    def artifact(
        self,
        kind: str,
        name: str,
        *,
        version: int,
        depends: object,
        parents: Sequence[Artifact] = (),
    ) -> Artifact:
        """The artifact in `ROOT/kind/` made from `parents` and from `depends`, which is hashed."""
        name = re.sub(r"[^\w.-]", "_", name)
        versions = {f"{kind}/{name}": version}
        for parent in parents:
            versions.update(parent.versions)
        key = digest(depends, [parent.key for parent in parents])
        return Artifact(self.root / kind, name, key, dict(sorted(versions.items())), parents)


def short(path: Path) -> Path:
    """For messages: from the current folder, where it lies inside that."""
    return path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path


def size_of(path: Path) -> int:
    """The bytes of a file, or of the files in a folder, which may be changing."""
    total = 0
    with suppress(FileNotFoundError):
        if path.is_symlink() or not path.is_dir():
            return path.lstat().st_size
        total = sum(map(size_of, path.iterdir()))
    return total
