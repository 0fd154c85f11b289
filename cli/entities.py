"""The commands for whole tables: dedupe, link and label."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import printable
from .app import app
from .flags import Invocation, with_flags
from .last_run import resolve
from .opening import continue_run, open_run
from .printing import print_scores
from .reporting import refresh_report

if TYPE_CHECKING:
    from ..api.run import Run

Records = Annotated[Path, typer.Argument(help="A table with a record in each row.")]
Out = Annotated[Path | None, typer.Option("--out", "-o", help="The file to write.")]


@app.command()
@with_flags
def dedupe(
    given: Invocation,
    table: Records,
    out: Out = None,
    merged: Annotated[
        Path | None, typer.Option(help="Also write one merged record for each entity here.")
    ] = None,
) -> None:
    """Find the rows of a table that are one entity. It needs no labels."""
    from ..api.entities import changes_beside
    from ..competition.io.output_formats import check_ending, write_texts
    from ..competition.runtime.destination import check_file
    from ..competition.runtime.files import drafting
    from ..competition.submission.history import companions

    run = continue_run(_of_tables(given, table))
    if merged:
        check_ending(merged)
        check_file(merged, run.pipeline.input_files, "The merged records", "--merged")
        taken = [out, companions(out)[0], changes_beside(out)] if out else []
        if merged.resolve() in [path.resolve() for path in taken]:
            raise UserError(f"--out writes {merged} too. Give --merged a file of its own.")
    _answer(run, out)
    if merged:
        with drafting(merged) as draft, draft.open("wb") as sink:
            write_texts(run.merged_records(), merged, sink)
        print(printable(f"Merged records: {merged}"))


@app.command()
@with_flags
def link(given: Invocation, first: Records, second: Records, out: Out = None) -> None:
    """Find the rows of two tables that are one entity. It needs no labels."""
    _answer(continue_run(_of_tables(given, first, second)), out)


@app.command()
@with_flags
def label(
    given: Invocation,
    table: Records,
    second: Annotated[Path | None, typer.Argument(help="Another table, to link with.")] = None,
    labels: Annotated[
        Path, typer.Option(help="The file of your answers. One that exists is continued.")
    ] = Path("labels.csv"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free one.")] = 0,
    count: Annotated[
        int | None, typer.Option("--next", min=1, help="Write so many pairs to --out, to fill in.")
    ] = None,
    out: Out = None,
) -> None:
    """Judge the pairs that teach most, on a local web page or in a spreadsheet."""
    from ..web.labelling import serve_page, write_questions

    if (count is None) != (out is None):
        raise UserError("--next and --out go together, as in --next 50 -o todo.xlsx.")
    run = open_run(resolve(_of_tables(given, table, second)))
    if count and out:
        written = write_questions(run, labels, count, out)
        print(printable(f"{out} has {written:,} pairs. Fill its column label with 1 or 0."))
    else:
        serve_page(run, labels, port)


def _of_tables(given: Invocation, left: Path, right: Path | None = None) -> Invocation:
    """The run is named after its table."""
    ours: dict[str, object] = {"task": "link" if right else "dedupe", "left_table": left}
    ours |= {"right_table": right} if right else {}
    data = given.changes.get("data", {})
    if twice := sorted(data.keys() & ours.keys()):
        raise UserError(f"This command sets --{twice[0].replace('_', '-')} itself. Leave it out.")
    name = re.sub(r"\W+", "-", left.name.partition(".")[0]).strip("-") or "table"
    return replace(given, changes={"name": name, **given.changes, "data": data | ours})


def _answer(run: "Run", out: Path | None) -> None:
    result = run.blend(out)
    print_scores(result.scores)
    print(printable(f"Answer: {result.submission}"))
    refresh_report(run)
