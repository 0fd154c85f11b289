"""The out-of-fold stage: each member on each of its folds, cached job by job."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...competition.competition import Competition
from ...competition.member import PRETRAINED, Context, Examples
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import MemberError
from ...competition.runtime.mapped import return_freed_memory
from ...competition.runtime.progress import log
from ...competition.scoring.metrics.metric import SoftTruth, Truth
from ...competition.work.folder import Artifact
from ...features.pretrained.hub import locate
from ...features.store import FeatureStore
from ..execution.dispatch import Scheduler, run_jobs
from ..execution.hardware import Hardware
from ..execution.jobs import Job, Request
from ..execution.pool import Pool
from ..execution.predictions import read_predictions
from ..selection.forecast import estimate_cost
from .planning import JobArtifacts, PlannedMember, rows_to_predict, seed_of
from .pretraining import pretrain, pretraining_artifact

Wanted = tuple[PlannedMember, int, Sequence[str]]
"""A member, a fold, and the splits to predict."""


@dataclass(frozen=True)
class Predictions:
    """All that one member predicted."""

    name: str
    values: Mapping[str, Floats]
    """By split. "train" is out of fold, and NaN in the folds that the member did not run on."""
    folds: int
    marks: tuple[str, ...] = ()
    """What a reader of its score must know: "tuned", "outdated", "imported"."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Trained:
    """What the out-of-fold stage leaves for the blend, the bundle and the report."""

    members: Mapping[str, PlannedMember]
    """Those that have models. Imported members have none."""
    predictions: Sequence[Predictions]
    failures: Mapping[str, str]
    """The cause, for each member that failed."""

    def raise_failures(self, result: object = None) -> None:
        if self.failures:
            causes = "; ".join(f"{name}: {cause}" for name, cause in self.failures.items())
            error = MemberError(f"{causes}. Correct this, or leave it out of --members.")
            error.result = result
            raise error


def train_members(
    competition: Competition,
    features: FeatureStore,
    members: Sequence[PlannedMember],
    hardware: Hardware,
    *,
    renew: bool,
    scheduler: Scheduler | None = None,
) -> dict[str, str]:
    """Compute what is missing, and return the cause for each member that failed.

    With `renew`, outdated predictions count as missing. A `scheduler` may give jobs up.
    """
    wanted = [
        (member, fold, splits)
        for member in members
        for fold, job in enumerate(member.jobs)
        if _is_damaged(job.model) | bool(splits := job.missing(renew=renew))
    ]
    if len(wanted) < (total := sum(len(member.jobs) for member in members)):
        log.info("%d of %d jobs are done already.", total - len(wanted), total)
    failures = _run(competition, features, members, wanted, hardware, scheduler)
    sound = [member for member in members if member.name not in failures]
    return failures | _refit(competition, features, sound, hardware, renew=renew)


def _refit(
    competition: Competition,
    features: FeatureStore,
    members: Sequence[PlannedMember],
    hardware: Hardware,
    *,
    renew: bool,
    needs_models: bool = False,
) -> dict[str, str]:
    wanted = [
        (member, fold, splits)
        for member in members
        for fold, job in enumerate(member.refits, competition.folds.count)
        if (splits := job.missing(renew=renew)) or (needs_models and not job.model.exists())
    ]
    busy = {member.name: member for member, _, _ in wanted}.values()
    unfitted = [one for one in busy if not all(job.model.exists() for job in one.refits)]
    _restore_folds(competition, features, unfitted, hardware)
    for member in unfitted:
        if member.spec.merged:
            _merge(member)
    if all(member.spec.merged for member in busy):  # each has one job, and it may take all cores
        members = [member.on_folds(1) for member in busy]
    wanted = [(one, fold, splits) for one, fold, splits in wanted if splits or not one.spec.merged]
    return _run(competition, features, members, wanted, hardware, None)


def _merge(member: PlannedMember) -> None:
    merged, *models = (member.spec.make() for _ in member.all_jobs)
    for model, job in zip(models, member.jobs, strict=True):
        model.load(job.model.path)
    merged.merge(models)
    with member.refits[0].model.writing() as folder:
        merged.save(folder)


def restore_models(
    competition: Competition,
    features: FeatureStore,
    members: Sequence[PlannedMember],
    hardware: Hardware,
) -> None:
    """Train the models that predict new rows, where they were deleted or never needed."""
    _restore_folds(competition, features, [one for one in members if not one.refits], hardware)
    failures = _refit(competition, features, members, hardware, renew=False, needs_models=True)
    Trained({}, [], failures).raise_failures()


def _restore_folds(
    competition: Competition,
    features: FeatureStore,
    members: Sequence[PlannedMember],
    hardware: Hardware,
) -> None:
    lost = [
        (m, fold, ()) for m in members for fold, job in enumerate(m.jobs) if not job.model.exists()
    ]
    if lost:
        log.info("%d models are no longer in the work folder, and are trained again.", len(lost))
    Trained({}, [], _run(competition, features, members, lost, hardware, None)).raise_failures()


def collect(
    competition: Competition,
    members: Iterable[PlannedMember],
    failures: Mapping[str, str],
    imported: Mapping[str, Predictions],
    order: Sequence[str],
) -> Trained:
    """The members that can be blended, in `order`. There is at least one."""
    sound = {member.name: member for member in members if member.name not in failures}
    made = {**imported, **{name: _predictions(competition, one) for name, one in sound.items()}}
    trained = Trained(sound, [made[name] for name in order if name in made], failures)
    if not made:
        trained.raise_failures()
    return trained


def make_jobs(
    competition: Competition, features: FeatureStore, wanted: Iterable[Wanted], pool: Pool
) -> list[Job]:
    """Computes and downloads whatever they read. Jobs share the big arrays."""
    with features.runner.session():
        return _make_jobs(competition, features, wanted, pool)


