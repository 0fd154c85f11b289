"""Records: several named fields a side, each of a kind, and the tables that they come from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import SerializerFunctionWrapHandler, model_serializer

from ..runtime.arrays import Ints, Strings
from ..runtime.digest import digest
from ..runtime.files import read_arrays, write_arrays
from ..runtime.packed import pack, unpack
from ..settings.sections import StrictModel
from ..text.notation import Notation
from ..text.respelling import IdIndex
from .schema import SIDES, FieldKind, Side, record_column

ROW_KEY = "(row)"
"""The key of a table that has no ids. Its rows are numbered from 0."""
_AS_TYPED = "Values keep their spelling. --typed reads them by value, and trains again."


class RecordField(StrictModel):
    source: str
    """The user's column."""
    name: str
    """Shared with the other side's field that it is compared with, if there is one."""
    kind: FieldKind = "text"
    notation: Notation | None = None
    """How the training file wrote it. Without one, the model reads the values as they are typed."""

    @model_serializer(mode="wrap")
    def _without_none(self, plain: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A saved index holds the hash of this."""
        return {key: value for key, value in plain(self).items() if value is not None}


class RecordSide(StrictModel):
    fields: tuple[RecordField, ...]
    """In the order in which they are joined into the side's text. The first is the main one."""
    reference: str | None = None
    """The rows' column of ids, if the fields are looked up in a table."""
    key: str | None = None
    """That table's column of ids."""


class RecordLayout(StrictModel):
    """How the user's files give records."""

    left: RecordSide
    right: RecordSide
    missing: tuple[str, ...] = ()
    """What stands for no value besides an empty cell, in lower case."""

    def side(self, side: Side) -> RecordSide:
        return self.left if side == "left" else self.right

    @property
    def columns(self) -> list[str]:
        """Of the fields in a table of rows."""
        return [*self.columns_of("left"), *self.columns_of("right")]

    @property
    def is_numbered(self) -> bool:
        """Whether a table lacks ids."""
        return ROW_KEY in (self.left.key, self.right.key)

    def columns_of(self, side: Side) -> list[str]:
        return [record_column(side, field.kind, field.name) for field in self.side(side).fields]

    @property
    def sources(self) -> list[str]:
        """The rows' own columns that give the records."""
        sides = self.left, self.right
        return [
            n
            for s in sides
            for n in ([s.reference] if s.reference else [f.source for f in s.fields])
        ]

    def named(self, side: Side) -> list[str]:
        """The side's columns, as `--left` and `--right` would name them."""
        own = self.side(side)
        return [*filter(None, [own.reference]), *(field.source for field in own.fields)]

    def cells(self, side: Side, values: Mapping[str, Strings]) -> dict[str, Strings]:
        """The side's text and its fields, under our names. `values` is by the user's names."""
        columns = [values[field.source] for field in self.side(side).fields]
        text = (" ".join(filter(None, record)) for record in zip(*columns, strict=True))
        named = dict(zip(self.columns_of(side), columns, strict=True))
        return {side: np.fromiter(text, object), **named}

    def given(self, clues: Mapping[tuple[Side | None, str], Counter[str]]) -> "RecordLayout":
        """With the notations that the `clues` of each side's fields tell."""

        def told(side: Side, field: RecordField) -> RecordField:
            notation = field.notation and field.notation.given(clues[side, field.name])
            return field.model_copy(update={"notation": notation})

        fields = {side: tuple(told(side, f) for f in self.side(side).fields) for side in SIDES}
        sides = {s: self.side(s).model_copy(update={"fields": own}) for s, own in fields.items()}
        return self.model_copy(update={str(side): own for side, own in sides.items()})

    def on_the_left(self, cells: Mapping[str, Strings]) -> dict[str, Strings]:
        """The `cells` of right records as left ones. A field that only the left has is missing."""
        right = dict(
            zip((f.name for f in self.right.fields), self.columns_of("right"), strict=True)
        )
        blank = np.full(len(cells["right"]), "", object)
        values = {
            f.source: cells[right[f.name]] if f.name in right else blank for f in self.left.fields
        }
        return self.cells("left", values) | {"left": cells["right"]}

    def describe(self) -> str:
        sides = [{field.name: field for field in self.side(side).fields} for side in SIDES]
        parts = []
        for name, field in (sides[0] | sides[1]).items():
            only = [side for side, own in zip(SIDES, sides, strict=True) if name in own]
            alone = f", {only[0]} only" if len(only) == 1 else ""
            parts.append(f"{name} ({field.kind}{alone})")
        as_typed = "" if self.left.fields[0].notation else f" {_AS_TYPED}"
        ids = " Rows without ids are numbered from 0." if self.is_numbered else ""
        return f"Fields: {', '.join(parts)}.{ids}{as_typed}"


@dataclass(frozen=True)
class Lookup:
    """A table of records that is known at prediction time."""

    name: str
    """The file, for messages."""
    ids: Strings
    cells: Mapping[str, Strings]
    """As `RecordLayout.cells` gives them: the text first, then the main field, then the rest."""
    entities: Strings | None = None
    """For each record, its cluster, if the table is an answer of dedupe."""

    @property
    def texts(self) -> Strings:
        return next(iter(self.cells.values()))

    @property
    def main(self) -> Strings:
        return list(self.cells.values())[1]

    def rows_in(self, home: "Lookup", *, by_text: bool) -> Ints:
        """Each record's place in a table that it was taken from, or -1.

        Without ids, `by_text` finds it. Its number then only tells it from its copies.
        """
        rows = home.index.rows(self.ids)
        if by_text:
            moved = (rows < 0) | (home.texts[rows] != self.texts)
            free = np.setdiff1d(np.arange(len(home.ids)), rows[~moved])
            ours, theirs = (
                pd.DataFrame({"text": t}) for t in (home.texts[free], self.texts[moved])
            )
            rows[moved] = np.append(free, -1)[equal_rows(ours, theirs)]
        return rows

    def take(self, rows: Ints | slice) -> "Lookup":
        cells = {name: column[rows] for name, column in self.cells.items()}
        entities = None if self.entities is None else self.entities[rows]
        return Lookup(self.name, self.ids[rows], cells, entities)

    def without(self, ids: Strings) -> "Lookup":
        return self.take(np.flatnonzero(~pd.Index(self.ids).isin(ids) & (self.ids != "")))

    def followed_by(self, other: "Lookup") -> "Lookup":
        cells = {name: np.append(own, other.cells[name]) for name, own in self.cells.items()}
        entities = None
        if self.entities is not None or other.entities is not None:
            entities = np.append(self._entities_or_blanks(), other._entities_or_blanks())
        return Lookup(self.name, np.append(self.ids, other.ids), cells, entities)

    def _entities_or_blanks(self) -> Strings:
        return np.full(len(self.ids), "", object) if self.entities is None else self.entities

    @cached_property
    def digest(self) -> str:
        return digest(list(self.cells.values()))

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex(self.ids)

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        for number, column in enumerate([self.ids, *self.cells.values()]):
            arrays[f"{number}.bytes"], arrays[f"{number}.offsets"] = pack(
                [*map(str, column.tolist())]
            )
        if self.entities is not None:
            arrays["entities.bytes"], arrays["entities.offsets"] = pack(self.entities.tolist())
        write_arrays(path, arrays)

    @classmethod
    def load(cls, path: Path, layout: RecordLayout | None, side: Side) -> "Lookup":
        arrays, names = read_arrays(path), [side, *(layout.columns_of(side) if layout else ())]

        def column(name: object) -> Strings:
            return np.fromiter(unpack(arrays[f"{name}.bytes"], arrays[f"{name}.offsets"]), object)

        cells = {name: column(number) for number, name in enumerate(names, 1)}
        entities = column("entities") if "entities.bytes" in arrays else None
        return cls(f"the bundle's {side} table", column(0), cells, entities)


Lookups = Mapping[Side, Lookup]


def equal_rows(ours: pd.DataFrame, theirs: pd.DataFrame) -> Ints:
    """For each of their rows, the place of an equal one of ours, or -1. None is given twice."""
    ours, theirs = (t.assign(copy=t.groupby(list(t)).cumcount()) for t in (ours, theirs))
    return theirs.merge(ours.reset_index(), how="left")["index"].fillna(-1).to_numpy(np.int64)
