"""A file's queries, and the matches that it gives them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...dataset.reading import QueryReading
from ...dataset.records import Lookup, RecordLayout
from ...dataset.retrieval import Matches, Queries
from ...io import names
from ...io.cells import Column
from ...io.table import Table, row_numbers
from ...runtime.arrays import Bools, Floats, Ints
from ...runtime.errors import UserError
from ...text.id_lists import listed_ids
from ...text.respelling import unify_ids
from ..records.joining import own_cells, rows_of_ids
from .verdicts import grades_of


def read_queries(
    table: Table,
    layout: RecordLayout,
    reading: QueryReading,
    left: Lookup | None,
    corpus: Lookup,
    *,
    labelled: bool = False,
) -> tuple[Queries, Ints]:
    """The distinct queries in the file's order, and each row's place among them."""
    column, by_id = _id_column(table, layout, reading, left), not _has_fields(table, layout)
    if labelled and left is not None and column is not None:
        # Beside a match, a column that is named as a field may be the document's.
        by_id = by_id or bool((left.index.rows(table[column]) >= 0).all())
    if left is not None and column is not None and by_id:
        places, rows = pd.factorize(rows_of_ids(table, column, left))
        found = left.take(np.asarray(rows))
    else:
        cells = own_cells(table, layout, "left")
        places = pd.factorize(unify_ids([table[column]])[0] if column else cells["left"])[0]
        if column is None and layout.right.reference not in table.columns:
            places = np.arange(len(table))
        first = np.unique(places, return_index=True)[1]
        ids = table[column] if column else row_numbers(0, len(table))
        if (clash := cells["left"] != cells["left"][first][places]).any():
            raise UserError(
                f"{table.name} repeats the id {ids[clash][0]!r} for another query "
                f"({table.where(clash)}). Give each query one id, or name their column with --id."
            )
        found = Lookup(table.name, ids, cells).take(first)
    by_text = lacks_ids(layout, reading)
    home = corpus if reading.one_table and (column or by_text) else None
    return Queries.of(found, home, by_text=by_text), places


def lacks_ids(layout: RecordLayout, reading: QueryReading) -> bool:
    """Whether no id can tell which row of the corpus a query is."""
    return layout.is_numbered or reading.id is None


def with_judgments(
    queries: Queries, table: Table, places: Ints, corpus: Lookup, document: str, grade: str | None
) -> Queries:
    """`places` holds each row's query. A pair that is judged both ways matches."""
    rows, ids = listed_ids(table[document], corpus.index)
    has_match = np.isin(np.arange(len(table)), rows)
    grades = _grades(table, grade, has_match)
    flat = replace(table, columns={document: Column(ids)}, lines=table.lines[rows])
    listed = Matches(places[rows], rows_of_ids(flat, document, corpus), grades[rows])
    judged = listed.take(~np.isnan(listed.grades)).distinct()
    has_lists = len(rows) > len(np.unique(rows))
    return replace(
        queries,
        matches=judged.take(judged.grades > 0),
        rejected=judged.take(judged.grades <= 0),
        complete=has_lists | np.isin(np.arange(len(queries)), places[~has_match]),
    )


def _grades(table: Table, column: str | None, needed: Bools) -> Floats:
    if column is None or column not in table.columns:
        return np.ones(len(table))
    grades, unjudged = grades_of(table[column])
    if (unread := np.isnan(grades) & needed & ~unjudged).any():
        raise UserError(
            f"{table.name} has {table[column][unread][0]!r} in its column {column} "
            f"({table.where(unread)}), where a grade belongs: 0 for no match, or more."
        )
    return grades


def _has_fields(table: Table, layout: RecordLayout) -> bool:
    """A file that holds the fields themselves may bring queries that no table has."""
    return table.header is not None and all(table.find(f.source) for f in layout.left.fields)


def _id_column(
    table: Table, layout: RecordLayout, reading: QueryReading, left: Lookup | None
) -> str | None:
    if reading.id and (named := table.find(reading.id)):
        return named
    fields = [table.find(field.source) for field in layout.left.fields]
    free = [name for name in table.columns if name not in (*fields, layout.right.reference)]
    ids = [name for name in free if name in names.ANY_ID]
    key = table.find(layout.left.key) if layout.left.key else None
    if left is None or _has_fields(table, layout):
        return key or next((name for name in ids if table.columns[name].is_unique), None)
    ids = list(dict.fromkeys([*filter(None, [key]), *ids]))
    fitting = [name for name in ids if (left.index.rows(table[name]) >= 0).all()]
    if len({tuple(table[name]) for name in fitting}) > 1:
        raise UserError(
            f"In {table.name}, both {fitting[0]} and {fitting[1]} may hold the ids of "
            f"{left.name}. Call the right one {reading.id}, as in training."
        )
    return next(iter([*fitting, *ids, *table.columns]))
