"""The contract of a competition's own format: its writer, its text files and its scorer."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import pandas as pd

from ..io.table import Convention, Table
from ..runtime.arrays import Bools, Strings
from ..scoring.metrics.metric import Truth
from ..scoring.tasks.task import Task
from .predicted import Predicted


class ScoredLines(NamedTuple):
    """A file with both a score and a decision in each line."""

    keys: list[str]
    """The columns that identify a row."""
    score: str
    """The column of scores."""
    is_positive: Bools


class OfficialFormat(ABC):
    convention: ClassVar[Convention]
    extra_metrics: ClassVar[tuple[str, ...]] = ()
    """Metrics that `score` lists for this format only."""

    @abstractmethod
    def columns(
        self, task: Task, rows: pd.DataFrame, scores: list[str], labels: list[str]
    ) -> list[list[str]]:
        """Those of the submission, which is tab-separated and has no header."""

    @abstractmethod
    def gold_roles(self, table: Table) -> dict[str, str] | None:
        """If `table` is a gold file in this format's text form: for each role, the column."""

    @abstractmethod
    def score(
        self, gold: Table, labels: Strings, truth: Truth, predicted: Predicted
    ) -> dict[str, float] | None:
        """The official scorer's figures, or None if it does not take such predictions."""

    def header_for(self, rows: list[list[str]]) -> tuple[str, ...] | None:
        """Names for the columns, if these lines, split at white space, are in this format."""
        return None

    def scored_lines(self, table: Table) -> ScoredLines | None:
        """For a file of predictions in this format, if it cannot be read as any other table."""
        return None
