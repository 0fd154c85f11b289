"""Running families over rows, in batches of bounded size, and checking what they return."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..competition.dataset.pairs import Pairs
from ..competition.member import FeatureTable, Inputs
from ..competition.runtime.arrays import Floats, Ints
from ..competition.runtime.errors import UserError
from ..competition.runtime.parts import IN_PROCESS, PartRunner
from ..competition.runtime.progress import for_step, log
from ..competition.scoring.tasks.task import Task
from .batch import Batch, Columns
from .failures import naming_failures
from .family import STATE, Family, State, Training
from .frozen_family import FrozenFamily
from .pretrained.state_cache import StateCache

ROWS_PER_BATCH = 100_000

Report = Callable[[float], None]


class TableBuilder:
    """Turns rows into tables. Successive families share a batch, and each warning is given once."""

    def __init__(self, *, symmetric: bool, threads: int, device: str = "auto") -> None:
        self._symmetric, self._threads, self._device = symmetric, threads, device
        self.state_cache: StateCache | None = None
        self.runner: PartRunner = IN_PROCESS
        self._warn = cache(log.warning)
        self._last: tuple[Pairs, range, Batch] | None = None

    def table(self, name: str, family: Family[Any], state: State, pairs: Pairs) -> FeatureTable:
        """One family's columns, named `name.column`."""
        table, top = None, 0
        for part in self.parts(name, family, state, pairs):
            if len(part.values) == len(pairs):
                return FeatureTable(part.names, np.ascontiguousarray(part.values))
            shape = len(pairs), len(part.names)
            table = table or FeatureTable(part.names, np.empty(shape, np.float32))
            table.values[top : top + len(part.values)] = part.values
            top += len(part.values)
        assert table is not None
        return table

    def parts(
        self,
        name: str,
        family: Family[Any],
        state: State,
        pairs: Pairs,
        report: Report | None = None,
        checkpoints: Path | None = None,
    ) -> Iterator[FeatureTable]:
        """That table, a batch at a time."""
        total, names = max(len(pairs), 1), None
        step = total if family.across_rows else ROWS_PER_BATCH
        for start in range(0, total, step):
            rows = range(start, min(start + step, len(pairs)))
            with naming_failures(name, type(family)):
                batch = self._batch(pairs, rows)
                batch.checkpoints = checkpoints and checkpoints / str(start)
                batch.state_cache, batch.runner = self.state_cache, self.runner
                batch.report = report and for_step(report, start, len(rows), total)
                part = _checked(name, family.transform(batch, state), rows)
            check_names(f"The family {name!r}", part.names, names := names or part.names)
            # A model reports only what it reads, as an earlier run's parts would flatter its pace.
            if report and not isinstance(family, FrozenFamily):
                report(rows.stop / total)
            yield part

    def release(self) -> None:
        """Free the last batch."""
        self._last = None

    def _batch(self, pairs: Pairs, rows: range) -> Batch:
        if self._last is None or self._last[0] is not pairs or self._last[1] != rows:
            self.release()
            some = (
                pairs if len(rows) == len(pairs) else pairs.take(np.arange(rows.start, rows.stop))
            )
            batch = Batch(
                some,
                symmetric=self._symmetric,
                threads=self._threads,
                device=self._device,
                warn=self._warn,
            )
            self._last = pairs, rows, batch
        return self._last[2]


def fit_family(name: str, family: Family[Any], training: Training) -> State:
    """`family.fit`, whose errors name the family."""
    with naming_failures(name, type(family)):
        return family.fit(training)


def side_by_side(tables: list[FeatureTable]) -> FeatureTable:
    names = [name for table in tables for name in table.names]
    values = np.empty((len(tables[0].values), len(names)), np.float32)
    return FeatureTable(names, np.concatenate([t.values for t in tables], axis=1, out=values))


def as_inputs(
    pairs: Pairs, table: FeatureTable, families: Mapping[str, Family[Any]], task: Task
) -> Inputs:
    return with_leads(_with_states_apart(pairs, table, families), task)


def with_leads(inputs: Inputs, task: Task) -> Inputs:
    """Where one of a group's rows is to be picked, each is also measured against the others."""
    pairs = inputs.pairs
    if not task.picks_one or pairs.group is None or inputs.features is None:
        return inputs
    own, group = inputs.features, pairs.group
    leads = FeatureTable([f"{name}_lead" for name in own.names], _leads(own.values, group))
    states = None if inputs.states is None else _leads(inputs.states, group)
    return Inputs(pairs, side_by_side([own, leads]), states)


def _leads(values: Floats, group: Ints) -> Floats:
    means = pd.DataFrame(values, dtype=np.float64).groupby(group).transform("mean")
    return np.asarray(values - means.to_numpy(), np.float32)


def state_prefixes(families: Mapping[str, Family[Any]]) -> tuple[str, ...]:
    """Trees would only be slowed and misled by hundreds of hidden states."""
    return tuple(f"{name}.{STATE}" for name, family in families.items() if family.has_states)


def _with_states_apart(
    pairs: Pairs, table: FeatureTable, families: Mapping[str, Family[Any]]
) -> Inputs:
    prefixes = state_prefixes(families)
    hidden = np.array([name.startswith(prefixes) for name in table.names] if prefixes else [])
    if not hidden.any():
        return Inputs(pairs, table)
    names = [name for name in table.names if not name.startswith(prefixes)]
    features, states = (table.values.compress(kept, axis=1) for kept in (~hidden, hidden))
    return Inputs(pairs, FeatureTable(names, features), states)


def check_names(maker: str, names: list[str], expected: list[str]) -> None:
    if names != expected:
        raise UserError(
            f"{maker} gave the columns {expected} for some rows and {names} "
            "for others. It must always give the same: choose them in `fit`."
        )


def _checked(family: str, columns: Columns, rows: range) -> FeatureTable:
    if not isinstance(columns, Mapping) or not columns:
        raise UserError(
            f"The feature family {family!r} gave no columns. Check its options; `transform` must "
            "return a dict of arrays by name."
        )
    names = [f"{family}.{name}" for name in columns]
    with suppress(ValueError):  # one check serves all columns of one row, unless it fails
        every = np.array(list(columns.values()) if len(rows) == 1 else ())
        if every.shape[1:] == (1,) and every.dtype.kind in "biuf" and abs(every).max() < 1e38:
            return FeatureTable(names, every.astype(np.float32).T)
    values = np.empty((len(columns), len(rows)), np.float32)
    with np.errstate(over="ignore"):
        for place, (name, column) in enumerate(columns.items()):
            array = np.asarray(column)
            if array.shape != (len(rows),) or array.dtype.kind not in "biuf":
                raise UserError(
                    f"The feature {family}.{name} must be {len(rows)} numbers, one per row, but "
                    f"has the shape {array.shape} and the type {array.dtype}."
                )
            values[place] = array
    if not np.isfinite(values).all():
        place, row = np.argwhere(~np.isfinite(values))[0].tolist()
        name = list(columns)[place]
        raise UserError(
            f"The feature {family}.{name} is {np.asarray(columns[name])[row]} in row "
            f"{rows[row] + 1}. It must be a finite float32 number: give a fixed value, such as -1, "
            "where there is none."
        )
    return FeatureTable(names, values.T)
