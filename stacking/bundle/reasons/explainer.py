"""A pair's score as a sum of parts, found by scoring mixtures of the pair and its references."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ....competition.dataset.rows import build_rows
from ....competition.dataset.schema import SIDES, Field, Schema
from ....competition.member import FeatureTable, Inputs
from ....competition.runtime.arrays import Bools, Floats, Ints
from ....competition.runtime.progress import muted
from ...ensemble.prediction_table import PredictionTable
from ..reranking import Placed, Reranker
from ..scorer import Scorer
from . import references
from .references import Cells, Game
from .shapley import coalitions

TOKENS, OTHER_PAIRS, POSTPROCESS = "(tokens)", "(other pairs)", "(postprocess)"
"""The parts of the texts as members read them, of the second pass, and of the user's function."""

_PAIRS_AT_ONCE = 16


class Reason(NamedTuple):
    base: float
    parts: Mapping[str, float]
    score: float
    column: int
    """Of the predictions, the one that is explained."""


class _Mixtures(NamedTuple):
    table: PredictionTable
    factors: Floats


@dataclass(frozen=True)
class Explainer:
    """For the own rows of `placed`. Without `columns`, each one's highest prediction counts."""

    scorer: Scorer
    placed: Placed
    columns: Ints | None = None
    reranker: Reranker | None = None
    """Of a retrieval model, whose sources must see each made-up pair too."""

    def parts(self) -> Iterator[Reason]:
        """By field for records, and else by family."""
        about, layout = self.scorer.about, self.scorer.about.reading.records
        lacks_sources = about.reading.queries and self.reranker is None
        for pairs, rows in self._chunks():
            if layout is None or lacks_sources or not about.has_fields:
                yield from self._by_family(pairs, rows)
            else:
                games = [references.by_field(row, layout, self._context) for row in rows]
                yield from self._play(pairs, games)

    def words(self) -> Iterator[Reason]:
        """With pretrained models a pair takes seconds, so none waits for the next."""
        layout = self.scorer.about.reading.records
        for pairs, rows in self._chunks(1 if self.scorer.has_frozen_models else _PAIRS_AT_ONCE):
            yield from self._play(
                pairs, [references.by_word(r, self._schema, layout) for r in rows]
            )

    def _chunks(self, size: int = _PAIRS_AT_ONCE) -> Iterator[tuple[Ints, list[Cells]]]:
        rows, own = self.placed.rows[list(self._schema.dtypes)], self.placed.own
        for start in range(0, len(own), size):
            pairs = np.arange(start, min(start + size, len(own)))
            records = rows.iloc[own[pairs]].to_dict("records")
            yield pairs, [{str(name): cell for name, cell in one.items()} for one in records]

    def _play(self, pairs: Ints, games: Sequence[Game]) -> Iterator[Reason]:
        rows, counts = list[Cells](), []
        for game in games:
            before = len(rows)
            for reference, active in enumerate(game.active):
                for present in coalitions(len(active)).present:
                    rows.append(game.row(reference, {*np.array(active, int)[~present].tolist()}))
            counts.append(len(rows) - before)
        inputs, factors = self._inputs(rows, np.repeat(pairs, counts))
        mixtures, ends = _Mixtures(self.scorer.table_of(inputs), factors), np.cumsum(counts)
        for pair, game, end, count in zip(pairs.tolist(), games, ends, counts, strict=True):
            values = self._values(pair, mixtures, np.arange(end - count, end))
            yield self._reason(pair, game.players, game.active, values)

    def _by_family(self, pairs: Ints, rows: Sequence[Cells]) -> Iterator[Reason]:
        """Mixes the columns of three rows, so no family is computed more often than that."""
        scorer, players = self.scorer, [*self.scorer.families, TOKENS]
        layout, present = scorer.about.reading.records, coalitions(len(players)).present
        trios = [[r, *references.whole(r, self._schema, layout, self._context)] for r in rows]
        made = [row for trio in trios for row in trio]
        inputs, factors = self._inputs(made, np.repeat(pairs, 3), np.arange(len(made)) % 3 > 0)
        own = np.repeat(3 * np.arange(len(pairs)), 2 * len(present))
        other = own + 1 + np.arange(len(own)) // len(present) % 2
        sources = np.where(np.tile(present, (2 * len(pairs), 1)), own[:, None], other[:, None])
        table = self._mixed(inputs, players, sources)
        signals = players.index("columns") if "columns" in players else -1
        mixtures = _Mixtures(table, factors[sources[:, signals]])
        for pair, places in zip(pairs, np.arange(len(own)).reshape(len(pairs), -1), strict=True):
            values = self._values(pair, mixtures, places)
            yield self._reason(pair, players, [range(len(players))] * 2, values)

    def _mixed(self, inputs: Inputs, players: Sequence[str], sources: Ints) -> PredictionTable:
        """`sources` holds for each mixture and player the row that it is taken from."""
        scorer, features, states = self.scorer, inputs.features, inputs.states
        if features is not None:
            owners = [players.index(name.partition(".")[0]) for name in features.names]
            values = np.take_along_axis(features.values, sources[:, owners], 0)
            features = FeatureTable(features.names, values)
        if states is not None:
            owner = next(name for name, (family, _) in scorer.families.items() if family.has_states)
            states = states[sources[:, players.index(owner)]]
        mixed = Inputs(inputs.pairs.take(sources[:, -1]), features, states)
        of_texts = {}
        for name, (model, *_) in scorer.members.items():
            if (needs := model.needs()).top_layers or not needs.features:
                player = players.index("cross") if needs.top_layers else -1
                of_texts[name] = scorer.predictions(name, inputs)[sources[:, player]]
        return scorer.table_of(mixed, known=of_texts)

    def _inputs(
        self, made: Sequence[Cells], pairs: Ints, typical: Bools | None = None
    ) -> tuple[Inputs, Floats]:
        """Of made-up rows, each in the place of one of the `pairs`, and their factors.

        What compares a row with its group stays the pair's or, if `typical`, is the group's mean.
        """
        scorer, own, factors = self.scorer, self.placed.own[pairs], self.placed.factors[pairs]
        cells = {name: [row[name] for row in made] for name in self._schema.dtypes}
        rows = build_rows(self._schema, cells | {"group": [*map(str, range(len(made)))]})
        originals = self.placed.rows[list(SIDES)].to_numpy(object)[own]
        if self.reranker is not None:
            rows, _, factors = self.reranker.placed(rows, alone=True, originals=originals)
        with muted():  # of the made-up values
            inputs = scorer.inputs(replace(scorer.pairs_of(rows), originals=originals))
        given, mine = self._table.inputs, inputs.features
        if mine is None or given.features is None or given.pairs.group is None:
            return inputs, factors
        theirs, width = given.features.values, len(mine.names) // 2
        parts = (name.partition(".") for name in mine.names)
        relative = np.array([scorer.families[f][0].needs_rivals(name) for f, _, name in parts])
        mine.values[:, relative] = theirs[own][:, relative]
        for row in np.flatnonzero(typical) if typical is not None else ():
            mine.values[row, relative] = theirs[self._group_of(pairs[row])][:, relative].mean(0)
        if scorer.about.task.picks_one:  # the later columns are leads over the other options
            change = mine.values[:, :width] - theirs[own, :width]
            mine.values[:, width:] = theirs[own, width:] + change
            inputs = replace(inputs, states=None if given.states is None else given.states[own])
        return inputs, factors

    def _values(self, pair: int, mixtures: _Mixtures, places: Ints) -> Floats:
        """The predictions for these mixtures, each among the other rows of the pair's group."""
        own, group, table = self.placed.own[pair], self._group_of(pair), mixtures.table.take(places)
        at = np.arange(len(places)) * len(group) + np.searchsorted(group, own)
        among = self._table.take(np.tile(group, len(places)))
        if len(group) > 1:
            among.values[:, at] = table.values
            if among.inputs.features and table.inputs.features:
                among.inputs.features.values[at] = table.inputs.features.values
            pairs = replace(among.inputs.pairs, group=np.arange(len(among)) // len(group))
            table = replace(among, inputs=replace(among.inputs, pairs=pairs))
        elif table.inputs.pairs.group is not None:
            pairs = replace(table.inputs.pairs, group=np.arange(len(table)))
            table = replace(table, inputs=replace(table.inputs, pairs=pairs))
        scores = self._answers(self._plain, replace(table, around=among.around))
        return np.asarray(scores[at] * mixtures.factors[places, None])

    def _reason(
        self, pair: int, players: Sequence[str], active: Sequence[Sequence[int]], values: Floats
    ) -> Reason:
        scores = self._scores[self.placed.own[pair]] * self.placed.factors[pair]
        column = int(scores.argmax() if self.columns is None else self.columns[pair])
        parts, start = np.zeros(len(players)), 0
        for own in active:
            weights = coalitions(len(own)).weights
            parts[list(own)] += weights @ values[start : start + weights.shape[1], column] / 2
            start += weights.shape[1]
        named, score = dict(zip(players, parts.tolist(), strict=True)), float(scores[column])
        if (ensemble := self.scorer.ensemble).second_pass or ensemble.postprocess:
            named[POSTPROCESS if ensemble.postprocess else OTHER_PAIRS] = score - float(
                values[-1, column]
            )
        return Reason(score - sum(named.values()), named, score, column)

    def _group_of(self, pair: int) -> Ints:
        own, groups = self.placed.own[pair], self._table.inputs.pairs.group
        if groups is None or not self.scorer.compares_rows:
            return np.array([own])
        return np.flatnonzero(groups == groups[own])

    def _answers(self, scorer: Scorer, table: PredictionTable) -> Floats:
        task, scores, groups = scorer.about.task, scorer.scores_of(table), table.inputs.pairs.group
        return (
            task.shares(scores, groups)[:, None]
            if task.picks_one and groups is not None
            else scores
        )

    @cached_property
    def _plain(self) -> Scorer:
        """Without the steps that would take made-up rows for one another's neighbours."""
        ensemble = replace(self.scorer.ensemble, second_pass=None, postprocess=None)
        if last := self.scorer.ensemble.postprocess:
            ensemble = replace(ensemble, test_decoder=last.before)
        return replace(self.scorer, ensemble=ensemble)

    @cached_property
    def _scores(self) -> Floats:
        return self._answers(self.scorer, self._table)

    @cached_property
    def _table(self) -> PredictionTable:
        """Of the given rows. Its second pass knows no label, since those get their own part."""
        scorer, ensemble = self.scorer, self.scorer.ensemble
        table = scorer.table(scorer.pairs_of(self.placed.rows))
        if not (ensemble.second_pass and ensemble.stackers):
            return table
        none = ensemble.second_pass.known.take(np.zeros(0, np.int64))
        return replace(ensemble.second_pass, known=none).for_file(table, scorer.about.task)

    @cached_property
    def _schema(self) -> Schema:
        return replace(Schema.of(self.placed.rows), targets=(), weighted=False)

    @property
    def _context(self) -> Sequence[Field]:
        return () if self.reranker else self._schema.context


def all_of(rows: pd.DataFrame, own: Ints | None = None) -> Placed:
    own = np.arange(len(rows)) if own is None else own
    return Placed(rows, own, np.ones(len(own)))
