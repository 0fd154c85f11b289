"""Phone numbers and e-mail addresses, each in one spelling."""

import re
from collections import Counter
from collections.abc import Sequence

_PHONE = re.compile(r"\+\d[\d ()./-]{7,20}|(1[-. ])?(\(\d{3}\) ?|\d{3}[-. ])\d{3}[-. ]\d{4}")
_PUNCTUATED = re.compile(r"[\d ()./-]+")
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+\.[^\s@]+|[^@]*<[^\s@]+@[^\s@]+>")
_PLAIN_EMAIL = re.compile(r"[\w.+-]+@(?!.*xn--)[\w.-]+", re.ASCII)
_NORTH_AMERICA = 1
_FEWEST_DIGITS = 7


def is_phone(cell: str) -> bool:
    """Whether it is written as only phone numbers are."""
    return _PHONE.fullmatch(cell) is not None


def is_email(cell: str) -> bool:
    return _EMAIL.fullmatch(cell) is not None


def home_country(phones: Sequence[str]) -> int | None:
    """The calling code that the numbers without one most likely have."""
    stated = Counter(found[0] for cell in phones if (found := _parsed(cell, None)))
    if stated:
        return min(stated, key=lambda code: (-stated[code], code))
    digits = [re.sub(r"\D", "", cell) for cell in phones]
    american = sum(re.fullmatch(r"1?[2-9]\d{9}", own) is not None for own in digits)
    return _NORTH_AMERICA if 2 * american > len(digits) else None


def plain_phone(cell: str, home: int | None) -> str:
    """The digits within the country. A number abroad keeps its calling code, after a plus."""
    digits = re.sub(r"\D", "", cell)
    # The library takes 20 times as long, and is needed only where there may be a prefix.
    if not _PUNCTUATED.fullmatch(cell) or digits.startswith(("00", "011", "8", str(home))):
        if found := _parsed(cell, home):
            return found[1] if home in (None, found[0]) else f"+{found[0]}{found[1]}"
        return digits.lstrip("0") if digits else cell
    return digits.lstrip("0")


def same_phone(one: str, other: str) -> bool:
    """Of what `plain_phone` gave. A number without a calling code may be of any country."""
    short, long = sorted((one, other), key=len)
    if short == long or len(short) < _FEWEST_DIGITS or not long.endswith(short):
        return short == long
    found = _parsed(long, None)
    return found is not None and found[1] == short


def _parsed(cell: str, home: int | None) -> tuple[int, str] | None:
    """The calling code, and the number within that country."""
    import phonenumbers

    region = phonenumbers.region_code_for_country_code(home) if home else None
    try:
        phone = phonenumbers.parse(cell if home else re.sub(r"^00(?=[1-9])", "+", cell), region)
    except phonenumbers.NumberParseException:
        return None
    return int(phone.country_code or 0), str(phone.national_number)


def plain_email(cell: str) -> str:
    """In lower case, and without a display name or `mailto:`."""
    if _PLAIN_EMAIL.fullmatch(cell):
        return cell.lower()
    from email_validator import EmailNotValidError, validate_email

    address = re.sub(r"(?i)mailto:", "", cell)
    try:
        found = validate_email(address, check_deliverability=False, allow_display_name=True)
    except EmailNotValidError:
        return address.lower()
    return found.normalized.lower()
