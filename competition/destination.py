"""Whether a file or a folder can be written, found out before the work that fills it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from .errors import UserError
from .files import write_atomically

DRAFT = ".pairstack-draft-"
"""How the name of a folder starts that is not meant to stay."""


def check_file(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """An input may be a member of an archive, as in `data.zip/train.csv`."""
    with _refusing(path):
        _check_links(path)
        if path.is_dir():
            raise _unwritable(path, "it is a folder", "Name a file")
        if path.exists():
            if not path.is_file():
                raise _unwritable(path, "it is a device or a pipe", "Name a file")
            for given in filter(None, inputs):
                if any(one.is_file() and path.samefile(one) for one in (given, *given.parents)):
                    raise _unwritable(path, f"that would overwrite the input {given}")
            if not os.access(path, os.W_OK):
                raise _unwritable(path, "it is read-only")
        _try_writing(path, path.parent, path.name)


def check_folder(path: Path) -> None:
    with _refusing(path):
        _check_links(path)
        _try_writing(path, path, "file")


def _check_links(path: Path) -> None:
    for step in (path, *path.parents):
        if step.is_symlink() and not step.exists():
            raise _unwritable(path, f"{step} is a link to {step.readlink()}, which does not exist")


def _try_writing(path: Path, folder: Path, name: str) -> None:
    """Permission bits say nothing of root, of /proc, or of how long a name may be."""
    existing = next(step for step in (folder, *folder.parents) if step.exists())
    if not existing.is_dir():
        raise _unwritable(path, f"{existing} is a file")
    missing = [part for part in folder.relative_to(existing).parts if part != ".."]
    # Missing folders are made in one of our own: another command may be making the real ones.
    with TemporaryDirectory(prefix=DRAFT, dir=existing) as trial:
        write_atomically(Path(trial, *missing, name), b"")


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unwritable(path, f"the system refuses it ({error.strerror})") from None


def _unwritable(path: Path, cause: str, fix: str = "Name another place") -> UserError:
    return UserError(f"{path} cannot be written, because {cause}. {fix} with --out.")
