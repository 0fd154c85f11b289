"""The model for a pair that comes without the rest of its group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ...competition.dataset.pairs import Pairs
from ...competition.member import Context, Examples, FeatureTable, Inputs, Member
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.files import read_json, write_json
from ...competition.scoring.tasks.task import Task
from ..models.boosting import Boosting, BoostingOptions
from ..models.linear import Linear, LinearOptions
from .prediction_table import PredictionTable

VERSION = 1
_FILE = "lone-model.json"


def lone_rows(pairs: Pairs) -> Ints:
    """Those that are alone in their group."""
    if pairs.group is None:
        return np.zeros(0, np.int64)
    _, group, sizes = np.unique(pairs.group, return_inverse=True, return_counts=True)
    return np.flatnonzero(sizes[group] == 1)


@dataclass(frozen=True)
class LoneModel:
    """Without `models`, no member needs the group, and their mean stands in for the stackers."""

    columns: Sequence[str] | Sequence[int] = ()
    """The features that need no other row, by their names or their places."""
    models: Sequence[Member[Any]] = ()

    @classmethod
    def fit(
        cls, columns: Sequence[str], examples: Examples, task: Task, context: Context
    ) -> "LoneModel":
        lone = cls(columns, _models(task))
        for model in lone.models:
            model.fit(replace(examples, inputs=lone._alone(examples.inputs)), context)
        return lone

    def predict(self, table: PredictionTable) -> Floats:
        if not self.models:
            return np.asarray(np.nanmean(table.values, axis=0))
        inputs = self._alone(table.inputs)
        return np.asarray(np.mean([m.predict(inputs, Context()) for m in self.models], axis=0))

    def without_names(self, features: Sequence[str]) -> "LoneModel":
        """A feature's name may hold a category."""
        return replace(self, columns=np.flatnonzero(np.isin(features, self.columns)).tolist())

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, list(self.columns))
        for number, model in enumerate(self.models):
            (folder / f"lone-{number}").mkdir()
            model.save(folder / f"lone-{number}")

    @classmethod
    def load(cls, folder: Path, task: Task) -> "LoneModel | None":
        if not (folder / _FILE).exists():
            return None
        models = _models(task) if (columns := read_json(folder / _FILE)) else []
        for number, model in enumerate(models):
            model.load(folder / f"lone-{number}")
        return cls(columns, models)

    def _alone(self, inputs: Inputs) -> Inputs:
        assert inputs.features is not None
        names, wanted = inputs.features.names, set(self.columns)
        kept = [name in wanted or place in wanted for place, name in enumerate(names)]
        values = inputs.features.values.compress(kept, axis=1)
        features = FeatureTable([*compress(names, kept)], values)
        pairs = replace(inputs.pairs, group=None, position=None, author=None, asker=None)
        return Inputs(pairs, features, inputs.states)


def _models(task: Task) -> list[Member[Any]]:
    return [Linear(LinearOptions(), task), Boosting(BoostingOptions(), task)]
