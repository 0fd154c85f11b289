"""Where each job of a run stands. Nothing here writes, so it works beside a running command."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from glob import escape
from math import fsum
from pathlib import Path
from typing import Any

from ...competition.runtime.files import read_json
from ...competition.work.folder import WorkFolder, size_of
from ...competition.work.lock import holder
from ...competition.work.manifest import MANIFEST, is_whole, seconds_of
from ...competition.work.needed_artifacts import ArtifactPaths
from ...competition.work.stale import Stale, without_version
from ..execution.dispatch import RUNNING
from .planning import TEACHER, PlannedMember

Jobs = dict[str, list[list[Path]]]
"""By member and fold, the model's folder and then those of its predictions."""


def planned_jobs(members: Sequence[PlannedMember]) -> Jobs:
    return {
        one.name: [
            [job.model.path, *(p.path for p in job.predictions.values())] for job in one.all_jobs
        ]
        for one in members
    }


def noted_jobs(work: WorkFolder, needs: ArtifactPaths) -> Jobs:
    """A model is named MEMBER.FOLD, and its predictions MEMBER.FOLD.SPLIT."""
    jobs: Jobs = {}
    for member, noted in needs.items():
        paths = [work.root / path for path in noted]
        models = [path for path in paths if path.parent.name == "models"]
        models = [path for path in models if not _name(path).rpartition(".")[0].endswith(TEACHER)]
        for model in sorted(models, key=lambda path: int(_name(path).rpartition(".")[2])):
            parts = [path for path in paths if path.name.startswith(f"{_name(model)}.")]
            jobs.setdefault(member, []).append([model, *parts])
    return jobs


def status(
    work: WorkFolder,
    jobs: Jobs,
    stale: Sequence[Stale],
    kept: Mapping[str, int],
    earlier: Sequence[Path],
) -> dict[str, Any]:
    """`kept` holds the members' numbers of folds where a time limit has cut them.

    `earlier` is what the folder was last used for, which other settings would replace.
    """
    running = {}
    if held_by := holder(work.root):
        with suppress(FileNotFoundError, ValueError):
            running = read_json(work.scratch / RUNNING)
        stale = [one for one in stale if one.reason != "unfinished"]
    others = [*(one.path for one in stale), *earlier]
    replaced = {_name(path) for path in others if path.parent.name == "models" and path.exists()}
    members: dict[str, list[dict[str, Any]]] = {name: [] for name in jobs}
    for name, folds in jobs.items():
        for fold, (model, *parts) in enumerate(folds):
            checkpoints = work.root / "checkpoints" / model.name
            if model.name in running:
                state, why = "running", f"{running[model.name]:.0%}"
            else:
                state, why = _state(model, parts, checkpoints, replaced=_name(model) in replaced)
            if state == "missing" and fold >= kept.get(name, len(folds)):
                why = "dropped for the time limit"
            members[name].append(
                {
                    "fold": fold + 1,
                    "state": state,
                    "detail": why,
                    "seconds": round(fsum(map(seconds_of, [model, *parts])), 1),
                    "bytes": sum(map(size_of, [model, *parts, checkpoints])),
                }
            )
    return {
        "work": str(work.root),
        "held_by": held_by,
        "members": members,
        "bytes": size_of(work.root),
        "stale_bytes": sum(one.size for one in stale),
    }


def _state(
    model: Path, parts: Sequence[Path], checkpoints: Path, *, replaced: bool
) -> tuple[str, str]:
    if any(path.exists() and not is_whole(path) for path in (model, *parts)):
        return "stale", "damaged"
    absent = [without_version(part) for part in parts if not part.exists()]
    if not absent:
        return "done", ""
    if model.exists():
        return "missing", "trained, but has yet to predict"
    if any(checkpoints.glob("[!.]*")):
        return "missing", "goes on from a checkpoint"
    if any(any(part.parent.glob(f"{escape(part.name)}-*/{MANIFEST}")) for part in absent):
        return "stale", "made by an earlier version"
    return ("stale", "made from other data or settings") if replaced else ("missing", "")


def _name(path: Path) -> str:
    return path.name.rsplit("-", 2)[0]
