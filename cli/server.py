"""The command that serves a bundle over HTTP."""

from pathlib import Path
from typing import Annotated

import typer

from .app import app
from .serving import Allow, BundleFolder, Device, KnownQueries, Threads

Table = Annotated[Path | None, typer.Option(help="For a model that was trained with that table.")]


@app.command()
def serve(
    bundle: BundleFolder,
    corpus: Annotated[
        Path | None, typer.Argument(help="For /search: a file of texts, a table or a saved index.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="With 0, any free one.")] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token_file: Annotated[
        Path | None,
        typer.Option(help="Holds the token that clients must send; or set PAIRSTACK_TOKEN."),
    ] = None,
    left_table: Table = None,
    right_table: Table = None,
    known_queries: KnownQueries = None,
    column: Annotated[str | None, typer.Option(help="The corpus's column of texts.")] = None,
    positive: Annotated[str | None, typer.Option(help="The label of a match.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The corpus's, such as gb18030.")] = None,
    allow: Allow = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Answer /predict, /search and /rerank over HTTP, as /openapi.json describes."""
    from ..api.bundle import load
    from ..web.served_model import ServedModel
    from ..web.server import listen
    from ..web.serving import serve_model, token_for

    token = token_for(host, token_file)
    with listen(port, host) as listener:
        loaded = load(bundle, allow=allow or (), device=device, threads=threads)
        model = ServedModel(loaded, positive)
        model.add_data(corpus, left_table, right_table, known_queries or (), column, encoding)
        model.warm_up()
        serve_model(model, listener, token)
