"""Whether cross-validation tells the truth: against validation, fold by fold, and in history."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...competition.submission.history import read_history
from ...stacking.ensemble.uncertainty import for_subsets
from ..blocks import Block, Cell, Chart, Remark, TableBlock, number
from ..plots import INK, axis, guide, named_axis, plot, series, whiskers
from ..report_data import ReportData, covered
from ..text import figure


def agreement(data: ReportData) -> Iterator[Block]:
    if data.scores["blend"]["valid"] is None:
        yield Remark("There is no validation score to compare with. --valid names such a file.")
    else:
        yield _against_valid(data)
    yield _by_fold(data)
    entries = read_history(data.competition.work)
    if len(entries) > 1 or any(entry["leaderboard"] is not None for entry in entries):
        rows = [
            [
                Cell(f"{place} {Path(entry['file']).name}"),
                Cell(entry["written"][:16].replace("T", " ")),
                Cell(entry["method"], aside=", ".join(entry["members"])),
                Cell(entry["metric"]),
                *(number(entry[key]) for key in ("cv", "valid", "leaderboard")),
            ]
            for place, entry in enumerate(entries, start=1)
        ]
        yield TableBlock(
            "Submissions",
            "`pairstack history --leaderboard 2=0.851` records a leaderboard's score.",
            ["file", "written (UTC)", "blend", "metric", "cv", "valid", "leaderboard"],
            rows,
            wide=True,
        )


def _against_valid(data: ReportData) -> Chart:
    scores, traces, seen = data.scores, [], []
    lines = [(name, line, data.colours[name]) for name, line in scores["members"].items()]
    for name, line, tint in [*lines, ("blend", scores["blend"], INK)]:
        cv, valid = line["cv"], line["valid"]
        if cv is None or valid is None:
            continue
        seen += [cv, valid]
        traces.append(
            series(
                name,
                [cv],
                [valid],
                tint,
                mode="markers",
                marker={"size": 10},
                hover=[f"{name}: cross-validation {figure(cv)}, validation {figure(valid)}"],
                error_x=whiskers([cv], np.array(line["cv_interval"], dtype=float)),
                error_y=whiskers([valid], np.array(line["valid_interval"], dtype=float)),
            )
        )
    ends = [min(seen, default=0), max(seen, default=1)]
    axes = axis(f"cross-validation {scores['metric']}"), axis(f"validation {scores['metric']}")
    return Chart(
        "Cross-validation against validation",
        "On the dotted line the two agree. A shift that all models share is harmless; what matters "
        "is that both put them in the same order. Validation is predicted by the mean of all fold "
        "models, which is usually a little better than one.",
        [("", plot([guide(ends, ends), *traces], *axes))],
    )


def _by_fold(data: ReportData) -> Chart:
    scored, metric, folds = data.splits[0], data.metric, data.competition.folds
    fold, traces = folds.fold[scored.rows], []
    for name, tint, outputs in data.outputs(scored):
        present = np.unique(fold[covered(outputs)]).tolist()
        scores = [
            for_subsets(metric)(scored.labels.truth.take(rows), outputs.output(metric)[rows])
            for rows in (np.flatnonzero(fold == one) for one in present)
        ]
        hover = [f"{name}, fold {n + 1}: {figure(s)}" for n, s in zip(present, scores, strict=True)]
        traces.append(series(name, present, scores, tint, mode="lines+markers", hover=hover))
    names = [str(one + 1) for one in range(folds.count)]
    return Chart(
        "Score by fold",
        f"Scheme: {folds.scheme} ({folds.reason}).",
        [("", plot(traces, named_axis(names, "fold"), axis(metric.name)))],
    )
