"""The command `report`, and the refresh of the report that ends `run`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..competition.runtime.progress import log, printable
from .app import app
from .flags import Invocation, with_competition
from .opening import continue_run

if TYPE_CHECKING:
    from ..api.run import Run


@app.command()
@with_competition
def report(
    given: Invocation,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file; by default WORK/report.html.")
    ] = None,
) -> None:
    """Write one offline HTML page: scores, charts, and the worst errors."""
    print(printable(f"Report: {continue_run(given).report(out)}"))


def refresh_report(started: "Run") -> None:
    """The submission is written by now, and no failure here changes the exit status."""
    level = log.level
    log.setLevel(max(level, logging.WARNING))  # the stages would all say that they are done
    try:
        path = started.report()
    except Exception as error:
        log.warning("The report is not refreshed: %r. `pairstack report` tries again.", error)
        return
    finally:
        log.setLevel(level)
    log.info("Report: %s", path)
