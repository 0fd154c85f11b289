"""The blend stage: from the members' predictions to a fitted ensemble, cached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...competition.competition import Competition, Labels
from ...competition.dataset.splits import Split
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import UserError, unknown
from ...competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ...competition.runtime.progress import log
from ...competition.scoring.decisions import MANY_CLASSES
from ...competition.work.folder import Artifact
from ..ensemble import crossfit
from ..ensemble.crossfit import Blender, BlendPlan, CrossFitted, parts_of
from ..ensemble.ensemble import Ensemble
from ..ensemble.methods import methods_for
from ..ensemble.prediction_table import PredictionTable
from ..ensemble.stackers import STACKERS
from ..execution.jobs import in_slices
from ..selection.checks import can_rank, can_score, check_before_training
from ..selection.presets import Preset
from .oof import OutOfFold, Predictions


@dataclass(frozen=True)
class Blend:
    ensemble: Ensemble
    rows: Ints
    """The training rows that some member predicted. `key` and `cross_fitted` are about these."""
    key: Labels
    cross_fitted: CrossFitted
    method_scores: dict[str, float]
    artifact: Artifact


def blend_plan(competition: Competition, preset: Preset, families: Sequence[str]) -> BlendPlan:
    """The blend's settings over the preset's. Refuses what would fail after the training."""
    settings, task = competition.settings.blend, competition.task
    method, ranks = settings.method or preset.method, can_rank(competition)
    asked = [*(settings.stackers or ()), *([method] if method in STACKERS else [])]
    for name in asked:
        if name not in STACKERS:
            raise unknown("stacker", name, STACKERS)
        if STACKERS[name].ranks and not ranks:
            raise UserError(f"{name} needs a group column and a binary task. Choose another.")
    given = preset.stackers if settings.stackers is None else ()
    if given and task.width > MANY_CLASSES and method != "greedy-stacked":
        log.info(
            "The preset's stackers are left out: their time and memory grow with the square of "
            "the %d classes. The setting blend.stackers adds some.",
            task.width,
        )
        given = ()
    stackers = [n for n in STACKERS if n in (*given, *asked) and (ranks or not STACKERS[n].ranks)]
    known = ["auto", *methods_for(competition.train_labels.truth, competition.metric, stackers, 1)]
    if method not in known:
        raise unknown("blend method for this data:", method, known)
    check_before_training(competition, preset, method)
    return BlendPlan(
        method,
        tuple(stackers),
        preset.stacker_trials if settings.stacker_trials is None else settings.stacker_trials,
        settings.weight_trials,
        settings.prior,
        neighbours="thread" in families,
        seed=competition.settings.seed,
    )


def panel_of(
    oof: OutOfFold, members: Sequence[Predictions], split: Split, stackers: Sequence[str]
) -> PredictionTable:
    """The members' predictions for a split, with the features if a stacker wants them."""
    absent = np.full((len(split), oof.competition.task.width), np.nan, np.float32)
    return PredictionTable(
        tuple(member.name for member in members),
        np.stack([member.values.get(split.name, absent) for member in members]),
        oof.inputs(split, features=any(STACKERS[name].features for name in stackers)),
        tuple(member.folds for member in members),
    )


def apply_blend(
    oof: OutOfFold, members: Sequence[Predictions], ensemble: Ensemble, split: Split
) -> Floats:
    panel = panel_of(oof, members, split, list(ensemble.stackers))
    slices = in_slices(np.arange(len(split)), panel.inputs)
    return np.concatenate([ensemble.predict(panel.take(rows)) for rows in slices])


def fit_blend(
    oof: OutOfFold,
    members: Sequence[Predictions],
    plan: BlendPlan,
    threads: int,
    on_step: Callable[[], None] = lambda: None,
) -> Blend:
    """`on_step` is called between the steps of a fit, and may raise to end it."""
    competition, train, metric = oof.competition, oof.competition.train, oof.competition.metric
    values = np.stack([member.values["train"] for member in members])
    present = ~np.isnan(values[:, :, 0])
    rows = np.flatnonzero(present.any(axis=0))
    key, weights = competition.train_labels.take(rows), competition.weights[rows]
    part = parts_of(competition.folds.fold[rows], key.unit, present[:, rows])
    if not can_score(key, part):
        raise UserError("The members cover too few rows to score. Run them on more folds.")
    stackers = [STACKERS[name] for name in plan.stackers]
    artifact = competition.work.artifact(
        "blends",
        "blend",
        version=crossfit.VERSION,
        depends=[
            [values, [(member.name, member.folds) for member in members]],
            [key, part, weights, train.metadata_key, plan, metric.name, metric.source],
            [(stacker.entry.options, stacker.entry.member.version) for stacker in stackers],
        ],
        parents=oof.features.artifacts(train) if any(s.features for s in stackers) else [],
    )
    if artifact.exists():
        log.info("The blend is fitted already.")
    else:
        panel = panel_of(oof, members, train, plan.stackers).take(rows)
        studies = competition.work.root / "studies"
        blender = Blender(
            panel,
            key,
            part,
            weights,
            metric,
            plan,
            studies=studies,
            threads=threads,
            on_step=on_step,
        )
        with artifact.writing() as folder:
            ensemble, fitted, scores = blender.run()
            ensemble.save(folder)
            write_arrays(folder / "cross-fitted.safetensors", vars(fitted))
            write_json(folder / "methods.json", scores)
    return Blend(
        Ensemble.load(artifact.path, competition.task),
        rows,
        key,
        CrossFitted(**read_arrays(artifact.path / "cross-fitted.safetensors")),
        read_json(artifact.path / "methods.json"),
        artifact,
    )
