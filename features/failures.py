"""Saying which family failed, and where."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from ..competition.runtime.errors import FamilyError, UserError, is_disk_full
from ..competition.runtime.plugins import own_line


@contextmanager
def naming_failures(name: str, kind: type) -> Iterator[None]:
    """Around every call into a family. A fault in the user's own comes out as a UserError."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if is_disk_full(error):
            raise OSError(str(error)) from error
        line = own_line(error)
        if line is None and isinstance(error, UserError | OSError | SystemExit):
            raise
        last = traceback.extract_tb(error.__traceback__)[-1]
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        place = line or f"{last.filename}:{last.lineno}"
        message = f"The feature family {name!r} failed at {place}: {cause.rstrip('.: ')}."
        if line or not kind.__module__.startswith("pairstack."):
            raise UserError(f"{message} Mend it, or leave it out.") from error
        raise FamilyError(f"{message} To go on, add --without-features {name}.") from error
