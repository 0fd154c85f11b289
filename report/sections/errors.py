"""The worst errors, as the data of a table to sort, search and download."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...competition.runtime.arrays import Ints
from ..blocks import Block, Remark, Widget
from ..data import ReportData
from ..figures import numbers
from ..mistakes import Mistakes, find_mistakes
from ..text import shortened

_LONGEST_TEXT, _LONGEST_NEIGHBOUR, _NEIGHBOURS = 2000, 300, 10


def errors(evidence: ReportData) -> Iterator[Block]:
    found = [find_mistakes(evidence, sheet) for sheet in evidence.sheets]
    if not any(mistakes.count for mistakes in found):
        yield Remark("The blend gets no row wrong. `pairstack check` looks for leaks.")
        return
    task, columns = evidence.task, evidence.competition.dataset.columns
    score = "the predicted value"
    if task.has_classes:
        wanted = task.kind == "binary" or evidence.ranks
        score = "the probability of " + (
            f"the label {task.classes[task.positive]}"
            if wanted and task.positive is not None
            else "the true label"
        )
    wrong = "A row is wrong if a better or a worse one deserves its place. " * evidence.ranks
    yield Widget(
        "errors",
        f"{wrong}A model's score is {score}. The rows that "
        "all members miss with confidence are often mislabelled. Click a row to see all of it.",
        {
            "name": evidence.competition.settings.name,
            "titles": {side: _title(columns.get(side), side) for side in ("left", "body", "right")},
            "members": list(evidence.colours),
            "sheets": [_sheet(evidence, mistakes) for mistakes in found],
        },
    )


def _title(column: object, side: str) -> str:
    return column if isinstance(column, str) and not column.isdigit() else side


def _sheet(evidence: ReportData, mistakes: Mistakes) -> dict[str, Any]:
    sheet, worst = mistakes.sheet, mistakes.worst
    groups, table = sheet.key.truth.groups, sheet.split.rows.iloc[sheet.rows[worst]]
    blend = _scores(evidence, mistakes, None, worst)
    members = [_scores(evidence, mistakes, name, worst) for name in evidence.colours]
    rows, threads = [], {}
    for place, (row, cells) in enumerate(
        zip(worst.tolist(), table.to_dict("records"), strict=True)
    ):
        entry = {
            side: shortened(cells.get(side, ""), _LONGEST_TEXT)
            for side in ("left", "body", "right")
        }
        rows.append(
            entry
            | {
                "id": cells["id"],
                "label": cells["label"],
                "kind": mistakes.kinds[place],
                "verdict": mistakes.verdicts[place],
                "miss": numbers([mistakes.misses[row]])[0],
                "blend": blend[place],
                "members": [scores[place] for scores in members],
            }
        )
        if groups is not None and mistakes.ranks is not None:
            group = int(groups[row])
            if group not in threads:
                threads[group] = _thread(evidence, mistakes, np.flatnonzero(groups == group))
            rows[-1] |= {"thread": group, "group": cells["group"], "rank": int(mistakes.ranks[row])}
    return {
        "title": sheet.title,
        "size": len(sheet),
        "wrong": mistakes.count,
        "rows": rows,
        "threads": threads,
    }


def _thread(evidence: ReportData, mistakes: Mistakes, rows: Ints) -> dict[str, Any]:
    """The top of a group, in the blend's order."""
    assert mistakes.ranks is not None
    sheet, top = mistakes.sheet, rows[np.argsort(mistakes.ranks[rows])[:_NEIGHBOURS]]
    table = sheet.split.rows.iloc[sheet.rows[top]]
    texts = [shortened(text, _LONGEST_NEIGHBOUR) for text in table["right"]]
    answers = zip(table["label"], _scores(evidence, mistakes, None, top), texts, strict=True)
    return {"size": len(rows), "top": list(answers)}


def _scores(evidence: ReportData, mistakes: Mistakes, member: str | None, rows: Ints) -> list[Any]:
    sheet, task = mistakes.sheet, evidence.task
    outputs = sheet.blend if member is None else sheet.members.get(member)
    if outputs is None:
        return [None] * len(rows)
    if task.width == 1 or evidence.ranks:
        return numbers(task.score(outputs.predictions[rows]))
    return numbers(outputs.predictions[rows, sheet.key.truth.targets[rows].astype(np.int64)])
