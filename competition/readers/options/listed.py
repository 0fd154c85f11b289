"""Options that stand in one list, as a column for each."""

import ast
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

import numpy as np

from ...inference.text_columns import could_be_text
from ...io import names
from ...io.cells import Column
from ...io.option_objects import option_texts
from ...io.table import Table, trimmed
from ...io.typed import as_cell
from ...runtime.errors import UserError
from ...settings.data import DataSettings
from ...text.lists import MOST_OPTIONS, list_in

_SAMPLE = 100


def find_listing(table: Table, data: DataSettings) -> str | None:
    """The column that lists each question's options, if there is one."""
    named = [table.require(name, "--choice") for name in data.choice]
    if len(named) > 1:
        return None
    columns = named or [name for name in table.columns if _is_named_so(table, name)]
    lists = [name for name in columns if _holds_lists(table.columns[name])]
    # Beside `choices.text`, `choices.label` lists only their letters.
    return max(lists, key=lambda name: table.columns[name].length, default=None)


def listed_columns(tables: Iterable[Table], listing: str) -> list[str]:
    """As many as the longest list has options."""
    cells = (cell for table in tables if listing in table.columns for cell in table[listing])
    count = max(len(_options_in(cell) or ()) for cell in cells)
    return [f"{listing} {letter}" for letter in ascii_uppercase[: min(count, MOST_OPTIONS)]]


def with_option_columns(table: Table, listing: str, columns: Sequence[str]) -> Table:
    if listing not in table.columns:
        raise UserError(
            f"{table.name} lacks the column {listing}, which lists the options. Add it."
        )
    lists = [_options_in(cell) if cell else [] for cell in table[listing]]
    if (wrong := np.array([own is None or len(own) > len(columns) for own in lists])).any():
        raise UserError(
            f"{table.name} has a cell in the column {listing} that is no list of up to "
            f'{len(columns)} options ({table.where(wrong)}). Write it as ["first", "second"].'
        )
    options = {
        name: Column(trimmed(as_cell(own[at]) if own and at < len(own) else "" for own in lists))
        for at, name in enumerate(columns)
    }
    rest = {name: own for name, own in table.columns.items() if name != listing}
    return replace(table, columns=rest | options)


def _options_in(cell: str) -> list[Any] | None:
    """Of objects, their texts. pandas saves those as Python prints them."""
    items = list_in(cell)
    if items is None and cell.startswith("[{'"):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return option_texts(ast.literal_eval(cell))
    return items and (option_texts(items) or items)


def _is_named_so(table: Table, name: str) -> bool:
    stems = {names.key(name.partition(".")[0]), names.key(name.rpartition(".")[2])}
    if "options" not in stems:
        return bool(stems & {"choices", "endings"})
    # Beside two other texts, `options` is more likely a product's.
    texts = [other for other in table.columns if other != name and could_be_text(table, other)]
    return len(texts) < 2 or any(
        other in names.ANSWER_KEY and (not column.is_text or _is_among(table, other, name))
        for other, column in table.columns.items()
    )


def _is_among(table: Table, label: str, listing: str) -> bool:
    rows = zip(table[label][:_SAMPLE], table[listing][:_SAMPLE], strict=True)
    return bool(np.mean([cell in (_options_in(options) or ()) for cell, options in rows]) > 0.5)


def _holds_lists(column: Column) -> bool:
    cells = column.sample[:_SAMPLE]
    return sum(len(_options_in(cell) or ()) > 1 for cell in cells) > len(cells) / 2
