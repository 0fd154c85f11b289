"""What kind of value a field holds."""

import math
from collections.abc import Callable, Sequence

from ...dataset.schema import FieldKind
from ...text.values import is_date, quantity
from ..formats import names
from ..formats.cells import is_code

_CODE = names.Names(
    r"(.*_)?(zip(code)?|post(al_?)?code|(tele)?phone|tel|fax|isbn|issn|doi|sku|upc|ean|gtin|asin"
    r"|mpn|ssn|model_?(no|num|number)|part_(no|number)|serial|code|id)(_\d+)?"
)
_NAME = names.Names(
    r"(.*_)?(\w*names?|authors?|artists?|directors?|actors?|manufacturer|brand|company|publisher"
    r"|vendor|organi[sz]ation|person|姓名|名称)(_.*)?"
)
_DATE = names.Names(r"(.*_)?(date|dob|birth\w*|born|released?)(_.*)?")
_MOST_CATEGORIES = 50
_MOST_WORDS_OF_A_NAME = 4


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
