"""The entry point: what each kind of failure prints, and its exit status."""

import sys
from collections.abc import Sequence
from io import TextIOWrapper

from ..competition.runtime.errors import FamilyError, MemberError, UserError, is_disk_full
from ..competition.runtime.progress import printable, show_messages
from . import (  # noqa: F401 - they join the app
    commands,
    comparing,
    entities,
    explaining,
    folder_commands,
    offline,
    scoring,
    server,
    serving,
)
from .app import app

_INTERRUPTED = 130
_KEPT = "All finished work is kept, and the same command goes on from there."


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):  # redirected on Windows, they have a code page
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    show_messages()
    try:
        app(arguments, prog_name="pairstack")
    except UserError as error:
        _fail(str(error), 2)
    except FamilyError as error:
        _fail(str(error), 1)
    except MemberError as error:
        _fail(f"A member failed. {error}", 1)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print(f"\nInterrupted. {_KEPT}", file=sys.stderr)
        raise
    except OSError as error:
        if is_disk_full(error):
            _fail(f"The disk is full ({error}). Make room; `pairstack clean` may help. {_KEPT}", 1)
        mistake = isinstance(error, PermissionError | NotADirectoryError | IsADirectoryError)
        _fail(f"{error}. {_KEPT}", 2 if mistake else 1)


def _fail(message: str, status: int) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
