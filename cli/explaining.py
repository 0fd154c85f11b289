"""The command that says why pairs got their scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..competition.runtime.progress import printable
from .app import AsJson, app, json_line
from .serving import Allow, BundleFolder, Device, KnownQueries, Threads, about_file, given_only

_SHOWN = 6


@app.command()
def explain(
    bundle: BundleFolder,
    file: Annotated[Path, typer.Argument(help="The pairs to explain, laid out as a test file.")],
    as_json: AsJson = False,
    words: Annotated[
        bool | None, typer.Option(help="Each word's part too; by default only for plain texts.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="Of several, the one to explain; by default the likeliest.")
    ] = None,
    allow: Allow = None,
    device: Device = "auto",
    threads: Threads = None,
    left: Annotated[str | None, about_file("left")] = None,
    right: Annotated[str | None, about_file("right")] = None,
    body: Annotated[str | None, about_file("body")] = None,
    group: Annotated[str | None, about_file("group")] = None,
    id_: Annotated[str | None, about_file("id", "--id")] = None,
    texts: Annotated[list[Path] | None, about_file("texts")] = None,
    left_table: Annotated[Path | None, about_file("left_table")] = None,
    right_table: Annotated[Path | None, about_file("right_table")] = None,
    known_queries: KnownQueries = None,
    encoding: Annotated[str | None, about_file("encoding")] = None,
    delimiter: Annotated[str | None, about_file("delimiter")] = None,
    header: Annotated[bool | None, about_file("header")] = None,
    quoting: Annotated[bool | None, about_file("quoting")] = None,
    sheet: Annotated[str | None, about_file("sheet")] = None,
) -> None:
    """What each field, or each family and word, added to the score of each pair in a file."""
    from ..api.bundle import load

    columns = {"left": left, "right": right, "body": body, "group": group, "id": id_}
    layout = {"delimiter": delimiter, "header": header, "quoting": quoting, "sheet": sheet}
    data = given_only(**columns, **layout, texts=texts, encoding=encoding)
    model = load(bundle, allow=allow or (), device=device, threads=threads)
    model = model.with_tables(left_table, right_table, known_queries=known_queries or ())
    pairs = model.explain_file(file, words=words, label=label, **data)
    if as_json:
        print(json_line({"pairs": list(pairs)}))
    for pair in () if as_json else pairs:
        of = f" for {pair['label']}" if "label" in pair else ""
        print(printable(f"{pair['id']}: score {pair['score']:.3f}{of}"))
        print(printable(f"  parts: {_sum(pair)}"))
        if "words" in pair:
            print(printable(f"  words: {_sum(pair['words'])}"))


def _sum(reason: Mapping[str, Any]) -> str:
    parts = sorted(reason["parts"].items(), key=lambda one: -abs(one[1]))
    if rest := parts[_SHOWN:]:
        parts[_SHOWN:] = [("all others", sum(part for _, part in rest))]
    return ", ".join([f"base {reason['base']:.3f}", *(f"{n} {part:+.3f}" for n, part in parts)])
