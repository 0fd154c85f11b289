"""The worst errors, as the data of a table to sort, search and download."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ...competition.dataset.dataset import Dataset
from ...competition.dataset.schema import SIDES
from ...competition.runtime.arrays import Ints
from ...competition.runtime.errors import UserError
from ..blocks import Block, Remark, Widget
from ..error_reasons import error_reasons
from ..mistakes import Mistakes, find_mistakes
from ..plots import numbers
from ..report_data import ReportData
from ..text import shortened

_LONGEST_TEXT, _LONGEST_NEIGHBOUR, _NEIGHBOURS = 2000, 300, 10


def errors(data: ReportData) -> Iterator[Block]:
    found = [find_mistakes(data, scored) for scored in data.splits]
    if not any(mistakes.count for mistakes in found):
        yield Remark("The blend gets no row wrong. `pairstack check` looks for leaks.")
        return
    task = data.task
    score = "the predicted value"
    if task.has_targets:
        score = "its mean over the targets, as is the label"
    if task.has_classes:
        wanted = task.has_threshold or data.ranks
        score = "the probability of " + (
            f"the label {task.classes[task.positive]}"
            if wanted and task.positive is not None
            else "the true label"
        )
    wrong = "A row is wrong if a better or a worse one deserves its place. " * data.ranks
    yield Widget(
        "errors",
        f"{wrong}A model's score is {score}. The rows that "
        "all members miss with confidence are often mislabelled. Click a row to see all of it "
        "and, where it says why, what each field or family added to its score.",
        {
            "name": data.competition.settings.name,
            "fields": list(_fields(data.competition.dataset).values()),
            "members": list(data.colours),
            "splits": [_split(data, mistakes) for mistakes in found],
        },
    )


def _fields(dataset: Dataset) -> dict[str, dict[str, str]]:
    """By column. The title is the file's name for the column, if it has one."""
    found = {}
    for side in SIDES:
        fields = list(dataset.schema.side(side))
        if layout := dataset.reading.records:
            for column, field in zip(
                layout.columns_of(side), layout.side(side).fields, strict=True
            ):
                found[column] = {
                    "side": side,
                    "title": f"{side} {field.source}",
                    "name": field.source,
                }
            del fields[0]
        for one in fields:
            name = dataset.columns.get(one.column)
            named = isinstance(name, str) and not name.isdigit()
            found[one.column] = {"side": side, "title": str(name) if named else one.name}
    return found


def _split(data: ReportData, mistakes: Mistakes) -> dict[str, Any]:
    scored, worst = mistakes.scored, mistakes.worst
    groups, table = scored.labels.truth.groups, scored.split.rows.iloc[scored.rows[worst]]
    blend = _scores(data, mistakes, None, worst)
    members = [_scores(data, mistakes, name, worst) for name in data.colours]
    reasons = _reasons(data, mistakes, blend) if scored.split is data.competition.train else {}
    fields, rows, tops = _fields(data.competition.dataset), [], {}
    for place, cells in enumerate(table.to_dict("records")):
        row = worst[place]
        entry = {
            "texts": [shortened(cells[column], _LONGEST_TEXT) for column in fields],
            "id": cells["id"],
            "label": _label(data, cells["label"]),
            "kind": mistakes.kinds[place],
            "verdict": mistakes.verdicts[place],
            "miss": numbers([mistakes.misses[row]])[0],
            "blend": blend[place],
            "members": [scores[place] for scores in members],
        }
        if groups is not None and mistakes.ranks is not None:
            group = int(groups[row])
            if group not in tops:
                tops[group] = _top(data, mistakes, np.flatnonzero(groups == group))
            entry |= {"group": cells["group"], "groupKey": group, "rank": int(mistakes.ranks[row])}
        rows.append(entry | ({"why": reasons[place]} if place in reasons else {}))
    return {
        "title": scored.title,
        "size": len(scored),
        "wrong": mistakes.count,
        "rows": rows,
        "groups": tops,
    }


def _reasons(data: ReportData, mistakes: Mistakes, blend: list[Any]) -> dict[int, Any]:
    scored, worst = mistakes.scored, mistakes.worst
    classes = scored.labels.truth.targets[worst] if data.task.column_per_class else None
    with suppress(UserError):  # the user's own family may refuse made-up rows
        own = None if classes is None else classes.astype(np.int64)
        return error_reasons(data, scored.rows[worst], blend, own)
    return {}


def _label(data: ReportData, label: str) -> str:
    task = data.task
    return f"{task.score(task.encode([label]))[0]:.3g}" if task.has_targets else label


def _top(data: ReportData, mistakes: Mistakes, rows: Ints) -> dict[str, Any]:
    """The top of a group, in the blend's order."""
    assert mistakes.ranks is not None
    scored, top = mistakes.scored, rows[np.argsort(mistakes.ranks[rows])[:_NEIGHBOURS]]
    table = scored.split.rows.iloc[scored.rows[top]]
    texts = [
        shortened(text, _LONGEST_NEIGHBOUR) for text in scored.split.schema.text(table, "right")
    ]
    answers = zip(table["label"], _scores(data, mistakes, None, top), texts, strict=True)
    return {"size": len(rows), "top": list(answers)}


def _scores(data: ReportData, mistakes: Mistakes, member: str | None, rows: Ints) -> list[Any]:
    scored, task = mistakes.scored, data.task
    outputs = scored.blend if member is None else scored.members.get(member)
    if outputs is None:
        return [None] * len(rows)
    if not task.column_per_class or data.ranks:
        return numbers(task.score(outputs.predictions[rows]))
    return numbers(outputs.predictions[rows, scored.labels.truth.targets[rows].astype(np.int64)])
