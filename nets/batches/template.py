"""How a row's fields, its context and its sibling candidates become a model's input."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from string import Formatter
from typing import TYPE_CHECKING

import numpy as np

from ...competition.dataset.pairs import Pairs
from ...competition.runtime.errors import UserError

if TYPE_CHECKING:
    from ...competition.dataset.schema import Schema

SEPARATOR, SIBLINGS = "sep", "siblings"
TEXTS = ("left", "body", "right")

_OTHER_SIDE = {"left": "right", "right": "left"}

Cells = Mapping[str, Sequence[str]]
"""By name, a string for each row."""


class Template:
    """A format string. `{sep}` cuts it into the two texts that a model reads as a pair."""

    def __init__(self, text: str) -> None:
        self.texts: list[list[tuple[str, str | None]]] = [[]]
        """Each is a run of (literal, the name of the cell that follows it)."""
        try:
            parsed = list(Formatter().parse(text))
        except ValueError:
            raise ValueError("template has a lone brace. Write {{ or }} for a brace") from None
        for literal, name, form, conversion in parsed:
            if name == "" or form or conversion:
                raise ValueError("template takes only a name between braces, such as {left}")
            self.texts[-1].append((literal, None if name == SEPARATOR else name))
            self.texts += [[]] * (name == SEPARATOR)
        self.names = [name for text in self.texts for _, name in text if name]
        self.literal = "".join(literal for literal, *_ in parsed)
        if len(self.texts) > 2 or not self.names:
            raise ValueError("template must name a field, such as {left}, and at most one {sep}")

    def check(self, schema: "Schema") -> None:
        known = [field.name for field in (*schema.fields, *schema.context)]
        known += [_record_name(field.column) for field in schema.record]
        known += [SIBLINGS] * schema.grouped
        for name in (name for name in self.names if name not in known):
            raise UserError(
                f"The template names {{{name}}}, but the rows have only "
                f"{', '.join(f'{{{one}}}' for one in known)}. The texts go by those roles, "
                "another column needs --context COLUMN, and {siblings} needs --group COLUMN."
            )

    def cells(self, pairs: Pairs, most_siblings: int) -> dict[str, list[str]]:
        """Those that it names and, for `swapped`, their counterparts. Both texts are among them."""
        wanted = {"left", "right", *self.names, *map(_counterpart, self.names)}
        cells = {n: [*map(_spelled, own.tolist())] for n, own in pairs.extra.items() if n in wanted}
        cells |= {_record_name(column): own.tolist() for column, own in pairs.record.items()}
        for name, field in zip(TEXTS, (pairs.left, pairs.body, pairs.right), strict=True):
            if field is not None:
                cells[name] = [pairs.texts.raw[text] for text in field.tolist()]
        if SIBLINGS in wanted and pairs.group is not None:
            cells[SIBLINGS] = _siblings(pairs, cells["right"], most_siblings)
        if lacking := [name for name in self.names if name not in cells]:
            raise UserError(f"The template names {{{lacking[0]}}}, which these rows lack.")
        return {name: own for name, own in cells.items() if name in wanted}

    def fill(self, cells: Cells) -> list[list[str]]:
        """For each of its one or two texts, that of every row."""
        return [
            [
                "".join(literal + (cells[name][row] if name else "") for literal, name in text)
                for row in range(len(cells["left"]))
            ]
            for text in self.texts
        ]


def side_of(name: str) -> str | None:
    side = "left" if name == "body" else name.partition(".")[0]
    return side if side in _OTHER_SIDE else None


def swapped(cells: Cells) -> Cells:
    """With the two sides exchanged. What only one side has stays."""
    return {name: cells.get(_counterpart(name), own) for name, own in cells.items()}


def _counterpart(name: str) -> str:
    side, dot, field = name.partition(".")
    return _OTHER_SIDE.get(side, side) + dot + field


def _record_name(column: str) -> str:
    side, _, name = column.split(":", 2)
    return f"{side}.{name}"


def _spelled(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return "" if np.isnan(value) else np.format_float_positional(value, trim="-")


def _siblings(pairs: Pairs, rights: Sequence[str], most: int) -> list[str]:
    """The other right texts of each row's group: by position or else sorted, never as filed."""
    assert pairs.group is not None
    groups = pairs.group.tolist()
    places = np.zeros(len(pairs)) if pairs.position is None else pairs.position
    found: defaultdict[int, dict[str, None]] = defaultdict(dict)
    for _, text, group in sorted(
        zip(np.nan_to_num(places, nan=np.inf), rights, groups, strict=True)
    ):
        if text and len(found[group]) <= most:
            found[group][text] = None
    return [
        "; ".join([text for text in found[group] if text != own][:most])
        for group, own in zip(groups, rights, strict=True)
    ]
