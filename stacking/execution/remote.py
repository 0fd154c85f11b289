"""A job for a machine that shares no disk with ours: files go with it, and come back."""

import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from logging.handlers import BufferingHandler
from pathlib import Path

from ...competition.runtime.arrays import Floats
from ...competition.runtime.errors import MemberError, UserError
from ...competition.runtime.progress import log
from ...competition.work.folder import Artifact
from ...competition.work.manifest import MANIFEST
from .code_version import code_version, other_code
from .jobs import Job, Report

Files = dict[str, bytes]


@dataclass(frozen=True)
class RemoteJob:
    job: Job
    version: str
    """The sender's `code_version`."""
    model: Files
    """The stored model, if the job has only to predict."""


@dataclass
class JobResult:
    made: dict[str, tuple[Files, float]] = field(default_factory=dict)
    """By the name of each new artifact, its files and the seconds that it took."""
    values: Floats | None = None
    messages: list[tuple[int, str]] = field(default_factory=list)
    failure: str | None = None
    seconds: float = 0.0


def pack(job: Job) -> RemoteJob:
    model = _files(job.model) if not job.is_trial and job.model.exists() else {}
    return RemoteJob(job, code_version(), model)


def run_remotely(remote: RemoteJob, threads: int, report: Report) -> JobResult:
    result, start = JobResult(), time.monotonic()
    if fault := other_code(remote.version):
        result.failure = fault
        return result
    log.addHandler(keeper := BufferingHandler(sys.maxsize))
    try:
        with tempfile.TemporaryDirectory(prefix="pairstack-") as folder:
            job = _moved(remote, Path(folder))
            new = [artifact for artifact in _artifacts(job) if not artifact.exists()]
            result.values = job.run(threads, report)
            for artifact in [] if job.is_trial else new:
                result.made[artifact.name] = _files(artifact), artifact.manifest()["seconds"]
    except (MemberError, UserError, OSError) as error:
        result.failure = str(error)
    finally:
        log.removeHandler(keeper)
    result.messages = [(record.levelno, record.getMessage()) for record in keeper.buffer]
    result.seconds = time.monotonic() - start
    return result


def unpack(job: Job, result: JobResult) -> Floats | None:
    """Store what the job made, and return what `Job.run` would have."""
    for level, message in result.messages:
        log.log(level, "%s", message)
    if result.failure is not None:
        raise MemberError(result.failure)
    for artifact in _artifacts(job):
        if artifact.name in result.made:
            _store(artifact, *result.made[artifact.name])
    return result.values


def _artifacts(job: Job) -> list[Artifact]:
    return [job.model, *(request.artifact for request in job.requests.values())]


def _moved(remote: RemoteJob, root: Path) -> Job:
    def moved(artifact: Artifact) -> Artifact:
        return replace(artifact, home=root / artifact.home.name)

    job, spec = remote.job, remote.job.spec
    if spec.files is not None:
        spec = replace(spec, files=spec.files.copy_to(root / "code"))
    if remote.model:
        _store(moved(job.model), remote.model, 0.0)
    requests = {name: replace(r, artifact=moved(r.artifact)) for name, r in job.requests.items()}
    return replace(job, spec=spec, model=moved(job.model), requests=requests)


def _files(artifact: Artifact) -> Files:
    """With the manifest, so that even a model without files is seen to be there."""
    names = [*artifact.manifest()["files"], MANIFEST]
    return {name: (artifact.path / name).read_bytes() for name in names}


def _store(artifact: Artifact, files: Files, seconds: float) -> None:
    with artifact.writing(seconds) as folder:
        for name in files.keys() - {MANIFEST}:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(files[name])
