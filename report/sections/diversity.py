"""How alike the members are, and what each adds to the others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...competition.runtime.arrays import Floats
from ...stacking.ensemble.crossfit import cross_decode, parts_of
from ...stacking.ensemble.uncertainty import Blocks, Estimate, for_subsets
from ..blocks import Block, Chart, Figure, Remark
from ..data import ReportData, ScoredRows, covered
from ..figures import axis, guide, heatmap, list_plot, series, whiskers
from ..text import figure


def diversity(evidence: ReportData) -> Iterator[Block]:
    sheet = evidence.samples[0]
    if len(sheet.members) < 2:
        yield Remark("There is one member, and nothing to compare it with.")
        return
    task, targets = evidence.task, sheet.key.truth.targets
    right = np.eye(task.width)[targets.astype(int)] if task.width > 1 else targets[:, None]
    predictions = {name: outputs.predictions for name, outputs in sheet.members.items()}
    errors = {name: values - right for name, values in predictions.items()}
    yield Chart(
        "Correlation between members",
        "Pearson's, on the out-of-fold rows that both have. Members whose errors are less alike "
        "have more to gain from each other.",
        [("errors", _matrix(errors)), ("predictions", _matrix(predictions))],
    )
    yield _additions(evidence, sheet)


def correlations(values: dict[str, Floats]) -> Floats:
    """Each class is centred on its own, so that the classes' sizes do not pass for agreement."""
    centred = [(one - np.nanmean(one, axis=0)).ravel() for one in values.values()]
    return pd.DataFrame(np.column_stack(centred)).corr().to_numpy()


def addition(evidence: ReportData, sheet: ScoredRows, name: str) -> Estimate:
    """The plain mean with the member against that without, signed so that above 0 helps."""
    metric = for_subsets(evidence.metric)
    others = [one.predictions for other, one in sheet.members.items() if other != name]
    present = np.count_nonzero(~np.isnan(others)[:, :, 0], axis=0)
    rows = covered(sheet.members[name])
    rows = rows[present[rows] > 0]
    if not len(rows):
        return Estimate(np.nan, np.nan, np.nan)
    total, count = np.nansum(others, axis=0)[rows], present[rows, None]
    key = sheet.key.take(rows)
    part = parts_of(evidence.competition.folds.fold[sheet.rows[rows]], key.unit)
    means = (total + sheet.members[name].predictions[rows]) / (count + 1), total / count
    if metric.wants_labels:
        ours, theirs = (cross_decode(key, part, mean, metric).decisions for mean in means)
    else:
        ours, theirs = means
    gain = metric.sign * (metric(key.truth, ours) - metric(key.truth, theirs))
    margin = 1.96 * Blocks(key).standard_error(metric, ours, theirs)
    return Estimate(gain, gain - margin, gain + margin)


def _matrix(values: dict[str, Floats]) -> Figure:
    matrix, names = correlations(values), list(values)
    cells = [["–" if np.isnan(r) else f"{r:.2f}" for r in row] for row in matrix]
    lowest = min(float(np.nan_to_num(matrix, nan=1).min()) - 0.05, 0.8)
    return heatmap(matrix, names, names, cells, lowest=lowest)


def _additions(evidence: ReportData, sheet: ScoredRows) -> Chart:
    gains = {name: addition(evidence, sheet, name) for name in sheet.members}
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
                evidence.colours[name],
                mode="markers",
                marker={"size": 10},
                hover=[f"{name}: {value} ({low} to {high})"],
                error_x=whiskers([gain.value], [gain.low, gain.high]),
            )
        )
    title = f"improvement in {evidence.metric.name}"
    return Chart(
        "What each member adds",
        "The plain mean of all members against the mean without this one, out of fold, with a "
        "paired 95% interval. Left of the line it harms a plain mean; weights may still use it.",
        [("", list_plot(traces, names, axis(title), rows_apart=46))],
    )
