"""The two made-up pairs that a pair is measured against: one that agrees, and one that does not.

Both are made from the pair itself, so a bundle needs no sample of the user's data.
"""

import string
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import regex

from ....competition.dataset.records import RecordLayout
from ....competition.dataset.schema import SIDES, Field, Schema, record_field

Cells = Mapping[str, Any]
"""A row, by our columns."""

OTHER_WORDS = "(other words)"

_MOST_WORDS = 24
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)
_DATE = regex.compile(r"(\d{4})-(\d\d)-(\d\d)")
_OTHER_DIGITS = str.maketrans(string.digits, "5678901234")
_OTHER_LETTERS = str.maketrans(string.ascii_letters, "xqjzkvwfzqxbjwqkzvxjqfzbkw" * 2)
_NO_WORD = "xq"
"""Stands in a text that would otherwise be empty."""


class Game(NamedTuple):
    players: Sequence[str]
    active: Sequence[Sequence[int]]
    """For each reference, the players in which it differs from the pair."""
    row: Callable[[int, Collection[int]], Cells]
    """The pair, with some players as one of the references has them."""


def by_field(row: Cells, layout: RecordLayout, context: Sequence[Field]) -> Game:
    """A field agrees if the right record has the left's value. Context is unknown in both."""
    left, right = ({record_field(c)[2]: c for c in layout.columns_of(side)} for side in SIDES)
    first_left, first_right = next(iter(left)), next(iter(right))
    if first_left not in right and first_right not in left:  # a question and its answer
        left[first_right] = left.pop(first_left)
    changes: dict[str, tuple[Cells, Cells]] = {}
    for name, column in (left | right).items():
        ours, value = row[left[name]] if name in left else "", row[column]
        agreeing = ours if ours and value else value
        changes[name] = {column: agreeing}, {column: unlike(value, record_field(column)[1])}
    for field in context:
        changes[field.name] = (unknown([field]),) * 2
    each = list(changes.values())

    def changed(reference: int, absent: Collection[int]) -> Cells:
        cells = {c: value for at in absent for c, value in each[at][reference].items()}
        return _joined({**row, **cells}, layout)

    active = [
        [at for at, own in enumerate(each) if any(row[c] != v for c, v in own[side].items())]
        for side in range(2)
    ]
    return Game(list(changes), active, changed)


def by_word(row: Cells, schema: Schema, layout: RecordLayout | None) -> Game:
    """The texts agree without their unshared words, and differ with other words on the right."""
    wordy = ("text", "name", "category", "code", "email")
    columns = [
        [c for c in layout.columns_of(side) if record_field(c)[1] in wordy]
        if layout
        else [field.column for field in schema.side(side)]
        for side in SIDES
    ]
    left, right = (
        Counter(word.casefold() for column in own for word in _WORD.findall(row[column]))
        for own in columns
    )
    every = [*(left | right)]
    named = sorted(every, key=lambda word: (word not in left or word not in right, -len(word)))
    named = sorted(named[:_MOST_WORDS], key=every.index)
    number = dict.fromkeys(every, len(named)) | {word: at for at, word in enumerate(named)}
    players = [*named, OTHER_WORDS][: len(every)]

    def changed(reference: int, absent: Collection[int]) -> Cells:
        def replaced(text: str, on_the_right: bool) -> str:
            def other(found: Any) -> str:
                word = found[0].casefold()
                is_shared = word in left and word in right
                if number[word] not in absent or (is_shared and not (reference and on_the_right)):
                    return str(found[0])
                return unlike(found[0]) if reference else ""

            new = _WORD.sub(other, text)
            return text if new == text else " ".join(new.split()) or _NO_WORD

        cells = {c: replaced(row[c], bool(at)) for at, own in enumerate(columns) for c in own}
        return _joined({**row, **cells}, layout)

    unshared = sorted({number[word] for word in left.keys() ^ right.keys()})
    return Game(players, [unshared, range(len(players))], changed)


def whole(
    row: Cells, schema: Schema, layout: RecordLayout | None, context: Sequence[Field]
) -> list[Cells]:
    """The two references. Nothing is known of their context, their place or their authors."""
    places = {"position": np.nan, "author": "", "asker": ""}
    row = {**row, **unknown(context), **{c: own for c, own in places.items() if c in row}}
    if layout is not None:
        game = by_field(row, layout, ())
        return [game.row(reference, active) for reference, active in enumerate(game.active)]
    agreeing = {"right": " ".join(filter(None, (row[field.column] for field in schema.left)))}
    differing = {"right": unlike(row["right"])}
    if "right_chars" in row:
        agreeing["right_chars"] = row["left_chars"]
        differing["right_chars"] = unlike(row["right_chars"])
    return [{**row, **agreeing}, {**row, **differing}]


def unknown(context: Sequence[Field]) -> Cells:
    return {field.column: np.nan if field.kind == "number" else "" for field in context}


def unlike(value: str, kind: str = "text") -> str:
    """Another value of the same form."""
    if kind == "date" and (date := _DATE.match(value)):
        year, month, day = map(int, date.groups())
        return f"{abs(year - 14) + 1:04}-{(month + 4) % 12 + 1:02}-{(day + 10) % 28 + 1:02}"
    value = value.translate(_OTHER_DIGITS)
    if kind in ("number", "phone"):
        return value
    return "".join(c if c.isascii() else _neighbour(c) for c in value.translate(_OTHER_LETTERS))


def _neighbour(letter: str) -> str:
    others = (chr(ord(letter) + step) for step in (3, -3) if letter.isalpha())
    return next(filter(str.isalpha, others), letter)


def _joined(row: Cells, layout: RecordLayout | None) -> Cells:
    if layout is None:
        return row
    return {**row, **{s: " ".join(filter(None, map(row.get, layout.columns_of(s)))) for s in SIDES}}
