"""The quality of predicted classes: confusion, calibration, precision and recall."""

from collections.abc import Iterator

import numpy as np

from ...competition.runtime.arrays import Floats
from ..blocks import Chart, Figure
from ..curves import Sweep, binned_means, confusion
from ..data import ReportData, ScoredRows
from ..figures import BLUE, GREY, INK, ORANGE, axis, bars, colour, guide, heatmap, plot, series

_MOST_CLASSES, _MOST_CURVES = 20, 8


def class_charts(evidence: ReportData) -> Iterator[Chart]:
    task = evidence.task
    yield confusion_chart(evidence)
    stated = "probability" if task.kind == "binary" else "probability of its likeliest class"
    yield evidence.chart(
        "Calibration",
        f"Rows in bins of equal size, by each model's {stated}. On the dotted line, what is "
        "given 0.8 comes true 80% of the time.",
        _calibration,
    )
    yield evidence.chart(
        "Precision and recall",
        f"For the label {task.classes[1]}. In brackets: average precision."
        if task.kind == "binary"
        else f"The blend, each class against the rest (the {_MOST_CURVES} commonest at most). "
        "In brackets: average precision.",
        _precision_recall,
    )
    if task.kind == "binary":
        yield evidence.chart(
            "Scores and threshold",
            "The blend's scores by true label, and what each threshold would give. The dotted line "
            "is the one chosen on the out-of-fold rows; a flat top means that it matters little.",
            _threshold,
        )


def confusion_chart(evidence: ReportData) -> Chart:
    """Of all rows, so that it agrees with the leaderboard."""
    views = []
    for sheet in evidence.sheets:
        labels, counts = confusion(sheet.key.truth.targets, sheet.blend.decisions, _MOST_CLASSES)
        names = [*map(evidence.spell, labels.tolist()), "(others)"][: len(counts)]
        shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        form = "{:,} ({:.0%})" if len(names) <= 4 else "{:,}"
        cells = [list(map(form.format, *row)) for row in zip(counts, shares, strict=True)]
        drawn = heatmap(shares, names, names, cells, titles=("true label", "the blend's label"))
        views.append((sheet.title, drawn))
    return Chart(
        "Confusion", "Rows by true and predicted label, shaded within each true one.", views
    )


def _calibration(evidence: ReportData, sheet: ScoredRows) -> Figure:
    traces, low = [], 1.0
    for name, tint, targets, values in evidence.entrants(sheet):
        stated: Floats = values.max(axis=1)
        came_true = targets if evidence.task.kind == "binary" else values.argmax(axis=1) == targets
        x, y, sizes = binned_means(stated, 1.0 * came_true, int(np.clip(len(stated) // 100, 4, 15)))
        low = min(low, x[0], y.min())
        hover = list(map("stated {:.3f}, true {:.3f}, in {:,} rows".format, x, y, sizes))
        hover = [f"{name}: {text}" for text in hover]
        traces.append(
            series(name, x, y, tint, mode="lines+markers", hover=hover, marker={"size": 5})
        )
    axes = axis("stated probability"), axis("share that is true")
    return plot([guide([low, 1], [low, 1]), *traces], *axes)


def _precision_recall(evidence: ReportData, sheet: ScoredRows) -> Figure:
    task, targets = evidence.task, sheet.key.truth.targets
    if task.kind == "binary":
        sweeps = [(n, tint, Sweep(v[:, 0], t == 1)) for n, tint, t, v in evidence.entrants(sheet)]
    else:
        counts = np.bincount(targets.astype(np.int64))
        common = [k for k in np.argsort(-counts, kind="stable")[:_MOST_CURVES] if counts[k]]
        sweeps = [
            (task.classes[k], colour(place), Sweep(sheet.blend.predictions[:, k], targets == k))
            for place, k in enumerate(sorted(common))
        ]
    traces = []
    for name, tint, sweep in sweeps:
        points = zip(sweep.thresholds, sweep.precision, sweep.recall, strict=True)
        hover = [f"{name} from {t:.3f}: precision {p:.3f}, recall {r:.3f}" for t, p, r in points]
        title = f"{name} ({sweep.average_precision:.3f})"
        traces.append(series(title, sweep.recall, sweep.precision, tint, hover=hover))
    return plot(traces, axis("recall", range=[-0.02, 1.02]), axis("precision"))


def _threshold(evidence: ReportData, sheet: ScoredRows) -> Figure:
    scores, targets = sheet.blend.predictions[:, 0], sheet.key.truth.targets
    edges, traces = np.linspace(0, 1, 41), []
    for target, tint in enumerate((GREY, BLUE)):
        name = f"label {evidence.spell(target)}"
        counts = np.histogram(scores[targets == target].clip(0, 1), edges)[0]
        hover = [f"{name}: {count:,} rows" for count in counts]
        traces.append(bars(name, (edges[1:] + edges[:-1]) / 2, counts, tint, hover, opacity=0.55))
    sweep, cut = Sweep(scores, targets == 1), float(np.clip(evidence.threshold, 0, 1))
    for name, values, tint in (("accuracy", sweep.accuracy, INK), ("F1", sweep.f1, ORANGE)):
        traces.append(series(name, sweep.thresholds, values, tint, yaxis="y2"))
    traces.append(guide([cut, cut], [0, 1]) | {"yaxis": "y2"})
    return plot(
        traces,
        axis(f"the blend's score (threshold {cut:.3f})", range=[0, 1]),
        axis("rows", showgrid=False),
        barmode="overlay",
        bargap=0.05,
        yaxis2=axis(overlaying="y", side="right", range=[0, 1], dtick=0.2),
    )
