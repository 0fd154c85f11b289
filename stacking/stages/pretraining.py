"""What members learn from unlabelled text before their folds, as a job of its own."""

from collections.abc import Iterable

import numpy as np

from ...competition.competition import Competition
from ...competition.member import Context, Examples, Inputs
from ...competition.work.folder import Artifact
from ...features.pretrained.hub import fingerprint
from ...features.store import FeatureStore
from ..execution.dispatch import Scheduler, run_jobs
from ..execution.hardware import Hardware
from ..execution.jobs import Job
from ..models.specs import MemberSpec, PretrainingSpec
from ..selection.forecast import estimate_cost


def pretraining_artifact(
    competition: Competition, features: FeatureStore, spec: MemberSpec
) -> Artifact | None:
    """Nothing else of the member is in its key, so members and trials share it."""
    if (model := spec.make().pretraining()) is None:
        return None
    files = [part for name in model.traits().downloads for part in fingerprint(name)]
    return competition.work.artifact(
        "pretrained",
        type(model).__name__,
        version=model.version,
        depends=[model.options, files, competition.settings.seed],
        parents=features.unlabelled_artifacts,
    )


def pretraining_jobs(
    competition: Competition, features: FeatureStore, specs: Iterable[MemberSpec]
) -> dict[str, Job]:
    """By each member that waits for one. Several may wait for the same."""
    jobs, waiting = dict[str, Job](), {}
    for spec in specs:
        artifact = pretraining_artifact(competition, features, spec)
        if artifact is not None and not artifact.exists():
            if artifact.key not in jobs:
                jobs[artifact.key] = _job(competition, features, spec, artifact)
            waiting[spec.name] = jobs[artifact.key]
    return waiting


def pretrain(
    competition: Competition,
    features: FeatureStore,
    specs: Iterable[MemberSpec],
    hardware: Hardware,
) -> dict[str, str]:
    """Make what is missing, and return the cause for each member that must do without."""
    waiting = pretraining_jobs(competition, features, specs)
    if not (jobs := list(dict.fromkeys(waiting.values()))):
        return {}
    scratch = competition.work.scratch
    with hardware.for_jobs([job.spec for job in jobs], scratch) as pool:
        causes = run_jobs(jobs, pool, Scheduler(), scratch)
    return {name: causes[job.spec.name] for name, job in waiting.items() if job.spec.name in causes}


def _job(
    competition: Competition, features: FeatureStore, member: MemberSpec, artifact: Artifact
) -> Job:
    name = f"{member.name}.pretraining"
    spec = PretrainingSpec(name, member.base, member.task, 1, member.changes)
    spec.make().check_schema(competition.train.schema)
    inputs = Inputs(features.unlabelled_texts())
    examples = Examples(inputs, np.zeros(len(inputs)), np.ones(len(inputs)))
    context = Context(competition.settings.seed, device=features.device)
    cost = estimate_cost(competition, spec)
    return Job(spec.with_files(), 0, artifact, examples, np.arange(len(inputs)), context, {}, cost)
