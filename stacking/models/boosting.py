"""LightGBM over the handcrafted features and the sparse shared and unshared tokens."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from ...competition.curve import Curve
from ...competition.member import (
    Context,
    DataSize,
    Examples,
    Inputs,
    Joined,
    Member,
    Needs,
    Traits,
    Trial,
)
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.compiled import FEW_ROWS
from ...competition.runtime.cores import has_clashing_openmp, in_threads
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_arrays, write_arrays
from ...competition.scoring.metrics.catalogue import METRICS
from ...competition.scoring.metrics.metric import SoftTruth, Truth
from ...competition.scoring.tasks.task import Loss
from .large_matrix import by_rows
from .token_matrix import TokenMatrix, grams_of_each
from .trees import Trees

Share = Annotated[float, Field(gt=0, le=1)]

_MANY_ROWS = 20_000
"""From here on the best number of trees is steady, and a holdout would only add its own noise."""
_TREES_FOR_MANY_ROWS, _MOST_TREES, _PATIENCE = 450, 800, 100
_TREES_FOR_EACH_TARGET = 200
_ROWS_OF_A_CURVE, _POINTS_OF_A_CURVE = 2000, 25
_ROWS_PER_THREAD = 500
_BYTES_PER_TREE = 4000
_LONGEST_GROUP = 10_000
"""LightGBM's own limit for ranking."""

_OBJECTIVES: dict[Loss, dict[str, str]] = {
    # Log loss turns up long before the order of the rows stops improving, and the blend can mend a
    # scale but not an order.
    "logistic": {"objective": "binary", "metric": "auc"},
    "softmax": {"objective": "multiclass"},
    "squared": {"objective": "regression"},
}


@dataclass(frozen=True)
class BoostingOptions:
    trees: Annotated[int, Field(ge=1)] | None = None
    """None is a fixed number for many rows. For few, a part of them chooses it."""
    learning_rate: Share | None = None
    leaves: Annotated[int, Field(ge=2, le=131_072)] | None = None
    """Where this or the rate is None, it grows with the number of rows."""
    min_leaf: Annotated[int, Field(ge=1)] = 20
    column_share: Share = 0.15
    l2: Annotated[float, Field(ge=0)] = 5.0
    random_splits: bool | None = None
    """None is on for many rows without groups, where it measured better."""
    tokens: Annotated[int, Field(ge=0)] = 2000
    """How many words, and how many characters, get columns."""
    objective: Literal["pointwise", "ranking"] = "pointwise"


