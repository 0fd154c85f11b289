"""A question with lettered options, each of which is a query with matches of its own."""

from dataclasses import replace

import numpy as np

from ...io import names
from ...io.cells import Column
from ...io.table import Table, row_numbers, strings
from ..lettered import lettered

QUERY = "query id"


def is_wide(table: Table) -> bool:
    """Whether it has a series of texts, and a series of ids with the same marks."""
    series = lettered(list(table.columns))
    texts = [own.keys() for stem, own in series.items() if stem not in names.ANY_ID]
    return any(stem in names.ANY_ID and own.keys() in texts for stem, own in series.items())


def in_long_form(table: Table) -> Table:
    """A row for each option, whose id is the question's and the option's mark, as in 17_B.

    A column of marks names the right option. That one is no query, and lends the others its text.
    """
    series = lettered(list(table.columns))
    options = next((own for stem, own in series.items() if stem not in names.ANY_ID), None)
    if options is None:
        return table
    marks = strings(options)
    row, option = np.divmod(np.arange(len(table) * len(marks)), len(marks))
    series = {stem: own for stem, own in series.items() if own.keys() == options.keys()}
    taken = {name for own in series.values() for name in own.values()}
    first = next(
        (name for name in table.columns if name in names.ANY_ID and name not in taken), None
    )
    ids = table[first] if first else row_numbers(0, len(table))
    columns = {QUERY: ids[row] + "_" + marks[option]}
    columns |= {
        s: np.stack([table[n] for n in own.values()])[option, row] for s, own in series.items()
    }
    texts = np.stack([table[name] for name in options.values()])
    asked = texts[option, row] != ""
    for name in (name for name in table.columns if name not in taken):
        columns[name] = table[name][row]
        if set(table[name]) <= set(marks):
            right = np.argmax(columns[name][:, None] == marks, axis=1)
            columns[name], asked = texts[right, row], asked & (right != option)
    long = replace(
        table, columns={n: Column(c) for n, c in columns.items()}, lines=table.lines[row]
    )
    return long.take(asked)
