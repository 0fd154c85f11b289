"""The contract of a shape. Training, bundles and `score` all go through it.

A shape holds no state. What it learns of the files goes into the `Reading`, which a bundle keeps.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.form import KEY, OPTION, SubmissionForm
from ..dataset.reading import Reading
from ..dataset.records import Lookups
from ..folds.schemes import Folds
from ..io.table import Table, strings
from ..readers.input_tables import InputFiles
from ..readers.records.joining import TEXT, with_records
from ..runtime.arrays import Floats
from ..runtime.errors import UserError
from ..scoring.metrics.metric import Metric
from ..scoring.tasks.task import Task
from ..settings.sections import Settings
from ..submission.reading_back import read_submission
from ..submission.rendering import render_scores, render_submission
from ..submission.scored_files import ScoredFiles


class Answers(NamedTuple):
    """One for each row of the user's file, which may have become several pairs."""

    rows: pd.DataFrame
    """For each, one of its pairs, whose cells identify it."""
    values: Floats
    """(answers, titles)."""


class Shape(ABC):
    """Only `read` must be written. All else works as it does for pairs that the files give."""

    name: ClassVar[str]
    """`--task NAME` asks for it, and a bundle stores it."""
    counted: ClassVar[str] = "Rows"
    """What `sizes` counts, for messages."""
    source: ClassVar[str | None] = None
    """The stage that finds its pairs, where the files do not give them."""
    fold_scheme: ClassVar[tuple[str, str] | None] = None
    """With its reason. It holds where the rows have no groups, and the user names no other."""
    has_lone_pairs: ClassVar[bool] = True
    """Whether a pair means anything without the others of its group."""
    looks_up_records: ClassVar[bool] = True
    """Whether new rows refer to the tables of training, which a bundle then needs."""

    # Training

    def recognises(self, files: InputFiles) -> bool:
        """Whether the files are of this shape, though `--task` does not say so."""
        return False

    @abstractmethod
    def read(self, files: InputFiles, metric: str | None) -> Dataset:
        """`metric` is the user's, if there is one."""

    def metric_name(self, settings: Settings, dataset: Dataset) -> str:
        """Of the one that the members and the blend are scored by."""
        return settings.metric or dataset.metric

    def check(self, settings: Settings, metric: Metric) -> None:  # noqa: B027 - most take all
        """Raise a UserError for settings that this shape cannot honour."""

    def with_valid_in_train(self, dataset: Dataset) -> Dataset:
        """For `--train-on-valid`, if that must happen before the pairs are found."""
        return dataset

    def own_folds(self, dataset: Dataset, count: int, seed: int) -> Folds | None:
        """Of what `sizes` counts, if the pairs cannot be found without them."""
        return None

    def sizes(self, dataset: Dataset) -> dict[str, int]:
        """By split, the pairs or, if it has no lone ones, their groups."""
        if self.has_lone_pairs or not dataset.schema.grouped:
            return {name: len(rows) for name, rows in dataset.splits.items()}
        return {name: rows["group"].nunique() for name, rows in dataset.splits.items()}

    def describe_task(self, dataset: Dataset) -> str:
        task, parts = dataset.task, [dataset.task.describe()]
        if task.classes and not task.has_classes:
            parts.append(", ".join(f"{grade} = {n}" for n, grade in enumerate(task.classes)))
        if task.positive is not None and not self.has_own_answers(dataset.form, task):
            parts.append(f"positive class {task.classes[task.positive]}")
        if dataset.schema.grouped:
            parts.append(f"{dataset.train['group'].nunique():,} groups in train")
        return ", ".join([*parts, "symmetric" if task.symmetric else "not symmetric"])

    def describe(self, dataset: Dataset) -> list[str]:
        """What was understood, in a few short lines."""
        sizes = self.sizes(dataset)
        counts = ", ".join(f"{size:,} {name}" for name, size in sizes.items())
        submission = dataset.describe_submission()
        if self.has_own_answers(dataset.form, dataset.task):
            submission = f"Submission: {dataset.form.describe()}."
        return [
            f"{self.counted}: {counts} ({dataset.file_format}; {dataset.language}).",
            *dataset.describe_columns(),
            f"Task: {self.describe_task(dataset)}.",
            *([submission] if "test" in sizes else []),
        ]

    def first_rows(self, dataset: Dataset, count: int) -> pd.DataFrame:
        """As they were understood, for `check --show`."""
        ours = [name for name in dataset.train.columns if name == OPTION or name.startswith(KEY)]
        return dataset.train.head(count).drop(columns=["missed", "fold"] if self.source else ours)

    def inferred_settings(self, dataset: Dataset) -> dict[str, Any]:
        """The `[data]` settings that `pairstack init` spells out."""
        roles = ("left", "right", "choice", "label")
        return {r: n for r in roles if (n := dataset.columns.get(r)) and n not in TEXT.values()}

    # New rows, for a bundle

    def unfolded(self, table: Table, reading: Reading) -> Table:
        """A piece of a new file, before its columns are matched with those of training."""
        return table

    def own_columns(self, reading: Reading) -> Sequence[str]:
        """The columns that a new row must have, in order, if they are not a pair's two sides.

        A file that lacks one is refused before `new_pairs` sees it.
        """
        return ()

    def fewest_cells(self, reading: Reading) -> int:
        """How many of the `own_columns` a tuple must fill. The rest are then empty."""
        return len(self.own_columns(reading))

    def as_frame(self, rows: Sequence[Any], reading: Reading) -> pd.DataFrame:
        """For `Bundle.predict`, tuples of the `own_columns` as a table."""
        columns, fewest = list(self.own_columns(reading)), self.fewest_cells(reading)
        for row in rows:
            if not isinstance(row, tuple | list | np.ndarray) or not (
                fewest <= len(row) <= len(columns)
            ):
                raise not_a_row(columns, row)
        return pd.DataFrame([dict(zip(columns, r, strict=False)) for r in rows], columns=columns)

    def new_pairs(
        self, table: Table, reading: Reading, tables: Lookups, *, start: int, id_column: str | None
    ) -> Table:
        """A piece of a new file as pairs. `start` is the number of its first row."""
        return with_records(table, reading.records, tables) if reading.records else table

    def key_cells(
        self, pairs: Table, form: SubmissionForm, reading: Reading
    ) -> dict[str, np.ndarray] | None:
        """What new pairs must carry to be written in `form`, if more than their ids."""
        return None

    # The answer

    def classes(self, form: SubmissionForm, task: Task, reading: Reading) -> tuple[str, ...]:
        """What `Bundle.classes` holds."""
        is_titled = task.has_targets or self.has_own_answers(form, task)
        return self.titles(form, task) if is_titled else task.classes

    def titles(self, form: SubmissionForm, task: Task) -> tuple[str, ...]:
        """Of the numbers of one answer."""
        return task.titles

    def has_own_answers(self, form: SubmissionForm, task: Task) -> bool:
        """Whether an answer is other than one pair's prediction. It follows from `titles`."""
        return self.titles(form, task) != task.titles

    def answers(
        self, form: SubmissionForm, task: Task, rows: pd.DataFrame, predictions: Floats
    ) -> Answers:
        """The pairs' predictions as numbers for the user's rows."""
        return Answers(rows, predictions)

    def decide(
        self,
        form: SubmissionForm,
        task: Task,
        reading: Reading,
        values: Floats,
        decide_pairs: Callable[[Floats], Floats],
    ) -> list[str]:
        """For `Bundle.decide`, a label for each row of `Answers.values`.

        If the task picks one, it is the best of the `classes`. Where an answer holds the scores of
        several pairs, it is the classes that pass the threshold, joined by spaces.
        """
        classes = strings(self.classes(form, task, reading))
        if task.picks_one:
            return list(classes[values.argmax(axis=1)])
        if not self.has_own_answers(form, task):
            return task.spell(decide_pairs(values))
        if not task.has_threshold:
            raise UserError(f"A bundle of {self.name} has no labels, so its scores are the answer.")
        passed = decide_pairs(values.reshape(-1, 1)).reshape(values.shape) == 1
        return [" ".join(classes[own]) for own in passed]

    def write_answers(
        self,
        form: SubmissionForm,
        task: Task,
        rows: pd.DataFrame,
        predictions: Floats,
        decisions: Floats | None,
        *,
        top_k: int | None = None,
        header: bool = True,
    ) -> bytes:
        """The submission, or a part of it. `decisions` are None where the metric wants numbers."""
        return render_submission(
            form, task, rows, predictions, decisions, top_k=top_k, header=header
        )

    def write_scores(
        self,
        form: SubmissionForm,
        task: Task,
        rows: pd.DataFrame,
        predictions: Floats,
        *,
        header: bool = True,
    ) -> bytes:
        """The numbers of `answers`, as a CSV file."""
        answers, titles = self.answers(form, task, rows, predictions), self.titles(form, task)
        return render_scores(form, task, *answers, titles=titles, header=header)

    def read_answers(
        self, form: SubmissionForm, task: Task, rows: pd.DataFrame, answers: Table
    ) -> Floats:
        """The inverse of `write_answers`, for `--import`. Each pair has its row in `answers`."""
        return read_submission(form, task, rows, answers)

    def score(self, files: ScoredFiles) -> dict[str, float] | None:
        """For `pairstack score`, by metric. None if the files are not of this shape."""
        return None


def not_a_row(columns: Sequence[str], item: object) -> UserError:
    return UserError(
        f"predict takes a list of ({', '.join(columns)}), but one item is {repr(item)[:80]}."
    )
