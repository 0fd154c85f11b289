"""The `[data]` section of the settings: where the files are and how to read them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

NONE = "none"
"""Given in place of a column, this turns off the search for one."""


class DataSettings(BaseModel):
    """What is left as None is worked out from the files.

    A column is given by its name, in any case, or by its number, counted from 1.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    train: list[Path] = Field(default_factory=list, description="A file of labelled rows.")
    valid: Path | None = Field(default=None, description="Labelled rows that are only scored.")
    test: Path | None = Field(default=None, description="The rows to predict.")
    train_only: list[Path] = Field(
        default_factory=list, description="Rows that every fold learns from, and none is scored on."
    )
    pseudo_labels: Path | None = Field(
        default=None, description="Unlabelled rows that the members label, and then learn from."
    )
    train_labels: Path | None = Field(
        default=None, description="A file of ids and labels, where the training file has none."
    )
    valid_labels: Path | None = Field(default=None, description="The same for valid.")
    sample_submission: Path | None = Field(
        default=None, description="A file whose header, ids and order the submission copies."
    )
    texts: list[Path] = Field(
        default_factory=list, description="A table of ids and texts, where the rows hold only ids."
    )
    left_table: Path | None = Field(
        default=None, description="A table of the left records, where the rows hold their ids."
    )
    right_table: Path | None = Field(default=None, description="The same for the right records.")
    left_key: str | None = Field(
        default=None, description="The left table's column of ids, or 'none' for its row numbers."
    )
    right_key: str | None = Field(default=None, description="The same for the right table.")
    previous: Path | None = Field(
        default=None, description="For dedupe: an earlier answer, whose entities keep their ids."
    )

    encoding: str | None = Field(default=None, description="The files' encoding, such as gb18030.")
    delimiter: str | None = Field(default=None, description="One character, or 'tab'.")
    header: bool | None = Field(default=None, description="Whether the first row names columns.")
    quoting: bool | None = Field(default=None, description="Whether quotes enclose fields.")
    sheet: str | None = Field(default=None, description="The sheet to read in an xlsx file.")
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark of a column whose numbers do not tell."
    )
    days_first: bool | None = Field(
        default=None, description="Whether 01/02/2003 is in February, where no other date tells."
    )
    typed: bool | None = Field(
        default=None, description="Whether numbers, dates, codes and gaps are read by their value."
    )

    left: str | list[str] | None = Field(
        default=None, description="The column of the first text or question, or a record's fields."
    )
    right: str | list[str] | None = Field(
        default=None, description="The column of the second text or answer, or a record's fields."
    )
    twins: bool | None = Field(
        default=None, description="Whether columns such as zip_1 and zip_2 are a record's fields."
    )
    field_kind: list[str] = Field(
        default_factory=list,
        description="FIELD=KIND: text, name, code, number, date, phone, email or category.",
    )
    missing: list[str] = Field(
        default_factory=list, description="What a record's field holds in place of a value, as n/a."
    )
    body: str | None = Field(default=None, description="The column of the question's body.")
    right_body: str | None = Field(
        default=None, description="A column to append to the second text."
    )
    left_chars: str | None = Field(
        default=None, description="The column of the first text's anonymised character ids."
    )
    right_chars: str | None = Field(
        default=None, description="The column of the second text's anonymised character ids."
    )
    choice: list[str] = Field(
        default_factory=list, description="A column that holds one of a question's options."
    )
    label: str | list[str] | None = Field(
        default=None, description="The column to predict; or several targets, or one-hot classes."
    )
    id: str | None = Field(default=None, description="The column of row ids, or 'none'.")
    group: str | None = Field(
        default=None, description="The column that names a row's question or thread, or 'none'."
    )
    position: str | None = Field(
        default=None, description="The column of a row's real place in its thread, or 'file-order'."
    )
    author: str | None = Field(default=None, description="The column of the second text's writer.")
    asker: str | None = Field(default=None, description="The column of the first text's writer.")
    extra: list[str] | None = Field(
        default=None, description="A column of numbers or categories to learn from, or 'none'."
    )
    context: list[str] = Field(
        default_factory=list, description="A column that describes the pair, and not one side."
    )
    fold_column: str | None = Field(default=None, description="The column of your own folds.")
    weight: str | None = Field(default=None, description="The column of training weights.")
    scored: str | None = Field(
        default=None, description="COLUMN=PATTERN: only such rows count in reported scores."
    )

    task: str | None = Field(
        default=None,
        description="binary, multiclass, regression, pairs, choice, triplets, retrieval, link or "
        "dedupe.",
    )
    positive: str | None = Field(default=None, description="The label of a match or right answer.")
    label_order: list[str] | None = Field(
        default=None, description="The grades from lowest to highest, as in bad,fair,good."
    )
    soft_labels: bool | None = Field(
        default=None, description="Whether each class's share counts, or only the likeliest class."
    )
    symmetric: bool | None = Field(
        default=None, description="Whether swapping the texts keeps the label."
    )
    anonymised: bool | None = Field(default=None, description="Whether the texts are token ids.")
    drop_repeats: bool = Field(
        default=False, description="Drop training groups that repeat a valid or test group."
    )
    complete_labels: bool = Field(
        default=False,
        description="Retrieval: every match of the labelled queries is listed.",
    )
    submission_header: str | None = Field(
        default=None, description="ID,PREDICTION: the submission's header where there is no sample."
    )
    top_k: int | None = Field(
        default=None, ge=1, description="Submit each group's best K ids instead of a value per row."
    )

    @property
    def beside(self) -> "DataSettings":
        """For a table that the rows refer to. How the rows are laid out says little about it."""
        return DataSettings(
            **self.model_dump(include={"encoding", "decimal", "days_first", "typed"})
        )

    def columns_of(self, side: str) -> list[str]:
        """What `left`, `right` or `label` names."""
        named = getattr(self, side)
        return [named] if isinstance(named, str) else list(named or ())

    @field_validator("left", "right", "label")
    @classmethod
    def _alone(cls, value: str | list[str] | None) -> str | list[str] | None:
        return next(iter(value), None) if isinstance(value, list) and len(value) < 2 else value

    @field_validator("field_kind", "missing", "context", "choice", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        if isinstance(value, Mapping):
            return [f"{name}={kind}" for name, kind in value.items()]
        return [value] if isinstance(value, str) else value

    @field_validator("label_order", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        """The items of a longer list stay whole, so that a grade may hold a comma."""
        only = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
        return [part.strip() for part in only.split(",")] if isinstance(only, str) else value


def flag(setting: str) -> str:
    """How a setting is spelled on the command line."""
    return "--" + setting.replace("_", "-")
