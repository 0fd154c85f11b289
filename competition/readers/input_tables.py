"""The files of a competition as tables, under the training file's column names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import pandas as pd

from ..dataset.reading import LASTING, Reading
from ..dataset.records import Lookups
from ..dataset.schema import SIDES
from ..runtime.errors import UserError, unknown
from ..settings.data import DataSettings
from ..io.detection import read_table
from ..io.table import Table
from ..io.typed import read_frame
from ..inference.matching import align, outline_of
from ..inference.references import find_references, look_up
from .records.joining import make_lookup, with_records
from .records.layout import find_layout, unused_columns
from .rows import keep_damage, without_damage
from .options.finding import find_option_columns
from .merged_labels import with_labels_from
from ..shapes.triplets import as_pairs, find_triplets, named_columns

Rows = str | Path | pd.DataFrame

_FRAMES = ("train", "valid", "test", "sample_submission", "texts", "left_table", "right_table")


@dataclass(frozen=True)
class Tables:
    splits: dict[str, list[Table]]
    """Those that were given. Only "train" may have several files."""
    sample: Table | None
    reading: Reading
    lookups: Lookups
    options: Sequence[str] = ()
    """The columns of a question's options."""
    unused: Mapping[str, str] = field(default_factory=dict)
    """The columns of the records' tables that have no role, each with the reason."""

    @property
    def first(self) -> Table:
        return self.splits["train"][0]

    @property
    def test(self) -> Table | None:
        return self.splits["test"][0] if "test" in self.splits else None


def read_tables(
    data: DataSettings, frames: Mapping[str, pd.DataFrame], *, twins: bool = True
) -> Tables:
    """With `twins`, several twin columns are taken for the fields of records."""
    for name in frames:
        if name not in _FRAMES:
            raise unknown("DataFrame", name, _FRAMES)

    def read(name: str, paths: Sequence[Path | None], known: Collection[str] = ()) -> list[Table]:
        return read_setting(name, paths, data, frames, known)

    train = read("train", data.train[:1])
    if not train:
        raise UserError("There is no training file. Name one with --train, or name a recipe.")
    first = train[0]
    if "train" not in frames:
        train += read("train", data.train[1:], first.columns)
    given = {
        "train": train,
        "valid": read("valid", [data.valid], first.columns),
        "test": read("test", [data.test], first.columns),
    }
    for split in ("train", "valid"):
        for labels in read(f"{split}_labels", [getattr(data, f"{split}_labels")]):
            if len(given[split]) != 1:
                raise UserError(f"--{split}-labels goes with one --{split} file. Name one.")
            given[split] = [with_labels_from(given[split][0], without_damage(labels), data.id)]
    first, triplets = given["train"][0], None
    any_shape = not (first.convention or (data.left and data.right)) and not any(
        f"{side}_table" in frames or getattr(data, f"{side}_table") for side in SIDES
    )
    if any_shape and not data.choice and (triplets := find_triplets(first, data)):
        named = named_columns(data)
        given = {
            split: [as_pairs(t, triplets, labelled=split != "test", named=named) for t in parts]
            for split, parts in given.items()
        }
        first = given["train"][0]
    sources = [without_damage(table) for table in read("texts", data.texts)]
    outline, references = outline_of(first), find_references(first, sources)
    tables: dict[str, list[Table]] = {}
    for split, parts in given.items():
        for table in parts:
            aligned = table if table is first else align(table, outline, labelled=split != "test")
            mend = keep_damage if split == "test" else without_damage
            tables.setdefault(split, []).append(mend(look_up(aligned, references, sources)))
    known = [*first.columns, *chain(*(table.columns for table in given["test"]))]
    sample = next(iter(read("sample_submission", [data.sample_submission], known)), None)
    stated = data.model_dump(include=set(LASTING), exclude_none=True)
    records = {
        side: own[0]
        for side in SIDES
        if (own := read(f"{side}_table", [getattr(data, f"{side}_table")]))
    }
    records = {side: without_damage(table) for side, table in records.items()}
    test = tables.get("test", [None])[0]
    first, layout, lookups = tables["train"][0], None, {}
    options = find_option_columns(first, data) if any_shape or data.choice else []
    if not (options or triplets):
        layout = find_layout(first, test, records, data, guess=twins)
    if layout is not None:
        lookups = {side: make_lookup(table, layout, side) for side, table in records.items()}
        tables = {s: [with_records(t, layout, lookups) for t in own] for s, own in tables.items()}
    reading = Reading(
        outline=outline, references=references, settings=stated, records=layout, triplets=triplets
    )
    unused = unused_columns(records, layout) if layout else {}
    return Tables(tables, sample, reading, lookups, options, unused)


def read_source(
    source: Rows,
    name: str,
    settings: DataSettings,
    expected: Collection[str] = (),
    *,
    records: bool = False,
) -> Table:
    """A file or a DataFrame, whose values are to be read as `settings` say. `name` is a frame's."""
    if isinstance(source, str | Path):
        return read_table(Path(source), settings, expected, records=records).read_as(settings)
    return read_frame(name, source).read_as(settings)


def read_setting(
    name: str,
    paths: Sequence[Path | None],
    data: DataSettings,
    frames: Mapping[str, pd.DataFrame],
    known: Collection[str] = (),
) -> list[Table]:
    """What the setting `name` gives: its DataFrame, or else its files."""
    sources: list[Rows] = [frames[name]] if name in frames else [*filter(None, paths)]
    settings = data if name in ("train", "valid", "test") else data.beside
    if name == "sample_submission":
        settings = DataSettings()
    called, records = f"the {name} DataFrame", name.endswith("_table")
    return [read_source(source, called, settings, known, records=records) for source in sources]


def read_beside(rows: Rows, name: str, encoding: str | None = None) -> Table:
    """A table that the rows refer to. `name` is for messages about a DataFrame."""
    return without_damage(read_source(rows, name, DataSettings(encoding=encoding), records=True))
