"""What deduplicating and linking share: they begin with whole tables, and need no label."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.entities import UNSURE, EntityTables, FoundEntities
from ..dataset.reading import Reading
from ..dataset.records import ROW_KEY
from ..dataset.schema import Side
from ..readers.entity_labels import PAIR
from ..readers.entity_tables import read_entities
from ..readers.input_tables import InputFiles
from ..runtime.arrays import Ints
from ..runtime.errors import UserError
from ..scoring.metrics.entities import ENTITY_METRICS
from ..settings.sections import Settings
from .shape import Shape


class EntityAnswer(NamedTuple):
    table: pd.DataFrame
    counts: dict[str, int]
    lines: list[str]
    """What it comes to, for the user."""
    changes: pd.DataFrame | None = None
    """Against an earlier answer, if there is one."""


class WholeTablesShape(Shape):
    sides: ClassVar[tuple[Side, ...]]
    """Those that have a table of their own."""
    fold_scheme = ("stratified", "the members learn from guessed labels")
    looks_up_records = False

    def read(self, files: InputFiles, metric: str | None) -> Dataset:
        return read_entities(files, self.sides)

    def metric_name(self, settings: Settings, dataset: Dataset) -> str:
        """The members give chances, whatever the answer will be scored by."""
        if settings.metric not in (None, "f1", *ENTITY_METRICS):
            raise UserError(f"--metric {settings.metric} cannot score entities. Leave it out.")
        if settings.imported or settings.collective or settings.train_on_valid:
            raise UserError("--import, --collective and --train-on-valid are not for whole tables.")
        if settings.postprocess:
            raise UserError("--postprocess is for scored pairs, not for whole tables.")
        return dataset.metric

    def sizes(self, dataset: Dataset) -> dict[str, int]:
        return dict(zip(self.sides, map(len, tables_of(dataset).originals), strict=True))

    def describe(self, dataset: Dataset) -> list[str]:
        sizes = " and ".join(f"{size:,}" for size in self.sizes(dataset).values())
        verdicts = tables_of(dataset).verdicts
        counts = {
            ("match", "matches"): (verdicts.labels == 1).sum(),
            ("non-match", "non-matches"): (verdicts.labels == 0).sum(),
            ("unsure", "unsure"): (verdicts.labels == UNSURE).sum(),
            ("row with an entity", "rows with an entity"): (verdicts.entity != "").sum(),
        }
        labels = ", ".join(f"{n:,} {words[int(n > 1)]}" for words, n in counts.items() if n)
        return [
            f"Rows: {sizes} ({dataset.file_format}; {dataset.language}).",
            *dataset.describe_columns(),
            f"Task: {self.name}. Labels: {labels or 'none'}.",
        ]

    def first_rows(self, dataset: Dataset, count: int) -> pd.DataFrame:
        tables = tables_of(dataset).tables
        return pd.concat(pd.DataFrame({"id": t.ids, **t.cells}).head(count) for t in tables)

    def inferred_settings(self, dataset: Dataset) -> dict[str, Any]:
        return {"task": self.name}

    def side_by_side(
        self, entities: EntityTables, reading: Reading, first: Ints, second: Ints
    ) -> pd.DataFrame:
        """The pairs' ids, and then both records' cells, with compared fields next to each other."""
        layout, ids = reading.records, entities.ids
        assert layout is not None
        columns: dict[str, np.ndarray] = dict(zip(PAIR, (ids[first], ids[second]), strict=True))
        cells, tables = [], (entities.originals[0], entities.originals[-1])
        places = first, second - entities.right_start
        order = {field.name: at for at, field in enumerate(layout.left.fields)}
        for side, table, rows in zip(("left", "right"), tables, places, strict=True):
            own = layout.left if side == "left" else layout.right
            shared = {field.source: order.get(field.name, len(order)) for field in own.fields}
            for name in (name for name in table.columns if name != own.key or own.key == ROW_KEY):
                title = f"{side}_{name}" + " (2)" * (f"{side}_{name}" in PAIR)
                cells.append((shared.get(name, len(order)), title, table[name].to_numpy()[rows]))
        columns |= {title: own for _, title, own in sorted(cells, key=lambda cell: cell[0])}
        return pd.DataFrame(columns, dtype=object)

    @abstractmethod
    def answer(
        self, entities: EntityTables, reading: Reading, found: FoundEntities
    ) -> EntityAnswer:
        """What is written."""


def tables_of(dataset: Dataset) -> EntityTables:
    assert dataset.entities is not None
    return dataset.entities
