"""How large and how damaged a file may be. The sizes are far above real use."""

from collections.abc import Sequence

from ..runtime.errors import UserError

FILE_BYTES = 4 << 30
PACKING_RATIO = 500
"""Text packs about 4 to 1. Applies to what unpacks to more than `ALWAYS_UNPACKED_BYTES`."""
ALWAYS_UNPACKED_BYTES = 64 << 20
FIELD_CHARACTERS = 1_000_000
COLUMNS = 2_000
DEPTH = 50
"""Of XML elements and of JSON objects."""

_FEW_ROWS = 3
_FEW_SHARE = 0.02


def is_widespread(damaged: int, total: int) -> bool:
    """Whether so many rows are damaged that the file was probably misunderstood."""
    return damaged > max(_FEW_ROWS, _FEW_SHARE * total) or 2 * damaged > total


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    if unpacked > min(FILE_BYTES, max(ALWAYS_UNPACKED_BYTES, PACKING_RATIO * packed)):
        raise UserError(
            f"{name} unpacks to more than the limit ({FILE_BYTES >> 30} GB, or {PACKING_RATIO} "
            "times its own size). If it is sound, unpack it yourself and give the parts."
        )


def check_width(name: str, columns: int) -> None:
    if columns > COLUMNS:
        raise UserError(
            f"{name} has more than {COLUMNS:,} columns, which is the limit. "
            "Save it with one row for each pair of texts."
        )


def field_too_long(place: str) -> UserError:
    return UserError(
        f"{place} has a field of more than {FIELD_CHARACTERS:,} characters, which is the limit. "
        "Shorten it."
    )


def listed(unit: str, numbers: Sequence[int]) -> str:
    """'line 4', or 'lines 4, 9, 12, 13, 20 and 7 more'."""
    shown = ", ".join(str(number) for number in numbers[:5])
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{unit}{'s' if len(numbers) > 1 else ''} {shown}{more}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - 6} more" if len(columns) > 6 else ""
    return ", ".join(columns[:6]) + more
