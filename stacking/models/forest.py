"""scikit-learn's random forest over the handcrafted features, stored as plain arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ...competition.member import Context, DataSize, Examples, Inputs, Member, Needs, Traits, Trial
from ...competition.runtime.arrays import Floats
from ...competition.runtime.files import read_arrays, write_arrays
from .trees import Trees

_SMOOTHING = 1e-3
"""Keeps probabilities off 0 and 1, which log loss would not forgive."""


@dataclass(frozen=True)
class ForestOptions:
    trees: Annotated[int, Field(ge=1)] = 300
    min_leaf: Annotated[int, Field(ge=1)] = 3
    column_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """Of the columns, how many each split may choose from. None is the square root."""
    rows: Annotated[int, Field(ge=1)] = 30_000
    """The most rows that one tree draws."""


class Forest(Member[ForestOptions]):
    def needs(self) -> Needs:
        return Needs(features=True)

    def traits(self) -> Traits:
        return Traits(reads_metadata=False, fast_predict=True)

    def estimate_cost(self, size: DataSize) -> float:
        return 3e-6 * size.rows * self.options.trees

    def search_space(self, trial: Trial) -> dict[str, Any]:
        return {
            "min_leaf": trial.suggest_int("min_leaf", 1, 100, log=True),
            "column_share": trial.suggest_float("column_share", 0.03, 0.5, log=True),
        }

    def least_memory(self, rows: int) -> float:
        """In bytes. Each node holds a value per class, in float64 and again in float32."""
        options, width = self.options, self.task.width
        distinct = 0.6 * min(options.rows, rows)
        leaves = min(width, distinct / (2 * options.min_leaf))
        return options.trees * 2 * leaves * width * 12

    def fit(self, examples: Examples, context: Context) -> None:
        from sklearn.ensemble import RandomForestRegressor

        assert examples.inputs.features is not None
        options, targets = self.options, examples.targets
        if examples.shares is not None:
            targets = examples.shares if self.task.column_per_class else examples.shares[:, 0]
        elif self.task.column_per_class:
            # Squared error on one-hot targets is the Gini criterion, so one estimator serves all.
            targets = self.task.ideal(targets)
        forest = RandomForestRegressor(
            n_estimators=options.trees,
            min_samples_leaf=min(options.min_leaf, max(len(examples) // 20, 1)),
            max_features=options.column_share or "sqrt",
            max_samples=min(options.rows, len(examples)),
            random_state=context.seed,
            n_jobs=context.threads,
        ).fit(examples.inputs.features.values, targets, sample_weight=examples.weights)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        self.arrays = {
            "roots": np.cumsum([0, *(tree.node_count for tree in trees[:-1])]),
            "left": np.concatenate([tree.children_left for tree in trees]).astype(np.int32),
            "right": np.concatenate([tree.children_right for tree in trees]).astype(np.int32),
            "column": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "value": np.concatenate([tree.value[:, :, 0] for tree in trees], dtype=np.float32),
        }
        self._trees = _as_trees(self.arrays)

    def predict(self, inputs: Inputs, context: Context) -> Floats:
        assert inputs.features is not None
        mean = self._trees.totals(inputs.features.values) / len(self._trees.roots)
        if self.task.has_classes:
            mean = (1 - _SMOOTHING) * mean + _SMOOTHING / len(self.task.classes)
        return mean.astype(np.float32)

    def save(self, folder: Path) -> None:
        write_arrays(folder / "forest.safetensors", self.arrays)

    def load(self, folder: Path) -> None:
        self.arrays = read_arrays(folder / "forest.safetensors")
        self._trees = _as_trees(self.arrays)


def _as_trees(arrays: dict[str, Any]) -> Trees:
    """scikit-learn numbers a tree's splits and leaves together, from its root."""
    roots, is_split = arrays["roots"], arrays["left"] >= 0
    nodes = np.arange(len(is_split))
    numbers = np.where(is_split, np.cumsum(is_split) - 1, ~nodes)
    starts = roots[np.searchsorted(roots, nodes[is_split], "right") - 1]
    children = np.column_stack([starts + arrays[side][is_split] for side in ("left", "right")])
    splits = arrays["column"][is_split], arrays["threshold"][is_split]
    return Trees(numbers[roots], *splits, numbers[children], arrays["value"])
