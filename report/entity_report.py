"""The report of dedupe and link: the clusters' sizes, the doubtful ones, and what fields add."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..competition.dataset.entities import FoundEntities
from ..competition.dataset.records import Lookup
from ..competition.io.cells import spread
from ..competition.readers.entity_tables import CLUSTER
from ..competition.runtime.files import write_atomically
from ..competition.setup import Setup
from ..stacking.entities.comparing import FIGURES, field_names
from ..stacking.entities.entity_source import EntitySource, Resolved
from ..stacking.entities.inspecting import clusters_to_inspect
from ..stacking.entities.matching import Decided
from .blocks import Block, Cell, Chart, Lines, Remark, Section, TableBlock, number
from .headline import Card
from .page import Heading, render
from .plots import BLUE, ORANGE, axis, bars, list_plot, named_axis, plot

_SHOWN, _ROWS_SHOWN, _CHARACTERS = 12, 6, 160
_COUNTS = {
    "rows": "Rows",
    "entities": "Entities",
    "with_duplicates": "Entities with several rows",
    "largest": "Rows in the largest",
    "links": "Links",
    "left_linked": "Left rows with a link",
    "right_linked": "Right rows with a link",
}
_SIZES = (1, 2, 3, 4, 5, 6, 11, 21, 51, 101)


def write_entity_report(
    path: Path,
    setup: Setup,
    source: EntitySource,
    resolved: Resolved,
    scores: Mapping[str, Any],
) -> Path:
    outcome, found = resolved.outcome, resolved.found
    cards = [Card(_COUNTS[name], f"{count:,}", "") for name, count in scores["counts"].items()]
    for name, (value, *ends) in (scores["estimate"] or {}).items():
        cards.append(
            Card(name.capitalize(), f"{value:.2f}", "95% interval {:.2f} to {:.2f}".format(*ends))
        )
    is_clustered = outcome.resolution.cluster is not None
    answer = _clusters(source, resolved) if is_clustered else _links(source, found)
    understood = source.shape.describe(replace(setup.dataset, entities=source.entities))
    data: list[Block] = [Lines("What was understood", understood)]
    if scores["contradictions"]:
        data.append(Lines("Labels that contradict each other", scores["contradictions"][:200]))
    sections = [
        Section("answer", "Clusters" if is_clustered else "Links", list(answer)),
        Section("fields", "Fields", list(_fields(source, outcome))),
        Section("data", "Data", data),
    ]
    heading = Heading(
        setup.settings.name, source.shape.name, f"{len(source.fit.graph):,} pairs compared"
    )
    notes = [*filter(None, [scores.get("no_score")])]
    write_atomically(path, render(heading, cards, notes, sections, "").encode())
    return path


def _clusters(source: EntitySource, resolved: Resolved) -> Iterator[Block]:
    """Of the table's own rows, without those that only an earlier answer has."""
    found, named = resolved.found, resolved.answer.table[CLUSTER].to_numpy()
    cluster = pd.factorize(named)[0]
    sizes = np.bincount(cluster)
    counts = np.bincount(np.digitize(sizes, _SIZES) - 1)
    ends = [*_SIZES[1:], None]
    names = [
        f"{a}+" if b is None else str(a) if b == a + 1 else f"{a}–{b - 1}"
        for a, b in zip(_SIZES, ends, strict=True)
    ]
    names = names[: len(counts)]
    hover = [
        f"{count:,} entities with {name} rows" for name, count in zip(names, counts, strict=True)
    ]
    figure = plot(
        [bars("", range(len(counts)), counts, BLUE, hover)],
        named_axis(names, "rows"),
        axis("entities"),
    )
    yield Chart("Sizes", "The number of entities of each size.", [("", figure)])
    yield _certainties(found.certainty[: len(named)][sizes[cluster] > 1], "rows with duplicates")
    (table,), distinct = source.entities.tables, source.records.rows
    for title, clusters in clusters_to_inspect(
        found, distinct[distinct < len(named)], _SHOWN
    ).items():
        rows = [
            [
                Cell(f"{named[row]} ({sizes[cluster[row]]:,} rows)" * (at == 0)),
                *_record(table, row),
                number(found.certainty[row]),
            ]
            for members in clusters
            for at, row in enumerate(members[:_ROWS_SHOWN].tolist())
        ]
        caption = (
            f"Up to {_ROWS_SHOWN} rows of each, the least certain first, and without exact copies. "
            "`pairstack label` lets you split a cluster."
        )
        columns = [CLUSTER, "id", "record", "score"]
        if rows:
            yield TableBlock(f"The {title} clusters", caption, columns, rows, wide=True)


def _record(table: Lookup, row: int) -> list[Cell]:
    _, *values = (cells[row] for cells in table.cells.values())
    return [Cell(table.ids[row]), Cell(" · ".join(filter(None, values))[:_CHARACTERS])]


def _links(source: EntitySource, found: FoundEntities) -> Iterator[Block]:
    yield _certainties(found.chances, "links")
    (left, right), start = source.entities.tables, source.entities.right_start
    rows = [
        [
            *_record(left, found.first[at]),
            *_record(right, found.second[at] - start),
            number(found.chances[at]),
        ]
        for at in np.argsort(found.chances)[: 2 * _SHOWN].tolist()
    ]
    caption = "`pairstack label` asks about pairs like these."
    columns = ["left_id", "left record", "right_id", "right record", "score"]
    yield TableBlock("The least certain links", caption, columns, rows, wide=True)


def _certainties(scores: np.ndarray, what: str) -> Chart:
    counts, edges = np.histogram(scores, 20, (0, 1))
    hover = [f"{count:,} from {edge:.2f}" for count, edge in zip(counts, edges, strict=False)]
    figure = plot([bars("", edges[:-1] + 0.025, counts, BLUE, hover)], axis("score"), axis(what))
    return Chart(
        "Scores",
        "A lower score means more doubt. It is not a measured probability.",
        [("", figure)],
    )


def _fields(source: EntitySource, outcome: Decided) -> Iterator[Block]:
    fit, joined = source.fit, outcome.resolution.margins > 0
    if joined.all() or not joined.any():
        yield Remark("This needs some pairs that match, and some that do not.")
        return
    means = []
    for rows in (np.flatnonzero(joined), np.flatnonzero(~joined)):
        parts = fit.guess.model.by_field(fit.graph.agreement.take(rows[spread(len(rows), 50_000)]))
        means.append(np.array([part.mean() for part in parts]))
    gains, names = means[0] - means[1], field_names(source.records.tables)
    order = np.array([at for at in np.argsort(-gains) if gains[at] or names[at] != FIGURES])
    hover = [f"{gains[at]:+.2f}" for at in order]
    tint = ORANGE if gains.max() <= 0 else BLUE
    trace = bars("", gains[order], range(len(order)), tint, hover, orientation="h")
    yield Chart(
        "What each field contributes",
        "How far each field sets the matches apart from the pairs that only look alike, in mean "
        "log-odds. (record) is all fields read as one text."
        + " (figures) is the main field's words with digits."
        * bool(gains[-1]),
        [("", list_plot([trace], [names[at] for at in order], axis("log-odds")))],
    )
