"""Cells of a CSV file that a person may open in a spreadsheet, which would run a formula."""

import re

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_NUMBER = re.compile(r"-\d+(?:\.\d+)?")


def as_text(cell: str) -> str:
    """With an apostrophe before what could start a formula. `as_typed` is the exact inverse."""
    return "'" + cell if _is_guarded(cell) else cell


def as_typed(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_guarded(cell[1:]) else cell


def _is_guarded(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)
