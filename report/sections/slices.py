"""Which kinds of rows the blend gets wrong."""

from collections.abc import Iterator

import numpy as np

from ...competition.dataset.pairs import Pairs
from ...competition.runtime.arrays import Floats
from ..blocks import Block, Chart, Figure
from ..curves import quantile_bins
from ..data import ReportData, ScoredRows
from ..figures import INK, axis, colour, named_axis, plot, series

_ROWS, _BINS, _FEWEST, _MOST_CLASSES = 20_000, 6, 10, 4


def slices(data: ReportData) -> Iterator[Block]:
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
    found = {"By words in common": ("% of distinct words that both texts have", np.round(shared))}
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
    if task.has_classes:
        errors, measure = 1.0 * (scored.blend.decisions != targets), "share of rows that are wrong"
    else:
        errors, measure = (
            abs(scored.blend.predictions - task.ideal(targets)).mean(axis=1),
            "mean absolute error",
        )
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
