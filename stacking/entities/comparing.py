"""How far two records agree, field by field, at a few microseconds a pair."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...competition.dataset.records import Lookup
from ...competition.dataset.schema import record_field
from ...competition.runtime.arrays import Floats, Ints, Strings
from ...competition.runtime.cores import in_threads
from ...competition.text.values import quantity
from ...features.primitives.strings import score
from ...features.primitives.terms import count_grams, count_terms, words
from .term_sets import TermSets

WHOLE, FIGURES = "(record)", "(figures)"
"""Stand for a field's name: all fields joined, and the words with digits among them."""

SPELLING, COSINE, CONTAINED, SHARED, RARITY = range(5)
"""The measures of a field. The last two are of unequal and of equal values, in tens of nats."""
MISSING, EQUAL = 0, 7
"""The lowest and the highest level of agreement."""
UNIT = 100
"""A measure is stored as a byte, in so many parts of 1."""
OTHER_FIGURES = 0.2
"""What it takes off their cosine that two records have figures, and share none."""

_LEVELS = (0, 0.2, 0.4, 0.55, 0.7, 0.85)
_PARTLY = 0.8
"""What it counts to hold all words of the other value, or to be nearly the same number."""
_LONGEST = 400
"""How many characters of a value are read."""
_LONGEST_SPELT = 64
_PAIRS_AT_ONCE = 200_000
_FIGURE = re.compile(r"[^\W_]*\d[^\W_]*(?:[-./][^\W_]+)*|[^\W_]+(?:[-./][^\W_]*\d[^\W_]*)+")


@dataclass(frozen=True)
class Agreement:
    """Of some pairs."""

    levels: Ints
    """(fields, pairs)."""
    measures: Ints
    """(fields, pairs, 5), and 0 where a value is missing."""

    @property
    def likeness(self) -> Floats:
        """The cosine of the whole records, less something where their figures all differ."""
        cosine = self.measures[0, :, COSINE] / UNIT
        return np.asarray(cosine - OTHER_FIGURES * (self.levels[-1] == 1))

    def take(self, rows: Ints) -> "Agreement":
        return Agreement(self.levels[:, rows], self.measures[:, rows])

    def __add__(self, other: "Agreement") -> "Agreement":
        levels = np.concatenate([self.levels, other.levels], axis=1)
        return Agreement(levels, np.concatenate([self.measures, other.measures], axis=1))


