"""Where a run's files are after its project folder was moved or copied.

Files inside the project follow it, and files outside stay where they are.
"""

import filecmp
import json
from contextlib import suppress
from pathlib import Path

from ..runtime.files import read_json
from ..runtime.progress import log
from .folder import short


def in_full(path: Path) -> Path:
    """Absolute and without "..". Other links stay, since they move with the project."""
    parts = path.absolute().parts
    cut = max((place + 1 for place, part in enumerate(parts) if part == ".."), default=1)
    return Path(*parts[:cut]).resolve().joinpath(*parts[cut:])


def project_of(work: Path) -> Path:
    """The current folder if the work folder is in it, and else the one that holds that."""
    if Path.cwd() in work.parents:
        return Path.cwd()
    return work.parent.parent if work.parent.name == "work" else work.parent


def follow(path: Path, project: Path, before: Path, work: Path) -> Path:
    """`path` was noted when the work folder lay at `before`, in `project`."""
    old, new = before.parent, work.parent
    if path.is_relative_to(before) and (work / path.relative_to(before)).exists():
        return work / path.relative_to(before)
    if old == new:
        return path
    while old.name and old.name == new.name:  # up to the largest folder that may have moved
        old, new = old.parent, new.parent
    inside = path.is_relative_to(project)
    twin = new / path.relative_to(old) if path.is_relative_to(old) else None
    if twin is not None and twin.exists():
        if inside or not path.exists() or filecmp.cmp(path, twin, shallow=False):
            return twin
        _warn_of_twin(path, twin, work)
    elif inside and path.exists():
        _warn_of_original(path, work)
    elif inside and twin is not None:
        return twin
    return path


def follow_by_name(path: Path, work: Path, note: str) -> Path:
    """For a path that the file `note` in `work` holds, without saying where the project was.

    A folder above `path` is the original if it has such a note in the same place, naming `path`.
    """
    project, noted, path = project_of(work), path, in_full(path)
    if path.is_relative_to(project):
        return path
    twins = {above: project / path.relative_to(above) for above in reversed(path.parents)}
    for above, twin in twins.items():
        if _names(above / work.relative_to(project) / note, noted):
            if twin.exists() or not path.exists():
                return twin
            _warn_of_original(path, work)
            return path
    found = next((twin for twin in twins.values() if twin.exists()), None)
    if found is not None and not path.exists():
        log.warning("%s is gone, so %s is used in its place.", path, short(found))
        return found
    if found is not None and not found.samefile(path):
        _warn_of_twin(path, found, work)
    return path


def _names(note: Path, path: Path) -> bool:
    with suppress(OSError, ValueError):
        return json.dumps(str(path))[:-1] in json.dumps(read_json(note))
    return False


def _warn_of_original(path: Path, work: Path) -> None:
    log.warning(
        "%s was moved or copied without %s, so the original is read. To read another file, "
        "name the competition again.",
        short(work),
        short(path),
    )


def _warn_of_twin(path: Path, twin: Path, work: Path) -> None:
    log.warning(
        "%s goes on with %s, not with %s. If that is meant, name the competition again.",
        short(work),
        short(path),
        short(twin),
    )
