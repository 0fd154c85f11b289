"""The history of the Optuna studies of the members and the stackers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...stacking.ensemble.studies import Options, quiet_optuna
from ...stacking.stages.tuning import spell_options, study_path
from ..blocks import Block, Cell, Chart, Figure, Remark, TableBlock, number
from ..plots import BLUE, GREY, INK, Trace, axis, guide, named_axis, plot, series
from ..report_data import ReportData
from ..text import figure

_FAILED = -1e29
"""A failed trial is stored with a score below this."""


@dataclass(frozen=True)
class TrialResult:
    number: int
    options: Options
    score: float
    """On the metric's own scale. For a pruned trial, over the folds that it got to."""
    pruned: bool
    seconds: float


def tuning(data: ReportData) -> Iterator[Block]:
    metric, found = data.metric, False
    for name, journal in member_journals(data).items():
        if trials := read_trials(journal, metric.sign):
            found = True
            views = [("history", _history(trials, metric.name, metric.sign))]
            options = dict.fromkeys(option for one in trials for option in one.options)
            views += [(option, _by_option(trials, option, metric.name)) for option in options]
            caption = (
                "The first trial is the untuned member. Trials are scored on its first three "
                "folds at most, and pruned ones on fewer. The best score is hopeful."
            )
            yield Chart(f"{name}: {len(trials)} trials", caption, views)
            yield _table(name, trials, metric.name, metric.sign)
    for name, journal in stacker_journals(data).items():
        if trials := read_trials(journal, -1):
            found = True
            caption = "Its latest study. Each part of the cross-fitting has one of its own."
            yield Chart(name, caption, [("", _history(trials, data.task.loss_metric, -1))])
    if not found:
        yield Remark("Nothing is tuned. `pairstack tune --members lightgbm --trials 20` does that.")


def member_journals(data: ReportData) -> dict[str, Path]:
    """The studies that were made for this data, this metric and these starting options."""
    if not (data.competition.work.root / "studies").is_dir():
        return {}
    studies = {n: study_path(data.competition, data.features, s) for n, s in data.untuned.items()}
    paths = {name: path.with_name(path.name + ".journal") for name, path in studies.items()}
    return {name: path for name, path in paths.items() if path.exists()}


def stacker_journals(data: ReportData) -> dict[str, Path]:
    plan, latest = data.blend.plan, {}
    journals = (data.competition.work.root / "studies").glob("*.journal")
    for path in sorted(journals, key=lambda path: path.stat().st_mtime):
        name = re.sub(r"-\w+$", "", path.stem)
        if plan.stacker_trials and name in plan.stackers:
            latest[name] = path
    return latest


def read_trials(journal: Path, sign: int) -> list[TrialResult]:
    optuna, trials = quiet_optuna(), list[TrialResult]()
    backend = optuna.storages.journal.JournalFileBackend(str(journal))
    study = optuna.load_study(study_name="study", storage=optuna.storages.JournalStorage(backend))
    states = optuna.trial.TrialState
    for trial in study.get_trials(deepcopy=False, states=(states.COMPLETE, states.PRUNED)):
        score = np.nan if trial.value is None or trial.value < _FAILED else sign * trial.value
        options, pruned = trial.user_attrs.get("options", {}), trial.state == states.PRUNED
        trials.append(
            TrialResult(len(trials) + 1, options, score, pruned, trial.duration.total_seconds())
        )
    return trials


def _merits(trials: list[TrialResult], sign: int) -> list[float]:
    return [np.nan if one.pruned else sign * one.score for one in trials]


def _dots(trials: list[TrialResult], x: list[float]) -> Iterator[Trace]:
    for name, pruned, tint in (("finished", False, BLUE), ("pruned", True, GREY)):
        if chosen := [(one, at) for one, at in zip(trials, x, strict=True) if one.pruned == pruned]:
            yield series(
                name,
                [at for _, at in chosen],
                [one.score for one, _ in chosen],
                tint,
                mode="markers",
                marker={"symbol": "x" if pruned else "circle", "size": 8},
                hover=[
                    f"{one.number}: {figure(one.score)}, {spell_options(one.options)}"
                    for one, _ in chosen
                ],
            )


def _history(trials: list[TrialResult], metric: str, sign: int) -> Figure:
    x = [float(one.number) for one in trials]
    best = sign * np.fmax.accumulate(_merits(trials, sign))
    traces = [
        guide([1, len(x)], [trials[0].score] * 2),
        series("best so far", x, best, INK, line={"shape": "hv"}, hoverinfo="skip"),
        *_dots(trials, x),
    ]
    return plot(traces, axis("trial", dtick=len(x) // 12 + 1), axis(metric))


def _by_option(trials: list[TrialResult], option: str, metric: str) -> Figure:
    trials = [one for one in trials if option in one.options]
    values = [one.options[option] for one in trials]
    if all(type(value) in (int, float) for value in values):
        spans = min(values) > 0 and max(values) > 20 * min(values)
        x = axis(option, type="log" if spans else "linear")
    else:
        names = sorted(set(map(str, values)))
        values, x = [names.index(str(value)) for value in values], named_axis(names, option)
    return plot(list(_dots(trials, values)), x, axis(metric))


def _table(name: str, trials: list[TrialResult], metric: str, sign: int) -> TableBlock:
    merits = np.nan_to_num(_merits(trials, sign), nan=-np.inf)
    rows = [
        [
            Cell(str(one.number), one.number),
            Cell("pruned") if one.pruned else number(one.score),
            Cell(f"{one.seconds:,.0f}", one.seconds),
            Cell(spell_options(one.options)),
        ]
        for one in (trials[place] for place in np.argsort(-merits, kind="stable"))
    ]
    columns = ["trial", metric, "seconds", "options"]
    return TableBlock(f"{name}: the best first", "", columns, rows, leading=0)
