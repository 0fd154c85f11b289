"""The blend stage: from the members' predictions to a fitted ensemble, cached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...competition.competition import Competition, Labels
from ...competition.dataset.splits import Split
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ...competition.runtime.progress import log
from ...competition.work.folder import Artifact
from ...features.store import FeatureStore
from ..ensemble import crossfit
from ..ensemble.crossfit import Blender, BlendPlan, CrossFitted, parts_of
from ..ensemble.ensemble import Ensemble
from ..ensemble.one_to_one import try_one_to_one
from ..ensemble.prediction_table import PredictionTable
from ..ensemble.second_pass import SecondPass
from ..ensemble.stackers import STACKERS
from ..execution.jobs import in_slices
from ..selection.checks import can_score
from .oof import Predictions
from .postprocessing import postprocessed


@dataclass(frozen=True)
class Blend:
    ensemble: Ensemble
    rows: Ints
    """The training rows that some member predicted. `labels` and `cross_fitted` are about these."""
    labels: Labels
    cross_fitted: CrossFitted
    method_scores: dict[str, float]
    plan: BlendPlan
    artifact: Artifact
    unprocessed: CrossFitted | None = None
    """With a user's function, `cross_fitted` as it would be without."""


def prediction_table(
    features: FeatureStore, members: Sequence[Predictions], split: Split, stackers: Sequence[str]
) -> PredictionTable:
    """The members' predictions for a split, with the features if a stacker wants them."""
    inputs = features.inputs(split, features=any(STACKERS[name].features for name in stackers))
    absent = np.full((len(split), members[0].values["train"].shape[1]), np.nan, np.float32)
    return PredictionTable(
        tuple(member.name for member in members),
        np.stack([member.values.get(split.name, absent) for member in members]),
        replace(inputs, states=None),  # no stacker reads them
        tuple(member.folds for member in members),
    )


def apply_blend(
    features: FeatureStore, members: Sequence[Predictions], ensemble: Ensemble, split: Split
) -> Floats:
    table = prediction_table(features, members, split, list(ensemble.stackers))
    if ensemble.lone and ensemble.lone.models:
        table = replace(table, inputs=features.inputs(split, features=True))
    return ensemble.predict(table, list(in_slices(np.arange(len(split)), table.inputs)))


def fit_blend(
    competition: Competition,
    features: FeatureStore,
    members: Sequence[Predictions],
    plan: BlendPlan,
    threads: int,
    on_step: Callable[[], None] = lambda: None,
) -> Blend:
    """`on_step` is called between the steps of a fit, and may raise to end it."""
    train, metric = competition.train, competition.metric
    values = np.stack([member.values["train"] for member in members])
    present = ~np.isnan(values[:, :, 0])
    rows = np.flatnonzero(present.any(axis=0))
    labels, weights = competition.train_labels.take(rows), competition.weights[rows]
    part = parts_of(competition.folds.fold[rows], labels.unit, present[:, rows])
    if not can_score(labels, part):
        raise UserError("The members cover too few rows to score. Run them on more folds.")
    stackers = [STACKERS[name] for name in plan.stackers]
    artifact = competition.work.artifact(
        "blends",
        "blend",
        version=crossfit.VERSION,
        depends=[
            [values, [(member.name, member.folds) for member in members]],
            [labels, part, weights, train.metadata_key, plan, metric.name, metric.source],
            [(stacker.entry.options, stacker.entry.member.version) for stacker in stackers],
            *([train.tokens.key, competition.folds.fold] if plan.second_pass else []),
        ],
        parents=features.artifacts(train) if any(s.features for s in stackers) else [],
    )
    if artifact.exists():
        log.info("The blend is fitted already.")
    else:
        table = prediction_table(features, members, train, plan.stackers).take(rows)
        studies = competition.work.root / "studies"
        if plan.second_pass:
            second = SecondPass.fit(plan.second_pass, table.inputs.pairs, labels.truth)
            files = second.files_of(labels, competition.folds.fold[rows])
            table = second.for_training(table, competition.task, files)
        blender = Blender(
            table,
            labels,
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
            if plan.second_pass:
                if plan.prior is None:
                    second, fitted = try_one_to_one(
                        second, table, labels, files, part, fitted, metric
                    )
                if ensemble.stackers or second.one_to_one:
                    ensemble = replace(ensemble, second_pass=second)
            ensemble.save(folder)
            write_arrays(folder / "cross-fitted.safetensors", vars(fitted))
            write_json(folder / "methods.json", scores)
    blend = Blend(
        Ensemble.load(artifact.path, competition.task),
        rows,
        labels,
        CrossFitted(**read_arrays(artifact.path / "cross-fitted.safetensors")),
        read_json(artifact.path / "methods.json"),
        plan,
        artifact,
    )
    if competition.settings.postprocess is None:
        return blend
    ensemble, fitted = postprocessed(competition, blend.ensemble, blend.cross_fitted, rows, part)
    return replace(blend, ensemble=ensemble, cross_fitted=fitted, unprocessed=blend.cross_fitted)