class Boosting(Member[BoostingOptions]):
    draws_curve = True
    curve: Curve | None = None

    def needs(self) -> Needs:
        return Needs(features=True)

    def traits(self) -> Traits:
        ranks = self.options.objective == "ranking"
        return Traits(reads_metadata=False, ranks=ranks, worth=4, fast_predict=True)

    def estimate_cost(self, size: DataSize) -> float:
        return 1e-6 * size.rows * (self.options.trees or _TREES_FOR_MANY_ROWS)

    def gains(self) -> Floats:
        """The feature columns come first, and the token columns follow them."""
        return np.asarray(self.booster.feature_importance("gain"))

    def search_space(self, trial: Trial) -> dict[str, Any]:
        return {
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.15, log=True),
            "leaves": trial.suggest_int("leaves", 4, 255, log=True),
            "min_leaf": trial.suggest_int("min_leaf", 5, 200, log=True),
            "column_share": trial.suggest_float("column_share", 0.05, 0.7),
            "l2": trial.suggest_float("l2", 0.1, 100, log=True),
        }

    def chosen_by(self, models: Sequence[Path], rows: int) -> dict[str, Any]:
        if self.options.trees or self.task.has_targets or rows >= _MANY_ROWS:
            return {}
        counts = []
        for folder in models:
            self.load(folder)
            counts.append(self.booster.current_iteration())
        return {"trees": round(float(np.mean(counts)))}

    def least_memory(self, rows: int) -> float:
        """In bytes. Each round adds a tree per class, and each row has a gradient per class."""
        rounds = self.options.trees or (_TREES_FOR_MANY_ROWS if rows >= _MANY_ROWS else _PATIENCE)
        return self.task.width * (rounds * _BYTES_PER_TREE + rows * 16)

    def initial_margins(self, inputs: Inputs) -> Floats | None:
        """The margins that the trees correct, if not a constant."""
        return None

    def fit(self, examples: Examples, context: Context) -> None:
        ranking = self.options.objective == "ranking"
        if ranking and (examples.inputs.pairs.group is None or not self.task.has_threshold):
            raise UserError("The ranking objective needs groups and a binary task.")
        self.tokens = TokenMatrix.fit(examples.inputs, self.options.tokens, longest=1)
        self.line = np.array([1.0, 0.0])
        self._stop_losses: list[tuple[float, float]] = []
        if self.task.has_targets and self.initial_margins(examples.inputs) is None:
            self.line = np.stack([np.ones(self.task.width), examples.targets.mean(axis=0)])
        trees = self.options.trees or self._count_trees(examples, context)
        self.booster = self._train(examples, None, trees, context)
        self._trees: Trees | None = None
        if ranking:
            self.line = _line_to_logits(self._margins(examples.inputs, context), examples.targets)
        if losses := self._losses(self.booster, examples):
            self.curve = Curve("trees", losses, self._stop_losses)

    def predict(self, inputs: Inputs, context: Context) -> Floats:
        margins = self._margins(inputs, context) * self.line[0] + self.line[1]
        return self.task.from_margins(margins).astype(np.float32)

    def joined(self, models: Sequence[Any]) -> Joined:
        trees = Trees.side_by_side([m._trees for m in models], [m._width for m in models])
        ends = [0, *np.cumsum([len(model._trees.roots) for model in models]).tolist()]

        def predict(inputs: Inputs) -> Floats:
            grams = grams_of_each(inputs.pairs)
            values = trees.values(np.hstack([model._table(inputs, grams) for model in models]))
            margins = [
                model._summed(values[start:end], inputs) * model.line[0] + model.line[1]
                for model, (start, end) in zip(models, pairwise(ends), strict=True)
            ]
            found = self.task.from_margins(np.concatenate(margins)).astype(np.float32)
            return found.reshape(len(models), len(inputs), -1)

        return predict

    def save(self, folder: Path) -> None:
        self.tokens.save(folder)
        write_arrays(folder / "line.safetensors", {"line": self.line})
        (folder / "trees.txt").write_bytes(self.booster.model_to_string().encode())
        if self.curve is not None:
            self.curve.save(folder)

    def load(self, folder: Path) -> None:
        """LightGBM, which takes a second or two to import, is left until many rows come."""
        self.tokens = TokenMatrix.load(folder)
        self.line = read_arrays(folder / "line.safetensors")["line"]
        self._text = (folder / "trees.txt").read_bytes().decode()
        self._trees = Trees.of_lightgbm(self._text)
        self._width = int(re.findall(r"\nmax_feature_idx=(\d+)", self._text)[0]) + 1
        vars(self).pop("booster", None)

    @cached_property
    def booster(self) -> Any:
        return _library().Booster(model_str=self._text)

    def _count_trees(self, examples: Examples, context: Context) -> int:
        if self.task.has_targets:
            return _TREES_FOR_EACH_TARGET
        if len(examples) >= _MANY_ROWS or context.holdout is None:
            return _TREES_FOR_MANY_ROWS * _slowdown(examples)
        learn, stop = (examples.take(rows) for rows in context.holdout)
        booster = self._train(learn, stop, _MOST_TREES, context)
        self._stop_losses = self._losses(booster, stop)
        return max(round(int(booster.current_iteration()) * len(examples) / len(learn)), 1)

    def _losses(self, booster: Any, examples: Examples) -> list[tuple[float, float]]:
        """Log loss or squared error on a sample, as the trees add up. A ranker has neither."""
        if not self.draws_curve or self.options.objective == "ranking":
            return []
        sample = examples.take(np.arange(0, len(examples), len(examples) // _ROWS_OF_A_CURVE + 1))
        matrix, trees, task = self._matrix(sample.inputs), booster.current_iteration(), self.task
        margins, step = np.zeros((len(sample), task.width)), -(-trees // _POINTS_OF_A_CURVE)
        losses, truth = [], Truth(task, sample.targets)
        if sample.shares is not None:
            truth = SoftTruth(task, sample.targets, shares=sample.shares)
        for done in range(0, trees, step):
            part = booster.predict(matrix, done, step, raw_score=True, num_threads=1)
            margins += part.reshape(margins.shape)
            loss = METRICS[task.loss_metric](truth, task.from_margins(margins + self.line[1]))
            losses.append((min(done + step, trees), loss if task.has_classes else loss**2))
        return losses

    def _train(self, learn: Examples, stop: Examples | None, trees: int, context: Context) -> Any:
        lightgbm = _library()
        callbacks: list[Any] = [lambda state: context.report(state.iteration / trees)]
        if stop is not None:
            callbacks.append(lightgbm.early_stopping(_PATIENCE, verbose=False))
        return lightgbm.train(
            self._parameters(learn, context),
            self._dataset(learn),
            num_boost_round=trees,
            valid_sets=None if stop is None else [self._dataset(stop)],
            callbacks=callbacks,
        )

    def _parameters(self, learn: Examples, context: Context) -> dict[str, Any]:
        options, rows, many = self.options, len(learn), len(learn) >= _MANY_ROWS
        slowdown = _slowdown(learn) if options.trees is None else 1
        random_splits = many and learn.inputs.pairs.group is None
        rate = float(np.clip(rows**0.5 / 3000, 0.04, 0.12)) / slowdown
        leaves = int(np.clip(rows**0.5 / 4, 7, 127)) // slowdown
        return {
            **_OBJECTIVES[self.task.loss],
            **({"objective": "lambdarank"} if options.objective == "ranking" else {}),
            **({"objective": self._squared_errors(learn)} if self.task.has_targets else {}),
            "num_class": self.task.width,
            "learning_rate": options.learning_rate or rate,
            "num_leaves": options.leaves or leaves,
            "min_data_in_leaf": min(options.min_leaf, max(rows // 20, 1)),
            "feature_fraction": options.column_share,
            "lambda_l2": options.l2,
            "extra_trees": random_splits
            if options.random_splits is None
            else options.random_splits,
            "max_bin": 63,
            "seed": context.seed,
            "num_threads": context.threads,
            "deterministic": True,
            "force_col_wise": True,  # results repeat only in a forced mode
            "verbosity": -1,
        }

    def _squared_errors(self, learn: Examples) -> Callable[[Floats, Any], tuple[Floats, Floats]]:
        """LightGBM has no objective for several targets, but grows a tree for each class."""
        targets = learn.targets - self.line[1]
        weights = np.broadcast_to(learn.weights[:, None], targets.shape)
        return lambda margins, _: (weights * (margins - targets), weights)

    def _dataset(self, examples: Examples) -> Any:
        lightgbm = _library()
        sizes, groups = None, examples.inputs.pairs.group
        if self.options.objective == "ranking" and groups is not None:
            lists = _ranking_lists(groups, examples.targets)
            examples = examples.take(np.argsort(lists, kind="stable"))
            sizes = np.unique(lists, return_counts=True)[1]
        else:
            examples = examples.per_class(self.task)
        start = self.initial_margins(examples.inputs)
        return lightgbm.Dataset(
            self._matrix(examples.inputs),
            label=examples.targets.reshape(len(examples), -1)[:, 0].copy(),
            weight=examples.weights,
            group=sizes,
            init_score=None if start is None else start.ravel(order="F"),
        )

    def _margins(self, inputs: Inputs, context: Context) -> Floats:
        if self._trees is not None and 0 < len(inputs) <= FEW_ROWS:
            table = self._table(inputs, grams_of_each(inputs.pairs))
            return self._summed(self._trees.values(table), inputs)
        booster, matrix = self.booster, self._matrix(inputs)

        def part(rows: Any) -> Any:
            # LightGBM has one number of threads for the process, which all calls must agree on.
            return booster.predict(rows, raw_score=True, num_threads=1)

        if context.threads == 1 or len(inputs) <= _ROWS_PER_THREAD:
            return self._summed(part(matrix).reshape(len(inputs), self.task.width).T, inputs)
        step = max(-(-len(inputs) // (4 * context.threads)), _ROWS_PER_THREAD)
        starts = range(0, len(inputs), step)
        raw = in_threads(lambda at: part(matrix[at : at + step]), starts, context.threads)
        return self._summed(np.concatenate([*raw]).reshape(len(inputs), -1).T, inputs)

    def _summed(self, values: Floats, inputs: Inputs) -> Floats:
        """The margins, from values of the shape (trees, rows). The classes' trees take turns."""
        shape = len(values) // self.task.width, self.task.width, len(inputs)
        margins: Floats = np.ascontiguousarray(values.reshape(shape).sum(axis=0).T)
        start = self.initial_margins(inputs)
        return margins if start is None else margins + start

    def _table(self, inputs: Inputs, grams: Sequence[Any]) -> Floats:
        """`_matrix` for a few rows."""
        assert inputs.features is not None
        values, table = inputs.features.values, np.zeros((len(inputs), self._width), np.float32)
        table[:, : values.shape[1]] = values
        for row, own in zip(table[:, values.shape[1] :], grams, strict=True):
            blocks = self.tokens.columns_of_one(own, symmetric=self.task.symmetric)
            row[[column for block in blocks for column in block]] = 1
        return table

    def _matrix(self, inputs: Inputs) -> Any:
        return by_rows(self._part, inputs) if self.tokens.grams else self._part(inputs)

    def _part(self, inputs: Inputs) -> Any:
        assert inputs.features is not None
        blocks = self.tokens.blocks(inputs.pairs, symmetric=self.task.symmetric)
        if not blocks:
            return inputs.features.values
        from scipy import sparse

        return sparse.hstack([sparse.csr_matrix(inputs.features.values), *blocks], format="csr")


def hide_ranges(models: Path) -> None:
    """LightGBM notes each column's lowest and highest value, which predicting does not read."""
    for path in models.rglob("trees.txt"):
        head, mark, rest = path.read_bytes().partition(b"\nfeature_infos=")
        ranges, end, rest = rest.partition(b"\n")
        path.write_bytes(head + mark + re.sub(rb"\[\S+\]", b"[0:1]", ranges) + end + rest)


def _library() -> Any:
    import lightgbm

    if has_clashing_openmp():  # loading a model heeds no `num_threads`
        vars(lightgbm.basic)["_LIB"].LGBM_SetMaxThreads(1)
    return lightgbm


def _ranking_lists(groups: Ints, targets: Floats) -> Ints:
    """Each row's list: its group, or a part of one that is too long for LightGBM.

    Such a group is dealt out by label, so that its parts have equal shares of right answers.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    parts = -(-sizes // _LONGEST_GROUP)
    place = np.argsort(np.lexsort((targets, group)))
    return np.asarray(group * parts.max() + place % parts[group])


def _slowdown(examples: Examples) -> int:
    """Many rows in groups do best with twice the trees, of half the size and at half the rate."""
    return 2 if len(examples) >= _MANY_ROWS and examples.inputs.pairs.group is not None else 1


def _line_to_logits(scores: Floats, targets: Floats) -> Floats:
    """A ranker's scores have no scale; this line makes them fit to average with probabilities."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression().fit(scores, targets)
    return np.array([model.coef_[0, 0], model.intercept_[0]])
