"""The errors that are shown without a traceback."""

import errno
import os
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class UserError(Exception):
    """A mistake in a file or a setting. The message names the cause and the fix."""


class MemberError(Exception):
    """A member could not be trained, or gave unusable predictions."""

    result: Any = None
    """From `Run.oof` and `Run.blend`: the `Result` that the other members made, if any did."""


class FamilyError(MemberError):
    """A built-in feature family failed."""


def unknown(what: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a name that is not among `choices`, with the likeliest correction."""
    known = list(choices)
    close = get_close_matches(name, known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listing = f" Choose from: {', '.join(known)}." if known else ""
    return UserError(f"Unknown {what} {name!r}.{hint}{listing}")


def is_disk_full(error: BaseException) -> bool:
    """Libraries wrap the system's error in their own, or only quote it."""
    codes = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return any(os.strerror(code) in str(error) for code in codes)
