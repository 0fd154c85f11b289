"""`run.json`: which run a work folder holds, whether a command or Python made it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ..recipes import RECIPES
from ..runtime.files import read_model, read_undamaged, write_json
from ..runtime.progress import log
from ..settings.loading import Tree, map_paths
from .moving import follow, follow_by_name, in_full, project_of

RECORD = "run.json"


class Record(BaseModel):
    """What `load_settings` takes, with absolute paths."""

    competition: str | None
    data: str | None
    changes: Tree
    frames: list[str] = []
    """The splits that were DataFrames, and so cannot be read again."""
    work: str | None = None
    project: str | None = None
    """Where the two folders were, if that is known."""

    def with_paths(self, change: Callable[[Path], Path]) -> "Record":
        source = self.competition
        if source is not None and source not in RECIPES:
            source = str(change(Path(source)))
        data, changes = self.data and str(change(Path(self.data))), map_paths(self.changes, change)
        return self.model_copy(update={"competition": source, "data": data, "changes": changes})


def new_record(
    competition: str | None, data: Path | None, changes: Tree, frames: list[str], work: Path
) -> Record:
    """Relative paths are taken from the current folder."""
    lasting = {key: value for key, value in changes.items() if key != "threads"}
    work = in_full(work)
    return Record(
        competition=competition,
        data=None if data is None else str(data.expanduser()),
        changes=to_jsonable_python(lasting, fallback=_plain),
        frames=frames,
        work=str(work),
        project=str(project_of(work)),
    ).with_paths(in_full)


def write_record(work: Path, record: Record) -> None:
    stored = read_record(work, strict=False)
    if stored is None and (work / RECORD).exists():
        log.warning("%s is damaged, and is made again from this run's settings.", work / RECORD)
    if record != stored:
        write_json(work / RECORD, record.model_dump(), indent=1)


def read_record(work: Path, *, strict: bool = True) -> Record | None:
    """As it was written. Unless `strict`, a damaged one counts as none."""
    if not strict:
        return read_model(work / RECORD, Record)
    return read_undamaged(work / RECORD, Record, "Delete it, and name the competition again.")


def as_found_now(record: Record, work: Path) -> Record:
    """The record of `work`, with its files where they are after any move or copy."""
    work = in_full(work)
    if record.work is None or record.project is None:
        return record.with_paths(lambda path: follow_by_name(path, work, RECORD))
    before, project = Path(record.work), Path(record.project)
    return record.with_paths(lambda path: follow(path, project, before, work))


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else list(value)
