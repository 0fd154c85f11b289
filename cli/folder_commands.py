"""The commands that look after a work folder."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import amount, duration, log, printable
from ..competition.work.folder import WorkFolder
from .app import AsJson, app, json_line
from .flags import Invocation, with_competition
from .last_run import as_last_used, folder_to_go_on_with, work_folder
from .opening import open_run
from .printing import print_table

if TYPE_CHECKING:
    from ..api.run import Run


@app.command()
@with_competition
def status(given: Invocation, as_json: AsJson = False) -> None:
    """Show each member and fold as done, running, stale or missing, with time and disk used."""
    from ..stacking.stages.usage_log import noted_status

    started = _run_of(given)
    found = started.status() if started else noted_status(WorkFolder(work_folder(given)))
    if as_json:
        print(json_line(found))
    else:
        _print_status(found)


@app.command()
@with_competition
def clean(
    given: Invocation,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List it, and remove nothing.")
    ] = False,
) -> None:
    """Remove what is stale from the work folder: unfinished, damaged, replaced or used up."""
    from ..stacking.stages import usage_log

    if started := _run_of(given):
        work, pipeline = started.work, started.pipeline
        sizes = pipeline.usage.clean(pipeline.needs(), dry_run=dry_run)
    else:
        work = work_folder(given)
        sizes = usage_log.clean(WorkFolder(work), dry_run=dry_run)
    if sizes is None:
        print(printable(f"Nothing is removed: {work} does not say which run it holds."))
    elif not sizes:
        print(printable(f"Nothing in {work} is stale."))
    else:
        for path in sizes if dry_run else ():
            print(printable(str(work / path)))
        verb = "Would remove" if dry_run else "Removed"
        total = amount(sum(sizes.values()))
        print(printable(f"{verb} {len(sizes):,} stale artifacts from {work}: {total}."))


def _run_of(given: Invocation) -> "Run | None":
    """None where only the folder is asked about, and its own notes have to answer."""
    only_the_folder = not (given.changes.keys() - {"threads"}) and folder_to_go_on_with(given)
    try:
        invocation = as_last_used(given)
        started = open_run(invocation)
    except UserError as error:
        if not only_the_folder:
            raise
        log.info("%s\nWhat follows rests on the folder's own notes of its jobs.", error)
        return None
    if only_the_folder and invocation.unconfirmed:
        return started if started.pipeline.usage.is_noted(started.pipeline.needs()) else None
    return started


def _print_status(found: Mapping[str, Any]) -> None:
    jobs = [(name, job) for name, own in found["members"].items() for job in own]
    rows = [
        [
            name,
            str(job["fold"]),
            job["state"],
            duration(job["seconds"]) if job["bytes"] and job["seconds"] else "",
            amount(job["bytes"]) if job["bytes"] else "",
            job["detail"],
        ]
        for name, job in jobs
    ]
    print_table(["member", "fold", "state", "time", "disk", ""], rows)
    counts = Counter(job["state"] for _, job in jobs)
    tally = ", ".join(f"{count} {state}" for state, count in counts.items()) or "none"
    seconds, stale = sum(job["seconds"] for _, job in jobs), found["stale_bytes"]
    lines = [
        f"Jobs: {tally}; {duration(seconds)} of training and predicting.",
        f"{found['work']} holds {amount(found['bytes'])}."
        + (f" `pairstack clean` would free {amount(stale)}." if stale else ""),
        *([f"In use by {found['held_by']}"] if found["held_by"] else []),
    ]
    print(printable("\n".join(lines)))
