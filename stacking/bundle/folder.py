"""A bundle's folder: written whole or not at all, and checked file by file before it is read."""

import hashlib
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, StrictInt

from ...competition.runtime.destination import DRAFT, check_file, check_folder
from ...competition.runtime.digest import sha256
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_model, write_json

FORMAT = 3
"""The version of the folder's layout and of its files' formats."""

MANIFEST = "manifest.json"

_ATTRIBUTES = ".gitattributes"
"""Keeps git from changing line ends. It is never read, so it may be edited or lost."""
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class _Header(BaseModel):
    """What the manifest of every format holds, a newer one's too."""

    kind: Literal["pairstack bundle"]
    format: StrictInt


class _Manifest(_Header):
    files: dict[str, str]
    """Each file's SHA-256, by its path within the bundle."""


class LineEndsError(UserError):
    """Nothing is wrong with a bundle but its line ends, which `copy_as_exported` puts back."""


def verify(folder: Path) -> None:
    """Refuse a folder that is not exactly what an export wrote."""
    listed = _listed_files(folder)
    present, converted = _contents(folder), []
    listed.pop(_ATTRIBUTES, None)
    for name, hashed in listed.items():
        # Only what was found inside the folder is opened, so no name can lead out of it.
        if name not in present:
            raise damaged(folder, f"{name} is missing")
        if present[name].is_symlink() or not present[name].is_file():
            raise damaged(folder, f"{name} is a link or a device, not a file")
        if sha256(present[name]) != hashed:
            _as_exported(folder, name, hashed)
            converted.append(name)
    ours = {name.partition("/")[0] for name in listed} | {"model.json", "dictionary.txt"}
    for name in present.keys() - listed.keys():
        if name.partition("/")[0] in ours and not present[name].name.startswith("."):
            raise damaged(folder, f"{name} does not belong to it")
    if converted:
        raise LineEndsError(f"The line ends of {folder / converted[0]} were changed, as git does.")


def copy_as_exported(folder: Path, copy: Path) -> None:
    """For a `folder` of which `verify` raised a LineEndsError."""
    shutil.copyfile(folder / MANIFEST, copy / MANIFEST)
    for name, hashed in _listed_files(folder).items():
        if name != _ATTRIBUTES:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(_as_exported(folder, name, hashed))


def _as_exported(folder: Path, name: str, hashed: str) -> bytes:
    """Git converts either way, and a user's own file may have had CRLF from the start."""
    content = (folder / name).read_bytes()
    unix = content.replace(b"\r\n", b"\n")
    for candidate in (content, unix, unix.replace(b"\n", b"\r\n")):
        if hashlib.sha256(candidate).hexdigest() == hashed:
            return candidate
    _refuse_pointer(folder, name)
    raise damaged(folder, f"{name} has changed")


def _refuse_pointer(folder: Path, name: str) -> None:
    if (folder / name).read_bytes().startswith(_LFS_POINTER):
        raise UserError(
            f"The bundle {folder} holds a Git LFS pointer in place of {name}. Fetch the files "
            "with `git lfs install` and `git lfs pull` in that repository."
        )


def damaged(folder: Path, problem: str) -> UserError:
    return UserError(f"The bundle {folder} is damaged: {problem}. Copy or export it again.")


def check_destination(out: Path) -> None:
    """Only a new or empty folder will do, or one that holds an earlier bundle and nothing else."""
    check_folder(out, "The bundle")
    if not out.exists():
        return
    others = {path.name for path in out.iterdir() if not path.name.startswith(DRAFT)}
    with suppress(UserError):
        ours = {MANIFEST, *_listed_files(out)}
        others = _contents(out).keys() - ours
    if others:
        raise UserError(
            f"{out} holds files that are no part of a bundle, such as {min(others)}. "
            "Name a new folder with -o."
        )


@contextmanager
def writing(out: Path) -> Iterator[Path]:
    """Yields an empty folder, whose files become the bundle `out` when the block ends well."""
    check_destination(out)
    # A folder that exists may be a mount point or somebody's current folder, so it stays.
    draft = (out if out.exists() else out.parent) / f"{DRAFT}{uuid.uuid4().hex[:8]}"
    draft.mkdir(parents=True)
    try:
        yield draft
        earlier = out / _ATTRIBUTES  # may hold the user's lines, such as those for Git LFS
        (draft / _ATTRIBUTES).write_bytes(
            earlier.read_bytes() if earlier.is_file() else b"* -text\n"
        )
        files = {name: sha256(path) for name, path in sorted(_contents(draft).items())}
        manifest = _Manifest(kind="pairstack bundle", format=FORMAT, files=files)
        write_json(draft / MANIFEST, manifest.model_dump(), indent=1)
        check_destination(out)
        if not out.exists():
            draft.rename(out)
            return
        new, old = sorted(draft.iterdir(), key=lambda path: path.name == MANIFEST), draft / ".old"
        old.mkdir()
        for name in {name.partition("/")[0] for name in _contents(out)}:
            (out / name).rename(old / name)
        for path in new:
            path.rename(out / path.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def output_file(out: Path, bundle: Path, inputs: Sequence[Path]) -> Path:
    """Where `out` leads, once it is sure to harm neither the bundle nor an input."""
    check_file(out, inputs)
    if out.resolve().is_relative_to(bundle.resolve()):
        raise UserError(f"--out {out} lies inside the bundle. Name a file outside it.")
    check_file(out.resolve())
    return out.resolve()


def is_bundle(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / MANIFEST).is_file() and read_model(folder / MANIFEST, _Header) is not None
    return False


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in _contents(folder).values())


def _listed_files(folder: Path) -> dict[str, str]:
    if not (folder / MANIFEST).is_file():
        problem = f"has no {MANIFEST}, so it is no bundle" if folder.exists() else "does not exist"
        raise UserError(f"{folder} {problem}. Name a folder that `pairstack export` wrote.")
    _refuse_pointer(folder, MANIFEST)
    if (header := read_model(folder / MANIFEST, _Header)) and header.format > FORMAT:
        raise UserError(
            f"The bundle {folder} has the newer format {header.format}, and this pairstack reads "
            f"up to {FORMAT}. Upgrade pairstack."
        )
    if (manifest := read_model(folder / MANIFEST, _Manifest)) is None:
        raise damaged(folder, f"{MANIFEST} is not a bundle's manifest")
    return manifest.files


def _contents(folder: Path) -> dict[str, Path]:
    """Everything but folders and drafts, by its path within `folder`. Links are not followed."""
    found = {}
    for path in folder.iterdir():
        if path.is_symlink() or not path.is_dir():
            found[path.name] = path
        elif not path.name.startswith(DRAFT):
            found |= {f"{path.name}/{name}": inner for name, inner in _contents(path).items()}
    return found
