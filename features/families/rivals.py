"""Rivals: how a pair compares with each record's best other partners in the other table."""

import json
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.records import Lookup, Lookups
from ...competition.dataset.schema import SIDES, Side, record_field
from ...competition.runtime.arrays import Bools, Floats, Ints, Strings
from ...competition.runtime.packed import pack, unpack
from ..batch import Batch, Columns
from ..family import Family, Layout, NoOptions, State, Training
from ..primitives.counting import ratio
from ..primitives.nearest import ChangedIndex, SparseIndex
from ..primitives.terms import COUNTERS, dots, fit_weights, unit_vectors

_RIVALS = 5
_TIE = 1e-6
_PARTS = ("record", "main")


@dataclass(frozen=True)
class _Places:
    """Of each distinct record, by its text."""

    first: Mapping[str, int]
    size: int
    later: Mapping[str, int] = field(default_factory=dict)

    def of(self, texts: Sequence[str] | Strings) -> Ints:
        return np.array([self.later.get(t, self.first.get(t, -1)) for t in texts], np.int64)

    def followed_by(self, texts: Sequence[str]) -> "_Places":
        more = {text: at for at, text in enumerate(texts, self.size)}
        return _Places(self.first, self.size + len(texts), {**self.later, **more})


@dataclass(frozen=True)
class _Tables:
    places: Mapping[Side, _Places]
    indexes: Mapping[tuple[Side, str, str], SparseIndex | ChangedIndex]
    """By side, part of the record and kind of term."""


@dataclass(frozen=True)
class _Hidden:
    """The right records that rows must not know of. Rows with the same ones share a list."""

    lists: Ints
    codes: Ints
    most: int

    def among(self, rivals: Ints) -> Bools:
        return np.isin((self.lists[:, None] << 32) + rivals, self.codes)


class Rivals(Family[NoOptions]):
    """A pair's TF-IDF cosines beside those of each record with the rest of the other table.

    It reads the two tables and no label, and never another row of the file being predicted. VIEW
    is the `record` or its `main` field, by `word` or by `gram`. See [records](records.md#rivals).
    """

    reads = ("metadata", "tables")
    _loaded: tuple[State, _Tables] | None = None

    @classmethod
    def lacks(cls, layout: Layout) -> str | None:
        return None if layout.tables else "--left-table and --right-table"

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return not layout.huge_tables

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {
            "VIEW_cosine": "The pair's cosine, with the IDF of the two tables",
            "VIEW_SIDE_gap": "That, minus the cosine of one side with its best other partner",
            "VIEW_SIDE_rank": f"How many other partners have a higher one, up to {_RIVALS}",
            "VIEW_SIDE_ratio": f"Its ratio to the mean of the best {_RIVALS}, its own among them",
        }

    def fit(self, training: Training) -> State:
        return state_of(training.tables)

    def without_data(self, state: State) -> State:
        """All of it is made again from the tables that are given when predicting."""
        return {}

    def release(self) -> None:
        self._loaded = None

    def changed(self, state: State, added: Lookup, removed: Sequence[str]) -> "Rivals":
        """For the same `state`, as if its right table had these records, and lacked those texts."""
        tables, new = self._tables(state), dict(zip(added.texts, added.main, strict=True))
        places, indexes = dict(tables.places), dict(tables.indexes)
        gone, sides = places["right"].of(removed), SIDES[1 - state["one_table"] :]
        places |= dict.fromkeys(sides, places["right"].followed_by(list(new)))
        for part, texts in zip(state["parts"], (new, new.values()), strict=False):
            for term, count in COUNTERS.items():
                vectors = unit_vectors(count(list(texts)), state, f"{part}_{term}")
                index = ChangedIndex.of(indexes["right", part, term], vectors, gone[gone >= 0])
                indexes |= {(side, part, term): index for side in sides}
        family = copy(self)
        family._loaded = state, _Tables(places, indexes)
        return family

    def transform(self, batch: Batch, state: State) -> Columns:
        tables, pairs, raw = self._tables(state), batch.pairs, batch.texts.raw
        # Only within one table may a symmetric task exchange the sides.
        ends = (batch.left, batch.right) if state["one_table"] else (pairs.left, pairs.right)
        mains, swapped = _main_fields(pairs.record), ends[0] != pairs.left
        mains = [np.where(swapped, mains[1 - at], mains[at]) for at in range(2)]
        texts = [np.array([raw[at] for at in end], object) for end in ends]
        known = texts
        if pairs.originals is not None:  # a record is no rival to its own variation
            known = list(np.where(swapped, pairs.originals.T[::-1], pairs.originals.T))
        places = [tables.places[side].of(own) for side, own in zip(SIDES, known, strict=True)]
        if len(batch) and all((own < 0).all() for own in places):
            batch.warn(
                "None of these records is in the tables that the model has, so their rivals "
                "come from those. For other tables, name them with --left-table and --right-table."
            )
        found: dict[str, Any] = {}
        hidden = _hidden_places(pairs.hidden, tables.places["right"], len(batch))
        for part in state["parts"]:
            codes, distinct = zip(
                *map(pd.factorize, texts if part == "record" else mains), strict=True
            )
            for term, count in COUNTERS.items():
                view = f"{part}_{term}"
                vectors = [unit_vectors(count(list(own)), state, view) for own in distinct]
                cosine = found[f"{view}_cosine"] = dots(vectors[0], codes[0], vectors[1], codes[1])
                for at, side in enumerate(SIDES):
                    index = tables.indexes[SIDES[1 - at], part, term]
                    excluded = [places[1 - at], *([places[at]] if state["one_table"] else [])]
                    most = _RIVALS + 2 + (hidden.most if side == "left" else 0)
                    nearest = index.search(vectors[at], most, batch.threads)
                    rivals, scores = (a[codes[at]] for a in nearest)
                    if side == "left" and hidden.most:
                        scores = np.where(hidden.among(rivals), 0, scores)
                    among = _among(cosine, _others(rivals, scores, excluded))
                    found |= {f"{view}_{side}_{name}": column for name, column in among.items()}
        return found

    def _tables(self, state: State) -> _Tables:
        if self._loaded is None or self._loaded[0] is not state:
            places, indexes = dict[Side, _Places](), dict[Any, SparseIndex | ChangedIndex]()
            for side in SIDES[: 1 if state["one_table"] else 2]:
                for part in state["parts"]:
                    texts = list(
                        unpack(state[f"{side}.{part}.bytes"], state[f"{side}.{part}.offsets"])
                    )
                    if side not in places:
                        places[side] = _Places({t: at for at, t in enumerate(texts)}, len(texts))
                    for term, count in COUNTERS.items():
                        vectors = unit_vectors(count(texts), state, f"{part}_{term}")
                        indexes[side, part, term] = SparseIndex(vectors)
            if state["one_table"]:
                places["right"] = places["left"]
                indexes |= {("right", part, term): one for (_, part, term), one in indexes.items()}
            self._loaded = state, _Tables(places, indexes)
        return self._loaded[1]


