"""The loss during training, from the `curve.json` beside each model that wrote one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...competition.runtime.files import read_json
from ...stacking.stages.planning import PlannedMember
from ..blocks import Block, Chart, Remark
from ..curves import thinned
from ..plots import BLUE, ORANGE, Trace, axis, plot, series
from ..report_data import ReportData

_PARTS = {"train": ("training rows", BLUE), "stop": ("rows held out to stop by", ORANGE)}


def learning(data: ReportData) -> Iterator[Block]:
    without = []
    for member in data.trained.predictions:
        planned = data.trained.members.get(member.name)
        curves = {} if planned is None else _curves(planned)
        traces = [trace for part in _PARTS for trace in _traces(curves, part)]
        if not traces:
            without.append(member.name)
            continue
        caption = "A line per fold. "
        if any(curve.get("stop") for curve in curves.values()):
            caption += "The gap to the held-out loss is what the model has memorised."
        else:
            caption += "No rows were held out to stop by, so this cannot show overfitting."
        unit = str(next(iter(curves.values()))["unit"])
        yield Chart(member.name, caption, [("", plot(traces, axis(unit), axis("loss"), 280))])
    if without:
        yield Remark(f"No curve is stored for {', '.join(without)}. Nets and LightGBM record one.")


def _curves(planned: PlannedMember) -> dict[int, dict[str, Any]]:
    curves = {}
    for fold, job in enumerate(planned.jobs):
        model = job.model
        path = (model if model.path.exists() else model.outdated() or model).path / "curve.json"
        if path.exists():
            curves[fold] = read_json(path)
    return curves


def _traces(curves: dict[int, dict[str, Any]], part: str) -> Iterator[Trace]:
    (name, tint), first = _PARTS[part], True
    for fold, curve in curves.items():
        if points := curve.get(part):
            x, y = np.array(points, dtype=float)[thinned(len(points))].T
            hover = [
                f"fold {fold + 1}, {name}, at {a:g}: {b:.4f}" for a, b in zip(x, y, strict=True)
            ]
            yield series(
                name,
                x,
                y,
                tint,
                mode="lines+markers" if len(x) < 12 else "lines",
                hover=hover,
                line={"width": 1.3},
                marker={"size": 5},
                legendgroup=part,
                showlegend=first,
            )
            first = False
