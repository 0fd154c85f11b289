"""The application that all commands join, and the JSON form that they share."""

import json
from typing import Annotated

import typer

from ..competition.runtime.progress import STEERING

app = typer.Typer(
    help="Do these two texts match? Which answer is best? From the files to a submission.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def json_line(value: object) -> str:
    """Readable, but with the characters that could steer a terminal escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return STEERING.sub(lambda found: json.dumps(found[0])[1:-1], text)
