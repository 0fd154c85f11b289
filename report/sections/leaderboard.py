"""The scores of the members, the blend and the blend's methods."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...competition.runtime.progress import duration
from ...stacking.stages.scoreboard import TITLES, caveats, skipped_notes
from ..blocks import Block, Cell, Chart, TableBlock, number
from ..plots import BLUE, ORANGE, axis, list_plot, series, whiskers
from ..report_data import ReportData
from ..text import figure

Line = Mapping[str, Any]


def leaderboard(data: ReportData) -> Iterator[Block]:
    scores, sign = data.scores, data.metric.sign
    members = sorted(scores["members"].items(), key=lambda item: -_merit(item[1]["cv"], sign))
    lines = [(f"blend ({scores['blend']['method']})", scores["blend"]), *members]
    splits = [split for split in TITLES if any(line[split] is not None for _, line in lines)]
    yield _table(scores, lines, splits)
    yield _intervals(scores["metric"], lines, splits)
    if methods := scores["blend"]["methods"]:
        yield _methods(methods, scores["blend"]["method"], sign)
    yield _other_metrics(scores, lines, splits, wide=bool(methods))


def _table(scores: Line, lines: list[tuple[str, Line]], splits: list[str]) -> TableBlock:
    blend, folds = scores["blend"], scores["folds"]["count"]
    stackers = [f"{n} {w:.2f}" for n, w in blend["weights"].items() if n not in scores["members"]]
    rows = [
        [
            Cell(name, aside=", ".join(line["marks"])),
            *(number(line[split], line.get(f"{split}_interval", ())) for split in splits),
            Cell("") if line is blend else Cell(f"{line['folds']} of {folds}", line["folds"]),
            Cell(duration(line["seconds"]), line["seconds"]) if line.get("seconds") else Cell(""),
            Cell("") if line is blend else _weight(blend["weights"].get(name, 0), bool(stackers)),
        ]
        for name, line in lines
    ]
    caption = [
        f"{'Higher' if scores['higher_is_better'] else 'Lower'} is better.",
        "Beside each score is its 95% interval. Time is fitting and predicting, over all folds.",
    ]
    if stackers:
        caption.append(f"Weights of stackers, which read all members: {', '.join(stackers)}.")
    caption += [*caveats(scores), *skipped_notes(scores, [scores["metric"]])]
    columns = ["model", *(TITLES[split] for split in splits), "folds", "time", "weight"]
    return TableBlock(scores["metric"], " ".join(caption), columns, rows, wide=True, leading=0)


def _weight(weight: float, stacked: bool) -> Cell:
    return Cell("stacked" if stacked and not weight else f"{weight:.2f}", weight)


def _intervals(metric: str, lines: list[tuple[str, Line]], splits: list[str]) -> Chart:
    traces = []
    for place, (split, tint) in enumerate(zip(splits, (BLUE, ORANGE), strict=False)):
        values = np.array([line[split] for _, line in lines], dtype=float)
        ends = [line.get(f"{split}_interval", (None, None)) for _, line in lines]
        traces.append(
            series(
                TITLES[split],
                values,
                np.arange(len(lines)) + 0.3 * (place - (len(splits) - 1) / 2),
                tint,
                mode="markers",
                hover=[f"{name}, {TITLES[split]}: {figure(line[split])}" for name, line in lines],
                error_x=whiskers(values, np.array(ends, dtype=float)),
            )
        )
    return Chart(
        "Scores and 95% intervals",
        "Models err on the same rows, so two whose intervals overlap may still differ. "
        "The blend's lead at the top of the page is a paired comparison.",
        [("", list_plot(traces, [name for name, _ in lines], axis(metric), rows_apart=40))],
    )


def _methods(methods: Mapping[str, float | None], chosen: str, sign: int) -> TableBlock:
    names = sorted(methods, key=lambda name: -_merit(methods[name], sign))
    ours = np.array(methods[chosen], dtype=float)
    rows = [
        [
            Cell(name, aside="chosen" * (name == chosen)),
            number(methods[name]),
            number(float(np.array(methods[name], dtype=float) - ours), sign="+"),
        ]
        for name in names
    ]
    return TableBlock(
        "Blends that were tried",
        "The simplest method within one standard error of the best is chosen. These scores made "
        "that choice, so they are hopeful: quote the blend's line above.",
        ["method", "score", "difference"],
        rows,
        leading=names.index(chosen),
    )


def _other_metrics(
    scores: Line, lines: list[tuple[str, Line]], splits: list[str], *, wide: bool
) -> TableBlock:
    names = list(lines[0][1]["other_metrics"]["cv"])
    rows = [
        [Cell(name), Cell(TITLES[split]), *(number(others.get(metric)) for metric in names)]
        for split in splits
        for name, line in lines
        if (others := line["other_metrics"].get(split))
    ]
    caption = "The same predictions and decisions, not fitted anew for each metric."
    caption = " ".join([caption, *skipped_notes(scores, names)])
    return TableBlock("Other metrics", caption, ["model", "rows", *names], rows, wide=wide)


def _merit(score: float | None, sign: int) -> float:
    return -np.inf if score is None else sign * score
