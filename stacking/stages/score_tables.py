"""Scores as tables and notes, for a terminal or a notebook."""

from collections.abc import Mapping
from typing import Any

from ...competition.runtime.progress import duration
from .scoreboard import TITLES, caveats, skipped_notes

Table = tuple[list[str], list[list[str]]]
"""Titles and rows."""

_SECOND_PASS = {
    "known_matches": "each record's known matches",
    "collective": "the file's other rows",
    "one_to_one": "one-to-one decoding",
}


def tables_and_notes(scores: Mapping[str, Any]) -> tuple[list[Table], list[str]]:
    if "summary" in scores:
        return [], list(scores["summary"])
    if "no_score" in scores:
        return [], [scores["no_score"], *scores["notes"]]
    members, blend, folds = scores["members"], scores.get("blend"), scores["folds"]["count"]
    lines = [*members.items(), *([("blend", blend)] if blend else [])]
    splits = ["cv", *(["valid"] if any(line["valid"] is not None for _, line in lines) else [])]
    rows = [
        [
            name + "".join(f" ({mark})" for mark in line["marks"] if line is not blend),
            *(with_interval(line, split) for split in splits),
            "" if line is blend else f"{line['folds']}/{folds}",
            duration(line["seconds"]) if line.get("seconds") else "",
        ]
        for name, line in lines
    ]
    tables = [([scores["metric"], *(TITLES[split] for split in splits), "folds", "time"], rows)]
    if by_target := (blend or {}).get("by_target"):
        rows = [[t, *(figure(own[t]) for own in by_target.values())] for t in by_target["cv"]]
        tables.append((["the blend, by target", *map(TITLES.__getitem__, by_target)], rows))
    notes = [
        "In brackets: 95% intervals.",
        *caveats(scores),
        *skipped_notes(scores, [scores["metric"]]),
    ]
    if blend:
        gain = blend["against_best_member"]
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in blend["weights"].items())
        gains = [
            f"{TITLES[s]} {with_interval(gain, s, '+')}" for s in splits if gain[s] is not None
        ]
        notes += [
            f"Blend: {blend['method']} ({weights}).",
            f"Blend minus {gain['member']}: {', '.join(gains)}.",
        ]
        if gain.get("calibrated"):
            notes.append("For that difference the member is calibrated, as the blend is.")
        if change := blend.get("postprocess"):
            figures = with_interval(change, "cv", "+")
            notes.append(f"With --postprocess minus without: {TITLES['cv']} {figures}.")
        if used := [
            what for key, what in _SECOND_PASS.items() if blend.get("second_pass", {}).get(key)
        ]:
            notes.append(f"Second pass: {', '.join(used)}.")
        for split, kinds in blend.get("by_queries", {}).items():
            seen, unseen = (
                f"{figure(one['score'])} on {one['queries']:,}" for one in kinds.values()
            )
            notes.append(
                f"{TITLES[split].capitalize()}: {seen} queries with a match seen in training, "
                f"{unseen} others."
            )
        if blend["marks"]:
            notes.append(f"The blend draws on members that are {' or '.join(blend['marks'])}.")
    return tables, [*notes, *scores["notes"]]


def figure(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.4f}"


def with_interval(line: Mapping[str, Any], split: str, sign: str = "") -> str:
    low, high = line.get(f"{split}_interval", (None, None))
    interval = "" if low is None or high is None else f" [{low:{sign}.3f}, {high:{sign}.3f}]"
    return figure(line[split], sign) + interval
