"""The files of a competition as tables, under the training file's column names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from ..dataset.reading import LASTING, Reading
from ..runtime.errors import UserError, unknown
from ..settings.data import DataSettings
from .formats.detection import read_table
from .formats.table import Table
from .formats.typed import read_frame
from .inference.matching import align, outline_of
from .inference.references import find_references, look_up
from .rows import keep_damage, without_damage

_FRAMES = ("train", "valid", "test", "sample_submission", "texts")


@dataclass(frozen=True)
class Tables:
    splits: dict[str, list[Table]]
    """Those that were given. Only "train" may have several files."""
    sample: Table | None
    reading: Reading

    @property
    def first(self) -> Table:
        return self.splits["train"][0]

    @property
    def test(self) -> Table | None:
        return self.splits["test"][0] if "test" in self.splits else None


def read_tables(data: DataSettings, frames: Mapping[str, pd.DataFrame]) -> Tables:
    for name in frames:
        if name not in _FRAMES:
            raise unknown("DataFrame", name, _FRAMES)

    # How the rows are written says little about the files beside them.
    beside = {"texts": DataSettings(encoding=data.encoding), "sample_submission": DataSettings()}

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
    return Tables(tables, sample, Reading(outline=outline, references=references, settings=stated))
