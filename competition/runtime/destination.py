"""Whether a file or a folder can be written, found out before the work that fills it."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from .errors import UserError
from .files import write_atomically

DRAFT = ".pairstack-draft-"
"""How the name of a folder starts that is not meant to stay."""


def check_file(
    path: Path, inputs: Iterable[Path | None] = (), what: str = "The output", flag: str = "--out"
) -> None:
    """An input may be a member of an archive, as in `data.zip/train.csv`."""
    _refuse(what, path, lambda: _in_the_way(path, inputs) or _try_writing(path), flag)


def check_folder(path: Path, what: str = "The output") -> None:
    _refuse(what, path, lambda: _try_writing(path / "file"))


def _refuse(
    what: str, path: Path, find_cause: Callable[[], str | None], flag: str = "--out"
) -> None:
    try:
        cause = _broken_link(path) or find_cause()
    except OSError as error:
        cause = f"the system refuses to create it ({error.strerror})"
    if cause:
        raise UserError(
            f"{what} cannot be written to {path}, because {cause}. Name another place with {flag}."
        )


def _broken_link(path: Path) -> str | None:
    link = next((s for s in (path, *path.parents) if s.is_symlink() and not s.exists()), None)
    return None if link is None else f"{link} is a link to {link.readlink()}, which does not exist"


def _in_the_way(path: Path, inputs: Iterable[Path | None]) -> str | None:
    if not path.exists():
        return None
    if not path.is_file():
        return f"it is a {'folder' if path.is_dir() else 'device or a pipe'}, not a file"
    for given in filter(None, inputs):
        if any(one.is_file() and path.samefile(one) for one in (given, *given.parents)):
            return f"that would overwrite the input {given}"
    return None if os.access(path, os.W_OK) else "it is read-only"


def _try_writing(path: Path) -> str | None:
    """Permission bits say nothing of root, of /proc, or of how long a name may be."""
    existing = next(folder for folder in path.parents if folder.exists())
    if not existing.is_dir():
        return f"{existing} is a file"
    missing = [part for part in path.relative_to(existing).parts if part != ".."]
    # Missing folders are made in one of our own: another command may be making the real ones.
    with TemporaryDirectory(prefix=DRAFT, dir=existing) as trial:
        write_atomically(Path(trial, *missing), b"")
    return None
