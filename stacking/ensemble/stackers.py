"""Level two: the first-level models again, now over the members' predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.pairs import Pairs
from ...competition.member import Entry, FeatureTable, Inputs, Member
from ...competition.runtime.arrays import Floats
from ...competition.runtime.overrides import override
from ...competition.scoring.tasks.task import Task
from ..models.boosting import Boosting, BoostingOptions
from ..models.forest import Forest, ForestOptions
from ..models.linear import Linear, LinearOptions
from .prediction_table import PredictionTable


class BoostingFromMean(Boosting):
    """Corrects the members' mean, so a few small trees are enough."""

    draws_curve = False

    def initial_margins(self, inputs: Inputs) -> Floats:
        assert inputs.features is not None
        return inputs.features.values[:, : self.task.width].astype(np.float64)


@dataclass(frozen=True)
class Stacker:
    entry: Entry
    features: bool = False
    """Whether it sees the handcrafted features too."""
    ranks: bool = False


_LINEAR = Entry(Linear, LinearOptions(ngrams=0, feature_scale=0.3, iterations=200))
_FOREST = Entry(Forest, ForestOptions(trees=60, min_leaf=20, rows=10_000))
_TREES = Entry(
    BoostingFromMean,
    BoostingOptions(
        trees=120,
        learning_rate=0.04,
        leaves=7,
        min_leaf=50,
        column_share=0.4,
        tokens=0,
        random_splits=False,
    ),
)
_RANKER = _TREES.with_options(objective="ranking")

STACKERS = {
    "stack-linear": Stacker(_LINEAR),
    "stack-linear-features": Stacker(_LINEAR.with_options(feature_scale=0.1), features=True),
    "stack-forest": Stacker(_FOREST),
    "stack-forest-features": Stacker(_FOREST.with_options(column_share=0.15), features=True),
    "stack-lightgbm": Stacker(_TREES),
    "stack-lightgbm-features": Stacker(_TREES, features=True),
    "stack-ranker": Stacker(_RANKER, ranks=True),
    "stack-ranker-features": Stacker(_RANKER, features=True, ranks=True),
}


def make_stacker(name: str, changes: Mapping[str, Any], task: Task) -> Member[Any]:
    entry = STACKERS[name].entry
    return entry.member(override(entry.options, changes, name), task)


def level_two(table: PredictionTable, task: Task, *, neighbours: bool) -> FeatureTable:
    """The members' mean margin first, then each one's; for groups, each score in its context.

    Where a member is missing, the mean of the others stands in. `neighbours` allows the columns
    that need positions or authors.
    """
    margins = np.stack([task.to_margins(values) for values in table.values])
    mean = np.nanmean(margins, axis=0)
    blocks = dict(zip(table.names, np.where(np.isnan(margins), mean, margins), strict=True))
    blocks = {"mean of members": mean, **blocks}
    columns = {
        f"{name}.{k}": block[:, k] for name, block in blocks.items() for k in range(task.width)
    }
    if table.inputs.pairs.group is not None:
        for name, block in blocks.items():
            context = _in_context(task.score(block), table.inputs.pairs, neighbours)
            columns |= {f"{name}.{what}": values for what, values in context.items()}
    if table.around is not None:
        columns |= zip(table.around.names, table.around.values.T, strict=True)
    return FeatureTable(list(columns), np.column_stack(list(columns.values())).astype(np.float32))


def stacker_inputs(stacker: Stacker, table: PredictionTable, scores: FeatureTable) -> Inputs:
    features = table.inputs.features
    if stacker.features and features is not None:
        values = np.hstack([scores.values, features.values])
        scores = FeatureTable([*scores.names, *features.names], values)
    return Inputs(table.inputs.pairs, scores)


def _in_context(scores: Floats, pairs: Pairs, neighbours: bool) -> dict[str, Floats]:
    rows = pd.DataFrame({"score": scores, "group": pairs.group, "position": pairs.position})
    if neighbours and pairs.position is not None:
        rows = rows.sort_values("position", kind="stable")
    groups = rows.groupby("group")["score"]
    mean = groups.transform("mean")
    context = {
        "group_mean": mean,
        "below_best": groups.transform("max") - rows["score"],
        "rank": groups.rank(ascending=False) / groups.transform("size"),
    }
    if neighbours and pairs.position is not None:
        placed = rows["position"].notna()
        context["previous"] = groups.shift(1).where(placed).fillna(mean)
        context["next"] = groups.shift(-1).where(placed).fillna(mean)
    if neighbours and pairs.author is not None:
        author = pd.Series(pairs.author).reindex(rows.index)
        own = rows.groupby([rows["group"], author])["score"].transform("mean")
        context["author_mean"] = own.where(author != "", rows["score"])
    return {name: values.sort_index().to_numpy() for name, values in context.items()}
