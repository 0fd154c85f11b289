"""A loaded bundle: from rows to the blend's predictions, and from those to a file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...competition.dataset.pairs import Pairs
from ...competition.dataset.records import Lookup, Lookups
from ...competition.dataset.rows import build_rows
from ...competition.dataset.schema import SIDES, Side
from ...competition.inference.roles import FILE_ORDER
from ...competition.io.cells import token_text
from ...competition.io.table import storable
from ...competition.io.typed import unlisted
from ...competition.member import FeatureTable, Inputs
from ...competition.readers.records.given import cells_of
from ...competition.runtime.arrays import Floats
from ...competition.runtime.progress import muted
from ...competition.text.respelling import composed
from ...competition.text.tokenizer import Tokenizer
from ...features.families.rivals import Rivals, state_of
from ...features.families.sentence import Sentence
from ...features.family import Family, State
from ...features.pretrained.state_cache import StateCache
from ...features.shared_encoder import SharedEncoder, cross_of
from ...features.table_building import TableBuilder, as_inputs, side_by_side
from ..candidates.calibration import KnownPairs
from ..candidates.embedding import Embedder
from ..ensemble.ensemble import Ensemble
from ..ensemble.prediction_table import PredictionTable
from .description import Code, Description
from .fold_models import FoldModels, mean_prediction
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from ...competition.new_rows import Part
    from ..candidates.corpus_index import Embedders
    from ..candidates.finder import Finder
    from ..entities.entity_model import EntityModel


@dataclass(frozen=True)
class Scorer:
    about: Description
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    families: Mapping[str, tuple[Family[Any], State]]
    members: Mapping[str, FoldModels]
    ensemble: Ensemble
    known_pairs: Mapping[str, KnownPairs]
    """By class, what a search for duplicates is calibrated with."""
    device: str
    threads: int
    tables: Lookups
    finder: "Finder | None" = None
    index: Path | None = None
    """In retrieval: what finds candidates, and where to find the right table's index."""
    entities: "EntityModel | None" = None
    lock: AbstractContextManager[Any] = field(default_factory=RLock)

    @cached_property
    def embedder(self) -> Embedder | None:
        family, state = self.families.get("sentence", (None, {}))
        if self.finder is None or not isinstance(family, Sentence):
            return None
        return Embedder(family, lambda: state, self.device, self.threads)

    @cached_property
    def embedders(self) -> "Embedders":
        from ..candidates.sources import TUNED
        from ..candidates.tuned_embedding import TunedEmbedder

        if self.finder is None or (embedder := self.embedder) is None:
            return {}
        if not (weights := self.finder.retriever):
            return {"vectors": embedder}
        return {"vectors": embedder, TUNED: TunedEmbedder(embedder, weights)}

    def scores(self, rows: pd.DataFrame) -> Floats:
        """What a submission's numbers are, of the shape (rows, task.width)."""
        return self.scores_of(self.table(self.pairs_of(rows)))

    def scores_of(self, table: PredictionTable) -> Floats:
        with self._turn:
            blended = self.ensemble.predict(table)
        return self.ensemble.test_decoder.calibrate(self.about.task, blended)

    @cached_property
    def _turn(self) -> AbstractContextManager[Any]:
        """Threads take turns only with the user's own code, which may not expect them."""
        about = self.about
        is_own = any(isinstance(one.base, Code) for one in (*about.families, *about.members))
        return self.lock if is_own or about.postprocess else nullcontext()

    @property
    def compares_rows(self) -> bool:
        """Whether a row's score may depend on the other rows of its group."""
        ensemble, families = self.ensemble, (family for family, _ in self.families.values())
        if ensemble.stackers or ensemble.lone or ensemble.is_collective:
            return True
        if any(models[0].traits().compares_rows for models in self.members.values()):
            return True
        return self.about.task.picks_one or any(family.within_groups for family in families)

    @property
    def has_frozen_models(self) -> bool:
        return any(family.downloads() for family, _ in self.families.values())

    @property
    def lacking_tables(self) -> list[Side]:
        return [side for side in self.about.table_sides if side not in self.tables]

    def with_tables(self, tables: Lookups) -> "Scorer":
        """For these tables of records, which decide a record's rivals."""
        index, tables = None if "right" in tables else self.index, {**self.tables, **tables}
        layout = self.about.reading.records
        if layout and self.about.one_table and tables.keys() == {"right"}:
            right = tables["right"]
            tables["left"] = Lookup(right.name, right.ids, layout.on_the_left(right.cells))
        scorer = replace(self, tables=tables, index=index)
        if self.finder and "left" in tables:
            scorer = replace(scorer, finder=self.finder.with_queries(tables["left"].texts))
        if scorer.lacking_tables:
            return scorer
        families = {
            name: (copy(family), state_of(tables))
            if isinstance(family, Rivals)
            else (family, state)
            for name, (family, state) in self.families.items()
        }
        vocabulary = self.vocabulary.with_tables(tables, self.tokenizer)
        return replace(scorer, families=families, vocabulary=vocabulary)

    def with_corpus(self, corpus: Lookup) -> "Scorer":
        """With this in place of its right table, and of the left one if the two are one."""
        if "right" not in self.about.table_sides:
            return self
        left, right = self.tables.get("left"), self.tables["right"]
        is_one = self.about.one_table and left and np.array_equal(left.texts, right.texts)
        with muted():
            return (replace(self, tables={}) if is_one else self).with_tables({"right": corpus})

    def with_changes(self, added: Lookup, removed: Sequence[str]) -> "Scorer":
        """As `with_corpus`, at a cost that follows the change. `removed` holds texts."""
        if "right" not in self.about.table_sides:
            return self
        families = {
            name: (own.changed(state, added, removed) if isinstance(own, Rivals) else own, state)
            for name, (own, state) in self.families.items()
        }
        with muted():
            vocabulary = self.vocabulary.with_tables({"right": added}, self.tokenizer)
        return replace(self, families=families, vocabulary=vocabulary)

    def decisions(self, scores: Floats) -> Floats:
        uncalibrating = replace(self.ensemble.test_decoder, slope=1.0, shift=(0.0,))
        return uncalibrating.decide(self.about.task, scores)

    def blended(self, rows: pd.DataFrame, fold: int | None = None) -> Floats:
        with self._turn:
            return self.ensemble.predict(self.table(self.pairs_of(rows), fold))

    def pairs_of(self, rows: pd.DataFrame) -> Pairs:
        return self.vocabulary.encode(rows, self.tokenizer)

    def table(
        self, pairs: Pairs, fold: int | None = None, known: Mapping[str, FeatureTable] | None = None
    ) -> PredictionTable:
        """Each member's mean over its models or, for a `fold`, one model's predictions.

        `known` holds the columns of families that need not be computed.
        """
        return self.table_of(self.inputs(pairs, known), fold)

    def inputs(self, pairs: Pairs, known: Mapping[str, FeatureTable] | None = None) -> Inputs:
        about, known = self.about, known or {}
        if not self.families:
            return Inputs(pairs)
        symmetric = about.task.symmetric and not about.layout.several_fields
        builder = TableBuilder(symmetric=symmetric, threads=self.threads, device=self.device)
        needs = [models[0].needs() for models in self.members.values()]
        if depths := [*dict.fromkeys(layers for own in needs for layers in own.top_layers)]:
            builder.state_cache = StateCache(depths)
        with self._turn:
            tables = [
                known.get(name) or builder.table(name, *both, pairs)
                for name, both in self.families.items()
            ]
        families = {name: family for name, (family, _) in self.families.items()}
        inputs = as_inputs(pairs, side_by_side(tables), families, about.task)
        if builder.state_cache is None:
            return inputs
        cross, state = cross_of(families), self.families["cross"][1]
        return replace(inputs, encoder=SharedEncoder(cross, state, builder.state_cache, symmetric))

    def table_of(
        self, inputs: Inputs, fold: int | None = None, known: Mapping[str, Floats] | None = None
    ) -> PredictionTable:
        """`known` holds the predictions of members that need not run."""
        values = [
            known[name] if known and name in known else self.predictions(name, inputs, fold)
            for name in self.members
        ]
        counts = tuple(map(len, self.members.values()))
        return PredictionTable(tuple(self.members), np.stack(values), inputs, counts)

    def predictions(self, member: str, inputs: Inputs, fold: int | None = None) -> Floats:
        models = self.members[member]
        own = inputs if models[0].needs().features else replace(inputs, features=None, states=None)
        with self._turn:
            if fold is None:
                return models.mean(own, device=self.device, threads=self.threads)
            one = [models[fold % len(models)]]
            return mean_prediction(one, own, device=self.device, threads=self.threads)

    def render(self, parts: Iterator["Part"], *, scores: bool) -> Iterator[tuple["Part", bytes]]:
        """Each part as the submission would hold it or, with `scores`, as numbers in any case."""
        task, top_k, shape = self.about.task, self.about.top_k, self.about.shape
        for number, part in enumerate(parts):
            form, values, header = part.form, self.scores(part.rows), number == 0
            with_labels = self.about.wants_labels or form.needs_decisions
            too_narrow = task.column_per_class and len(form.outputs) == 1
            is_plain = form.is_plain and not shape.has_own_answers(form, task)
            if scores and (with_labels or too_narrow or not is_plain):
                yield part, shape.write_scores(form, task, part.rows, values, header=header)
            else:
                decisions = self.decisions(values) if with_labels else None
                given = form, task, part.rows, values, decisions
                yield part, shape.write_answers(*given, top_k=top_k, header=header)

    def rows_of(self, pairs: Sequence[Sequence[str]]) -> pd.DataFrame:
        """Rows for tuples of the left side's fields, then the right text. All else is unknown.

        Fields after the first may be left out. As in a file without a group column, the rows with
        one left side are one group.
        """
        reading = self.about.reading
        schema = reading.input_schema()

        def tidied(texts: Iterator[str]) -> list[str]:
            tidy = [composed(text.strip() if text.isascii() else storable(text)) for text in texts]
            if reading.notations is not None:
                tidy = [composed(unlisted(text)) for text in tidy]
            return [*map(token_text, tidy)] if reading.anonymised else tidy

        cells = {"right": tidied(pair[-1] for pair in pairs)}
        for at, own in enumerate(schema.left):
            cells[own.column] = tidied(pair[at] if at < len(pair) - 1 else "" for pair in pairs)
        if reading.records:
            return self.rows_of_records([*zip(cells["left"], cells["right"], strict=True)], {})
        return build_rows(schema, cells)

    def rows_of_records(self, pairs: Sequence[Sequence[Any]], tables: Lookups) -> pd.DataFrame:
        """Each record is a dict or, on a side that has one of the `tables`, an id."""
        reading, cells = self.about.reading, dict[str, Any]()
        assert reading.records is not None
        for at, side in enumerate(SIDES):
            cells |= cells_of([pair[at] for pair in pairs], reading.records, side, tables.get(side))
        return build_rows(reading.input_schema(), cells)

    def beyond_texts(self) -> list[str]:
        """The columns that the model reads besides a pair's texts and its group."""
        reading = self.about.reading
        named = {r: reading.columns[r] for r in reading.input_schema().metadata if r != "group"}
        return [*(role if n == FILE_ORDER else n for role, n in named.items()), *reading.extra]
