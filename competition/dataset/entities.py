"""Whole tables whose records are to be deduplicated or linked, and what is known or found of them.

Records are numbered through the left table, and then on through any right one.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..runtime.arrays import Floats, Ints, Strings
from .records import Lookup, Lookups

UNSURE = -1


@dataclass(frozen=True)
class Verdicts:
    """The user's labels, as they were given."""

    first: Ints
    second: Ints
    labels: Ints
    """For each pair: 1, 0 or `UNSURE`."""
    entity: Strings
    """For each record, the name of its entity, or nothing."""

    @classmethod
    def none(cls, size: int) -> "Verdicts":
        empty = np.zeros(0, np.int64)
        return cls(empty, empty, empty, np.full(size, "", object))

    @property
    def is_empty(self) -> bool:
        return not len(self.labels) and not any(self.entity)

    def __add__(self, later: "Verdicts") -> "Verdicts":
        pairs = (
            np.append(getattr(self, n), getattr(later, n)) for n in ("first", "second", "labels")
        )
        first, second, labels = pairs
        return Verdicts(
            first, second, labels, np.where(later.entity == "", self.entity, later.entity)
        )


@dataclass(frozen=True)
class EntityTables:
    records: Lookups
    """Both sides. A table that is deduplicated stands on each."""
    originals: tuple[pd.DataFrame, ...]
    """The cells as the one or two files have them. Records beyond these are from an earlier run."""
    verdicts: Verdicts
    previous: Strings | None = None
    """For each record, its cluster in an earlier run, or nothing."""

    @property
    def tables(self) -> list[Lookup]:
        return [*self.records.values()][: len(self.originals)]

    @property
    def ids(self) -> Strings:
        return np.concatenate([table.ids for table in self.tables])

    @property
    def right_start(self) -> int:
        """The number of the right side's first record."""
        return len(self.tables[0].ids) * (len(self.originals) - 1)

    def with_verdicts(self, more: Verdicts) -> "EntityTables":
        return replace(self, verdicts=self.verdicts + more)


@dataclass(frozen=True)
class FoundEntities:
    first: Ints
    second: Ints
    chances: Floats
    """The compared pairs that the answer joins."""
    cluster: Ints
    certainty: Floats
    """For each record: its cluster, and how surely it belongs there or, if it is alone, nowhere."""
