"""Where each job's model and predictions lie in the work folder, whether or not they exist yet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile

import numpy as np

from ...competition.competition import Competition
from ...competition.dataset.splits import Split
from ...competition.runtime.arrays import Ints
from ...competition.runtime.digest import digest_strings
from ...competition.scoring.metrics.metric import SoftTruth
from ...competition.work.folder import Artifact
from ...competition.work.manifest import seconds_of
from ...features.store import FeatureStore
from ..models.specs import MemberSpec
from .pretraining import pretraining_artifact

PSEUDO = "pseudo"
"""Beside the splits, the name under which a teacher predicts the unlabelled training rows."""
TEACHER = ".teacher"


@dataclass(frozen=True)
class JobArtifacts:
    model: Artifact
    predictions: Mapping[str, Artifact]
    """By split."""
    pseudo_labels: tuple[Artifact, ...] = ()
    """Predictions of the unlabelled rows, whose mean the model learns."""

    def stored(self, split: str, *, or_outdated: bool = True) -> Artifact | None:
        artifact = self.predictions[split]
        if artifact.exists():
            return artifact
        return artifact.outdated() if or_outdated else None

    def missing(self, *, renew: bool) -> list[str]:
        """The splits that are yet to be predicted. With `renew`, outdated ones are among them."""
        return [s for s in self.predictions if self.stored(s, or_outdated=not renew) is None]

    def seconds(self) -> float:
        """How long the stored parts took."""
        parts = [self.model, *map(self.stored, self.predictions)]
        return sum(seconds_of(part.path) for part in parts if part)


@dataclass(frozen=True)
class PlannedMember:
    spec: MemberSpec
    jobs: tuple[JobArtifacts, ...]
    """One per fold."""
    refits: tuple[JobArtifacts, ...] = ()
    """Fitted on all training rows, or merged from the folds' models. They count as folds after the
    run's last, which hold out nothing."""
    teachers: tuple["PlannedMember", ...] = ()
    """With pseudo-labels: all members of the run, as they learn from the labelled rows alone."""

    @property
    def all_jobs(self) -> tuple[JobArtifacts, ...]:
        return (*self.jobs, *self.refits)

    @property
    def predicting(self) -> tuple[JobArtifacts, ...]:
        """The jobs whose models predict new rows."""
        return self.refits or self.jobs

    @property
    def name(self) -> str:
        return self.spec.name

    def folds_done(self, *, renew: bool) -> int:
        """Up to the first that is not."""
        return len(list(takewhile(lambda job: not job.missing(renew=renew), self.jobs)))

    def on_folds(self, count: int) -> "PlannedMember":
        return PlannedMember(replace(self.spec, folds=count), self.jobs[:count])


def plan_run(
    competition: Competition, features: FeatureStore, specs: Sequence[MemberSpec]
) -> list[PlannedMember]:
    """With the first round that pseudo-labels need, if the run has rows for them."""
    first = [replace(spec, name=spec.name + TEACHER, refits=0, merged=False) for spec in specs]
    wanted = first if len(competition.folds.unlabelled) else []
    teachers = plan_members(competition, features, wanted, predicting=[PSEUDO])
    return plan_members(competition, features, specs, teachers=tuple(teachers))


def plan_members(
    competition: Competition,
    features: FeatureStore,
    specs: Iterable[MemberSpec],
    *,
    predicting: Sequence[str] = (),
    teachers: tuple[PlannedMember, ...] = (),
) -> list[PlannedMember]:
    """`predicting` is by default every split."""
    splits = predicting or [split.name for split in competition.splits]

    @cache
    def asked(name: str, fold: int) -> list[object]:
        split, rows = rows_to_predict(competition, name, fold)
        return [rows, digest_strings(split.rows["id"].iloc[rows].tolist())]

    def pseudo_labels(fold: int) -> tuple[Artifact, ...]:
        """A fold learns only from the models that never saw it. A refit holds nothing out."""
        folds = slice(fold, fold + 1) if fold < competition.folds.count else slice(None)
        return tuple(job.predictions[PSEUDO] for one in teachers for job in one.jobs[folds])

    def plan(spec: MemberSpec) -> PlannedMember:
        sources = {
            name: _sources(features, spec, rows_to_predict(competition, name, 0)[0])
            for name in splits
        }

        def job(
            fold: int, names: Iterable[str], chosen_by: Iterable[Artifact] = ()
        ) -> JobArtifacts:
            labels = pseudo_labels(fold)
            model = model_artifact(competition, features, spec, fold, chosen_by, labels)
            predictions = {
                name: competition.work.artifact(
                    "predictions",
                    f"{spec.name}.{fold + 1}.{name}",
                    version=1,
                    depends=asked(name, fold if name == "train" else 0),
                    parents=[model, *sources[name]],
                )
                for name in names
            }
            return JobArtifacts(model, predictions, labels)

        jobs = tuple(job(fold, splits[:1] if spec.merged else splits) for fold in range(spec.folds))
        count = competition.folds.count
        refits = tuple(
            job(fold, splits[1:], [one.model for one in jobs])
            for fold in range(count, count + (1 if spec.merged else spec.refits))
        )
        return PlannedMember(spec, jobs, refits, teachers)

    return [plan(spec) for spec in specs]


def model_artifact(
    competition: Competition,
    features: FeatureStore,
    spec: MemberSpec,
    fold: int,
    chosen_by: Iterable[Artifact] = (),
    pseudo_labels: Sequence[Artifact] = (),
) -> Artifact:
    """Keyed by the rows it learns from. Ids, the metric, valid and test play no part."""
    member, rows = spec.make(), competition.folds.training(fold, unlabelled=bool(pseudo_labels))
    truth = competition.train_labels.truth
    return competition.work.artifact(
        "models",
        f"{spec.name}.{fold + 1}",
        version=member.version,
        depends=[
            spec.identity,
            [member.options, competition.task, seed_of(competition, fold)],
            [rows, truth.targets[rows], competition.weights[rows], competition.folds.unit],
            [truth.groups, competition.folds.scheme],
            *([truth.shares[rows]] if isinstance(truth, SoftTruth) else []),
            *(["merged"] if spec.merged and fold >= competition.folds.count else []),
        ],
        parents=[
            *_sources(features, spec, competition.train),
            *map(features.vectors_artifact, member.needs().vectors),
            *filter(None, [pretraining_artifact(competition, features, spec)]),
            *chosen_by,
            *pseudo_labels,
        ],
    )


def rows_to_predict(competition: Competition, name: str, fold: int) -> tuple[Split, Ints]:
    """For the name of a split, or for `PSEUDO`."""
    if name == PSEUDO:
        return competition.train, competition.folds.unlabelled
    (split,) = (split for split in competition.splits if split.name == name)
    is_train = split is competition.train
    return split, competition.folds.held_out(fold) if is_train else np.arange(len(split))


def seed_of(competition: Competition, fold: int) -> int:
    return (1000 * competition.settings.seed + fold) % 2**31


def _sources(features: FeatureStore, spec: MemberSpec, split: Split) -> list[Artifact]:
    """What a member reads of a split."""
    tokens = split.tokens
    if spec.is_own or spec.traits.reads_metadata:  # one may inherit a built-in member's traits
        tokens = replace(tokens, key=tokens.key + split.metadata_key)
    return [tokens, *(features.artifacts(split) if spec.make().needs().features else ())]
