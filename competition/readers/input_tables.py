"""The files of a competition as tables, under the training file's column names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

import pandas as pd

from ..dataset.dataset import OUTSIDE, PSEUDO_LABELS, TRAINING_ONLY, is_labelled
from ..dataset.reading import LASTING, Reading
from ..dataset.records import Lookups
from ..dataset.schema import SIDES, Side
from ..inference.matching import align, outline_of
from ..inference.references import find_references, joined, look_up
from ..io.detection import read_table
from ..io.table import Table
from ..io.typed import read_frame
from ..runtime.errors import UserError, unknown
from ..settings.data import DataSettings
from .merged_labels import with_labels_from
from .rows import keep_damage, without_damage

Rows = str | Path | pd.DataFrame

_FRAMES = (
    *("train", "valid", "test", "sample_submission", "texts"),
    *("left_table", "right_table", "previous", *OUTSIDE),
)


@dataclass(frozen=True)
class Tables:
    splits: dict[str, list[Table]]
    """Those that were given. Only "train" and "train_only" may have several files."""
    sample: Table | None
    reading: Reading
    lookups: Lookups = field(default_factory=dict)
    unused: Mapping[str, str] = field(default_factory=dict)
    """The columns of the records' tables that have no role, each with the reason."""

    @property
    def first(self) -> Table:
        return self.splits["train"][0]

    @property
    def test(self) -> Table | None:
        return self.splits["test"][0] if "test" in self.splits else None


@dataclass(frozen=True)
class InputFiles:
    """What the settings name, each read when a shape first asks for it."""

    data: DataSettings
    frames: Mapping[str, pd.DataFrame]
    """By setting, what is given in place of a file."""

    def __post_init__(self) -> None:
        for name in self.frames:
            if name not in _FRAMES:
                raise unknown("DataFrame", name, _FRAMES)

    @cached_property
    def splits(self) -> dict[str, list[Table]]:
        """As the files have them, with any labels from other files joined."""
        data = self.data
        train = self._read("train", data.train[:1])
        if not train:
            raise UserError("There is no training file. Name one with --train, or name a recipe.")
        known = train[0].columns
        if "train" not in self.frames:
            train += self._read("train", data.train[1:], known)
        given = {"train": train}
        given |= {
            name: self._read(name, [getattr(data, name)], known) for name in ("valid", "test")
        }
        given[TRAINING_ONLY] = self._read(TRAINING_ONLY, data.train_only, known)
        given[PSEUDO_LABELS] = self._read(PSEUDO_LABELS, [data.pseudo_labels], known)
        for split in ("train", "valid"):
            for labels in self._read(f"{split}_labels", [getattr(data, f"{split}_labels")]):
                if len(given[split]) != 1:
                    raise UserError(f"--{split}-labels goes with one --{split} file. Name one.")
                given[split] = [with_labels_from(given[split][0], without_damage(labels), data.id)]
        return given

    @property
    def first(self) -> Table:
        """The first training file."""
        return self.splits["train"][0]

    @property
    def are_open(self) -> bool:
        """Whether there are rows, and neither their format nor the user has made them pairs."""
        data = self.data
        if any(f"{s}_table" in self.frames or getattr(data, f"{s}_table") for s in SIDES):
            return False
        if (data.left and data.right) or any(path.is_dir() for path in data.train):
            return False
        return not self.first.convention

    @cached_property
    def tables(self) -> Tables:
        return self.matched(self.splits)

    @cached_property
    def records(self) -> dict[Side, Table]:
        """The tables of records that the rows refer to."""
        found = {s: self._read(f"{s}_table", [getattr(self.data, f"{s}_table")]) for s in SIDES}
        return {side: without_damage(own[0]) for side, own in found.items() if own}

    def matched(self, splits: Mapping[str, Sequence[Table]]) -> Tables:
        """With one set of column names, and with texts in place of their ids."""
        data, first = self.data, splits["train"][0]
        sources = [without_damage(table) for table in self._read("texts", data.texts)]
        wholes = joined(sources)
        outline, references = outline_of(first), find_references(first, sources, wholes)
        tables: dict[str, list[Table]] = {}
        for split, parts in splits.items():
            mend = keep_damage if split == "test" else without_damage
            for table in parts:
                own = (
                    table if table is first else align(table, outline, labelled=is_labelled(split))
                )
                tables.setdefault(split, []).append(mend(look_up(own, references, wholes)))
        known = [*first.columns, *chain(*(table.columns for table in splits["test"]))]
        sample = next(iter(self._read("sample_submission", [data.sample_submission], known)), None)
        stated = data.model_dump(include=set(LASTING), exclude_none=True)
        return Tables(
            tables, sample, Reading(outline=outline, references=references, settings=stated)
        )

    def _read(
        self, name: str, paths: Sequence[Path | None], known: Collection[str] = ()
    ) -> list[Table]:
        return read_setting(name, paths, self.data, self.frames, known)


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
    settings = data if name in ("train", "valid", "test", *OUTSIDE) else data.beside
    if name == "sample_submission":
        settings = DataSettings()
    called, records = f"the {name} DataFrame", name.endswith("_table")
    return [read_source(source, called, settings, known, records=records) for source in sources]


def read_beside(rows: Rows, name: str, encoding: str | None = None) -> Table:
    """A table that the rows refer to. `name` is for messages about a DataFrame."""
    return without_damage(read_source(rows, name, DataSettings(encoding=encoding), records=True))
