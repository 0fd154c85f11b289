"""What a row is: the fields of its two sides, its context, and its place among the other rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

FieldKind = Literal["text", "category", "number"]
Side = Literal["left", "right"]
SIDES: tuple[Side, ...] = ("left", "right")

CONTEXT = "extra:"
"""The prefix of a context column in a table of rows."""

TEXT_COLUMNS: dict[Side, tuple[str, ...]] = {"left": ("left", "body"), "right": ("right",)}
"""The columns that a side's fields may have, in reading order. Their names are in stored keys."""

METADATA = ("group", "position", "author", "asker")
"""The columns that place a row among others."""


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

    A forum's subject and body are two fields of the left side.
    """

    left: tuple[Field, ...] = (Field("left"),)
    right: tuple[Field, ...] = (Field("right"),)
    context: tuple[Field, ...] = ()
    """What describes the pair, and not one side."""
    metadata: tuple[str, ...] = ()
    """Those of `METADATA` that the rows have."""
    targets: tuple[str, ...] = ()
    weighted: bool = False

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Schema":
        """The schema that `rows` were built to."""
        numeric = [str(name) for name, dtype in rows.dtypes.items() if dtype.kind == "f"]
        return cls.with_columns(map(str, rows.columns), numeric)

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
        metadata = tuple(name for name in METADATA if name in given)
        targets = ("label",) if "label" in given else ()
        return cls(left, right, context, metadata, targets, "weight" in given)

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
