"""Leaving out the columns that give the answer away, and saying so."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.records import Lookup, RecordLayout
from ..dataset.schema import SIDES, Side
from ..runtime.progress import log
from ..settings.sections import Settings
from ..shapes.catalogue import read_dataset
from .giveaway_fields import giveaway_fields


def read_without_giveaways(
    settings: Settings, frames: Mapping[str, pd.DataFrame] | None = None
) -> Dataset:
    """As `read_dataset`, which itself leaves out those of plain pairs and of questions."""
    dataset = read_dataset(settings.data, frames, metric=settings.metric)
    if fields := giveaway_fields(dataset, settings.data):
        reasons = {column: why for (_, column), why in fields.items()}
        dataset = replace(_without_fields(dataset, fields), giveaways=reasons)
    for column, why in dataset.giveaways.items():
        log.warning(
            "The column %s is left out: it %s. To keep it, name it with the other columns of its "
            "side, with --left or --right.",
            *(column, why),
        )
    return replace(
        dataset,
        unused=tuple(dict.fromkeys([*dataset.unused, *dataset.giveaways])),
        why_unused=dataset.why_unused | dataset.giveaways,
    )


def _without_fields(dataset: Dataset, unwanted: Collection[tuple[Side, str]]) -> Dataset:
    before = dataset.reading.records
    assert before is not None
    sides: dict[str, object] = {}
    for side in SIDES:
        kept = tuple(f for f in before.side(side).fields if (side, f.source) not in unwanted)
        sides[side] = before.side(side).model_copy(update={"fields": kept})
    layout = before.model_copy(update=sides)
    dataset = replace(
        dataset,
        columns=dataset.columns | {side: layout.named(side) for side in SIDES},
        reading=dataset.reading.model_copy(update={"records": layout}),
        tables={side: _narrowed(table, layout, side) for side, table in dataset.tables.items()},
    )
    if retrieval := dataset.retrieval:
        queries = {
            split: replace(own, table=_narrowed(own.table, layout, "left"))
            for split, own in retrieval.queries.items()
        }
        retrieval = replace(retrieval, queries=queries, corpus=dataset.tables["right"])
        return replace(dataset, retrieval=retrieval).with_known_matches()

    def narrowed(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.drop(columns=[*set(before.columns) - set(layout.columns)])
        for side in SIDES:
            cells = {name: rows[name].to_numpy(object) for name in layout.columns_of(side)}
            table = _narrowed(Lookup("", rows["id"].to_numpy(object), cells), layout, side)
            rows[side] = pd.Series(table.texts, dtype=rows[side].dtype)
        return rows

    splits = {split: narrowed(rows) for split, rows in dataset.splits.items()}
    return replace(
        dataset,
        train=splits["train"],
        valid=splits.get("valid"),
        test=splits.get("test"),
        outside={split: narrowed(rows) for split, rows in dataset.outside.items()},
    )


def _narrowed(table: Lookup, layout: RecordLayout, side: Side) -> Lookup:
    fields = zip(layout.side(side).fields, layout.columns_of(side), strict=True)
    values = {field.source: table.cells[column] for field, column in fields}
    return replace(table, cells=layout.cells(side, values))
