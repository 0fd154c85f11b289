"""The candidates stage of dedupe and link, which also guesses the labels."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...competition.dataset.dataset import Dataset
from ...competition.dataset.entities import EntityTables, FoundEntities, Verdicts
from ...competition.readers.entity_tables import pair_rows
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import log
from ...competition.setup import Setup
from ...competition.shapes.whole_tables import EntityAnswer, WholeTablesShape, tables_of
from ...competition.work.folder import Artifact
from ...features.family import Family
from ..candidates.pair_source import PairSource
from ..selection.encoder_choice import EncoderChoice
from .distinct import DistinctRecords
from .entity_model import EntityModel, resolver_for
from .graph import PairGraph
from .matching import Decided, Fit, Matcher, compare_records, found_entities
from .pair_model import PairModel
from .second_opinion import doubtful_pairs, examples, members_share, with_opinion

VERSION = 1

_GRAPH, _MODEL = "graph.safetensors", "model.safetensors"


class Resolved(NamedTuple):
    outcome: Decided
    found: FoundEntities
    answer: EntityAnswer


class EntitySource(PairSource):
    def __init__(
        self,
        setup: Setup,
        families: Mapping[str, Family[Any]],
        encoders: EncoderChoice,
        threads: int,
    ) -> None:
        super().__init__(setup, families, encoders, threads)
        assert isinstance(setup.shape, WholeTablesShape)
        self.shape, self.reading = setup.shape, setup.dataset.reading
        self.entities: EntityTables = tables_of(setup.dataset)
        self.records = DistinctRecords.of(self.entities, threads)
        self.resolved: Resolved | None = None
        """With the members, once they have had their say."""

    @property
    def digest(self) -> str:
        return self.records.digest

    def artifacts(self) -> list[Artifact]:
        return [self._work.artifact("candidates", "pairs", version=VERSION, depends=self.digest)]

    def set_verdicts(self, verdicts: Verdicts) -> None:
        self.entities = replace(self.entities, verdicts=verdicts)
        records = DistinctRecords.of(self.entities, self._threads)
        if not np.array_equal(records.number, self.records.number):
            self.records = records
            vars(self).pop("matching", None)
        self.resolved = None
        for name in ("fit", "outcome", "_rows"):
            vars(self).pop(name, None)

    @cached_property
    def matching(self) -> Matcher:
        (artifact,), resolver = self.artifacts(), resolver_for(self.entities)
        if not artifact.exists():
            log.info("Comparing %s records.", f"{len(self.records.rows):,}")
            with artifact.writing() as folder:
                graph, first = compare_records(self.records, resolver)
                graph.save(folder / _GRAPH)
                first.save(folder / _MODEL)
            del graph
            self.records.release()
        stored = PairGraph.load(artifact.path / _GRAPH), PairModel.load(artifact.path / _MODEL)
        return Matcher(self.records, resolver, *stored)

    @cached_property
    def fit(self) -> Fit:
        return self.matching.fit(self.entities)

    @cached_property
    def outcome(self) -> Decided:
        """Without the members."""
        return self.matching.decide(self.fit)

    @property
    def has_examples(self) -> bool:
        return self._rows is not None

    def find(self) -> tuple[Dataset, list[str]]:
        if self._rows is None:
            raise UserError(
                "Too few matches were found for the members to learn from, so there is no model. "
                "`pairstack blend` writes the answer without them."
            )
        (rows, labels, weights), rest = self._rows
        train = self._table(rows).assign(weight=weights, label=labels.astype(str).astype(object))
        test = self._table(rest) if len(rest) else None
        line = f"Of {len(self.fit.graph):,} compared pairs, the members learn from {len(rows):,}."
        return replace(self._setup.dataset, train=train, test=test), [line]

    def refined(self, train: Floats, test: Floats) -> Floats:
        """The margins, given the blend's chances for the rows of `find`."""
        assert self._rows is not None
        (rows, *_), rest = self._rows
        chances = pd.Series(np.append(train, test), np.append(rows, rest)).dropna()
        doubtful, share = np.intersect1d(self._doubtful, chances.index), members_share(self.fit)
        of_fields = self.fit.guess.model.margins(self.fit.graph.agreement)
        return with_opinion(
            self.fit.margins, of_fields, doubtful, chances[doubtful].to_numpy(), share
        )

    def resolve(self, margins: Floats | None) -> Resolved:
        """With the members' `margins`, or without any."""
        outcome = self.outcome if margins is None else self.matching.decide(self.fit, margins)
        found = self.found(outcome, margins)
        return Resolved(outcome, found, self.shape.answer(self.entities, self.reading, found))

    def found(self, outcome: Decided, margins: Floats | None = None) -> FoundEntities:
        lead = (self.fit.margins if margins is None else margins) - outcome.threshold
        return found_entities(self.records, self.fit.graph, lead, outcome.resolution)

    def summary(self) -> dict[str, Any]:
        return {}

    def export(self, folder: Path, index: Path, *, with_data: bool) -> None:
        guess, threshold = self.fit.guess, self.outcome.threshold
        EntityModel(guess.model, threshold, guess.sole, members_share(self.fit)).save(folder)

    @property
    def _doubtful(self) -> Ints:
        return doubtful_pairs(self.fit.margins - self.outcome.threshold, self.outcome.resolution)

    @cached_property
    def _rows(self) -> tuple[tuple[Ints, Ints, Floats], Ints] | None:
        """The members' examples, and the other pairs that they are asked about."""
        if (learnt := examples(self.fit)) is None:
            return None
        return learnt, np.setdiff1d(self._doubtful, learnt[0])

    def _table(self, rows: Ints) -> pd.DataFrame:
        graph, own = self.fit.graph, self.records.rows
        left, right = own[graph.first[rows]], own[graph.second[rows]] - self.entities.right_start
        return pair_rows(self.entities.records, self.reading, left, right)
