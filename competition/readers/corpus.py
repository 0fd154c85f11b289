"""A corpus to search: a text on each line, a column of a table, or texts in Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..dataset.records import ROW_KEY, Lookup, RecordLayout
from ..dataset.schema import Side
from ..inference.roles import find_id
from ..io import names
from ..io.decoding import decode
from ..io.detection import read_table
from ..io.table import Table, storable
from ..io.typed import as_cell, read_frame
from ..io.unpacking import read_bytes
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..settings.data import DataSettings
from .entity_tables import CLUSTER
from .input_tables import read_beside
from .records.given import cells_of
from .records.id_columns import with_key
from .records.joining import own_cells, refuse_renamed
from .rows import without_damage

Corpus = str | Path | pd.DataFrame | Mapping[Any, Any] | Iterable[Any]

_TABLES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xml"}


def records_of(
    corpus: Corpus,
    layout: RecordLayout | None,
    side: Side,
    column: str | None,
    encoding: str | None,
) -> Lookup:
    """A table that has the side's fields gives them all. Plain texts fill the main field."""
    return identified_records(corpus, layout, side, column, encoding)[0]


def identified_records(
    corpus: Corpus,
    layout: RecordLayout | None,
    side: Side,
    column: str | None,
    encoding: str | None,
) -> tuple[Lookup, bool]:
    """As `records_of`, and whether the ids are the user's own. If not, they are only places."""
    name = str(corpus) if isinstance(corpus, str | Path) else "The corpus"
    if not isinstance(corpus, str | Path | pd.DataFrame | pd.Series | Mapping):
        corpus = list(corpus)
    if layout is not None and column is None and (table := _as_table(corpus, encoding)):
        own = layout.side(side)
        refuse_renamed(table, layout, side)
        table, clusters = with_key(table, own.key), table.find(CLUSTER)
        fields = [found for field in own.fields if (found := table.find(field.source))]
        if len(fields) > 1 or len(fields) == len(own.fields):
            key = table.find(own.key or "") or _id_column(
                table, [n for n in table.columns if n not in (*fields, clusters)]
            )
            ids = table[key] if key else _numbered(len(table)).to_numpy()
            cells, entities = own_cells(table, layout, side), table[clusters] if clusters else None
            return Lookup(name, ids, cells, entities), key not in (None, ROW_KEY)
    texts = texts_of(corpus, column, encoding).map(str.strip)
    cells = (
        cells_of(texts.tolist(), layout, side) if layout else {str(side): texts.to_numpy(object)}
    )
    is_table = isinstance(corpus, str | Path | pd.DataFrame)
    by_place = texts.index.name == ROW_KEY or (
        not is_table and texts.index.equals(pd.RangeIndex(len(texts)))
    )
    return Lookup(name, texts.index.to_numpy(), cells), isinstance(corpus, Mapping) or not by_place


def _as_table(corpus: Corpus, encoding: str | None) -> Table | None:
    if isinstance(corpus, str | Path):
        is_table = _TABLES.intersection(suffix.lower() for suffix in Path(corpus).suffixes)
        return read_beside(corpus, "", encoding) if is_table else None
    if isinstance(corpus, list) and corpus and all(isinstance(one, Mapping) for one in corpus):
        corpus = pd.DataFrame(corpus, dtype=object)
    return read_frame("The corpus", corpus) if isinstance(corpus, pd.DataFrame) else None


def texts_of(corpus: Corpus, column: str | None, encoding: str | None) -> "pd.Series[str]":
    """The texts by their ids: a dict's keys, a Series' index, a list's positions, or a column."""
    if isinstance(corpus, str | Path):
        return _of_file(Path(corpus), column, encoding)
    if isinstance(corpus, pd.DataFrame):
        return _of_frame(corpus, column)
    if isinstance(corpus, Mapping):
        corpus = pd.Series(list(corpus.values()), list(corpus), dtype=object)
    items = corpus if isinstance(corpus, pd.Series) else pd.Series(list(corpus), dtype=object)
    if len(items) and all(isinstance(item, Mapping) for item in items):
        return _of_frame(pd.DataFrame(items.tolist(), items.index, dtype=object), column)
    for item in items:
        if _is_record(item):
            raise UserError(
                f"The corpus holds {repr(item)[:80]}, which is no text. Give a list of texts, a "
                'dict of texts by id, or a list of dicts such as {"id": …, "text": …}.'
            )
    return pd.Series([storable(as_cell(item)) for item in items], items.index, dtype=object)


