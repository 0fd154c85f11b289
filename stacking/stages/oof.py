"""The out-of-fold stage: each member on each of its folds, cached job by job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ...competition.competition import Competition
from ...competition.dataset.splits import Split
from ...competition.member import Context, Examples, FeatureTable, Inputs, VectorSpec
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.digest import digest_strings
from ...competition.runtime.mapped import return_freed_memory
from ...competition.runtime.progress import log
from ...competition.work.folder import Artifact, seconds_of
from ...features.stage import FeatureStage
from ..execution.dispatch import Scheduler, run_jobs
from ..execution.hardware import Hardware
from ..execution.jobs import Job, Request
from ..execution.pool import Pool
from ..execution.predictions import read_predictions
from ..models.specs import MemberSpec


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


@dataclass
class OutOfFold:
    competition: Competition
    features: FeatureStage
    hardware: Hardware = field(default_factory=Hardware)
    _tables: dict[str, FeatureTable] = field(default_factory=dict)
    _vectors: dict[VectorSpec, Floats] = field(default_factory=dict)
    _asked: dict[tuple[str, int], "_Asked"] = field(default_factory=dict)

    def run(
        self, recruits: Sequence[MemberSpec], *, renew: bool, order: Scheduler | None = None
    ) -> dict[str, str]:
        """Compute what is missing, and return the cause for each member that failed.

        With `renew`, outdated predictions count as missing. An `order` may give jobs up.
        """
        planned = [(recruit, fold) for recruit in recruits for fold in range(recruit.folds)]
        todo = [
            (*job, splits)
            for job in planned
            if self._is_damaged(self.model(*job)) | bool(splits := self.missing(*job, renew=renew))
        ]
        if len(todo) < len(planned):
            log.info("%d of %d jobs are done already.", len(planned) - len(todo), len(planned))
        if not todo:
            return {}
        scratch = self.competition.work.scratch
        with self.hardware.for_jobs(recruits, scratch, stoppable=order is not None) as pool:
            jobs = [self.job(*job, pool) for job in todo]
            return_freed_memory()
            return run_jobs(jobs, pool, order or Scheduler(), scratch)

    def missing(self, recruit: MemberSpec, fold: int, *, renew: bool) -> list[Split]:
        """The splits that this job has yet to predict."""
        return [
            split
            for split in self.competition.splits
            if self._stored(recruit, fold, split, or_outdated=not renew) is None
        ]

    def collect(self, recruit: MemberSpec) -> Predictions:
        """A finished member's predictions. Those for valid and test are its models' mean."""
        competition, values, outdated = self.competition, {}, False
        for split in competition.splits:
            parts = []
            for fold in range(recruit.folds):
                stored = self._stored(recruit, fold, split, or_outdated=True)
                assert stored is not None
                outdated |= stored != self.predictions(recruit, fold, split)
                parts.append(read_predictions(stored.path))
            if split is competition.train:
                values["train"] = np.full((len(split), competition.task.width), np.nan, np.float32)
                for fold, part in enumerate(parts):
                    values["train"][competition.folds.held_out(fold)] = part
            else:
                values[split.name] = np.mean(parts, axis=0)
        seconds = sum(self.seconds(recruit, fold) for fold in range(recruit.folds))
        marks = ("tuned",) * recruit.tuned + ("outdated",) * outdated
        return Predictions(recruit.name, values, recruit.folds, marks, seconds)

    def seconds(self, recruit: MemberSpec, fold: int) -> float:
        """How long a job's stored parts took."""
        parts = [self._stored(recruit, fold, s, or_outdated=True) for s in self.competition.splits]
        return sum(seconds_of(part.path) for part in (self.model(recruit, fold), *parts) if part)

    def model(self, recruit: MemberSpec, fold: int) -> Artifact:
        """Keyed by the rows it learns from. Ids, the metric, valid and test play no part."""
        competition, train = self.competition, self.competition.train
        member, rows = recruit.make(competition.task), competition.folds.training(fold)
        truth = competition.train_labels.truth
        return competition.work.artifact(
            "models",
            f"{recruit.name}.{fold + 1}",
            version=member.version,
            depends=[
                recruit.identity,
                [member.options, competition.task, self._seed(fold)],
                [rows, truth.targets[rows], competition.weights[rows], competition.folds.unit],
                [truth.groups, competition.folds.scheme],
            ],
            parents=[
                *self._sources(recruit, train),
                *map(self.features.vectors_artifact, member.needs().vectors),
            ],
        )

    def job(self, recruit: MemberSpec, fold: int, splits: Sequence[Split], pool: Pool) -> Job:
        competition = self.competition
        needs, rows = recruit.make(competition.task).needs(), competition.folds.training(fold)
        for spec in needs.vectors:
            known = self._vectors.get(spec)
            self._vectors[spec] = pool.share(
                self.features.vectors(spec) if known is None else known
            )
        for split in (competition.train, *splits) if needs.features else ():
            table = self._table(split)
            self._tables[split.name] = replace(table, values=pool.share(table.values))
        context = Context(
            seed=self._seed(fold),
            device=self.hardware.device,
            vectors={spec: self._vectors[spec] for spec in needs.vectors},
            holdout=competition.folds.holdout(rows, self._seed(fold)),
        )
        examples = Examples(
            self.inputs(competition.train, features=needs.features),
            competition.train_labels.truth.targets,
            competition.weights,
        )
        requests = {
            split.name: Request(
                self.predictions(recruit, fold, split),
                self.inputs(split, features=needs.features),
                self._asked_of(split, fold).rows,
                self._asked_of(split, fold).ids,
            )
            for split in splits
        }
        model = self.model(recruit, fold)
        return Job(recruit, fold, competition.task, model, examples, rows, context, requests)

    def inputs(self, split: Split, *, features: bool) -> Inputs:
        return Inputs(split.pairs, self._table(split) if features else None)

    @staticmethod
    def _is_damaged(model: Artifact) -> bool:
        """A model that the user has deleted is not missed until it has to predict."""
        return model.path.exists() and not model.exists()

    def _table(self, split: Split) -> FeatureTable:
        if split.name not in self._tables:
            self._tables[split.name] = self.features.table(split)
        return self._tables[split.name]

    def _stored(
        self, recruit: MemberSpec, fold: int, split: Split, *, or_outdated: bool
    ) -> Artifact | None:
        artifact = self.predictions(recruit, fold, split)
        if artifact.exists():
            return artifact
        return artifact.outdated() if or_outdated else None

    def predictions(self, recruit: MemberSpec, fold: int, split: Split) -> Artifact:
        asked = self._asked_of(split, fold)
        return self.competition.work.artifact(
            "predictions",
            f"{recruit.name}.{fold + 1}.{split.name}",
            version=1,
            depends=[asked.rows, asked.ids_hash],
            parents=[self.model(recruit, fold), *self._sources(recruit, split)],
        )

    def _sources(self, recruit: MemberSpec, split: Split) -> list[Artifact]:
        """What a member reads of a split. A user's own may read its metadata too."""
        tokens = split.tokens
        if recruit.is_own:
            tokens = replace(tokens, key=tokens.key + split.metadata_key)
        needs = recruit.make(self.competition.task).needs()
        return [tokens, *(self.features.artifacts(split) if needs.features else ())]

    def _asked_of(self, split: Split, fold: int) -> "_Asked":
        is_train = split is self.competition.train
        key = split.name, fold if is_train else 0
        if key not in self._asked:
            rows = self.competition.folds.held_out(fold) if is_train else np.arange(len(split))
            ids = split.rows["id"].iloc[rows].tolist()
            self._asked[key] = _Asked(rows, pa.array(ids, pa.string()), digest_strings(ids))
        return self._asked[key]

    def _seed(self, fold: int) -> int:
        return (1000 * self.competition.settings.seed + fold) % 2**31


@dataclass(frozen=True)
class _Asked:
    """The rows of a split that a fold's model predicts."""

    rows: Ints
    ids: pa.Array
    ids_hash: str
