"""A question's options as a list of objects, such as [{"label": "A", "text": "…"}, …]."""

from collections.abc import Collection, Iterator, Mapping
from string import ascii_uppercase
from typing import Any

from ..text.lists import MOST_OPTIONS
from . import names

_LISTING = names.Names(r"choices|options|endings")
_TEXT = ("text", "content", "option", "choice", "answer", "ending", "value")


def option_texts(items: Any) -> list[Any] | None:
    """In the order of their letters, if they have any. None for all but objects with a text."""
    if not 0 < len(items) <= MOST_OPTIONS or not all(isinstance(i, Mapping) for i in items):
        return None
    fields = _fields(items)
    letters = [*ascii_uppercase[: len(items)]]
    marks = {key: [str(value).upper() for value in own] for key, own in fields.items()}
    lettered = [key for key, own in marks.items() if sorted(own) == letters]
    # Options such as "a" and "b" look like letters themselves, so their key comes last.
    texts = sorted((key for key in _TEXT if key in fields), key=lambda key: key in lettered)
    if not texts:
        return None
    order = next((marks[key] for key in lettered if key != texts[0]), letters)
    return [fields[texts[0]][order.index(letter)] for letter in letters]


def lists_options(record: Any, expected: Collection[str]) -> bool:
    """Whether a file that starts with `record` has a question for each row, and not an option.

    It follows the `expected` columns of its sister file. Otherwise the answer must stand beside
    the options, and no verdict within them.
    """
    parts = [name.split(".") for name in expected]
    if known := [own for own in parts if any(part in _LISTING for part in own)]:
        return any(own[-1] in _LISTING for own in known)
    if not (lists := list(_option_lists(record))):
        return False
    is_answered = any(key in names.ANSWER_KEY or key in names.LABEL for key in record)
    return is_answered and not any(map(_has_verdicts, lists))


def with_option_texts(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    return {
        key: option_texts(value) if _are_options(key, value) else with_option_texts(value)
        for key, value in record.items()
    }


def _are_options(key: str, value: Any) -> bool:
    return isinstance(value, list) and key in _LISTING and option_texts(value) is not None


def _option_lists(record: Any) -> Iterator[list[Any]]:
    for key, value in record.items() if isinstance(record, dict) else ():
        yield from [value] if _are_options(key, value) else _option_lists(value)


def _has_verdicts(items: list[Any]) -> bool:
    """A `label` that counts three options or more, or letters them, is none."""
    count = len(items)
    marks = [[*ascii_uppercase[:count]]]
    marks += [sorted(map(str, range(start, start + count))) for start in (0, 1) if count > 2]
    fields = _fields(items)
    judged = (fields[key] for key in fields if key in names.LABEL or key in names.OUTCOME)
    return any(sorted(str(value).upper() for value in own) not in marks for own in judged)


def _fields(items: Any) -> dict[str, list[Any]]:
    """The values of each key that all have, by its plain name."""
    shared = (key for key in items[0] if all(key in item for item in items))
    return {names.plain(str(key)): [item[key] for item in items] for key in shared}
