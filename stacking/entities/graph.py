"""The compared pairs of records, and what is known of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ...competition.runtime.arrays import Bools, Ints
from ...competition.runtime.files import read_arrays, write_arrays
from .blocking import pair_codes, split_codes
from .comparing import Agreement, Comparer

UNJUDGED = -1


@dataclass(frozen=True)
class PairGraph:
    first: Ints
    second: Ints
    """Records as a `Comparer` numbers them, the lower first."""
    agreement: Agreement
    units: Ints
    """A number for each record. Those with one number are taken for one entity from the start."""
    left_size: int

    @classmethod
    def of(cls, comparer: Comparer, codes: Ints) -> "PairGraph":
        pairs = split_codes(codes)
        return cls(*pairs, comparer.compare(*pairs), np.arange(comparer.size), comparer.left_size)

    def __len__(self) -> int:
        return len(self.first)

    @property
    def size(self) -> int:
        return len(self.units)

    @cached_property
    def codes(self) -> Ints:
        return pair_codes(self.first, self.second)

    def places(self, codes: Ints) -> Ints:
        """-1 for a pair that it lacks."""
        return np.asarray(self._index.get_indexer(pd.Index(codes)))

    def take(self, rows: Ints) -> "PairGraph":
        kept = self.agreement.take(rows)
        return replace(self, first=self.first[rows], second=self.second[rows], agreement=kept)

    def __add__(self, more: "PairGraph") -> "PairGraph":
        first, second = np.append(self.first, more.first), np.append(self.second, more.second)
        return replace(self, first=first, second=second, agreement=self.agreement + more.agreement)

    def save(self, path: Path) -> None:
        own = {"first": self.first, "second": self.second, "units": self.units}
        write_arrays(path, own | vars(self.agreement) | {"left": np.array([self.left_size])})

    @classmethod
    def load(cls, path: Path) -> "PairGraph":
        own = read_arrays(path)
        agreement = Agreement(own["levels"], own["measures"])
        return cls(own["first"], own["second"], agreement, own["units"], int(own["left"][0]))

    @cached_property
    def _index(self) -> "pd.Index[int]":
        return pd.Index(self.codes)


@dataclass(frozen=True)
class Known:
    """The user's labels, on a graph."""

    labels: Ints
    """For each pair: 1, 0 or `UNJUDGED`."""
    entity: Ints
    """For each record, its entity's number from 1, or 0."""

    @classmethod
    def nothing(cls, graph: PairGraph) -> "Known":
        return cls(np.full(len(graph), UNJUDGED, np.int8), np.zeros(graph.size, np.int64))

    @property
    def judged(self) -> Bools:
        return np.asarray(self.labels != UNJUDGED)

    def without(self, rows: Ints) -> "Known":
        labels = self.labels.copy()
        labels[rows] = UNJUDGED
        return replace(self, labels=labels)
