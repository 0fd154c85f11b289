"""The commands that export a model and put it to work."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import log, printable
from ..competition.settings.data import DataSettings
from .app import AsJson, app, json_line
from .flags import Invocation, named_files, with_competition, with_options
from .last_run import resolve
from .opening import open_run

if TYPE_CHECKING:
    import pandas as pd

    from ..stacking.bundle.distill import Loss


_COLUMNS = {"left": str, "right": str, "body": str, "group": str, "id": str, "texts": list[Path]}
_FORMAT = {"encoding": str, "delimiter": str, "header": bool, "quoting": bool, "sheet": str}


def about_file(setting: str) -> Any:
    about = DataSettings.model_fields[setting].description
    return typer.Option(help=about, rich_help_panel="Where the file differs")


def with_file_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of a file's layout. Those given reach it as its first parameter."""
    kinds: dict[str, Any] = {**_COLUMNS, **_FORMAT}

    @wraps(command)
    def wrapper(**values: Any) -> None:
        data = given_only(**{name: values.pop(name) for name in kinds})
        command(data, **values)

    flags = {name: Annotated[kind | None, about_file(name)] for name, kind in kinds.items()}
    return with_options(wrapper, command, flags)


BundleFolder = Annotated[Path, typer.Argument(help="A folder that `pairstack export` wrote.")]
Allow = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE.py", help="Run this file, for code of your own in the bundle."),
]
KnownQueries = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="The training queries, if a retrieval model asks for them."),
]
Device = Annotated[str, typer.Option(help="For the nets: auto, cpu, mps, cuda or cuda:N.")]
Threads = Annotated[int | None, typer.Option(help="By default OMP_NUM_THREADS, else one per core.")]


@app.command()
@with_competition
def export(
    given: Invocation,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write.")],
    with_data: Annotated[
        bool,
        typer.Option("--with-data", help="Include the tables and every training token."),
    ] = False,
    distill: Annotated[
        bool,
        typer.Option("--distill", help="Train one small, fast net on the blend, and ship that."),
    ] = False,
    distill_pairs: Annotated[
        int | None, typer.Option(help="How many pairs the blend labels for that net.")
    ] = None,
) -> None:
    """Write the blend as a bundle, which scores new pairs without the training data."""
    # Flags that leave something out of the bundle are not remembered for the run.
    run = open_run(resolve(given))
    done = run.export(out, with_data=with_data, distill=distill, distill_pairs=distill_pairs)
    members = ", ".join(f"{name} ({count})" for name, count in done.members.items())
    print(printable(f"Models: {members or 'none'}."))
    if done.loss is None:
        print(f"On a sample of rows they are within {done.difference:.1g} of the run's.")
    else:
        _print_loss(done.loss)
    for name, licence in done.pretrained.items():
        terms = f"under the licence {licence}" if licence else "whose licence you must look up"
        print(printable(f"It holds the pretrained model {name}, {terms}."))
    if done.needs:
        print(f"It holds none of your records. Predict with {' and '.join(done.needs)}.")
    for name in done.imported:
        print(printable(f"It needs the predictions of {name}. Predict with --import {name}=FILE."))
    print(printable(f"Bundle: {done.path} ({done.size / 1e6:.1f} MB)"))


@app.command()
@with_file_flags
def predict(
    data: dict[str, Any],
    bundle: BundleFolder,
    file: Annotated[Path, typer.Argument(help="The rows to predict, laid out as a test file.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The file to write.")],
    scores: Annotated[bool, typer.Option("--scores", help="Numbers, never labels.")] = False,
    imported: Annotated[
        list[str] | None,
        typer.Option("--import", metavar="NAME=FILE", help="An imported member's predictions."),
    ] = None,
    allow: Allow = None,
    device: Device = "auto",
    threads: Threads = None,
    left_table: Annotated[Path | None, about_file("left_table")] = None,
    right_table: Annotated[Path | None, about_file("right_table")] = None,
    known_queries: KnownQueries = None,
) -> None:
    """Score a file of any size with a bundle, and write it in the submission's form."""
    from ..api.bundle import load

    model = load(bundle, allow=allow or (), device=device, threads=threads)
    if model.resolves_tables:
        if left_table or scores or data.keys() - _FORMAT.keys():
            raise UserError("This bundle takes whole tables: FILE and, to link, --right-table.")
        rows = model.resolve_file(file, right_table, out, **data)
        print(printable(f"Answer: {out} (rows: {rows:,})"))
        return
    model = model.with_tables(left_table, right_table, known_queries=known_queries or ())
    rows = model.predict_file(file, out, scores=scores, imported=named_files(imported), **data)
    print(printable(f"Predictions: {out} (rows: {rows:,})"))


