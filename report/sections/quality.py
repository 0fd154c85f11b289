"""How good the predictions are, in the charts that suit the task."""

from collections.abc import Iterator

import numpy as np

from ...competition.scoring.metrics.ranking import Ranking
from ..blocks import Block, Figure
from ..curves import binned_means
from ..plots import BLUE, GREY, INK, axis, bars, guide, named_axis, plot, series
from ..report_data import ReportData, ScoredRows, sample
from .classes import class_charts, confusion_chart

_POINTS, _RANKS = 1500, 10


def quality(data: ReportData) -> Iterator[Block]:
    if data.ranks:
        yield data.chart(
            "Down the ranking",
            "The mean relevance at each place of a group: with labels, the share of right answers.",
            _by_rank,
        )
        yield data.chart(
            "Score by group",
            "The blend's score is the mean of these. "
            + (data.metric.note or "A group without a right answer is left out."),
            _by_group,
        )
    if data.task.picks_one:  # no threshold decides there
        return
    if data.task.has_classes:
        yield from class_charts(data)
        return
    if data.metric.per_target:
        yield data.chart("Score by target", "The blend's score is the mean of these.", _by_target)
    yield data.chart(
        "Calibration",
        "Some rows, and the mean truth in bins of the blend's prediction. "
        "On the dotted line the predictions are unbiased.",
        _against_truth,
    )
    yield data.chart("Errors", "The blend's prediction minus the truth.", _residuals)
    if data.metric.wants_labels:
        yield confusion_chart(data)


def _by_rank(data: ReportData, scored: ScoredRows) -> Figure:
    truth = scored.labels.truth
    ranking, traces = Ranking.of(truth, scored.blend.predictions), []
    perfect = ranking.relevance[np.lexsort((-ranking.relevance, ranking.group))]
    place = ranking.rank - 1
    for name, values, tint in (
        ("a perfect order", perfect, GREY),
        ("blend", ranking.relevance, INK),
    ):
        means = (np.bincount(place, values) / np.bincount(place))[:_RANKS]
        traces.append(series(name, np.arange(len(means)) + 1, means, tint, mode="lines+markers"))
    return plot(traces, axis("place", dtick=1), axis("mean relevance", rangemode="tozero"))


def _by_group(data: ReportData, scored: ScoredRows) -> Figure:
    assert data.metric.per_group is not None
    scores = data.metric.per_group(scored.labels.truth, scored.blend.predictions)
    counts = np.bincount((scores[~np.isnan(scores)] * 20).round().astype(np.int64), minlength=21)
    x = np.arange(len(counts)) / 20
    hover = [f"about {score:.2f}: {count:,} groups" for score, count in zip(x, counts, strict=True)]
    return plot([bars("", x, counts, BLUE, hover)], axis(data.metric.name), axis("groups"))


def _by_target(data: ReportData, scored: ScoredRows) -> Figure:
    assert data.metric.per_target is not None
    scores = np.nan_to_num(data.metric.per_target(scored.labels.truth, scored.blend.predictions))
    names = list(data.task.titles)
    hover = [f"{name}: {score:.3f}" for name, score in zip(names, scores, strict=True)]
    trace = bars("", np.arange(len(names)), scores, BLUE, hover)
    return plot([trace], named_axis(names, "target"), axis(data.metric.name))


def _against_truth(data: ReportData, scored: ScoredRows) -> Figure:
    said, targets = scored.blend.predictions.ravel(), scored.labels.truth.targets.ravel()
    some, ends = sample(len(said), _POINTS), [targets.min(), targets.max()]
    x, y, _ = binned_means(said, targets, int(np.clip(len(said) // 50, 4, 15)))
    dots = {"size": 4, "opacity": 0.3}
    traces = [
        series("rows", said[some], targets[some], BLUE, mode="markers", marker=dots),
        guide(ends, ends),
        series("mean", x, y, INK, mode="lines+markers"),
    ]
    return plot(traces, axis("prediction"), axis("truth"))


def _residuals(data: ReportData, scored: ScoredRows) -> Figure:
    errors = scored.blend.predictions - data.task.ideal(scored.labels.truth.targets)
    counts, edges = np.histogram(errors, 41)
    hover = list(map("{:.3g} to {:.3g}: {:,} rows".format, edges, edges[1:], counts))
    trace = bars("", (edges[1:] + edges[:-1]) / 2, counts, BLUE, hover)
    return plot([trace], axis("error"), axis("rows"), bargap=0.05)
