"""What a competition's submission file looks like."""

from typing import Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

KEY = "key:"
"""Test rows carry the cells that identify them in a submission as columns `key:HEADER`."""
PLACE = "place"
"""The column of test rows that holds their place in the sample submission."""
OPTION = "option"
"""The column of test rows that holds which of its question's options a row is, from 0."""


class SubmissionForm(BaseModel):
    """Small and free of ids, so that it can be stored with a model and used for other rows."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: str = "table"
    """Either "table", "top-k", "choice", or a key in the table of official formats."""
    title: str = Field(default="", exclude=True)
    """Whose official format it is, for messages. It is not stored."""
    header: tuple[str, ...] = ("id", "prediction")
    outputs: tuple[str, ...] = ("prediction",)
    """The columns of `header` that hold predictions: one, or one per class in the task's order."""
    zeros: tuple[str, ...] = ()
    """The columns of classes that no training row has."""
    copied: bool = False
    """Whether a sample dictates the columns. Ours widen to one per class for probabilities."""
    has_header: bool = True
    delimiter: str = ","
    file_format: Literal["delimited", "jsonl", "json", "trec"] = "delimited"
    unquoted: tuple[str, ...] = ()
    """The columns that a JSON sample writes as numbers."""
    labels: tuple[str, ...] | None = None
    """How the sample spells the classes, if not as the training file does. Of a choice, the
    options."""
    complement: bool = False
    """Whether numbers are for the label 1, as leaderboards read them, though 0 is positive."""
    top_k: int | None = None
    decided: bool = False
    """Whether a top-k form lists just the rows that are judged to match."""
    by_text: bool = False
    """Whether a choice is written as its option's text."""
    suffix: str = ".csv"

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(name for name in self.header if name not in (*self.outputs, *self.zeros))

    @property
    def id_columns(self) -> tuple[str, ...]:
        """Those that hold ids, or lists of them."""
        return self.header if self.has_lists else self.keys

    @property
    def is_plain(self) -> bool:
        """Whether it has a row for each pair, under our own rules."""
        return self.kind == "table"

    @property
    def has_lists(self) -> bool:
        """Whether it has a row for each group, with a list of ids."""
        return self.kind == "top-k"

    @property
    def contents(self) -> str | None:
        """What it holds whatever the metric, for a warning."""
        if self.has_lists:
            return "THE MATCHES" if self.decided else "RANKED LISTS"
        return "OPTIONS" if self.kind == "choice" and len(self.outputs) == 1 else None

    @property
    def needs_decisions(self) -> bool:
        """Whether the file holds labels whatever the metric, as those of official formats do."""
        return self.kind not in ("table", "top-k", "choice")

    def describe(self) -> str:
        if self.needs_decisions:
            return f"the official format of {self.title or self.kind}"
        columns = ", ".join(self.header) if self.has_header else "no header"
        lists = "each group's matches" if self.decided else "each group's best ids"
        what = lists if self.has_lists else "a row for each test row"
        if self.kind == "choice":
            best = f"best {self.top_k} options" if (self.top_k or 1) > 1 else "best option"
            what = f"each question's {'probabilities' if len(self.outputs) > 1 else best}"
        return f"{what} ({columns})"


def key_cells(rows: pd.DataFrame, name: str, otherwise: str = "id") -> list[str]:
    """What the test rows put in the submission's column `name`."""
    return rows[KEY + name if KEY + name in rows else otherwise].tolist()
