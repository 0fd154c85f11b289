"""A list in one cell, such as the turns of a conversation or the options of a question."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

MOST_OPTIONS = 26

_BETWEEN = "\x1f"
_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})"""
_ITEM = re.compile(rf"""'(?:[^'\\\n]|{_ESCAPE})*+'|"(?:[^"\\\n]|{_ESCAPE})*+"|None""")
_PRINTED = re.compile(rf"\[(?:{_ITEM.pattern})(?:(?:,\s*|\s+)(?:{_ITEM.pattern}))*+\]")
"""A list as Python or NumPy prints it, which is how pandas saves one."""


class Joined(str):
    """The text of a short list from a table that has types, which can still tell its items."""

    __slots__ = ("apart",)
    apart: str

    def with_text(self, text: str) -> "Joined":
        return _joined(text, self.apart)

    def strip(self, chars: str | None = None, /) -> str:
        return self.with_text(super().strip(chars))


def join_items(items: Sequence[str]) -> str:
    return with_items(" ".join(items), items)


def with_items(text: str, items: Sequence[str]) -> str:
    return _joined(text, _BETWEEN.join(items)) if 0 < len(items) <= MOST_OPTIONS else text


def list_in(cell: str) -> list[Any] | None:
    """None unless the whole cell is a list. Numbers keep their spelling."""
    if isinstance(cell, Joined):
        return cell.apart.split(_BETWEEN)
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(cell, parse_int=str, parse_float=str, strict=False))
    with suppress(ValueError, SyntaxError):
        if _PRINTED.fullmatch(cell):
            return [*map(ast.literal_eval, _ITEM.findall(cell))]
    return None


def _joined(text: str, apart: str) -> Joined:
    joined = Joined(text)
    joined.apart = apart
    return joined
