"""What a row is: the fields of its two sides, its context, and its place among the other rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, cast

import pandas as pd

from ..runtime.arrays import Floats

FieldKind = Literal["text", "name", "code", "number", "date", "phone", "email", "category"]
Side = Literal["left", "right"]
SIDES: tuple[Side, ...] = ("left", "right")

CONTEXT = "extra:"
"""The prefix of a context column in a table of rows."""

SHARE = "the share of "
"""With soft labels, the prefix of each class's column."""

TEXT_COLUMNS: dict[Side, tuple[str, ...]] = {"left": ("left", "body"), "right": ("right",)}
"""The columns that a side's fields may have, in reading order. Their names are in stored keys."""

METADATA = ("group", "position", "author", "asker")
"""The user's columns that place a row among others."""


def share_columns(columns: Iterable[str]) -> dict[str, str]:
    """By class, the columns of soft labels."""
    return {name.removeprefix(SHARE): name for name in columns if name.startswith(SHARE)}


def shares_of_rows(rows: pd.DataFrame) -> dict[str, Floats]:
    return {name: rows[own].to_numpy(float) for name, own in share_columns(rows.columns).items()}


def record_column(side: Side, kind: FieldKind, name: str) -> str:
    """What a field of a record is called in a table of rows."""
    return f"{side}:{kind}:{name}"


def record_field(column: str) -> tuple[Side, FieldKind, str]:
    """The inverse of `record_column`."""
    side, kind, name = column.split(":", 2)
    return cast(Side, side), cast(FieldKind, kind), name


@dataclass(frozen=True)
class Field:
    column: str
    """In the table of rows."""
    kind: FieldKind = "text"
    characters: str | None = None
    """The column of its character ids, where anonymised data gives those apart."""

    @property
    def name(self) -> str:
        return self.column.removeprefix(CONTEXT)


@dataclass(frozen=True)
class Schema:
    """The columns of a table of rows. All splits agree in all but `targets` and `weighted`.

    A forum's subject and body are two fields of the left side. A record is one text there, its
    fields joined, so that whatever reads texts sees them all; `record` has them apart.
    """

    left: tuple[Field, ...] = (Field("left"),)
    right: tuple[Field, ...] = (Field("right"),)
    context: tuple[Field, ...] = ()
    """What describes the pair, and not one side."""
    metadata: tuple[str, ...] = ()
    """Those of `METADATA` that the rows have, and `hidden` if some hide their matches."""
    targets: tuple[str, ...] = ()
    weighted: bool = False
    record: tuple[Field, ...] = ()
    """The fields of the left record, then those of the right. Their cells are strings."""

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Schema":
        """The schema that `rows` were built to."""
        names = [*map(str, rows.columns.tolist())]
        numeric = [n for n in names if n.startswith(CONTEXT) and rows[n].dtype.kind == "f"]
        return cls.with_columns(names, numeric)

    @classmethod
    def with_columns(cls, columns: Iterable[str], numeric: Iterable[str] = ()) -> "Schema":
        """`numeric` names the context columns that hold numbers."""
        given, numbers = list(columns), set(numeric)
        left, right = (
            tuple(
                Field(name, characters=f"{name}_chars" if f"{name}_chars" in given else None)
                for name in TEXT_COLUMNS[side]
                if name in given
            )
            for side in SIDES
        )
        context = tuple(
            Field(name, "number" if name in numbers else "category")
            for name in given
            if name.startswith(CONTEXT)
        )
        metadata = tuple(name for name in (*METADATA, "hidden") if name in given)
        targets = ("label",) if "label" in given else ()
        record = tuple(
            Field(name, record_field(name)[1])
            for name in given
            if name.startswith(("left:", "right:"))
        )
        return cls(left, right, context, metadata, targets, "weight" in given, record)

    @property
    def fields(self) -> tuple[Field, ...]:
        """Of both sides, in reading order."""
        return (*self.left, *self.right)

    @property
    def grouped(self) -> bool:
        return "group" in self.metadata

    @property
    def dtypes(self) -> dict[str, type]:
        """Every column in order, as `float` or, for strings, `object`."""
        texts = [field.column for field in self.fields]
        texts += [field.characters for field in self.fields if field.characters]
        texts += [field.column for field in self.record]
        dtypes: dict[str, type] = dict.fromkeys(texts, object)
        dtypes |= {name: float if name == "position" else object for name in self.metadata}
        dtypes |= {f.column: float if f.kind == "number" else object for f in self.context}
        if self.weighted:
            dtypes["weight"] = float
        return dtypes | dict.fromkeys(self.targets, object)

    def side(self, side: Side) -> tuple[Field, ...]:
        return self.left if side == "left" else self.right

    def text(self, rows: pd.DataFrame, side: Side, separator: str = " ") -> "pd.Series[str]":
        """One text per row: the side's fields, joined."""
        first, *rest = (rows[field.column] for field in self.side(side))
        for more in rest:
            first = first + separator + more
        return first
