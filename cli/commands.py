"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..competition.runtime.errors import MemberError, UserError
from ..competition.runtime.progress import log, printable
from .app import AsJson, app, json_line
from .flags import Invocation, with_competition
from .last_run import resolve, work_folder
from .opening import continue_run, open_run, remember, settings_of
from .printing import print_history, print_scores
from .reporting import refresh_report

if TYPE_CHECKING:
    from ..api.results import Result
    from ..api.run import Run

Out = Annotated[Path | None, typer.Option("--out", "-o", help="The submission file to write.")]


@app.command()
@with_competition
def run(given: Invocation, out: Out = None) -> None:
    """All stages, from the files to a submission."""
    started = continue_run(given)
    _blend(started, out, renew=True)
    if started.time_limit is None:
        refresh_report(started)
    else:
        log.info("The time limit leaves out the report. `pairstack report` writes it.")


@app.command()
@with_competition
def features(
    given: Invocation, out: Annotated[Path | None, typer.Option(hidden=True)] = None
) -> None:
    """Compute the handcrafted features."""
    _ignore(out)
    started = continue_run(given)
    table = started.features()
    print(f"{table.shape[1]} features for {len(table):,} training rows are in {started.work}.")


@app.command()
@with_competition
def oof(given: Invocation, out: Annotated[Path | None, typer.Option(hidden=True)] = None) -> None:
    """Train the members, and make their out-of-fold, valid and test predictions."""
    _ignore(out)
    with _printing_the_rest(lambda result: print_scores(result.scores)):
        print_scores(continue_run(given).oof())


@app.command()
@with_competition
def blend(given: Invocation, out: Out = None) -> None:
    """Stack and blend the members, and write the submission."""
    _blend(continue_run(given), out, renew=False)


@app.command()
@with_competition
def tune(
    given: Invocation,
    trials: Annotated[
        int | None, typer.Option(help="Trials in all per member; by default 20.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Start no trial after so long.")] = None,
) -> None:
    """Search the options of the members that --members names. Later runs use the best."""
    from ..competition.work.folder import WorkFolder
    from ..stacking.ensemble.stackers import STACKERS
    from ..stacking.stages.tuning import spell_options

    # Here --members says what to tune, and leaves the run's members as they are.
    changes = dict(given.changes)
    members = changes.pop("members", None)
    if stacker := next((name for name in members or () if name in STACKERS), None):
        raise UserError(f"{stacker} is tuned by `pairstack blend --stacker-trials N`.")
    whole = resolve(replace(given, changes=changes))
    if members and not WorkFolder(work_folder(whole)).holds_work():
        remember(whole, open_run(whole))  # the default preset is that of the whole run
    started = open_run(
        replace(whole, changes=whole.changes | ({"members": members} if members else {}))
    )
    remember(whole, started)
    for name, best in started.tune(trials=trials, minutes=minutes).items():
        print(
            f"{name}: {best.score:.4f} after {best.trials} trials, with "
            f"{spell_options(best.options)}; untuned {best.default_score:.4f}."
        )


@app.command()
@with_competition
def check(
    given: Invocation,
    as_json: AsJson = False,
    show: Annotated[int | None, typer.Option(min=0, help="Print the first N rows as read.")] = None,
) -> None:
    """Say what was understood, and take a first look at the data. Trains nothing."""
    from ..api.overview import first_rows

    invocation = resolve(given)
    if show is not None and not as_json:
        for row in first_rows(settings_of(invocation), show):
            print(json_line(row))
        return
    overview = open_run(invocation).check()
    for warning in overview["warnings"]:
        log.warning("%s", warning)
    if show is not None:
        overview["first_rows"] = first_rows(settings_of(invocation), show)
    print(json_line(overview) if as_json else printable("\n".join(overview["summary"])))


@app.command()
@with_competition
def init(
    given: Invocation,
    out: Annotated[Path, typer.Option("--out", "-o", help="The TOML file to write.")] = Path(
        "competition.toml"
    ),
) -> None:
    """Write what was understood as a commented TOML file, to edit and run."""
    from ..competition.checks.giveaways import read_without_giveaways
    from ..competition.checks.template import settings_toml
    from ..competition.runtime.files import write_atomically
    from ..competition.shapes.catalogue import shape_of

    if out.exists():
        raise UserError(f"{out} exists already. Delete it, or name another file with -o.")
    settings = settings_of(resolve(given))
    dataset = read_without_giveaways(settings)
    write_atomically(out, settings_toml(settings, dataset, out.absolute().parent).encode())
    print(printable("\n".join(shape_of(dataset.reading).describe(dataset))))
    what = "it" if dataset.entities else "its metric"
    print(f"Wrote {out}. Check {what}, then: pairstack run {out}")


@app.command()
@with_competition
def predictions(
    given: Invocation,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The folder to write to.")] = None,
) -> None:
    """Write the members' predictions as CSV files, for a teammate's --import."""
    started = open_run(resolve(given))
    for path in started.export_predictions(out or started.work / "exported"):
        print(path)


@app.command()
@with_competition
def history(
    given: Invocation,
    leaderboard: Annotated[
        list[str] | None,
        typer.Option(metavar="SUBMISSION=SCORE", help="Record a score, by number or file name."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the submissions, with the leaderboard's scores beside our own."""
    from ..competition.submission.history import read_history, record_leaderboard
    from ..competition.work.folder import WorkFolder

    work = WorkFolder(work_folder(given))
    for assignment in leaderboard or ():
        submission, _, figure = assignment.rpartition("=")
        record_leaderboard(work, submission or str(len(read_history(work))), _score(figure))
    entries = read_history(work)
    if as_json:
        print(json_line({"submissions": entries}))
    elif entries:
        print_history(entries)
    else:
        print(f"{work.root} has made no submission yet.")


def _blend(started: "Run", out: Path | None, *, renew: bool) -> None:
    with _printing_the_rest(_print_result):
        _print_result(started.blend(out, renew=renew))


@contextmanager
def _printing_the_rest(show: Callable[["Result"], None]) -> Iterator[None]:
    """When a member fails, what the others made is still shown."""
    try:
        yield
    except MemberError as error:
        if error.result is not None:
            show(error.result)
        raise


def _print_result(result: "Result") -> None:
    print_scores(result.scores)
    if result.submission is None:
        print("There is no test file, so no submission was written. Name one with --test.")
    else:
        print(f"Submission: {result.submission}")


def _ignore(out: Path | None) -> None:
    """The stages take one set of flags, so that a script can give all of them the same."""
    if out is not None:
        log.info("--out is for the submission, which `run` and `blend` write.")


def _score(text: str) -> float:
    try:
        if abs(value := float(text)) < float("inf"):
            return value
    except ValueError:
        pass
    raise UserError(f"--leaderboard takes SUBMISSION=SCORE, such as 2=0.851. {text!r} is no score.")