def _make_jobs(
    competition: Competition, features: FeatureStore, wanted: Iterable[Wanted], pool: Pool
) -> list[Job]:
    ids, jobs = {}, []
    for member, fold, names in wanted:
        spec, seed = member.spec, seed_of(competition, fold)
        planned = _planned(competition, member, fold)
        is_taught = bool(planned.pseudo_labels)
        if fold >= competition.folds.count and not planned.model.exists():
            models, size = (
                [job.model.path for job in member.jobs],
                len(competition.folds.training(0, unlabelled=is_taught)),
            )
            spec = spec.with_changes(spec.make().chosen_by(models, size))
        needs, rows = spec.make().needs(), competition.folds.training(fold, unlabelled=is_taught)
        for model in () if planned.model.exists() else spec.traits.downloads:
            locate(model)
        vectors = {one: features.shared_vectors(one, pool.share) for one in needs.vectors}
        places = {name: rows_to_predict(competition, name, fold) for name in ("train", *names)}
        inputs = {
            name: features.inputs(split, features=needs.features, share=pool.share)
            for name, (split, _) in places.items()
        }
        if needs.top_layers:
            read = names if planned.model.exists() else places
            encoder = features.encoder(places[name][0] for name in read)
            # The built-in member has no use for the last states, which each fold would copy.
            inputs = {
                name: replace(own, encoder=encoder, states=own.states if spec.is_own else None)
                for name, own in inputs.items()
            }
        requests = {}
        for name in names:
            split, asked = places[name]
            if (key := (name, fold if name == "train" else 0)) not in ids:
                ids[key] = pa.array(split.rows["id"].iloc[asked].tolist(), pa.string())
            requests[name] = Request(planned.predictions[name], inputs[name], asked, ids[key])
        holdout = competition.folds.holdout(rows, seed)
        context = Context(seed, device=features.device, vectors=vectors, holdout=holdout)
        if (start := pretraining_artifact(competition, features, spec)) and start.exists():
            context = replace(context, pretrained=pool.arrays(start.path / PRETRAINED))
        truth = competition.train_labels.truth
        if is_taught and not planned.model.exists():
            truth = _with_pseudo_labels(truth, competition.folds.unlabelled, planned.pseudo_labels)
        examples = Examples.of(inputs["train"], truth, competition.weights)
        cost = estimate_cost(competition, spec)
        jobs.append(
            Job(spec.with_files(), fold, planned.model, examples, rows, context, requests, cost)
        )
    features.release()
    return jobs


def _planned(competition: Competition, member: PlannedMember, fold: int) -> JobArtifacts:
    beyond = fold - competition.folds.count
    return member.jobs[fold] if beyond < 0 else member.refits[beyond]


def _with_pseudo_labels(truth: Truth, rows: Ints, predictions: Sequence[Artifact]) -> Truth:
    """Their plain mean: fitted weights would come from the labels of every fold."""
    values = truth.ideal().copy()
    values[rows] = np.mean([read_predictions(one.path) for one in predictions], axis=0)
    if truth.task.has_classes:
        return SoftTruth(truth.task, truth.targets, shares=values)
    return Truth(truth.task, values.reshape(truth.targets.shape))


def _teach(
    competition: Competition,
    features: FeatureStore,
    teachers: Sequence[PlannedMember],
    hardware: Hardware,
) -> None:
    wanted = [
        (teacher, fold, splits)
        for teacher in teachers
        for fold, job in enumerate(teacher.jobs)
        if (splits := job.missing(renew=True))
    ]
    if wanted:
        log.info("A first round of the members labels the rows of --pseudo-labels.")
    Trained({}, [], _run(competition, features, teachers, wanted, hardware, None)).raise_failures()


def _run(
    competition: Competition,
    features: FeatureStore,
    members: Sequence[PlannedMember],
    wanted: Sequence[Wanted],
    hardware: Hardware,
    scheduler: Scheduler | None,
) -> dict[str, str]:
    if not wanted:
        return {}
    _teach(competition, features, wanted[0][0].teachers, hardware)
    unfitted = [
        m.spec for m, fold, _ in wanted if not _planned(competition, m, fold).model.exists()
    ]
    failures = pretrain(competition, features, unfitted, hardware)
    wanted = [one for one in wanted if one[0].name not in failures]
    specs, scratch = [member.spec for member in members], competition.work.scratch
    with hardware.for_jobs(specs, scratch, stoppable=scheduler is not None) as pool:
        jobs = make_jobs(competition, features, wanted, pool)
        return_freed_memory()
        return failures | run_jobs(jobs, pool, scheduler or Scheduler(), scratch)


def _predictions(competition: Competition, member: PlannedMember) -> Predictions:
    """Those for valid and test are the mean of the member's models."""
    values, outdated = {}, False
    for split in competition.splits:
        parts = []
        for job in member.jobs if split is competition.train else member.predicting:
            stored = job.stored(split.name)
            assert stored is not None
            outdated |= stored != job.predictions[split.name]
            parts.append(read_predictions(stored.path))
        if split is competition.train:
            values["train"] = np.full((len(split), competition.task.width), np.nan, np.float32)
            for fold, part in enumerate(parts):
                values["train"][competition.folds.held_out(fold)] = part
        else:
            values[split.name] = np.mean(parts, axis=0)
    marks = ("tuned",) * member.spec.tuned + ("outdated",) * outdated
    seconds = sum(job.seconds() for job in member.all_jobs)
    return Predictions(member.name, values, len(member.jobs), marks, seconds)


def _is_damaged(model: Artifact) -> bool:
    """A model that the user has deleted is not missed until it has to predict."""
    return model.path.exists() and not model.exists()
