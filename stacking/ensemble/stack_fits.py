"""The stackers' predictions for nested cross-validation, each model fitted once.

Scoring part k honestly needs, for every other part j, a stacker that saw neither j nor k. That one
model serves both (j, k) and (k, j), so five parts cost 10 + 5 fits rather than 20 + 5.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from ...competition.member import Context, Examples, Member
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.digest import digest
from ...competition.scoring.metrics.catalogue import METRICS
from ...competition.scoring.metrics.metric import Truth
from .prediction_table import PredictionTable
from .stackers import STACKERS, level_two, make_stacker, stacker_inputs
from .studies import Options, search

_Fit = tuple[str, Options, frozenset[int]]


class StackFits:
    """`hidden` is the part that is being scored, or None for the final fit."""

    def __init__(
        self,
        table: PredictionTable,
        truth: Truth,
        weights: Floats,
        part: Ints,
        names: Sequence[str],
        *,
        neighbours: bool,
        seed: int,
        threads: int,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._truth, self._part, self._seed, self._threads = truth, part, seed, threads
        self._on_step = on_step
        self._parts: list[int] = np.unique(part).tolist()
        self._examples: dict[str, Examples] = {}
        if names:  # level two is larger than all of the members' predictions
            scores = level_two(table, truth.task, neighbours=neighbours)
            for name in names:
                inputs = stacker_inputs(STACKERS[name], table, scores)
                self._examples[name] = Examples.of(inputs, truth, weights)
        self._made: dict[str, Floats] = {}

    def tune(self, hidden: int | None, trials: int, studies: Path) -> dict[str, Options]:
        """Each stacker's best options, from trials that saw nothing of `hidden`."""
        if not trials:
            return {name: {} for name in self._examples}
        return {name: self._tune(name, hidden, trials, studies) for name in self._examples}

    def predictions(self, options: Mapping[str, Options], hidden: int | None) -> Floats:
        """(stackers, rows, width): each row by a model that saw neither its part nor `hidden`."""
        unseen = {part: _unseen(part, hidden) for part in self._parts}
        self._make([(n, options[n], out) for n in options for out in unseen.values()])
        values = np.empty((len(options), len(self._part), self._truth.task.width), np.float32)
        for number, name in enumerate(options):
            for part, out in unseen.items():
                rows = self._part == part
                values[number, rows] = self._made[_key((name, options[name], out))][rows]
        return values

    def model(self, name: str, options: Options, unseen: frozenset[int]) -> Member[Any]:
        self._on_step()
        member = make_stacker(name, options, self._truth.task)
        rows = np.flatnonzero(~np.isin(self._part, list(unseen)))
        member.fit(self._examples[name].take(rows), Context(self._seed))
        return member

    def _make(self, fits: Sequence[_Fit]) -> None:
        missing = {_key(fit): fit for fit in fits if _key(fit) not in self._made}
        # The outer filter restores the warnings, which threads would leave in any state.
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="sklearn")
            pool = Parallel(self._threads, backend="threading")
            made = pool(delayed(self._predict_unseen)(*fit) for fit in missing.values())
        self._made.update(zip(missing, made, strict=True))

    def _predict_unseen(self, name: str, options: Options, unseen: frozenset[int]) -> Floats:
        rows = np.flatnonzero(np.isin(self._part, list(unseen)))
        values = np.full((len(self._part), self._truth.task.width), np.nan, np.float32)
        inputs = self._examples[name].inputs.take(rows)
        values[rows] = self.model(name, options, unseen).predict(inputs, Context())
        return values

    def _tune(self, name: str, hidden: int | None, trials: int, studies: Path) -> Options:
        """By log loss or RMSE, which tell small differences apart better than the metric does."""
        task, entry = self._truth.task, STACKERS[name].entry
        loss = METRICS[task.loss_metric]
        scored_parts = [part for part in self._parts if part != hidden][:2]

        def evaluate(options: Options) -> Iterator[float]:
            fits = [(name, options, _unseen(part, hidden)) for part in scored_parts]
            self._make(fits)
            for part, fit in zip(scored_parts, fits, strict=True):
                rows = np.flatnonzero(self._part == part)
                yield -loss(self._truth.take(rows), self._made[_key(fit)][rows])

        examples = self._examples[name]
        assert examples.inputs.features is not None
        data = [examples.inputs.features.values, examples.targets, examples.weights, self._part]
        data += [] if examples.shares is None else [examples.shares]
        key = digest(data, hidden, entry.options, entry.member.version, self._seed)
        space = entry.member(entry.options, task).search_space
        journal = studies / f"{name}-{key}.journal"
        return search(journal, space, evaluate, trials=trials, seed=self._seed).options


def _unseen(part: int, hidden: int | None) -> frozenset[int]:
    return frozenset([part] if hidden is None else [part, hidden])


def _key(fit: _Fit) -> str:
    return digest(fit[0], fit[1], sorted(fit[2]))
