"""What `pairstack check` finds in the data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ...competition.checks.findings import examine
from ...competition.dataset.dataset import Dataset
from ..blocks import Block, Chart, Figure, Lines
from ..plots import axis, bars, colour, named_axis, plot, series
from ..report_data import ReportData, sample

MOST_ROWS = 200_000
_MOST_LABELS = 20


def findings(data: ReportData) -> Iterator[Block]:
    competition = data.competition
    whole, families = competition.dataset, data.features.families
    splits = {name: _sampled(rows) for name, rows in whole.splits.items()}
    dataset = replace(
        whole, train=splits["train"], valid=splits.get("valid"), test=splits.get("test")
    )
    found, caption = examine(dataset), ""
    if any(len(rows) > MOST_ROWS for rows in whole.splits.values()):
        caption = (
            f"From about {MOST_ROWS:,} rows of each file at most, which understates repeats and "
            "overlap. `pairstack check` reads all."
        )
    yield Lines(
        "What was understood", [*competition.describe(), f"Features: {', '.join(families)}."]
    )
    yield Lines("What was found", found.lines(), caption)
    if found.labels:
        yield Chart("Labels", "", [("", _labels(dataset, list(found.labels)[:_MOST_LABELS]))])
    columns = [field.column for field in dataset.schema.fields]
    yield Chart(
        "Lengths",
        "Where the lines part, the files hold different kinds of text.",
        [(column, _lengths(dataset, column, found.length_unit)) for column in columns],
    )


def _sampled(rows: pd.DataFrame) -> pd.DataFrame:
    if len(rows) <= MOST_ROWS:
        return rows
    groups = pd.factorize(rows["group"])[0] if "group" in rows else None
    return rows.take(sample(len(rows), MOST_ROWS, groups)).reset_index(drop=True)


def _labels(dataset: Dataset, labels: list[str]) -> Figure:
    traces = []
    for number, (name, rows) in enumerate(dataset.splits.items()):
        if "label" in rows:
            counts = rows["label"].value_counts().reindex(labels, fill_value=0)
            hover = [f"{name}, {one}: {n:,} ({n / len(rows):.1%})" for one, n in counts.items()]
            traces.append(
                bars(name, np.arange(len(labels)), counts / len(rows), colour(number), hover)
            )
    return plot(traces, named_axis(labels), axis("share of rows", tickformat=".0%"), 280)


def _lengths(dataset: Dataset, column: str, unit: str) -> Figure:
    traces, shares = [], np.linspace(0, 0.99, 100)
    for number, (name, rows) in enumerate(dataset.splits.items()):
        texts = rows[column].iloc[:: len(rows) // 20_000 + 1]
        lengths = texts.str.count(r"\S+") if dataset.anonymised else texts.str.len()
        x = np.quantile(lengths.to_numpy(), shares)
        hover = [f"{name}: {s:.0%} have up to {n:.0f}" for s, n in zip(shares, x, strict=True)]
        traces.append(series(name, x, shares, colour(number), hover=hover))
    return plot(traces, axis(unit), axis("share that is no longer", tickformat=".0%"), 280)
