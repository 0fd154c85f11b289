"""Reading one table to deduplicate or two to link, with any labels and any earlier answer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.entities import EntityTables, Verdicts
from ..dataset.reading import LASTING, Reading
from ..dataset.records import ROW_KEY, Lookup, Lookups, RecordLayout
from ..dataset.rows import build_rows
from ..dataset.schema import SIDES, Side
from ..inference.language import name_language
from ..io.cells import Column, spread
from ..io.spreadsheet import as_typed
from ..io.table import Table, strings
from ..runtime.arrays import Ints, Strings
from ..runtime.errors import UserError
from ..scoring.tasks.binary import Binary
from ..settings.data import DataSettings, flag
from .entity_columns import entity_column
from .entity_labels import check_counted_from_0, entity_names, read_verdicts
from .input_tables import InputFiles, Rows, read_source
from .record_tables import RecordTables, read_records, read_whole
from .records.joining import TEXT, make_lookup
from .rows import without_damage

CLUSTER, CERTAINTY = "cluster_id", "cluster_score"
MOST_ROWS = 5_000_000

_ANSWERS = (CLUSTER, CERTAINTY, f"given_{CLUSTER}", f"given_{CERTAINTY}")
_USED = {
    *("train", "left_table", "right_table", "left_key", "right_key", "left", "right", "label"),
    *("encoding", "delimiter", "header", "quoting", "sheet", "decimal", "days_first", "typed"),
    *("field_kind", "missing", "previous", "id", "task", "twins", "soft_labels"),
}


def read_entities(files: InputFiles, sides: tuple[Side, ...]) -> Dataset:
    """Its rows are none, until the pairs are found."""
    data, frames = files.data, files.frames
    stated = {*data.model_dump(exclude_defaults=True), *frames}
    if stray := sorted(stated - _USED):
        raise UserError(f"{flag(stray[0])} has no use for whole tables. Leave it out.")
    if isinstance(data.label, list):
        raise UserError("For whole tables, --label names one column. Give it once.")
    sources: list[Rows] = []
    for name in (f"{side}_table" for side in sides):
        if name not in stated:
            raise UserError(f"Name the table of records with {flag(name)}.")
        sources.append(frames[name] if name in frames else getattr(data, name))
    of_tables = data.model_copy(update={"train": [], "left_key": data.left_key or data.id})
    reserved = [*_ANSWERS, *filter(None, [data.label])]
    read = read_records(sources[0], [*sources[1:], None][0], of_tables, reserved=reserved)
    entities = entity_tables(read.records, [read.originals[side] for side in sides])
    if "previous" in stated:
        earlier = frames.get("previous", data.previous)
        assert earlier is not None
        table = read_source(earlier, "the previous DataFrame", DataSettings(header=True))
        entities = _with_previous(entities, read, table)
    entities = _with_labels(entities, files, [read.originals[side] for side in sides])
    layout, texts = read.layout, entities.tables[0].texts
    if layout.left.key == layout.right.key == ROW_KEY:
        check_counted_from_0(entities.verdicts, entities.tables)
    reading = Reading(
        settings=data.model_dump(include=set(LASTING) - {"id"}, exclude_none=True),
        columns={side: TEXT[side] for side in SIDES},
        records=layout,
    )
    keys = {f"{side}_key": layout.side(side).key for side in sides}
    return Dataset(
        pair_rows(entities.records, reading, np.zeros(0, np.int64), np.zeros(0, np.int64)),
        None,
        None,
        Binary(),
        "logloss",
        columns={role: "row numbers" if key == ROW_KEY else key for role, key in keys.items()},
        why_unused={
            **read.unused,
            **dict.fromkeys(_of_answers(read.originals["left"]), "an answer"),
        },
        language=name_language(texts[spread(len(texts), 500)].tolist()),
        file_format=read.originals["left"].format,
        reading=reading,
        entities=entities,
        no_score="the members learn from guessed labels, and those are never scored.",
    )


def new_entity_tables(
    sources: Sequence[Rows], reading: Reading, data: DataSettings
) -> EntityTables:
    """Other tables with the fields of training. One that lacks the ids has its rows numbered."""
    layout = reading.records
    assert layout is not None
    tables = [read_whole(one, "The DataFrame", data) for one in sources]
    records: dict[Side, Lookup] = {}
    for side, table in zip(SIDES, (tables[0], tables[-1]), strict=True):
        own = layout.side(side)
        own = own if table.find(own.key or "") else own.model_copy(update={"key": ROW_KEY})
        records[side] = make_lookup(table, layout.model_copy(update={side: own}), side)
    return entity_tables(records, tables)


def entity_tables(records: Lookups, originals: list[Table]) -> EntityTables:
    for table, (side, own) in zip(originals, records.items(), strict=False):
        if len(table) > MOST_ROWS:
            raise UserError(
                f"{table.name} has {len(table):,} rows, and the limit is {MOST_ROWS:,}. Split it "
                "by a column that duplicates agree in, such as the country."
            )
        if (blank := own.ids == "").any():
            raise UserError(
                f"{table.name} has rows without an id ({table.where(blank)}). Give each one, or "
                f"number the rows with --{side}-key none."
            )
        if not any(own.texts):
            raise UserError(f"{table.name} has no values to compare. Check that it is complete.")
    frames = [
        pd.DataFrame({n: own.written for n, own in table.columns.items()}, dtype=object)
        for table in originals
    ]
    return EntityTables(records, tuple(frames), Verdicts.none(sum(map(len, frames))))


def pair_rows(records: Lookups, reading: Reading, left: Ints, right: Ints) -> pd.DataFrame:
    """As `Dataset` describes them, for these places in the two tables."""
    ours, theirs = records["left"].take(left), records["right"].take(right)
    rows = build_rows(reading.input_schema(), {**ours.cells, **theirs.cells})
    rows.insert(
        0, "id", strings(f"{a} {b}" for a, b in zip(left.tolist(), right.tolist(), strict=True))
    )
    return rows


def _of_answers(table: Table) -> list[str]:
    return [*filter(None, map(table.find, _ANSWERS))]


def _with_labels(entities: EntityTables, files: InputFiles, originals: list[Table]) -> EntityTables:
    column, given = files.data.label, list[Rows](files.data.train)
    assert not isinstance(column, list)
    given = [files.frames["train"]] if "train" in files.frames else given
    if column and (not given or any(table.find(column) for table in originals)):
        named = Verdicts.none(len(entities.ids))
        cells = np.concatenate([table[entity_column(table, None, column)] for table in originals])
        named.entity[: len(cells)] = entity_names(cells)
        entities, column = entities.with_verdicts(named), None
    for source in given:
        entities = entities.with_verdicts(read_labels(source, entities, column))
    return entities


def read_labels(source: Rows, entities: EntityTables, column: str | None = None) -> Verdicts:
    if isinstance(source, pd.DataFrame) and source.empty:
        return Verdicts.none(len(entities.ids))
    table = without_damage(read_source(source, "the DataFrame of labels", DataSettings()))
    return read_verdicts(table, entities.tables, column)


def _with_previous(entities: EntityTables, read: RecordTables, earlier: Table) -> EntityTables:
    """Earlier rows that the table no longer has are kept as records, for new ones to join."""
    if (column := earlier.find(CLUSTER)) is None:
        raise UserError(f"{earlier.name} has no column {CLUSTER}. Name a file that dedupe wrote.")
    cells = {name: Column(strings(map(as_typed, earlier[name]))) for name in earlier.columns}
    earlier = replace(earlier, columns=cells)
    old = {side: make_lookup(earlier, read.layout, side) for side in SIDES}
    places = _same_rows(old["left"], entities.records["left"], read.layout)
    previous = np.full(len(entities.ids), "", object)
    previous[places[places >= 0]] = entity_names(earlier[column])[places >= 0]
    gone = np.flatnonzero(places < 0)
    records: dict[Side, Lookup] = {}
    for side, own in old.items():
        own = own.take(gone)
        if read.layout.left.key == ROW_KEY:
            own = replace(own, ids="earlier row " + own.ids)
        records[side] = entities.records[side].followed_by(own)
    previous = np.append(previous, entity_names(earlier[column])[gone])
    return EntityTables(records, entities.originals, Verdicts.none(len(previous)), previous)


def _same_rows(old: Lookup, new: Lookup, layout: RecordLayout) -> Ints:
    """For each old row, its place among the new ones or -1. Without ids, its values tell."""
    if layout.left.key != ROW_KEY:
        return new.index.rows(old.ids)

    def keys(texts: Strings) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([texts, pd.Series(texts).groupby(texts).cumcount()])

    return np.asarray(keys(new.texts).get_indexer(keys(old.texts)))
