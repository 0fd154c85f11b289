"""The records that are compared: one for all exact copies, which would crowd out the others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...competition.dataset.entities import EntityTables
from ...competition.dataset.records import Lookup
from ...competition.runtime.arrays import Ints
from ...competition.runtime.digest import digest
from .comparing import Comparer
from .telling_words import TellingWords


@dataclass(frozen=True)
class DistinctRecords:
    entities: EntityTables
    number: Ints
    """For each of the user's records, the distinct one that stands for it."""
    threads: int

    @classmethod
    def of(cls, entities: EntityTables, threads: int) -> "DistinctRecords":
        """Rows with few values stay apart, and so does a copy that has a label of its own."""
        own = np.arange(len(entities.ids))
        if len(entities.tables) > 1:
            return cls(entities, own, threads)
        cells, verdicts = pd.DataFrame(entities.tables[0].cells, dtype=object), entities.verdicts
        filled = (cells.iloc[:, 1:] != "").sum(axis=1).to_numpy()
        group = cells.groupby(list(cells), sort=False).ngroup().to_numpy()
        first = np.unique(group, return_index=True)[1][group]
        apart = filled < max(np.median(filled) / 2, 1)
        apart |= (verdicts.entity != "") & (verdicts.entity != verdicts.entity[first])
        apart[verdicts.first] = apart[verdicts.second] = True
        return cls(entities, pd.factorize(np.where(apart, own, first))[0], threads)

    @cached_property
    def rows(self) -> Ints:
        """For each distinct record, the first of the user's."""
        return np.unique(self.number, return_index=True)[1]

    @cached_property
    def tables(self) -> list[Lookup]:
        tables = self.entities.tables
        return tables if len(self.rows) == len(self.number) else [tables[0].take(self.rows)]

    @cached_property
    def digest(self) -> str:
        return digest([[list(table.cells), table.digest] for table in self.tables])

    @cached_property
    def comparer(self) -> Comparer:
        return Comparer.of(self.tables, self.threads)

    @cached_property
    def telling_words(self) -> TellingWords | None:
        return TellingWords.of(self.tables)

    def release(self) -> None:
        vars(self).pop("comparer", None)
