"""The command `offline`."""

from pathlib import Path
from typing import Annotated

import typer

from ..competition.runtime.progress import amount, log, printable
from .app import app
from .flags import Invocation, with_competition
from .opening import open_run


@app.command()
@with_competition
def offline(
    given: Invocation,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to fill.")] = Path("offline"),
) -> None:
    """Gather the wheels and models for a notebook without internet.

    The models are those that the named competition needs, or else the English ones for a CPU.
    """
    from ..api.offline import gather_models, gather_wheels
    from ..competition.runtime.destination import check_folder
    from ..competition.work.folder import size_of
    from ..features.pretrained import hub

    check_folder(out)
    models = [hub.ENGLISH_SMALL, hub.ENGLISH_RANKER, hub.ENGLISH_INFERENCE]
    if given.competition or given.changes.get("data"):
        models = open_run(given).pipeline.pretrained_models
    gather_models(dict.fromkeys(models), out / "models")
    log.info("Gathering the wheels.")
    gather_wheels(out / "wheels")
    lines = [
        f"{out} holds {amount(size_of(out))}. Copy it, and there run, before any import:",
        f"  pip install --no-index --find-links {out / 'wheels'} pairstack",
        f"and set HF_HUB_OFFLINE=1 and HF_HUB_CACHE={out / 'models'}.",
    ]
    print(printable("\n".join(lines)))
