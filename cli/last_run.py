"""Going on with a run: the one that a work folder holds, or the one last used here."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..competition.recipes import RECIPES
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import read_json, write_json
from ..competition.runtime.progress import log
from ..competition.settings.loading import anchor_paths, load_settings, merge
from ..competition.work.folder import WorkFolder, short
from ..competition.work.moving import follow_by_name, in_full
from ..competition.work.record import Record, as_found_now, read_record
from .flags import Invocation

_LAST = Path("work", "last.json")


def resolve(given: Invocation) -> Invocation:
    """The invocation with absolute paths and, if it names no data, the run that it goes on with."""
    source, changes = given.competition, anchor_paths(given.changes, Path.cwd())
    if source is not None and source not in RECIPES and Path(source).is_file():
        source = str(Path(source).absolute())
    given = replace(
        given, competition=source, changes=changes, data=given.data and given.data.absolute()
    )
    if source in RECIPES and given.data is None:
        home = given.work or Path("work", source)
        earlier = read_record(home, strict=False)
        if earlier and earlier.competition == source and earlier.data:
            data = as_found_now(earlier.model_copy(update={"changes": {}}), home).data
            return replace(given, data=Path(str(data)))
    if _names_data(given):
        return given

    if folder := folder_to_go_on_with(given):
        earlier = _record_to_go_on_with(folder, given)
        work = given.work or folder
        log.info("Going on with %s in %s.", short(Path(earlier.competition or "the run")), work)
        doubted = earlier.work is None and work == folder and "data" not in changes
        return replace(_on_top_of(earlier, given), work=work, unconfirmed=doubted)
    if given.data or "data" in changes:
        raise UserError("There is no run to go on with. Name a recipe, a TOML file or --train.")
    log.info("No competition is named and none was run here, so this is the demo.")
    return replace(given, competition="demo")


def as_last_used(given: Invocation) -> Invocation:
    """Like `resolve`, but naming the competition again keeps the flags of its last command."""
    invocation = resolve(given)
    if not _names_data(given):
        return invocation
    work = _folder_of(invocation)
    earlier = read_record(work)
    if earlier is None:
        return invocation
    earlier = as_found_now(earlier, work)
    same = earlier.competition == invocation.competition
    return _on_top_of(earlier, invocation) if same else invocation


def folder_to_go_on_with(given: Invocation) -> Path | None:
    """For a command that names no data: its --work if that holds work, else the one last used."""
    if _names_data(given):
        return None
    if given.work and WorkFolder(given.work).holds_work():
        return given.work
    last = _last_folder()
    return last if last and WorkFolder(last).holds_work() else None


def work_folder(given: Invocation) -> Path:
    """The folder that a command is about, even if its run cannot be opened."""
    return given.work or folder_to_go_on_with(given) or _folder_of(resolve(given))


def remember_folder(work: Path) -> None:
    with suppress(OSError):  # the current folder may be read-only where --work points elsewhere
        write_json(_LAST, {"work": str(short(in_full(work)))})


def _names_data(given: Invocation) -> bool:
    data = given.changes.get("data", {})
    return given.competition is not None or "train" in data or {"task", "left_table"} <= set(data)


def _folder_of(invocation: Invocation) -> Path:
    if invocation.work:
        return invocation.work
    settings = load_settings(invocation.competition, invocation.data, invocation.changes)
    return Path("work", settings.name)


def _record_to_go_on_with(folder: Path, given: Invocation) -> Record:
    record = read_record(folder)
    if record is None:
        raise UserError(
            f"{folder} holds work, but does not say of which run. Name the competition or its "
            "files with --train, or run the Python code that made it once more."
        )
    if lacking := [name for name in record.frames if name not in given.changes.get("data", {})]:
        raise UserError(
            f"{folder} holds a run that Python made from DataFrames ({', '.join(lacking)}), "
            "which are not on disk. Go on with it in Python, or save them and name the files, "
            f"as with --{lacking[0].replace('_', '-')}."
        )
    return as_found_now(record, folder)


def _on_top_of(earlier: Record, given: Invocation) -> Invocation:
    kept = dict(earlier.changes)
    if "preset" in given.changes:
        kept.pop("members", None)
    return replace(
        given,
        competition=earlier.competition,
        data=given.data or (Path(earlier.data) if earlier.data else None),
        changes=merge(kept, given.changes),
    )


def _last_folder() -> Path | None:
    try:
        last = Path(read_json(_LAST)["work"])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError, KeyError):
        raise UserError(f"{_LAST} is damaged. Delete it, and name the competition again.") from None
    record = read_record(last, strict=False)
    if last.is_absolute() and not (record and record.work):
        # Without the places in its record, only its name tells where the folder is now.
        return short(follow_by_name(last, _LAST.parent.absolute(), _LAST.name))
    return last
