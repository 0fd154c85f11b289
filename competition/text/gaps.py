"""What stands for no value, and when the same word is a value after all."""

import re
from collections.abc import Collection, Sequence

PLACEHOLDERS = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>", "hidden"})
"""What stands for no label or no number, in lower case. In a text column these are texts."""

_SPREADSHEET_ERROR = re.compile(
    r"#[^\s#]{2,15}[!?]|#(\w[/.]\w|nv|nb|saknas|puuttuu|hiányzik|yok|getting_data)|#{3,}|err:\d{3}",
    re.IGNORECASE,
)
_NO_NUMBER = re.compile(
    r"n\.? ?[ad]\.?|k\.a\.|tb[acd]|todo|missing|[+-]?inf|[-–—?.…]+|\\n", re.IGNORECASE
)
_NEVER_A_VALUE = re.compile(r"(?i:n/a|n\.a\.|\\n|<na>|[(<\[]null[)>\]])|NaN|NaT|[-–—?.…]+")
_WORDS = ("NULL", "null", "nan", "NAN", "None", "NA")
"""What programs write for a gap. People are called Null and Nan, too."""
_NOT_GIVEN = frozenset({"none", "nil", "unknown", "not available", "undefined", "0000-00-00"})
_OF_WORDS = ("text", "name", "category")
_LONGEST = 17


def is_spreadsheet_error(cell: str) -> bool:
    """Such as '#DIV/0!', '#WERT!' or '#Н/Д'."""
    return _SPREADSHEET_ERROR.fullmatch(cell) is not None


def is_gap(cell: str) -> bool:
    """Whether `cell` says that a number is missing, as 'n.a.' and 'TBD' do."""
    return is_spreadsheet_error(cell) or _NO_NUMBER.fullmatch(cell) is not None


def means_no_value(cell: str, kind: str, words: Collection[str] = ()) -> bool:
    """In a record's field of that `kind`, in which `words` are values."""
    if len(cell) > _LONGEST or cell in words:
        return False
    if not cell or cell in _WORDS or _NEVER_A_VALUE.fullmatch(cell) or is_spreadsheet_error(cell):
        return True
    if kind in _OF_WORDS:
        return False
    return cell.casefold() in PLACEHOLDERS or cell.casefold() in _NOT_GIVEN or is_gap(cell)


def lookalikes(cells: Sequence[str], kind: str) -> tuple[str, ...]:
    """The placeholders that would pass for values among this sample of a column."""
    others = [cell for cell in cells if not means_no_value(cell, kind)]

    def is_value(word: str) -> bool:
        if word == "NA":  # Namibia, or North America
            return 2 * sum(len(c) < 5 and c.isalpha() and c.isupper() for c in others) > len(others)
        if kind == "category":
            return word == "None"
        case = str.isupper if word.isupper() else str.islower if word.islower() else str.istitle
        is_rare = cells.count(word) <= max(1, len(cells) / 100)
        return kind == "name" and is_rare and 2 * sum(map(case, others)) > len(others)

    return tuple(filter(is_value, _WORDS))
