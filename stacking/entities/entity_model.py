"""What a bundle keeps to deduplicate or link other tables. It holds no value of any record."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ...competition.dataset.entities import EntityTables, FoundEntities
from ...competition.dataset.reading import Reading
from ...competition.readers.entity_tables import pair_rows
from ...competition.runtime.arrays import Floats
from ...competition.runtime.files import read_json, write_json
from .clusters import Clusters
from .distinct import DistinctRecords
from .graph import Known
from .links import Links
from .matching import compare_records, found_entities
from .pair_model import PairModel
from .resolver import Resolver
from .second_opinion import doubtful_pairs, with_opinion

_ABOUT, _MODEL = "decisions.json", "pair-model.safetensors"


def resolver_for(entities: EntityTables) -> Resolver:
    return Clusters() if len(entities.tables) == 1 else Links()


@dataclass(frozen=True)
class EntityModel:
    pairs: PairModel
    threshold: float
    sole: tuple[bool, bool]
    members_share: float

    def resolve(
        self,
        entities: EntityTables,
        reading: Reading,
        chances_of: Callable[[pd.DataFrame], Floats],
        threads: int,
    ) -> FoundEntities:
        """`chances_of` gives the blend's, for rows of pairs."""
        records, resolver = DistinctRecords.of(entities, threads), resolver_for(entities)
        graph, _ = compare_records(records, resolver, self.pairs.shifted(-self.threshold))
        known = Known.nothing(graph)
        margins = resolver.margins(records, graph, self.pairs, known, self.sole)
        resolution = resolver.resolve(graph, margins, self.threshold, known, self.sole)
        if len(rows := doubtful_pairs(margins - self.threshold, resolution)):
            left, right = records.rows[graph.first[rows]], records.rows[graph.second[rows]]
            table = pair_rows(entities.records, reading, left, right - entities.right_start)
            of_fields = self.pairs.margins(graph.agreement)
            margins = with_opinion(margins, of_fields, rows, chances_of(table), self.members_share)
            resolution = resolver.resolve(graph, margins, self.threshold, known, self.sole)
        return found_entities(records, graph, margins - self.threshold, resolution)

    def save(self, folder: Path) -> None:
        about = {"threshold": self.threshold, "members_share": self.members_share}
        write_json(folder / _ABOUT, about | {"sole": [*map(bool, self.sole)]})
        self.pairs.save(folder / _MODEL)

    @classmethod
    def load(cls, folder: Path) -> "EntityModel":
        about = read_json(folder / _ABOUT)
        return cls(PairModel.load(folder / _MODEL), **about | {"sole": tuple(about["sole"])})
