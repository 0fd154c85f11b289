"""The files of a competition as tables, under the training file's column names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from ..dataset.reading import LASTING, Reading
from ..dataset.records import Lookups
from ..dataset.schema import SIDES
from ..runtime.errors import UserError, unknown
from ..settings.data import DataSettings
from .formats.detection import read_table
from .formats.table import Table
from .formats.typed import read_frame
from .inference.matching import align, outline_of
from .inference.references import find_references, look_up
from .records.joining import make_lookup, with_records
from .records.layout import find_layout
from .rows import keep_damage, without_damage

Rows = str | Path | pd.DataFrame

_FRAMES = ("train", "valid", "test", "sample_submission", "texts", "left_table", "right_table")


@dataclass(frozen=True)
class Tables:
    splits: dict[str, list[Table]]
    """Those that were given. Only "train" may have several files."""
    sample: Table | None
    reading: Reading
    lookups: Lookups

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

    # How the rows are written says little about the files beside them.
    beside = dict.fromkeys(
        ("texts", "left_table", "right_table"), DataSettings(encoding=data.encoding)
    )
    beside["sample_submission"] = DataSettings()

    def read(name: str, paths: Sequence[Path | None], known: Collection[str] = ()) -> list[Table]:
        if name in frames:
            return [read_frame(f"the {name} DataFrame", frames[name])]
        settings = beside.get(name, data)
        return [read_table(path, settings, known) for path in paths if path is not None]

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
    layout, lookups = find_layout(tables["train"][0], test, records, data, guess=twins), {}
    if layout is not None:
        lookups = {side: make_lookup(table, layout, side) for side, table in records.items()}
        tables = {s: [with_records(t, layout, lookups) for t in own] for s, own in tables.items()}
    reading = Reading(outline=outline, references=references, settings=stated, records=layout)
    return Tables(tables, sample, reading, lookups)


def read_beside(rows: Rows, name: str, encoding: str | None = None) -> Table:
    """A table that the rows refer to. `name` is for messages about a DataFrame."""
    if isinstance(rows, str | Path):
        return without_damage(read_table(Path(rows), DataSettings(encoding=encoding)))
    return read_frame(name, rows)