def _is_record(item: object) -> bool:
    """A list of single words is a tokenised text."""
    if isinstance(item, list | np.ndarray):
        return any(" " in str(part).strip() for part in item)
    return not pd.api.types.is_scalar(item)


def _of_file(path: Path, column: str | None, encoding: str | None) -> "pd.Series[str]":
    """Without ids, a text has the number of its line or row, from 1.

    Commas in prose make any list of texts look like a table, so only a file's name or a `column`
    says that it is one.
    """
    if column is not None or _TABLES.intersection(suffix.lower() for suffix in path.suffixes):
        table = read_table(path, DataSettings(encoding=encoding))
        is_prose = len(table.columns) == 1 and table.header is None and table.broken
        if not is_prose:
            sound = ~np.isin(table.lines, list(table.broken))
            return _column_of(without_damage(table), column, _numbered(len(table))[sound])
    lines = decode(str(path), read_bytes(path), encoding)[0].split("\n")
    return pd.Series(lines, _numbered(len(lines)), dtype=object)


def _of_frame(frame: pd.DataFrame, column: str | None) -> "pd.Series[str]":
    is_plain = frame.index.equals(pd.RangeIndex(len(frame)))
    ids = _numbered(len(frame)) if is_plain else frame.index.to_flat_index()
    return _column_of(read_frame("The corpus", frame), column, ids)


def _numbered(count: int) -> "pd.Index[Any]":
    return pd.Index([str(number) for number in range(1, count + 1)], dtype=object, name=ROW_KEY)


def _column_of(table: Table, wanted: str | None, otherwise: "pd.Index[Any]") -> "pd.Series[str]":
    """`otherwise` holds the ids for a table without any."""
    if wanted is not None:
        column = table.require(wanted, "--column")
    else:
        wordy = [name for name, column in table.columns.items() if column.is_wordy]
        texts = [name for name in wordy if table.columns[name].is_text] or wordy
        texts = [name for name in texts if name != _id_column(table, [name])] or texts
        if len(texts) != 1:
            raise UserError(
                f"{table.name} has {'several columns' if texts else 'no column'} of texts among: "
                f"{', '.join(list(table.columns)[:20])}. Name the one to search with --column."
            )
        column = texts[0]
        if len(table.columns) > 1 + bool(
            _id_column(table, [n for n in table.columns if n != column])
        ):
            log.info("Searching the column %s.", column)
    named = _id_column(table, [name for name in table.columns if name != column])
    if named is None:
        return pd.Series(table[column], otherwise, dtype=object)
    ids = pd.Index(table[named], dtype=object)
    if (unclear := ids.duplicated() | (ids == "")).any():
        log.warning(
            "%s has repeated or empty ids in its column %s (%s). Each text keeps its id.",
            *(table.name, named, table.where(unclear)),
        )
    return pd.Series(table[column], ids, dtype=object)


def _id_column(table: Table, free: list[str]) -> str | None:
    """A few repeats do not stop a column from holding the user's ids."""
    called = [name for name in free if name in names.ROW_ID]
    likely = [
        name
        for at, (name, column) in enumerate(table.columns.items())
        if name in free
        and not name.lower().startswith("unnamed")
        and (name in names.ANY_ID or (at == 0 and column.distinct > len(table) / 2))
        and (name in names.ANY_ID or not (column.is_wordy or name in names.OUTCOME))
    ]
    likely.sort(key=lambda name: -table.columns[name].distinct)
    return next(filter(None, [*called, find_id(table, free), *likely]), None)
