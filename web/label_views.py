"""What the labelling page shows of a pair, of the model's reasons, and of the clusters."""

from typing import Any

import numpy as np

from ..competition.dataset.entities import FoundEntities
from ..competition.runtime.arrays import Ints
from ..stacking.entities.asking import EVERY
from ..stacking.entities.comparing import FIGURES, WHOLE, field_names
from ..stacking.entities.entity_source import EntitySource
from ..stacking.entities.inspecting import clusters_to_inspect
from .differences import marked

Pair = tuple[int, int]
Reasons = list[tuple[str, float]]

ROWS_SHOWN = 40
"""Of one cluster."""
_CLUSTERS, _CELL_CHARACTERS, _REASONS = 8, 200, 8
_TITLES = {WHOLE: "all fields joined", FIGURES: "words with digits"}


def shown_pair(source: EntitySource, pair: Pair) -> dict[str, Any]:
    entities, layout = source.entities, source.reading.records
    assert layout is not None
    places = pair[0], pair[1] - entities.right_start
    tables, values = (entities.originals[0], entities.originals[-1]), dict[str, list[str]]()
    for at, side in enumerate((layout.left, layout.right)):
        for field in sorted(side.fields, key=lambda own: [*tables[at]].index(own.source)):
            values.setdefault(field.name, ["", ""])[at] = tables[at][field.source][places[at]]
    fields = [
        {"name": name, "left": marked(left, right), "right": marked(right, left)}
        for name, (left, right) in values.items()
        if left or right
    ]
    return {"records": pair, "fields": fields}


def reasons_for(source: EntitySource, rows: Ints) -> list[Reasons | None]:
    """For these rows of the fit's graph, parts that sum to their log-odds.

    A pair of the random sample has none: they could sway the answer that scores the model.
    """
    model, names = source.fit.guess.model, [*field_names(source.records.tables), "unshared words"]
    by_field = np.array([*model.by_field(source.fit.graph.agreement.take(rows))], float)
    by_field = np.vstack(
        [by_field, source.fit.margins[rows] - model.intercept - by_field.sum(axis=0)]
    )
    by_field[-1, abs(by_field[-1]) < 1e-3] = 0
    sample = source.matching.random_pairs.rows
    drawn = sample[~source.fit.asked[sample]][: -(-len(rows) // EVERY)]

    def largest(parts: np.ndarray) -> Reasons:
        order = np.argsort(-abs(parts), kind="stable")[: np.count_nonzero(parts)]
        rest = [("other fields", parts[order[_REASONS:]].sum())] * (len(order) > _REASONS)
        named = [(_TITLES.get(names[at], names[at]), parts[at]) for at in order[:_REASONS]]
        return [(name, float(part)) for name, part in [("base", model.intercept), *named, *rest]]

    return [
        None if row in drawn else largest(parts)
        for row, parts in zip(rows, by_field.T, strict=True)
    ]


def shown_clusters(source: EntitySource, found: FoundEntities) -> dict[str, Any]:
    """Exact copies are shown once, and counted. The fullest columns come first."""
    (table,), records, layout = source.entities.originals, source.records, source.reading.records
    assert layout is not None
    compared, ids = {field.source for field in layout.left.fields}, source.entities.ids
    fields = [name for name in table if name in compared]
    chosen = clusters_to_inspect(found, np.arange(len(table)), _CLUSTERS)
    copies = np.bincount(records.number[: len(table)])

    def shown(members: Ints) -> dict[str, Any]:
        some = members[np.isin(members, records.rows)][:ROWS_SHOWN]
        own = table.iloc[some][fields]
        filled = (own != "").sum().sort_values(ascending=False, kind="stable")
        columns = filled.index[filled > 0].tolist()
        cells = [[*map(_shortened, row)] for row in own[columns].to_numpy()]
        return {
            "size": len(members),
            "title": " · ".join(filter(None, cells[-1])),
            "records": some.tolist(),
            "copies": copies[records.number[some]].tolist(),
            "columns": ["id", *columns],
            "cells": [[ids[at], *row] for at, row in zip(some, cells, strict=True)],
        }

    return {"groups": {title: [*map(shown, own)] for title, own in chosen.items()}}


def _shortened(cell: str) -> str:
    return cell[:_CELL_CHARACTERS] + "…" * (len(cell) > _CELL_CHARACTERS)
