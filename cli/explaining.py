"""The command that says why pairs got their scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..competition.runtime.progress import printable
from .app import AsJson, app, json_line
from .serving import Allow, BundleFolder, Device, KnownQueries, Threads, about_file, with_file_flags

_SHOWN = 6


@app.command()
@with_file_flags
def explain(
    data: dict[str, Any],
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
    left_table: Annotated[Path | None, about_file("left_table")] = None,
    right_table: Annotated[Path | None, about_file("right_table")] = None,
    known_queries: KnownQueries = None,
) -> None:
    """What each field, or each family and word, added to the score of each pair in a file."""
    from ..api.bundle import load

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
    parts[_SHOWN:] = [("all others", sum(part for _, part in parts[_SHOWN:]))]
    shown = (f"{name} {part:+.3f}" for name, part in parts if round(part, 3))
    return ", ".join([f"base {reason['base']:z.3f}", *shown])
