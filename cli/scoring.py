"""The command `score`."""

from pathlib import Path
from typing import Annotated

import typer

from .app import AsJson, app, json_line


@app.command()
def score(
    gold: Annotated[Path, typer.Argument(help="A file with the right labels.")],
    predictions: Annotated[Path, typer.Argument(help="A submission, matched by id.")],
    metric: Annotated[str | None, typer.Option(help="Print this metric alone.")] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="A label column of the gold file.")
    ] = None,
    positive: Annotated[str | None, typer.Option(help="The label of a match.")] = None,
    prediction: Annotated[
        str | None, typer.Option(help="The column of predictions, where there are several.")
    ] = None,
    group: Annotated[str | None, typer.Option(help="The gold file's column of groups.")] = None,
    label_order: Annotated[
        str | None, typer.Option(help="The grades from lowest to highest, as in bad,fair,good.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a file of predictions."""
    from ..competition.score_files import score_files

    scores = score_files(
        gold,
        predictions,
        metric=metric,
        label=label,
        positive=positive,
        prediction=prediction,
        group=group,
        label_order=label_order,
    )
    if as_json:
        print(json_line(scores))
        return
    shown = list(scores)[: 1 if metric else None]
    for name in shown:
        print(f"{name:<{max(12, *map(len, shown))}} {scores[name]:.4f}")
