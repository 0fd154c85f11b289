"""How alike the members are, and what each adds to the others."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ...competition.runtime.arrays import Floats
from ...stacking.ensemble.crossfit import cross_decode, parts_of
from ...stacking.ensemble.uncertainty import Blocks, Estimate, for_subsets
from ..blocks import Block, Chart, Figure, Remark
from ..plots import axis, guide, heatmap, list_plot, series, whiskers
from ..report_data import ReportData, ScoredRows, covered
from ..text import figure


def diversity(data: ReportData) -> Iterator[Block]:
    scored = data.samples[0]
    if len(scored.members) < 2:
        yield Remark("There is one member, and nothing to compare it with.")
        return
    ideal = data.task.ideal(scored.labels.truth.targets)
    predictions = {name: outputs.predictions for name, outputs in scored.members.items()}
    errors = {name: values - ideal for name, values in predictions.items()}
    yield Chart(
        "Correlation between members",
        "Pearson's, on the out-of-fold rows that both have. Members whose errors are less alike "
        "have more to gain from each other.",
        [("errors", _matrix(errors)), ("predictions", _matrix(predictions))],
    )
    yield _additions(data, scored)


def correlations(values: Mapping[str, Floats]) -> Floats:
    """Each class is centred on its own, so that the classes' sizes do not pass for agreement."""
    centred = [(one - np.nanmean(one, axis=0)).ravel() for one in values.values()]
    return pd.DataFrame(np.column_stack(centred)).corr().to_numpy()


def addition(data: ReportData, scored: ScoredRows, name: str) -> Estimate:
    """The plain mean with the member against that without, signed so that above 0 helps."""
    metric = for_subsets(data.metric)
    others = [one.predictions for other, one in scored.members.items() if other != name]
    present = np.count_nonzero(~np.isnan(others)[:, :, 0], axis=0)
    rows = covered(scored.members[name])
    rows = rows[present[rows] > 0]
    if not len(rows):
        return Estimate(np.nan, np.nan, np.nan)
    total, count = np.nansum(others, axis=0)[rows], present[rows, None]
    labels = scored.labels.take(rows)
    part = parts_of(data.competition.folds.fold[scored.rows[rows]], labels.unit)
    means = (total + scored.members[name].predictions[rows]) / (count + 1), total / count
    if metric.wants_labels:
        ours, theirs = (cross_decode(labels, part, mean, metric).decisions for mean in means)
    else:
        ours, theirs = means
    gain = metric.sign * (metric(labels.truth, ours) - metric(labels.truth, theirs))
    margin = 1.96 * Blocks(labels).standard_error(metric, ours, theirs)
    return Estimate(gain, gain - margin, gain + margin)


def _matrix(values: Mapping[str, Floats]) -> Figure:
    matrix, names = correlations(values), list(values)
    cells = [["–" if np.isnan(r) else f"{r:.2f}" for r in row] for row in matrix]
    lowest = min(float(np.nan_to_num(matrix, nan=1).min()) - 0.05, 0.8)
    return heatmap(matrix, names, names, cells, lowest=lowest)


def _additions(data: ReportData, scored: ScoredRows) -> Chart:
    gains = {name: addition(data, scored, name) for name in scored.members}
    names = sorted(gains, key=lambda name: -np.nan_to_num(gains[name].value, nan=-np.inf))
    traces = [guide([0, 0], [-0.5, len(names) - 0.5])]
    for place, name in enumerate(names):
        gain = gains[name]
        value, low, high = (figure(one, "+") for one in (gain.value, gain.low, gain.high))
        traces.append(
            series(
                "",
                [gain.value],
                [place],
                data.colours[name],
                mode="markers",
                marker={"size": 10},
                hover=[f"{name}: {value} ({low} to {high})"],
                error_x=whiskers([gain.value], [gain.low, gain.high]),
            )
        )
    title = f"improvement in {data.metric.name}"
    return Chart(
        "What each member adds",
        "The plain mean of all members against the mean without this one, out of fold, with a "
        "paired 95% interval. Left of the line it harms a plain mean; weights may still use it.",
        [("", list_plot(traces, names, axis(title), rows_apart=46))],
    )
