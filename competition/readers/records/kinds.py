"""What kind of value a field holds."""

import math
import re
from collections.abc import Callable, Sequence

from ...dataset.schema import FieldKind
from ...io import names
from ...io.cells import is_code
from ...text.contacts import is_email, is_phone
from ...text.gaps import means_no_value
from ...text.notation import is_rounded, untyped
from ...text.values import is_date, quantity

_CODE = names.Names(
    r"(.*_)?(zip(code)?|post(al_?)?code|(tele)?phone|tel|fax|isbn|issn|doi|sku|upc|ean|gtin|asin"
    r"|mpn|ssn|model_?(no|num|number)|part_(no|number)|serial|code|id)(_\d+)?"
)
_NAME = names.Names(
    r"(.*_)?(\w*names?|authors?|artists?|directors?|actors?|manufacturer|brand|company|publisher"
    r"|vendor|organi[sz]ation|person|姓名|名称)(_.*)?"
)
_DATE = names.Names(r"(.*_)?(date|dob|birth\w*|born|released?)(_.*)?")
_DAY = names.Names(r"(.*_)?(\w*date|dob|birthday|born|released?)(_(of|on|at)(_.*)?)?|date_.*")
_PHONE = names.Names(
    r"(.*_)?(\w*phone|tel|fax|mobile|cell|telefon|电话|手机号?)(_(no|num|number|\d+))?"
)
_DAY_COUNT = re.compile(r"[1-5]\d{4}([.,]\d+)?|-?\d{4,8}00000")
"""As spreadsheets and pandas' JSON write the days of our time."""
_MOST_CATEGORIES = 50
_MOST_WORDS_OF_A_NAME = 4


def field_kind(name: str, cells: Sequence[str]) -> FieldKind:
    """As `infer_kind`, by what the cells mean: gaps, days as numbers, phones and addresses."""
    values = [untyped(cell) for cell in cells if not means_no_value(cell, "text")]
    figures = [cell for cell in values if not means_no_value(cell, "number")]
    is_named = {kind: any(one in kind for one in name.split("~")) for kind in (_DAY, _PHONE)}

    def share(test: Callable[[str], object], cells: Sequence[str] = figures) -> float:
        return sum(1 for cell in cells if test(cell)) / max(len(cells), 1)

    if share(is_email) > 0.8:
        return "email"
    if share(_DAY_COUNT.fullmatch) + share(is_date) > 0.7 and (
        is_named[_DAY] or share(lambda cell: is_date(cell) and not cell.isdecimal()) > 0.1
    ):
        return "date"
    if share(is_phone) > 0.4 or (is_named[_PHONE] and share(_has_six_digits) > 0.7):
        return "phone"
    if share(lambda cell: is_rounded(cell) or _is_long_number(cell)) > 0.8:
        return "code"
    kind = infer_kind(name, figures)
    return kind if kind in ("number", "date", "code") else infer_kind(name, values)


def is_named_for_digits(name: str) -> bool:
    return name in _CODE or name in _PHONE


def _has_six_digits(value: str) -> bool:
    return sum(map(str.isdecimal, value)) >= 6


def infer_kind(name: str, values: Sequence[str]) -> FieldKind:
    """`values` is a sample of the field's cells, from both sides, without the missing ones."""

    def mostly(test: Callable[[str], object], share: float = 0.8) -> bool:
        return sum(1 for value in values if test(value)) > share * len(values)

    if mostly(is_date) and (name in _DATE or not mostly(str.isdecimal)):
        return "date"
    if name in _CODE or mostly(_is_padded_number, 0.02) or mostly(_is_long_number):
        return "code"
    if mostly(lambda value: not math.isnan(quantity(value).number)):
        return "number"
    if mostly(is_code):
        return "code"
    if 0 < len(set(values)) <= min(_MOST_CATEGORIES, len(values) / 10):
        return "category"
    # A list of authors has many words, but few between its commas.
    short = mostly(lambda v: len(v.split(",")[0].split()) <= _MOST_WORDS_OF_A_NAME, 0.7)
    return "name" if name in _NAME and short else "text"


def _is_padded_number(value: str) -> bool:
    return value.isdecimal() and len(value) > 2 and value.startswith("0")


def _is_long_number(value: str) -> bool:
    return value.isdecimal() and len(value) >= 9
