"""How a competition's rows were read, in a form that a bundle can keep for later files."""

from typing import Any

from pydantic import Field

from ..settings.sections import StrictModel
from ..text.notation import Notation
from .records import RecordLayout
from .schema import CONTEXT, METADATA, TEXT_COLUMNS, Schema

FILE_FORMAT = ("encoding", "delimiter", "header", "quoting", "sheet")
LASTING = (*FILE_FORMAT, "id", "submission_header", "top_k")
"""The `[data]` settings that hold for later files too."""


class Outline(StrictModel):
    """What other files are matched against: the training file's columns, without their cells."""

    has_header: bool = True
    kinds: dict[str, str] = Field(default_factory=dict)
    """Each column in order, as "left", "right", "text", "serial", "value" or "code"."""
    texts: tuple[str, ...] = ()
    plainest: str | None = None
    """In a file without texts, the column with the fewest distinct values."""


class QueryReading(StrictModel):
    """How the files of a retrieval task give queries."""

    id: str | None = None
    """The column of their ids."""
    one_table: bool = False
    """Whether they are documents of the corpus, and so must not find themselves."""
    wide: bool = False
    """Whether a row holds a query for each of its lettered options."""


class Options(StrictModel):
    """How a row of a file gives a question's options."""

    columns: tuple[str, ...]
    marks: tuple[str, ...]
    """How the labels spell each, and then a tie if there may be one."""
    question: tuple[str, ...]
    """The columns of its texts."""
    id: str | None = None
    listing: str | None = None
    """The file's column, where all options stand in one list."""
    by_text: bool = False
    """Whether a label is the right option's own text."""

    @property
    def may_tie(self) -> bool:
        return len(self.marks) > len(self.columns)


class Triplets(StrictModel):
    anchor: str
    positives: tuple[str, ...]
    negatives: tuple[str, ...]


class Reading(StrictModel):
    shape: str = "pairs"
    """Its name in the table of shapes."""
    details: dict[str, Any] = Field(default_factory=dict)
    """Whatever else the shape must know to read new rows, as JSON can hold it."""
    outline: Outline = Outline()
    references: list[tuple[str, int]] = Field(default_factory=list)
    """The columns that hold ids of texts, each with the number of its `--texts` file."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Those of `LASTING` that the user gave."""
    columns: dict[str, str] = Field(default_factory=dict)
    """For each role, the column."""
    extra: dict[str, bool] = Field(default_factory=dict)
    """The user's own columns, and whether each holds numbers."""
    notations: dict[str, Notation] | None = None
    """How training wrote the columns of numbers. With None, a comma is always a decimal mark."""
    anonymised: bool = False
    keys: dict[str, str | int] = Field(default_factory=dict)
    """For each id of a sample submission: the column that gives it, or the first row's number."""
    records: RecordLayout | None = None
    queries: QueryReading | None = None
    options: Options | None = None
    triplets: Triplets | None = None

    @property
    def numeric(self) -> set[str]:
        """Those of `extra` that hold numbers."""
        return {name for name, is_numeric in self.extra.items() if is_numeric}

    def input_schema(self) -> Schema:
        """Of rows that are given as bare texts: without targets, weights and character ids."""
        inputs = (*TEXT_COLUMNS["left"], *TEXT_COLUMNS["right"], *METADATA)
        columns = [role for role in inputs if role in self.columns]
        columns += [CONTEXT + name for name in self.extra]
        columns += self.records.columns if self.records else []
        return Schema.with_columns(columns, [CONTEXT + name for name in self.numeric])
