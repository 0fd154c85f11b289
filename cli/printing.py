"""The tables that commands print."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..competition.runtime.progress import printable


def print_scores(scores: Mapping[str, Any]) -> None:
    from ..stacking.stages.score_tables import tables_and_notes

    tables, notes = tables_and_notes(scores)
    for table in tables:
        print_table(*table)
    print(printable("\n".join(notes)))


def print_history(entries: Sequence[Mapping[str, Any]]) -> None:
    from ..stacking.stages.score_tables import figure

    rows = [
        [
            f"{number} {Path(entry['file']).name}",
            entry["written"][:16].replace("T", " "),
            entry["metric"],
            *(figure(entry[key]) for key in ("cv", "valid", "leaderboard")),
        ]
        for number, entry in enumerate(entries, start=1)
    ]
    print_table(["submission", "written (UTC)", "metric", "cv", "valid", "leaderboard"], rows)


def print_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for number, title in enumerate(titles):
        table.add_column(Text(title), justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