def state_of(tables: Lookups) -> State:
    """Records with the same text are one, so a copy of a record's partner is no rival to it."""
    records = {
        side: pd.DataFrame({"record": table.texts, "main": table.main}, dtype=object)
        .drop_duplicates("record")
        .sort_values("record")
        for side, table in tables.items()
    }
    several = any(len(table.cells) > 2 for table in tables.values())
    one_table = np.array_equal(records["left"], records["right"])
    state: dict[str, Any] = {"parts": list(_PARTS[: 1 + several]), "one_table": one_table}
    for part in state["parts"]:
        texts = {side: records[side][part].tolist() for side in SIDES[: 2 - one_table]}
        for side, own in texts.items():
            state[f"{side}.{part}.bytes"], state[f"{side}.{part}.offsets"] = pack(own)
        for term, count in COUNTERS.items():
            every = [text for own in texts.values() for text in own]
            state |= fit_weights(count(every), f"{part}_{term}")
    return state


def _hidden_places(cells: Strings | None, texts: _Places, count: int) -> _Hidden:
    lists, distinct = pd.factorize(np.full(count, "", object) if cells is None else cells)
    places: list[Any] = [texts.of(json.loads(cell)) if cell else [] for cell in distinct]
    codes = [
        (at << 32) + int(place) for at, own in enumerate(places) for place in own if place >= 0
    ]
    return _Hidden(lists, np.array(codes, np.int64), max(map(len, places), default=0))


def _main_fields(record: Mapping[str, Strings]) -> list[Strings]:
    return [
        next(c for name, c in record.items() if record_field(name)[0] == side) for side in SIDES
    ]


def _others(rivals: Ints, scores: Floats, excluded: list[Ints]) -> Floats:
    """The scores of each row's best rivals, without the records of the row itself."""
    own = np.any([rivals == places[:, None] for places in excluded], axis=0)
    return np.asarray(-np.sort(-np.where(own, 0, scores), axis=1)[:, :_RIVALS])


def _among(cosine: Floats, others: Floats) -> Columns:
    best = others[:, :-1].sum(axis=1) + np.maximum(others[:, -1], cosine)
    return {
        "gap": cosine - others[:, 0],
        "rank": (others > cosine[:, None] + _TIE).sum(axis=1),
        "ratio": ratio(cosine, best / _RIVALS),
    }
