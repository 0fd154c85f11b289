"""The text files and the official scorers of SemEval Task 3."""

import numpy as np
import pandas as pd

from ..dataset.form import key_cells
from ..io.cells import is_number
from ..io.semeval import SEMEVAL_2015, SEMEVAL_2016
from ..io.table import Table
from ..runtime.arrays import Strings
from ..scoring.metrics.classification import accuracy, f1, precision_recall_f1
from ..scoring.metrics.metric import Truth
from ..scoring.metrics.semeval import SEMEVAL_MAP, semeval_scores
from ..scoring.tasks.binary import Binary
from ..scoring.tasks.multiclass import Multiclass
from ..scoring.tasks.task import Task
from .official import OfficialFormat, ScoredLines
from .predicted import Predicted

_COARSE = ("Bad", "Potential", "Good")
_COLUMNS_2016 = ("thread", "id", "rank", "score", "label")
"""Of the predictions, and of the gold .relevancy files."""


class SemEval2015(OfficialFormat):
    """A comment's id and its label."""

    convention = SEMEVAL_2015
    extra_metrics = (SEMEVAL_MAP.name,)

    def columns(
        self, task: Task, rows: pd.DataFrame, scores: list[str], labels: list[str]
    ) -> list[list[str]]:
        kept = self.convention.labels if task.column_per_class else ()
        spelled = {label: label for label in kept} | {_positive(task): "Good"}
        return [key_cells(rows, "id"), [spelled.get(label, "Bad") for label in labels]]

    def gold_roles(self, table: Table) -> dict[str, str] | None:
        if table.header is not None or len(table.columns) != 2 or "2" not in table.columns:
            return None
        labels = set(table["2"])
        is_gold = "Good" in labels and labels <= set(self.convention.labels)
        return {"label": "2", "id": "1"} if is_gold else None

    def score(
        self, gold: Table, labels: Strings, truth: Truth, predicted: Predicted
    ) -> dict[str, float] | None:
        """Macro-F1 of three classes, and Good against the rest on GENERAL questions."""
        if predicted.labels is None:
            return None
        task = Multiclass(_COARSE, positive=_COARSE.index("Good"))
        targets, decisions = (
            task.encode([label if label in _COARSE else "Bad" for label in fine])
            for fine in (labels, predicted.labels)
        )
        coarse = Truth(task, targets)
        f1s = [precision_recall_f1(coarse, decisions, label)[2] for label in range(task.width)]
        scores = {"macro-f1": float(np.mean(f1s))}
        if "type" in gold.columns and (general := gold["type"] == "GENERAL").any():
            binary = Truth(Binary(), task.relevance(targets)[general])
            good = task.relevance(decisions)[general]
            scores |= {"f1": f1(binary, good), "accuracy": accuracy(binary, good)}
        return scores


class SemEval2016(OfficialFormat):
    """A thread, a comment, a rank that is not read, a score, and true or false. Also for 2017."""

    convention = SEMEVAL_2016
    extra_metrics = (SEMEVAL_MAP.name,)

    def columns(
        self, task: Task, rows: pd.DataFrame, scores: list[str], labels: list[str]
    ) -> list[list[str]]:
        good = _positive(task)
        said = ["true" if label == good else "false" for label in labels]
        threads = key_cells(rows, "thread", "group")
        return [threads, key_cells(rows, "id"), ["0"] * len(rows), scores, said]

    def gold_roles(self, table: Table) -> dict[str, str] | None:
        is_gold = tuple(table.columns) == _COLUMNS_2016
        return {"label": "label", "id": "id", "group": "thread"} if is_gold else None

    def score(
        self, gold: Table, labels: Strings, truth: Truth, predicted: Predicted
    ) -> dict[str, float] | None:
        if predicted.decisions is None:
            return None
        return semeval_scores(truth, predicted.predictions, predicted.decisions)

    def header_for(self, rows: list[list[str]]) -> tuple[str, ...] | None:
        fits = all(
            len(row) == len(_COLUMNS_2016) and row[-1] in ("true", "false") and is_number(row[2])
            for row in rows
        )
        return _COLUMNS_2016 if fits else None

    def scored_lines(self, table: Table) -> ScoredLines | None:
        if tuple(table.columns) != _COLUMNS_2016:
            return None
        return ScoredLines(["thread", "id"], "score", table["label"] == "true")


def _positive(task: Task) -> str:
    assert task.positive is not None
    return task.classes[task.positive]
