"""Columns that are named alike but for a letter or a number, as `OptionA` and `OptionB` are."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ..io import names

_MARK = re.compile(
    r"(?<![A-Z])[A-J](?![a-z])(?![A-Z](?![a-z]))|(?<=[^A-Za-z])[a-j](?![A-Za-z])|\d+"
)
_GLUED = re.compile(r"(op|opt|option|choice|ending|answer|)([a-j])", re.IGNORECASE)

Series = dict[str, str]
"""For each mark, as the file spells it, the column."""


def lettered(columns: Sequence[str]) -> dict[str, Series]:
    """By the plain name that they share. A series starts at a, 0 or 1, and is in that order."""
    stems: dict[str, Series] = defaultdict(dict)
    for name in columns:
        if glued := _GLUED.fullmatch(name):
            stems[glued[1].lower()][glued[2]] = name
        elif marks := list(_MARK.finditer(name)):
            mark = marks[-1]
            stems[names.plain(f"{name[: mark.start()]} {name[mark.end() :]}")][mark[0]] = name
    return {
        stem: dict(sorted(marked.items(), key=lambda item: (len(item[0]), item[0].lower())))
        for stem, marked in stems.items()
        if any({*first} <= {*map(str.lower, marked)} for first in ("ab", "01", "12"))
    }
