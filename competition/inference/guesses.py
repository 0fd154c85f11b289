"""What is guessed about a task where the user does not say: its symmetry and its metric."""

import re
from collections.abc import Mapping

import pandas as pd

from ..dataset.schema import Schema
from ..io import names
from ..scoring.tasks.task import Task
from .sample import SubmissionPlan

_INFERENCE = re.compile("entail|contradict|neutral", re.IGNORECASE)


def is_symmetric(task: Task, rows: pd.DataFrame, columns: Mapping[str, str]) -> bool:
    """Both texts are of one kind, by name and by length, and the label is no inference."""
    schema = Schema.of(rows)
    if task.column_per_class or schema.grouped or len(schema.left) != len(schema.right):
        return False
    if _INFERENCE.search(" ".join([*task.classes, columns["label"]])):
        return False
    left, right = columns["left"], columns["right"]
    if not names.side(left) and (left in names.QUESTION or right in names.ANSWER):
        return False
    lengths = [float(rows[side].str.len().mean()) for side in ("left", "right")]
    return min(lengths) >= 0.75 * max(lengths)


def guess_metric(task: Task, rows: pd.DataFrame, left: str, plan: SubmissionPlan) -> str:
    """`left` is that text's column: a question2 is compared with its question1, not ranked."""
    if plan.metric is not None and task.positive is not None:
        return plan.metric
    if plan.form.has_lists:
        return task.top_k_metric(plan.form.top_k)
    ranked = "group" in rows and not names.side(left)
    return task.default_metric(rows["label"].tolist(), ranked=ranked, submitted=plan.wants)
