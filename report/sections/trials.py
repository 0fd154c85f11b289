"""The history of the Optuna studies of the members and the stackers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...stacking.ensemble.studies import Options, quiet_optuna
from ...stacking.stages.tuning import spell_options, study_path
from ..blocks import Block, Cell, Chart, Figure, Remark, Table, number
from ..data import ReportData
from ..figures import BLUE, GREY, INK, Trace, axis, guide, named_axis, plot, series
from ..text import figure

_FAILED = -1e29
"""A failed trial is stored with a score below this."""


@dataclass(frozen=True)
class Attempt:
    number: int
    options: Options
    score: float
    """On the metric's own scale. For a pruned trial, over the folds that it got to."""
    pruned: bool
    seconds: float


def trials(evidence: ReportData) -> Iterator[Block]:
    metric, found = evidence.metric, False
    for name, journal in member_journals(evidence).items():
        if attempts := read_attempts(journal, metric.sign):
            found = True
            views = [("history", _history(attempts, metric.name, metric.sign))]
            options = dict.fromkeys(option for one in attempts for option in one.options)
            views += [(option, _by_option(attempts, option, metric.name)) for option in options]
            caption = (
                "The first trial is the untuned member. Trials are scored on its first three "
                "folds at most, and pruned ones on fewer. The best score is hopeful."
            )
            yield Chart(f"{name}: {len(attempts)} trials", caption, views)
            yield _table(name, attempts, metric.name, metric.sign)
    loss = "logloss" if evidence.task.has_classes else "rmse"
    for name, journal in stacker_journals(evidence).items():
        if attempts := read_attempts(journal, -1):
            found = True
            caption = "Its latest study. Each part of the cross-fitting has one of its own."
            yield Chart(name, caption, [("", _history(attempts, loss, -1))])
    if not found:
        yield Remark("Nothing is tuned. `pairstack tune --members lightgbm --trials 20` does that.")


def member_journals(evidence: ReportData) -> dict[str, Path]:
    """The studies that were made for this data, this metric and these starting options."""
    if not (evidence.competition.work.root / "studies").is_dir():
        return {}
    paths = {
        n: study_path(evidence.competition, evidence.features, one)
        for n, one in evidence.untuned.items()
    }
    paths = {name: path.with_name(path.name + ".journal") for name, path in paths.items()}
    return {name: path for name, path in paths.items() if path.exists()}


def stacker_journals(evidence: ReportData) -> dict[str, Path]:
    plan, latest = evidence.blend.plan, {}
    journals = (evidence.competition.work.root / "studies").glob("*.journal")
    for path in sorted(journals, key=lambda path: path.stat().st_mtime):
        name = re.sub(r"-\w+$", "", path.stem)
        if plan.stacker_trials and name in plan.stackers:
            latest[name] = path
    return latest


def read_attempts(journal: Path, sign: int) -> list[Attempt]:
    optuna, attempts = quiet_optuna(), list[Attempt]()
    backend = optuna.storages.journal.JournalFileBackend(str(journal))
    study = optuna.load_study(study_name="study", storage=optuna.storages.JournalStorage(backend))
    states = optuna.trial.TrialState
    for trial in study.get_trials(deepcopy=False, states=(states.COMPLETE, states.PRUNED)):
        score = np.nan if trial.value is None or trial.value < _FAILED else sign * trial.value
        options, pruned = trial.user_attrs.get("options", {}), trial.state == states.PRUNED
        attempts.append(
            Attempt(len(attempts) + 1, options, score, pruned, trial.duration.total_seconds())
        )
    return attempts


def _merits(attempts: list[Attempt], sign: int) -> list[float]:
    return [np.nan if one.pruned else sign * one.score for one in attempts]


def _dots(attempts: list[Attempt], x: list[float]) -> Iterator[Trace]:
    for name, pruned, tint in (("finished", False, BLUE), ("pruned", True, GREY)):
        if chosen := [
            (one, at) for one, at in zip(attempts, x, strict=True) if one.pruned == pruned
        ]:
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


def _history(attempts: list[Attempt], metric: str, sign: int) -> Figure:
    x = [float(one.number) for one in attempts]
    best = sign * np.fmax.accumulate(_merits(attempts, sign))
    traces = [
        guide([1, len(x)], [attempts[0].score] * 2),
        series("best so far", x, best, INK, line={"shape": "hv"}, hoverinfo="skip"),
        *_dots(attempts, x),
    ]
    return plot(traces, axis("trial", dtick=len(x) // 12 + 1), axis(metric))


def _by_option(attempts: list[Attempt], option: str, metric: str) -> Figure:
    attempts = [one for one in attempts if option in one.options]
    values = [one.options[option] for one in attempts]
    if all(type(value) in (int, float) for value in values):
        spans = min(values) > 0 and max(values) > 20 * min(values)
        x = axis(option, type="log" if spans else "linear")
    else:
        names = sorted(set(map(str, values)))
        values, x = [names.index(str(value)) for value in values], named_axis(names, option)
    return plot(list(_dots(attempts, values)), x, axis(metric))


def _table(name: str, attempts: list[Attempt], metric: str, sign: int) -> Table:
    merits = np.nan_to_num(_merits(attempts, sign), nan=-np.inf)
    rows = [
        [
            Cell(str(one.number), one.number),
            Cell("pruned") if one.pruned else number(one.score),
            Cell(f"{one.seconds:,.0f}", one.seconds),
            Cell(spell_options(one.options)),
        ]
        for one in (attempts[place] for place in np.argsort(-merits, kind="stable"))
    ]
    columns = ["trial", metric, "seconds", "options"]
    return Table(f"{name}: the best first", "", columns, rows, leading=0)
