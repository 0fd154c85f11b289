"""Giving a blend that leans on groups a model for the pairs that come without one."""

from dataclasses import replace

from ...competition.competition import Competition
from ...competition.member import Context, Examples
from ...competition.runtime.progress import log
from ...competition.scoring.metrics.metric import SoftTruth
from ...features.store import FeatureStore
from ..ensemble.ensemble import Ensemble
from ..ensemble.lone_model import VERSION, LoneModel, lone_rows
from ..ensemble.stackers import STACKERS
from .oof import Trained
from .usage_log import UsageLog


def with_lone_model(
    competition: Competition,
    features: FeatureStore,
    trained: Trained,
    ensemble: Ensemble,
    threads: int,
    usage: UsageLog,
    *,
    always: bool,
) -> Ensemble:
    """Unless `always`, only if valid or test has such a pair. It is fitted once."""
    task, train = competition.task, competition.train
    if not competition.schema.grouped or not competition.shape.has_lone_pairs:
        return ensemble
    if not (always or any(len(lone_rows(split.pairs)) for split in competition.splits[1:])):
        return ensemble
    used = [one for name, one in trained.members.items() if name in ensemble.pruned().candidates]
    reads_features = any(one.spec.make().needs().features for one in used) or any(
        STACKERS[name].features for name in ensemble.stackers
    )
    if not (reads_features and any(one.within_groups for one in features.families.values())):
        return replace(ensemble, lone=LoneModel()) if ensemble.stackers else ensemble
    seed, truth = competition.settings.seed, competition.train_labels.truth
    targets = truth.shares if isinstance(truth, SoftTruth) else truth.targets
    artifact = competition.work.artifact(
        "blends",
        "lone",
        version=VERSION,
        depends=[task, targets, competition.weights, competition.folds.unit, seed],
        parents=features.artifacts(train),
    )
    if not artifact.exists():
        inputs = features.inputs(train, features=True)
        assert inputs.features is not None
        parts = (name.partition(".") for name in inputs.features.names)
        columns = [f"{f}.{c}" for f, _, c in parts if not features.families[f].needs_rivals(c)]
        if not columns:
            return ensemble
        log.info("Fitting the model for pairs that come without their group.")
        rows = competition.folds.training(competition.folds.count)
        context = Context(seed, threads, holdout=competition.folds.holdout(rows, seed))
        with artifact.writing() as folder:
            examples = Examples.of(inputs, truth, competition.weights).take(rows)
            LoneModel.fit(columns, examples, task, context).save(folder)
    usage.note_lone_model(artifact)
    return replace(ensemble, lone=LoneModel.load(artifact.path, task))