@dataclass(frozen=True)
class FieldValues:
    """One field of all records, each distinct value prepared once."""

    name: str
    kind: str
    codes: Ints
    """For each record its value's place in `distinct`, or -1 where it has none."""
    distinct: Strings
    """In lower case and without punctuation."""
    numbers: Floats | None = None

    @classmethod
    def of(cls, name: str, kind: str, cells: Strings) -> "FieldValues":
        places, typed = pd.factorize(cells)
        tidy = np.array([" ".join(words(cell[:_LONGEST])) for cell in typed], object)
        tidy[tidy == ""] = None
        codes, distinct = pd.factorize(tidy)
        numbers = None
        if kind == "number":
            numbers = np.full(len(distinct) + 1, np.nan)
            numbers[codes] = [_number(cell) for cell in typed]
        return cls(name, kind, codes[places].astype(np.int32), distinct, numbers)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.distinct))

    @cached_property
    def words(self) -> TermSets:
        return TermSets.of(count_terms(self.distinct.tolist(), str.split), self.counts)

    @cached_property
    def grams(self) -> TermSets:
        return TermSets.of(count_grams(self.distinct.tolist()), self.counts)

    @cached_property
    def is_wordy(self) -> bool:
        return self.kind in ("text", "name", "category")

    def compare(self, ours: Ints, theirs: Ints) -> tuple[Ints, Ints]:
        """The levels and the measures."""
        first, second = self.codes[ours].astype(np.int64), self.codes[theirs]
        levels, measures = np.zeros(len(ours), np.uint8), np.zeros((len(ours), 5), np.uint8)
        equal = (first == second) & (first >= 0)
        levels[equal], measures[equal, :SHARED] = EQUAL, UNIT
        measures[equal, RARITY] = (self._rarity[first[equal]] * UNIT / 10).round()
        if (rest := (first != second) & (first >= 0) & (second >= 0)).any():
            places, pairs = pd.factorize((first[rest] << 32) + second[rest])
            similarity, values = self._of_unequal(*np.divmod(pairs, 1 << 32))
            levels[rest] = np.digitize(similarity, _LEVELS)[places]
            measures[rest, :RARITY] = (values * UNIT).round().astype(np.uint8)[places]
        return levels, measures

    @cached_property
    def _rarity(self) -> Floats:
        return np.asarray(np.log((self.counts.sum() + 1) / self.counts))

    @cached_property
    def _squashed(self) -> Strings:
        return np.array([one.replace(" ", "")[:_LONGEST_SPELT] for one in self.distinct], object)

    def _of_unequal(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        from rapidfuzz.distance import OSA

        by_words = self.words.overlap(first, second)
        if self.name in (WHOLE, FIGURES):
            spelling = by_words.cosine
        else:
            spelling = score(OSA.normalized_similarity, self._squashed, first, second)
        cosine = self.grams.overlap(first, second).cosine if self.is_wordy else spelling
        similarity = np.maximum(spelling, cosine)
        if self.numbers is not None:
            sizes = abs(self.numbers[first]), abs(self.numbers[second])
            cosine = np.nan_to_num(np.minimum(*sizes) / np.maximum(*sizes).clip(1e-9))
            similarity = np.maximum(spelling, _PARTLY * cosine)
        elif self.name == FIGURES:
            similarity = np.where(by_words.shared > 0, similarity.clip(_LEVELS[1] + 0.01), 0)
        elif self.is_wordy and self.name != WHOLE:
            similarity = np.maximum(similarity, _PARTLY * by_words.contained)
        most = 20 if self.name == WHOLE else np.maximum(self._rarity[first], self._rarity[second])
        shared = np.minimum(by_words.shared, most) / 10
        return similarity, np.column_stack([spelling, cosine, by_words.contained, shared])


@dataclass(frozen=True)
class Comparer:
    """Records are numbered through the left table, and then on through any right one."""

    fields: Sequence[FieldValues]
    """`WHOLE` comes first, and `FIGURES` last."""
    left_size: int
    threads: int = 1

    @classmethod
    def of(cls, tables: Sequence[Lookup], threads: int = 1) -> "Comparer":
        texts = np.concatenate([table.texts for table in tables])
        fields = [
            FieldValues.of(name, kind, np.concatenate(cells))
            for (kind, name), cells in _shared_fields(tables).items()
        ]
        mains = np.concatenate([table.main for table in tables])
        figures = np.array([*map(_figures, mains)], object)
        whole = FieldValues.of(WHOLE, "text", texts)
        fields = [whole, *fields, FieldValues.of(FIGURES, "text", figures)]
        return cls(fields, len(tables[0].ids), threads)

    @property
    def size(self) -> int:
        return len(self.fields[0].codes)

    def compare(self, ours: Ints, theirs: Ints) -> Agreement:
        shape = len(self.fields), len(ours)
        found = Agreement(np.empty(shape, np.uint8), np.empty((*shape, 5), np.uint8))

        def fill(number: int) -> None:
            for at in range(0, len(ours), _PAIRS_AT_ONCE):
                part = slice(at, at + _PAIRS_AT_ONCE)
                own = self.fields[number].compare(ours[part], theirs[part])
                found.levels[number, part], found.measures[number, part] = own

        list(in_threads(fill, range(len(self.fields)), self.threads))
        return found


def field_names(tables: Sequence[Lookup]) -> list[str]:
    """Of the fields of their `Comparer`."""
    return [WHOLE, *(name for _, name in _shared_fields(tables)), FIGURES]


def _shared_fields(tables: Sequence[Lookup]) -> dict[tuple[str, str], list[Strings]]:
    """By kind and name, each table's cells. Other fields only count in the whole record."""
    own = [{record_field(c)[1:]: cells for c, cells in [*t.cells.items()][1:]} for t in tables]
    return {key: [one[key] for one in own] for key in own[0] if all(key in one for one in own)}


def _number(cell: str) -> float:
    number, unit, size = quantity(cell)
    return float(number * size if unit else number)


def _figures(text: str) -> str:
    """So that KX-TG6700 and kxtg6700 are one word."""
    return " ".join("".join(words(found)) for found in _FIGURE.findall(text[:_LONGEST]))
