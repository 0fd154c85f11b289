"""A query's several matches on one row: in one cell, or in a series of columns."""

from collections.abc import Sequence
from dataclasses import replace

from ...inference.references import side_of
from ...io import names
from ...io.cells import Column
from ...io.table import Table, strings
from ...text.id_lists import first_id, list_cell, listed_ids
from ...text.respelling import IdIndex
from ..lettered import lettered

_MATCH = names.Names(r"(.*_)?(match\w*|dup\w*|right|link\w*|relevant|target|positive|hit)(_.*)?")


def find_series(matches: Table, corpus: Table, *, has_queries: bool) -> list[str]:
    """Such as match_1 and match_2. The two sides of a pair, id_1 and id_2, are no series."""
    for stem, marked in lettered(list(matches.columns)).items():
        series = list(marked.values())
        others = [name for name in matches.columns if name not in series]
        first = matches.columns[series[0]]
        has_query = any(side_of(name) == 0 or name in names.GROUP for name in others)
        are_ids = _holds_cells_of(first, corpus) or (first.is_like_ids and stem in _MATCH)
        is_plain = has_queries and stem not in names.OUTCOME and (has_query or len(series) > 2)
        if others and are_ids and (stem in _MATCH or is_plain):
            return series
    return []


def with_one_list(table: Table, series: Sequence[str]) -> Table:
    """The first column of the `series` gets the ids of all."""
    if not (own := [found for name in series if (found := table.find(name))]):
        return table
    rows = zip(*(table[name] for name in own), strict=True)
    lists = strings(list_cell([*filter(None, row)], as_json=True) for row in rows)
    columns = {name: column for name, column in table.columns.items() if name not in own}
    return replace(table, columns=columns | {series[0]: Column(lists)})


def with_first_ids(matches: Table, corpus: Table) -> Table:
    """For finding the corpus's key: each cell cut to what would be the first id of a list."""
    firsts = {
        name: Column(strings(map(first_id, column.cells)))
        for name, column in matches.columns.items()
        if any(first_id(cell) != cell for cell in column.sample)
        and not _holds_cells_of(column, corpus, spaced=True)
    }
    return replace(matches, columns=matches.columns | firsts)


def without_lists(matches: Table, corpus: IdIndex) -> Table:
    """With one id a row in the columns that list documents. All others stay as they are."""
    columns = dict(matches.columns)
    for name, column in matches.columns.items():
        ids = listed_ids(strings(column.sample), corpus)[1]
        if 2 * (corpus.rows(ids) >= 0).sum() > len(ids):
            rows, ids = listed_ids(column.cells, corpus)
            columns[name] = Column(strings("" for _ in column.cells))
            columns[name].cells[rows[::-1]] = ids[::-1]
    return replace(matches, columns=columns)


def _holds_cells_of(column: Column, corpus: Table, *, spaced: bool = False) -> bool:
    """With `spaced`, only the cells that look like lists count."""
    cells = {cell for cell in column.sample if not spaced or first_id(cell) != cell}
    return any(2 * len(cells.intersection(corpus[n])) > len(cells) for n in corpus.columns)
