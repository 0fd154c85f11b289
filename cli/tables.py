"""The tables that commands print."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..competition.runtime.progress import duration, printable

_SECOND_PASS = {
    "known_matches": "each record's known matches",
    "collective": "the file's other rows",
    "one_to_one": "one-to-one decoding",
}


def print_scores(scores: Mapping[str, Any]) -> None:
    from ..stacking.stages.scoreboard import TITLES, caveats, skipped_notes

    members, blend, folds = scores["members"], scores.get("blend"), scores["folds"]["count"]
    lines = [*members.items(), *([("blend", blend)] if blend else [])]
    splits = ["cv", *(["valid"] if any(line["valid"] is not None for _, line in lines) else [])]
    rows = [
        [
            name + "".join(f" ({mark})" for mark in line["marks"] if line is not blend),
            *(_with_interval(line, split) for split in splits),
            "" if line is blend else f"{line['folds']}/{folds}",
            duration(line["seconds"]) if line.get("seconds") else "",
        ]
        for name, line in lines
    ]
    print_table([scores["metric"], *(TITLES[split] for split in splits), "folds", "time"], rows)
    if by_target := (blend or {}).get("by_target"):
        rows = [[t, *(_figure(own[t]) for own in by_target.values())] for t in by_target["cv"]]
        print_table(["the blend, by target", *map(TITLES.__getitem__, by_target)], rows)
    notes = [
        "In brackets: 95% intervals.",
        *caveats(scores),
        *skipped_notes(scores, [scores["metric"]]),
    ]
    if blend:
        gain = blend["against_best_member"]
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in blend["weights"].items())
        gains = [
            f"{TITLES[s]} {_with_interval(gain, s, '+')}" for s in splits if gain[s] is not None
        ]
        notes += [
            f"Blend: {blend['method']} ({weights}).",
            f"Blend minus {gain['member']}: {', '.join(gains)}.",
        ]
        if used := [
            what for key, what in _SECOND_PASS.items() if blend.get("second_pass", {}).get(key)
        ]:
            notes.append(f"Second pass: {', '.join(used)}.")
        for split, kinds in blend.get("by_queries", {}).items():
            seen, unseen = (
                f"{_figure(one['score'])} on {one['queries']:,}" for one in kinds.values()
            )
            notes.append(
                f"{TITLES[split].capitalize()}: {seen} queries with a match seen in training, "
                f"{unseen} others."
            )
        if blend["marks"]:
            notes.append(f"The blend draws on members that are {' or '.join(blend['marks'])}.")
    print(printable("\n".join([*notes, *scores["notes"]])))


def print_history(entries: Sequence[Mapping[str, Any]]) -> None:
    rows = [
        [
            f"{number} {Path(entry['file']).name}",
            entry["written"][:16].replace("T", " "),
            entry["metric"],
            *(_figure(entry[key]) for key in ("cv", "valid", "leaderboard")),
        ]
        for number, entry in enumerate(entries, start=1)
    ]
    print_table(["submission", "written (UTC)", "metric", "cv", "valid", "leaderboard"], rows)


def _figure(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.4f}"


def _with_interval(line: Mapping[str, Any], split: str, sign: str = "") -> str:
    low, high = line.get(f"{split}_interval", (None, None))
    interval = "" if low is None or high is None else f" [{low:{sign}.3f}, {high:{sign}.3f}]"
    return _figure(line[split], sign) + interval


def print_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for number, title in enumerate(titles):
        table.add_column(Text(title), justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
