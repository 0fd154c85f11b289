"""Tuning a first-level member with Optuna, and finding its tuned options in later runs."""

import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...competition.competition import Competition
from ...competition.member import Trial
from ...competition.runtime.digest import digest
from ...competition.runtime.errors import MemberError, UserError
from ...competition.runtime.files import read_json, write_json
from ...competition.runtime.progress import log, progress
from ...features.store import FeatureStore
from ..ensemble.crossfit import cross_decode, parts_of
from ..ensemble.studies import Options, Outcome, search
from ..execution.hardware import Hardware
from ..models.specs import MemberSpec
from .oof import make_jobs
from .planning import model_artifact, plan_members
from .pretraining import pretraining_jobs

_FOLDS = 3
"""A trial is scored on so many folds at most, and can be pruned after each."""


def tune(
    competition: Competition,
    features: FeatureStore,
    spec: MemberSpec,
    hardware: Hardware,
    *,
    trials: int | None,
    minutes: float | None,
) -> Outcome:
    """Search the member's space. Options that the user's own settings name stay as they are."""
    member, metric = spec.make(), competition.metric
    own = competition.settings.member.get(spec.name)
    fixed = (own.model_extra if own else None) or {}

    def space(trial: Trial) -> Options:
        options = {k: v for k, v in member.search_space(trial).items() if k not in fixed}
        if not options:
            raise UserError(f"{spec.name} has no options left to tune.")
        return options

    def evaluate(options: Options) -> Iterator[float]:
        tried = replace(spec.with_changes(options), folds=min(spec.folds, _FOLDS))
        with preparing:
            (planned,) = plan_members(competition, features, [tried])
            for job in pretraining_jobs(competition, features, [tried]).values():
                pool.result(job)
        for fold in range(tried.folds):
            with preparing:
                (job,) = make_jobs(competition, features, [(planned, fold, ["train"])], pool)
            try:
                values = pool.result(replace(job, is_trial=True))
            except MemberError as error:
                log.warning("A trial of %s failed: %s.", spec.name, error)
                yield np.nan
                return
            assert values is not None
            labels = competition.train_labels.take(job.requests["train"].rows)
            part = parts_of(np.zeros(len(values), dtype=int), labels.unit)
            output = cross_decode(labels, part, values, metric).output(metric)
            scored = np.flatnonzero(labels.scored)
            yield metric.sign * metric(labels.truth.take(scored), output[scored])

    def screen(options: Options) -> float:
        return next(evaluate(options | spec.with_changes(options).make().short_fit()))

    seconds, start = None if minutes is None else 60 * minutes, time.monotonic()
    study = study_path(competition, features, spec)
    preparing = threading.Lock()
    with (
        hardware.for_trials(spec, competition.work.scratch, trials) as pool,
        progress(f"Tuning {spec.name}", 1) as show,
    ):

        def on_trial(number: int, options: Mapping[str, Any], score: float | None) -> None:
            result = "pruned" if score is None else f"{metric.name} {metric.sign * score:.4f}"
            log.info("%s, trial %d: %s (%s)", spec.name, number, result, spell_options(options))
            elapsed = time.monotonic() - start
            show(max(number / trials if trials else 0, elapsed / seconds if seconds else 0))

        outcome = search(
            study.with_name(study.name + ".journal"),
            space,
            evaluate,
            trials=trials,
            seconds=seconds,
            seed=competition.settings.seed,
            at_once=pool.width(gpu_job=spec.traits.uses_gpu),
            screen=screen if member.short_fit() else None,
            on_trial=on_trial,
        )
    write_json(study.with_name(study.name + ".json"), asdict(outcome), indent=1)
    return outcome


def with_tuned_options(
    competition: Competition, features: FeatureStore, spec: MemberSpec, hardware: Hardware
) -> MemberSpec:
    """The member with the best options of its study on this data, if there is one."""
    studies = competition.work.root / "studies"
    if not any(studies.glob("*.json")):
        return spec
    study = study_path(competition, features, spec)
    best = study.with_name(study.name + ".json")
    try:
        options = dict(read_json(best)["options"]) if best.exists() else None
    except (ValueError, KeyError, TypeError):
        log.warning("%s is damaged, and is made again from its journal.", best)
        if not competition.work.is_held:
            return spec
        options = tune(competition, features, spec, hardware, trials=1, minutes=None).options
    return spec.with_changes(options, tuned=True) if options else spec


def spell_options(options: Mapping[str, Any]) -> str:
    spelled = (
        f"{k} = {v:.3g}" if isinstance(v, float) else f"{k} = {v}" for k, v in options.items()
    )
    return ", ".join(spelled) or "the defaults"


def study_path(competition: Competition, features: FeatureStore, spec: MemberSpec) -> Path:
    """Keyed like the untuned models, by data and settings, and by what the trials are scored on."""
    models = [
        model_artifact(competition, features, spec, fold) for fold in range(min(spec.folds, _FOLDS))
    ]
    metric = [competition.metric.name, competition.metric.source]
    key = digest([model.key for model in models], competition.train_labels, metric)
    return competition.work.root / "studies" / f"{models[0].name.removesuffix('.1')}-{key}"
