"""Which kinds of rows the blend gets wrong."""

from collections.abc import Iterator

import numpy as np

from ...competition.dataset.pairs import Pairs
from ...competition.dataset.schema import record_field
from ...competition.runtime.arrays import Bools, Floats
from ..blocks import Block, Cell, Chart, Figure, Remark, TableBlock, number
from ..curves import quantile_bins
from ..plots import INK, axis, colour, named_axis, plot, series
from ..report_data import ReportData, ScoredRows
from ..text import shortened
from ..weak_slices import FALSE_ALARMS, weak_slices

_ROWS, _BINS, _FEWEST, _MOST_CLASSES = 20_000, 6, 10, 4
_MOST_CATEGORIES, _MOST_LISTED = 30, 12


def slices(data: ReportData) -> Iterator[Block]:
    yield _weakest(data, data.samples[0].sample(_ROWS))
    views: dict[str, list[tuple[str, Figure]]] = {}
    for whole in data.samples:
        scored = whole.sample(_ROWS)
        for title, (unit, values) in _properties(scored.split.pairs.take(scored.rows)).items():
            if not np.isnan(values).all():
                drawn = _by_property(data, scored, values, unit)
                views.setdefault(title, []).append((scored.title, drawn))
    caption = f"In bins of about equal size. A point stands for at least {_FEWEST} rows."
    for title, drawn_views in views.items():
        yield Chart(title, caption, drawn_views)


def _weakest(data: ReportData, scored: ScoredRows) -> Block:
    (errors, measure), tried = _errors(data, scored), _slices_of(scored)
    found = weak_slices(tried, errors, scored.labels.unit)[:_MOST_LISTED]
    if not found:
        return Remark(f"Of {len(tried)} slices, none is weaker than the rest beyond chance.")
    rows = [
        [
            Cell(shortened(one.name, 80)),
            Cell(f"{one.rows:,}", one.rows),
            number(one.error),
            number(one.elsewhere),
            number(gap, (gap - one.margin, gap + one.margin), "+"),
        ]
        for one in found
        for gap in [one.error - one.elsewhere]
    ]
    return TableBlock(
        "The weakest slices",
        f"The {measure} in cross-validation, the costliest slice first. Of {len(tried)} tried, "
        f"the chance that any is listed by luck alone is {FALSE_ALARMS:.0%}.",
        ["slice", "rows", "inside", "elsewhere", "difference"],
        rows,
        wide=True,
    )


def _slices_of(scored: ScoredRows) -> dict[str, Bools]:
    """By length, overlap and place; by each category and number; by each missing field."""
    table, schema, found = scored.split.rows.iloc[scored.rows], scored.split.schema, {}
    numbers = dict(_properties(scored.split.pairs.take(scored.rows)).values())
    for field in (*schema.fields, *schema.record, *schema.context):
        cells, name = table[field.column], field.name
        if field in schema.record:
            side, _, name = record_field(field.column)
            name = f"{side} {name}"
        found[f"{name} is missing"] = (cells.isna() | (cells == "")).to_numpy(bool)
        if field.kind == "category":
            for value in cells[cells != ""].value_counts().index[:_MOST_CATEGORIES]:
                found[f"{name} = {value}"] = (cells == value).to_numpy(bool)
        elif field in schema.context:
            numbers[name] = cells.to_numpy(float)
    for unit, values in numbers.items():
        known = np.flatnonzero(~np.isnan(values))
        bins = quantile_bins(values[known], _BINS) if len(known) else known
        for one in np.unique(bins):
            low, high = values[known][bins == one].min(), values[known][bins == one].max()
            found[f"{unit}: {low:.4g} to {high:.4g}"] = (low <= values) & (values <= high)
    return {name: rows for name, rows in found.items() if rows.any() and not rows.all()}


def _errors(data: ReportData, scored: ScoredRows) -> tuple[Floats, str]:
    task, truth, said = data.task, scored.labels.truth, scored.blend.predictions
    if task.picks_one and truth.groups is not None:
        return abs(
            task.shares(said, truth.groups) - truth.relevance()
        ), "mean error of a probability"
    if task.has_classes:
        return 1.0 * (scored.blend.decisions != truth.targets), "share of rows that are wrong"
    return abs(said - task.ideal(truth.targets)).mean(axis=1), "mean absolute error"


def _properties(pairs: Pairs) -> dict[str, tuple[str, Floats]]:
    """By title, a unit and a value for each row."""
    words = pairs.texts.word
    shared = []
    for row in range(len(pairs)):
        one, other = (
            {word for field in fields for word in words[field[row]].tolist()}
            for fields in (pairs.left_fields, pairs.right_fields)
        )
        shared.append(100 * len(one & other) / max(len(one | other), 1))
    found = {"By words in common": ("% of words in common", np.round(shared))}
    lengths, unit = words.lengths[pairs.right], "words in the answer"
    if pairs.group is None:
        lengths, unit = lengths + words.lengths[pairs.left], "words in both texts"
    found["By length"] = unit, lengths.astype(np.float64)
    if pairs.position is not None:
        found["By position"] = "place in the group", pairs.position
    return found


def _by_property(data: ReportData, scored: ScoredRows, values: Floats, unit: str) -> Figure:
    known = np.flatnonzero(~np.isnan(values))
    scored, values, task = scored.take(known), values[known], data.task
    targets = scored.labels.truth.targets
    errors, measure = _errors(data, scored)
    bins = np.unique(quantile_bins(values, _BINS), return_inverse=True)[1]
    ends = [(values[bins == one].min(), values[bins == one].max()) for one in range(bins.max() + 1)]
    names = ["–".join(dict.fromkeys(f"{end:.0f}" for end in both)) for both in ends]
    kinds = [("all rows", np.ones(len(scored), dtype=bool), INK)]
    if len(task.classes) <= _MOST_CLASSES:
        kinds += [(f"label {one}", targets == k, colour(k)) for k, one in enumerate(task.classes)]
    traces = []
    for name, chosen, tint in kinds:
        sizes = np.bincount(bins[chosen], minlength=len(names))
        means = np.bincount(bins[chosen], errors[chosen], len(names)) / sizes.clip(min=1)
        kept = np.flatnonzero(sizes >= _FEWEST)
        hover = [f"{name}, {names[one]}: {means[one]:.3f} in {sizes[one]:,} rows" for one in kept]
        traces.append(series(name, kept, means[kept], tint, mode="lines+markers", hover=hover))
    y = axis(measure, rangemode="tozero", tickformat=".0%" if task.has_classes else "")
    return plot(traces, named_axis(names, unit), y, 280)
