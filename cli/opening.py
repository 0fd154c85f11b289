"""From a command line to a run."""

from typing import TYPE_CHECKING

from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import log
from ..competition.settings.loading import load_settings
from ..competition.settings.sections import Settings
from ..competition.work.lock import locked
from ..competition.work.record import RECORD, new_record, write_record
from .flags import Invocation
from .last_run import remember_folder, resolve

if TYPE_CHECKING:
    from ..api.run import Run


def settings_of(invocation: Invocation) -> Settings:
    return load_settings(invocation.competition, invocation.data, invocation.changes)


def open_run(invocation: Invocation) -> "Run":
    """Its flags are for this command only, unless `remember` follows."""
    from ..api.run import Run

    settings_of(invocation)  # so that no --set key is taken for an argument of Run
    started = Run(
        invocation.competition,
        data_dir=invocation.data,
        work=invocation.work,
        jobs=invocation.jobs,
        device=invocation.device,
        ray=invocation.ray,
        **invocation.changes,
    )
    usage = started.pipeline.usage
    if invocation.unconfirmed and usage.finds_other_data():
        raise UserError(
            f"{started.work} was last used for other training rows than {RECORD} there names: "
            "the files were edited, or Python used the folder since. Name the competition or "
            "its files with --train, or run that Python code once more."
        )
    if invocation.unconfirmed and not usage.is_noted(started.pipeline.needs()):
        log.warning(
            "The jobs in %s were last made with other settings than these, from its %s. "
            "If Python made them, run that code once more to go on with them.",
            started.work,
            RECORD,
        )
    usage.passing = True
    return started


def remember(invocation: Invocation, started: "Run") -> None:
    """Make `invocation` what the next command goes on with."""
    usage, work = started.pipeline.usage, started.work
    usage.record = new_record(invocation.competition, invocation.data, invocation.changes, [], work)
    with locked(work):  # a command that is refused must not change what the holder's run is
        started.pipeline.preset.keep(started.pipeline.work)
        if not usage.finds_other_data():  # that run gives way only once this one starts
            write_record(work, usage.record)
    remember_folder(work)


def continue_run(given: Invocation) -> "Run":
    """Open the run and, as its settings are sound, remember them for the next command."""
    invocation = resolve(given)
    started = open_run(invocation)
    remember(invocation, started)
    return started
