"""What is guessed about a task where the user does not say: its symmetry and its metric."""

import re
from collections.abc import Mapping

import pandas as pd

from ...dataset.form import SubmissionForm
from ...scoring.tasks.task import Task
from ..formats import names
from ..formats.cells import number
from .labels import MOST_GRADES, Wanted

_INFERENCE = re.compile("entail|contradict|neutral", re.IGNORECASE)


def is_symmetric(task: Task, rows: pd.DataFrame, columns: Mapping[str, str]) -> bool:
    """Both texts are of one kind, by name and by length, and the label is no inference."""
    if task.kind == "multiclass" or "group" in rows or "body" in rows:
        return False
    if _INFERENCE.search(" ".join([*task.classes, columns["label"]])):
        return False
    left, right = columns["left"], columns["right"]
    if not names.side(left) and (left in names.QUESTION or right in names.ANSWER):
        return False
    lengths = [float(rows[side].str.len().mean()) for side in ("left", "right")]
    return min(lengths) >= 0.75 * max(lengths)


def guess_metric(
    task: Task, rows: pd.DataFrame, left: str, form: SubmissionForm, wants: Wanted | None
) -> str:
    """`left` is that text's column: a question2 is compared with its question1, not ranked."""
    if form.needs_decisions and task.positive is not None:
        return "f1" if form.kind == "semeval2015" else "semeval-map"
    if form.kind == "top-k":
        return ("ndcg" if task.positive is None else "map") + (
            f"@{form.top_k}" if form.top_k else ""
        )
    if task.kind == "regression":
        values = [number(label) for label in rows["label"].unique()[: MOST_GRADES + 1]]
        grades = len(values) <= MOST_GRADES and all(value.is_integer() for value in values)
        return "qwk" if grades and wants != "numbers" else "pearson"
    if wants == "numbers":
        return "logloss"
    if task.positive is None:
        return "accuracy"
    if "group" in rows and wants != "labels" and not names.side(left):
        return "map"
    rare = (rows["label"] == task.classes[task.positive]).mean() < 0.25
    return "f1" if rare and task.kind == "binary" else "accuracy"
