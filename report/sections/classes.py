"""The quality of predicted classes: confusion, calibration, precision and recall."""

from collections.abc import Iterator

import numpy as np

from ...competition.runtime.arrays import Floats
from ..blocks import Chart, Figure
from ..curves import ThresholdCurve, binned_means, confusion
from ..plots import BLUE, GREY, INK, ORANGE, axis, bars, colour, guide, heatmap, plot, series
from ..report_data import ReportData, ScoredRows, covered

_MOST_CLASSES, _MOST_CURVES = 20, 8


def class_charts(data: ReportData) -> Iterator[Chart]:
    task = data.task
    yield confusion_chart(data)
    stated = "probability" if task.has_threshold else "probability of its likeliest class"
    yield data.chart(
        "Calibration",
        f"Rows in bins of equal size, by each model's {stated}. On the dotted line, what is "
        "given 0.8 comes true 80% of the time.",
        _calibration,
    )
    yield data.chart(
        "Precision and recall",
        f"For the label {task.classes[1]}. In brackets: average precision."
        if task.has_threshold
        else f"The blend, each class against the rest (the {_MOST_CURVES} commonest at most). "
        "In brackets: average precision.",
        _precision_recall,
    )
    if task.has_threshold:
        yield data.chart(
            "Scores and threshold",
            "The blend's scores by true label, and what each threshold would give. The dotted line "
            "is the one chosen on the out-of-fold rows; a flat top means that it matters little.",
            _threshold,
        )


def confusion_chart(data: ReportData) -> Chart:
    """Of all rows, so that it agrees with the leaderboard."""
    views = []
    for scored in data.splits:
        labels, counts = confusion(
            scored.labels.truth.targets, scored.blend.decisions, _MOST_CLASSES
        )
        names = [*map(data.spell, labels.tolist()), "(others)"][: len(counts)]
        shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        form = "{:,} ({:.0%})" if len(names) <= 4 else "{:,}"
        cells = [list(map(form.format, *row)) for row in zip(counts, shares, strict=True)]
        drawn = heatmap(shares, names, names, cells, titles=("true label", "the blend's label"))
        views.append((scored.title, drawn))
    return Chart(
        "Confusion", "Rows by true and predicted label, shaded within each true one.", views
    )


def _calibration(data: ReportData, scored: ScoredRows) -> Figure:
    traces, low = [], 1.0
    for name, tint, outputs in data.outputs(scored):
        if not len(rows := covered(outputs)):
            continue
        values = outputs.predictions[rows]
        stated: Floats = values.max(axis=1)
        came_true = scored.labels.truth.ideal()[rows, values.argmax(axis=1)]
        x, y, sizes = binned_means(stated, came_true, int(np.clip(len(stated) // 100, 4, 15)))
        low = min(low, x[0], y.min())
        hover = list(map("stated {:.3f}, true {:.3f}, in {:,} rows".format, x, y, sizes))
        hover = [f"{name}: {text}" for text in hover]
        traces.append(
            series(name, x, y, tint, mode="lines+markers", hover=hover, marker={"size": 5})
        )
    axes = axis("stated probability"), axis("share that is true")
    return plot([guide([low, 1], [low, 1]), *traces], *axes)


def _precision_recall(data: ReportData, scored: ScoredRows) -> Figure:
    task, targets = data.task, scored.labels.truth.targets
    if task.has_threshold:
        curves = [
            (n, tint, ThresholdCurve(v[:, 0], t == 1)) for n, tint, t, v in data.predictions(scored)
        ]
    else:
        counts = np.bincount(targets.astype(np.int64))
        common = [k for k in np.argsort(-counts, kind="stable")[:_MOST_CURVES] if counts[k]]
        curves = [
            (
                task.classes[k],
                colour(place),
                ThresholdCurve(scored.blend.predictions[:, k], targets == k),
            )
            for place, k in enumerate(sorted(common))
        ]
    traces = []
    for name, tint, curve in curves:
        points = zip(curve.thresholds, curve.precision, curve.recall, strict=True)
        hover = [f"{name} from {t:.3f}: precision {p:.3f}, recall {r:.3f}" for t, p, r in points]
        title = f"{name} ({curve.average_precision:.3f})"
        traces.append(series(title, curve.recall, curve.precision, tint, hover=hover))
    return plot(traces, axis("recall", range=[-0.02, 1.02]), axis("precision"))


def _threshold(data: ReportData, scored: ScoredRows) -> Figure:
    scores, targets = scored.blend.predictions[:, 0], scored.labels.truth.targets
    edges, traces = np.linspace(0, 1, 41), []
    for target, tint in enumerate((GREY, BLUE)):
        name = f"label {data.spell(target)}"
        counts = np.histogram(scores[targets == target].clip(0, 1), edges)[0]
        hover = [f"{name}: {count:,} rows" for count in counts]
        traces.append(bars(name, (edges[1:] + edges[:-1]) / 2, counts, tint, hover, opacity=0.55))
    curve, cut = ThresholdCurve(scores, targets == 1), float(np.clip(data.threshold, 0, 1))
    for name, values, tint in (("accuracy", curve.accuracy, INK), ("F1", curve.f1, ORANGE)):
        traces.append(series(name, curve.thresholds, values, tint, yaxis="y2"))
    traces.append(guide([cut, cut], [0, 1]) | {"yaxis": "y2"})
    return plot(
        traces,
        axis(f"the blend's score (threshold {cut:.3f})", range=[0, 1]),
        axis("rows", showgrid=False),
        barmode="overlay",
        bargap=0.05,
        yaxis2=axis(overlaying="y", side="right", range=[0, 1], dtick=0.2),
    )
