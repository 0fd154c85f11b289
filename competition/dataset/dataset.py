"""What reading a competition's files yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from ..runtime.arrays import Ints
from ..scoring.tasks.task import Task
from .entities import EntityTables
from .form import SubmissionForm
from .reading import Reading
from .records import Lookups
from .retrieval import Candidates, Retrieval, candidate_rows
from .schema import Schema

ENGLISH = ("English", "English keywords")
TRAINING_ONLY, PSEUDO_LABELS = OUTSIDE = ("train_only", "pseudo_labels")
"""The splits that are only learnt from, named as their settings are."""
_COLUMNS_SHOWN = 8


def is_labelled(split: str) -> bool:
    return split not in ("test", PSEUDO_LABELS)


@dataclass(frozen=True)
class Dataset:
    """The rows of each split, under our own column names, each with an index from 0.

    | column | type | |
    | --- | --- | --- |
    | `id` | str | always; unique within a split |
    | `left`, `right` | str | always; never missing, but may be empty |
    | `label` | str | train and valid, never test; spelled as in `task.classes` |
    | `the share of CLASS` | float64 | soft labels, of which `label` is the likeliest class |
    | `body`, `left_chars`, `right_chars` | str | the last two hold anonymised character ids |
    | `group`, `author`, `asker` | str | a group's name is unique within a split; "" is nobody |
    | `position` | float64 | a real place in the group, NaN where unknown |
    | `fold`, `weight` | str, float64 | train only |
    | `scored` | bool | train and valid: the rows that reported scores count, if not all |
    | `extra:NAME` | float64 or str | the user's own columns |
    | `left:KIND:NAME`, `right:KIND:NAME` | str | the fields of records; "" is missing |
    | `grade`, `missed` | float64, str | retrieval: a group's first row lists the grades not found |
    | `query`, `count`, `hidden`, `unjudged` | | retrieval: see `Completion` |
    | `option` | int | which of its question's options a row is |
    | `key:NAME` | str | a row's cells in the submission; in labelled rows, unless its id or group |
    | `place` | int | test only: its place there |

    The fields, metadata and extra columns are in every split or in none. Where one label stands
    against the rest, the other rows keep their own labels.
    """

    train: pd.DataFrame
    valid: pd.DataFrame | None
    test: pd.DataFrame | None
    task: Task
    metric: str
    """The metric to use when the settings name none."""
    anonymised: bool = False
    """Whether the texts are token ids, to be split at spaces only."""
    columns: dict[str, Any] = field(default_factory=dict)
    """For each of our names, the file's column; for `extra`, a list of them."""
    unused: tuple[str, ...] = ()
    """The training file's other columns."""
    why_unused: dict[str, str] = field(default_factory=dict)
    giveaways: dict[str, str] = field(default_factory=dict)
    """The columns that give the answer away and are left out, each with the reason."""
    language: str = "unknown"
    file_format: str = "DataFrame"
    form: SubmissionForm = field(default_factory=SubmissionForm)
    reading: Reading = field(default_factory=Reading)
    tables: Lookups = field(default_factory=dict)
    """For each side whose records are looked up by id, the whole table."""
    retrieval: Retrieval | None = None
    """If given, the rows are candidates or, until those are found, the known matches."""
    entities: EntityTables | None = None
    """If given, the rows are pairs of its records with guessed labels or, at first, none."""
    notes: tuple[str, ...] = ()
    """What else was concluded about the files."""
    no_score: str | None = None
    """Why the labels give no score that would hold on the rows to predict, and what would."""
    places: Mapping[str, Ints] = field(default_factory=dict)
    """By split, each row's line in its file, from 0. None are given where a line makes several."""
    outside: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The rows of those `OUTSIDE` splits that were given."""

    def with_known_matches(self) -> "Dataset":
        assert self.retrieval is not None
        queries, corpus = self.retrieval.queries["train"], self.retrieval.corpus
        assert queries.matches is not None
        known = Candidates(queries.matches.queries, queries.matches.documents)
        return replace(self, train=candidate_rows(queries, corpus, known, self.form))

    def with_candidates(self, found: Mapping[str, Candidates]) -> "Dataset":
        assert self.retrieval is not None
        queries, corpus = self.retrieval.queries, self.retrieval.corpus
        rows = {s: candidate_rows(queries[s], corpus, own, self.form) for s, own in found.items()}
        reading = self.reading.model_copy(
            update={"extra": dict.fromkeys(found["train"].signals, True)}
        )
        return replace(
            self,
            train=rows["train"],
            valid=rows.get("valid"),
            test=rows.get("test"),
            reading=reading,
        )

    @property
    def schema(self) -> Schema:
        """Of the training rows."""
        return Schema.of(self.train)

    @property
    def is_english(self) -> bool:
        return self.language in ENGLISH

    @property
    def splits(self) -> dict[str, pd.DataFrame]:
        given = {"train": self.train, "valid": self.valid, "test": self.test}
        return {name: rows for name, rows in given.items() if rows is not None}

    def describe_columns(self) -> list[str]:
        columns = ", ".join(
            f"{role} = {_joined(name) if isinstance(name, list) else name}"
            for role, name in self.columns.items()
        )
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.why_unused.items():
            by_reason.setdefault(reason, []).append(name)
        reasons = "; ".join(f"{', '.join(names)} ({why})" for why, names in by_reason.items())
        unused = f" Not used: {reasons}." if reasons else ""
        fields = [self.reading.records.describe()] if self.reading.records else []
        return [f"Columns: {columns}.{unused}", *fields, *self.notes]

    def describe_submission(self) -> str:
        numbers = ""
        if self.task.has_threshold and self.form.is_plain and len(self.form.outputs) == 1:
            label = self.task.classes[0 if self.form.complement else 1]
            numbers = f"; any numbers are scores for the label {label}"
        return f"Submission: {self.form.describe()}{numbers}."


def _joined(names: list[str]) -> str:
    more = len(names) - _COLUMNS_SHOWN
    return " + ".join(names if more < 2 else [*names[:_COLUMNS_SHOWN], f"{more} more"])
