"""The command `compare`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from .app import AsJson, app, json_line
from .printing import print_table


@app.command()
def compare(
    works: Annotated[list[Path], typer.Argument(metavar="WORK WORK…", help="Blended folders.")],
    as_json: AsJson = False,
) -> None:
    """Show how runs differ in their settings, and in their scores from the first."""
    from ..stacking.stages import comparing
    from ..stacking.stages.score_tables import figure
    from ..stacking.stages.scoreboard import TITLES

    found = comparing.compare(works)
    if as_json:
        print(json_line(found))
        return
    runs = found["runs"]
    rows = [[key, *map(_spelled, values)] for key, values in found["settings"].items()]
    if rows:
        print_table(["setting", *(run["work"] for run in runs)], rows)
    else:
        print("The settings are the same.")
    titles, rows = ["run", "metric"], [[run["work"], run["metric"]] for run in runs]
    for split in (split for split in TITLES if any(run[split] is not None for run in runs)):
        titles += [TITLES[split], "minus the first"]
        for row, run in zip(rows, runs, strict=True):
            row += [figure(run[split]), _difference(run["difference"].get(split))]
    print_table(titles, rows)
    print("In brackets: paired 95% intervals. One that holds 0 shows no difference.")
    for run in runs:
        for note in dict.fromkeys(filter(None, (d["note"] for d in run["difference"].values()))):
            print(f"No interval for {json_line(run['work'])}: {note}.")


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelled, value)) or "-"
    return "-" if value is None else str(value)


def _difference(found: Mapping[str, Any] | None) -> str:
    if found is None or found["value"] is None:
        return ""
    interval = " [{:+.3f}, {:+.3f}]".format(*found["interval"]) if found["interval"] else ""
    return f"{found['value']:+.4f}{interval}"