@app.command()
def search(
    bundle: BundleFolder,
    corpus: Annotated[Path, typer.Argument(help="A text on each line, or a table such as a CSV.")],
    query: Annotated[str | None, typer.Argument(help="The question to find matches for.")] = None,
    queries: Annotated[
        Path | None, typer.Option(help="In place of a query: a file of them, as a corpus is.")
    ] = None,
    save_index: Annotated[
        Path | None, typer.Option(help="Write the index to this folder, which can then be CORPUS.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="How many to list: 10 texts, all clusters.")
    ] = None,
    duplicates: Annotated[
        bool, typer.Option("--duplicates", help="In place of a query: the corpus's duplicates.")
    ] = False,
    threshold: Annotated[
        float | None,
        typer.Option(help="The score that duplicates exceed; by default fitted to the corpus."),
    ] = None,
    candidates: Annotated[
        int | None, typer.Option(min=1, help="How many to score for each query or text.")
    ] = None,
    left_table: Annotated[
        Path | None, typer.Option(help="The left records, for a model that was trained with them.")
    ] = None,
    known_queries: KnownQueries = None,
    column: Annotated[str | None, typer.Option(help="The table's column of texts.")] = None,
    positive: Annotated[str | None, typer.Option(help="The label of a match.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The corpus's, such as gb18030.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Write a file: CSV, or what its name says.")
    ] = None,
    as_json: AsJson = False,
    allow: Allow = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """The best matches for a question in a corpus, or the corpus's clusters of duplicates."""
    from ..api.bundle import load
    from ..competition.io.output_formats import check_ending
    from ..stacking.bundle.folder import output_file
    from ..stacking.bundle.saved_index import check_new_folder, index_files

    asked = (query is not None) + (queries is not None) + duplicates
    if asked > 1 or not (asked or save_index):
        raise UserError("Give either a query or --duplicates, or a file of queries with --queries.")
    if save_index:
        check_new_folder(save_index)
    if threshold is not None and not duplicates:
        raise UserError("--threshold goes with --duplicates.")
    inputs = [corpus, *filter(None, [queries, left_table]), *(known_queries or ()), *(allow or ())]
    inputs += index_files(corpus)
    destination = out and output_file(out, bundle, inputs)
    if destination and save_index and destination.is_relative_to(save_index.resolve()):
        raise UserError(f"--out {out} lies inside the index. Name a file outside it.")
    if out:
        check_ending(out)
    model = load(bundle, allow=allow or (), device=device, threads=threads)
    model = model.with_tables(left_table, known_queries=known_queries or ())
    index = model.index(corpus, column=column, encoding=encoding, positive=positive)
    if save_index:
        index.save(save_index)
        log.info("The index is in %s.", save_index)
    if not asked:
        return
    if query is not None:
        found = index.search(query, **given_only(top=top, candidates=candidates))
    elif queries is not None:
        found = index.search_all(
            queries, **given_only(top=top, candidates=candidates, encoding=encoding)
        )
    else:
        found = index.duplicates(**given_only(threshold=threshold, candidates=candidates))
        clusters = found["cluster"].nunique()
        log.info(
            "%s of %s texts are in %s clusters.",
            *(f"{n:,}" for n in (len(found), len(index), clusters)),
        )
        found = found[found["cluster"] <= (top or clusters)]
    if out and destination:
        _write_texts(found, out, destination)
    rows = found.astype(object).where(found.notna(), None).to_dict("records")
    if as_json:
        print(json_line({"duplicates" if duplicates else "matches": rows}))
    elif destination:
        print(printable(f"Texts: {out} (rows: {len(rows):,})"))
    else:
        _print_texts(rows)


def _write_texts(found: "pd.DataFrame", out: Path, destination: Path) -> None:
    from ..competition.io.output_formats import ending_of, packing, write_texts
    from ..competition.io.trec import RUN_ENDINGS, trec_run
    from ..competition.runtime.files import drafting

    with drafting(destination) as draft, draft.open("wb") as sink:
        if ending_of(out) not in RUN_ENDINGS or "query" not in found:
            return write_texts(found, out, sink)
        lists = found.groupby("query", sort=False)["id"].agg(list)
        with packing(sink, out) as file:
            file.write(trec_run(lists.index.tolist(), lists.tolist()))
    return None


def _print_texts(rows: Sequence[Mapping[Any, Any]]) -> None:
    """A line for each text, and an empty one between clusters."""
    width = max((len(row["id"]) for row in rows), default=0)
    for above, row in pairwise([*rows[:1], *rows]):
        if row.get("cluster") != above.get("cluster"):
            print()
        if row.get("rank") == 1:
            print(printable(f"Query {row['query']}:"))
        score = "=" if row["score"] is None else f"{row['score']:.4f}"
        print(printable(f"{score:>6}  {row['id']:>{width}}  {row['text']}".replace("\n", " ")))


def _print_loss(loss: "Loss") -> None:
    low, high = loss.interval
    print(
        printable(f"{loss.metric} on {loss.rows:,} rows of {loss.measured_on}, ")
        + f"which neither learnt from: blend {loss.blend:.4f}, student {loss.student:.4f}.\n"
        f"Student minus blend: {loss.student - loss.blend:+.4f}, "
        f"95% interval [{low:+.4f}, {high:+.4f}]."
    )
    if loss.agreement is not None:
        print(f"They give {loss.agreement:.1%} of those rows the same label.")
    if loss.measured_on != "valid":
        print("With no validation set, only that fold's models taught, and stand for the blend.")


def given_only(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
