"""One command at a time in a work folder. The system frees the lock when its holder dies."""

import json
import os
import shlex
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from ..runtime.errors import UserError, is_disk_full
from ..runtime.progress import log

LOCK = "work.lock"

_PATIENCE = 1.0
"""Seconds to wait, because `holder` takes the lock for a moment to see whether it is free."""


@contextmanager
def locked(root: Path) -> Iterator[None]:
    try:
        root.mkdir(parents=True, exist_ok=True)
        # The file stays: deleting it would let two commands lock two files of one name.
        file = (root / LOCK).open("a+b", buffering=0)
    except OSError as error:
        if is_disk_full(error):
            raise
        raise unwritable(root, str(error.strerror)) from None
    with file:
        end = time.monotonic() + _PATIENCE
        while not _take(file, warn=True):
            if time.monotonic() > end:
                raise UserError(
                    f"The work folder {root} is in use by {_describe(file)}. Wait for it to end, "
                    "or name another folder with --work. `pairstack status` shows its progress."
                )
            time.sleep(0.05)
        about = {
            "process": os.getpid(),
            "host": socket.gethostname(),
            "command": shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]),
            "since": datetime.now().astimezone().isoformat(" ", "seconds"),
        }
        file.truncate(0)
        with suppress(OSError):  # on a full disk `pairstack clean` must still get the lock
            file.write(json.dumps(about).encode())
        try:
            yield
        finally:
            file.truncate(0)


def unwritable(root: Path, cause: str) -> UserError:
    return UserError(
        f"The work folder {root} cannot be written: {cause}. Correct that, or name another "
        "folder with --work."
    )


def holder(root: Path) -> str | None:
    """Who is using the folder now, in words."""
    path = root / LOCK
    try:
        # NFS locks only a file that is open for writing.
        with path.open("r+b" if os.access(path, os.W_OK) else "rb") as file:
            return None if _take(file, warn=False) else _describe(file)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _take(file: IO[bytes], *, warn: bool) -> bool:
    """Until the file is closed. `FileLock` would make `holder` write to the folder."""
    from filelock import lock_descriptor

    try:
        return lock_descriptor(file.fileno(), blocking=False)
    except OSError:
        if warn:
            log.warning("%s cannot be locked here. Run one command at a time on it.", file.name)
        return True


def _describe(file: IO[bytes]) -> str:
    file.seek(0)
    try:
        form = "process {process} on {host} since {since}: {command}"
        return form.format(**json.loads(file.read()))
    except (OSError, ValueError, KeyError, TypeError):  # Windows lets nobody else read it
        return "another command"
