"""A regularised linear model over the features, a frozen model's state and sparse n-grams."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ...competition.dataset.pairs import Pairs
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
from ...competition.runtime.arrays import Floats
from ...competition.runtime.digest import NEUTRAL
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_arrays, write_arrays
from ...competition.runtime.progress import log
from ...competition.scoring.decisions import MANY_CLASSES
from ...competition.scoring.tasks.task import Loss
from ...features.primitives.counting import Sparse
from .large_matrix import by_rows
from .token_matrix import Grams, TokenMatrix, grams_of_each

_INDICATOR_WEIGHT = 0.35
"""An author or an opening word counts like one word of a text of eight."""
_MOST_DEVIATIONS = 6
"""Features are clipped here, so that one odd row cannot get an extreme score."""
_MOST_WEIGHTS = 6_000_000
"""For many classes. There is one per class and column, and L-BFGS takes 300 bytes for each."""
_BLOCKS_PER_KIND = 3
_COLUMNS_AT_ONCE = 32
"""NumPy's `std` copies its columns, in float64."""


@dataclass(frozen=True)
class LinearOptions:
    c: Annotated[float, Field(gt=0)] = 1.0
    """The inverse of the L2 penalty."""
    ngrams: Annotated[int, Field(ge=0)] = 30_000
    """How many n-grams of each kind get columns."""
    feature_scale: Annotated[float, Field(ge=0)] = 0.1
    """The standard deviation given to each feature. A smaller one is penalised more."""
    iterations: Annotated[int, Field(ge=1)] = 100
    columns: str = field(default="", metadata=NEUTRAL)
    """If given, it reads only the features whose names start so."""


class Linear(Member[LinearOptions]):
    """Logistic regression, or ridge regression for a numeric target."""

    def needs(self) -> Needs:
        return Needs(features=True)

    def traits(self) -> Traits:
        return Traits(reads_metadata=False, fast_predict=True)

    def estimate_cost(self, size: DataSize) -> float:
        return 2e-6 * size.rows * self.options.iterations

    def search_space(self, trial: Trial) -> dict[str, Any]:
        return {
            "c": trial.suggest_float("c", 0.02, 20, log=True),
            "feature_scale": trial.suggest_float("feature_scale", 0.01, 1, log=True),
        }

    def fit(self, examples: Examples, context: Context) -> None:
        from sklearn.exceptions import ConvergenceWarning

        inputs, options = examples.inputs, self.options
        self.tokens = self._choose_tokens(inputs)
        self.arrays = _mean_and_deviation(_dense(inputs, options.columns))
        examples = examples.per_class(self.task)
        if self.task.has_threshold and not np.ptp(examples.targets):  # no candidate is a match
            bias = self.task.to_margins(examples.targets[:1]).astype(np.float32)
            weights = np.zeros((self._matrix(inputs.take(np.arange(1))).shape[1], 1), np.float32)
            self.arrays |= {"weights": weights, "bias": bias}
            return
        model = _estimator(self.task.loss, options)
        if self.task.has_targets and not options.ngrams:
            model.set_params(solver="cholesky")  # one factorisation serves all targets
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # `iterations` is a budget
            model.fit(self._matrix(examples.inputs), examples.targets, examples.weights)
        weights, bias = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
        if self.task.column_per_class:
            weights, bias = _for_all_classes(weights, bias, model.classes_, self.task.width)
        self.arrays |= {"weights": weights.T.astype(np.float32), "bias": bias.astype(np.float32)}

    def predict(self, inputs: Inputs, context: Context) -> Floats:
        if len(inputs) == 1:
            dense, grams = self._standardised(inputs), grams_of_each(inputs.pairs)
            margins = self._margins_of_few(dense, inputs.pairs, grams)
        else:
            margins = self._matrix(inputs) @ self.arrays["weights"]
        return self.task.from_margins(margins + self.arrays["bias"]).astype(np.float32)

    def joined(self, models: Sequence[Any]) -> Joined:
        names = "mean", "deviation", "bias"
        every = {name: np.stack([m.arrays[name] for m in models])[:, None] for name in names}

        def predict(inputs: Inputs) -> Floats:
            grams, each = grams_of_each(inputs.pairs), self._standardised(inputs, every)
            both = zip(models, each, strict=True)
            margins = np.array([m._margins_of_few(dense, inputs.pairs, grams) for m, dense in both])
            found = self.task.from_margins(np.concatenate(margins + every["bias"]))
            return found.astype(np.float32).reshape(margins.shape)

        return predict

    def save(self, folder: Path) -> None:
        self.tokens.save(folder)
        write_arrays(folder / "linear.safetensors", self.arrays)

    def load(self, folder: Path) -> None:
        self.tokens = TokenMatrix.load(folder)
        self.arrays = read_arrays(folder / "linear.safetensors")

    def _margins_of_few(self, dense: Floats, pairs: Pairs, grams: Sequence[Grams]) -> Floats:
        weights = self.arrays["weights"]
        margins, of_tokens = dense @ weights[: dense.shape[1]], weights[dense.shape[1] :]
        for row, own in enumerate(grams if self.tokens.grams else ()):
            columns = self.tokens.indicators_of_one(pairs, row)
            values = [_INDICATOR_WEIGHT] * len(columns)
            for block in self.tokens.columns_of_one(own, symmetric=self.task.symmetric):
                columns += block
                values += [max(len(block), 1) ** -0.5] * len(block)
            margins[row] += np.array(values) @ of_tokens.take(columns, axis=0)
        return np.asarray(margins)

    def _choose_tokens(self, inputs: Inputs) -> TokenMatrix:
        tokens, width = TokenMatrix.fit(inputs, self.options.ngrams, longest=2), self.task.width
        counts = [len(codes) for codes in tokens.grams.values()]
        room = _MOST_WEIGHTS // (width * _BLOCKS_PER_KIND)
        if width <= MANY_CLASSES or sum(counts) <= room:
            return tokens
        most = room // len(counts)
        log.info(
            "With %d classes, linear keeps the %d commonest n-grams of each kind.", width, most
        )
        return TokenMatrix.fit(inputs, most, longest=2)

    def _standardised(self, inputs: Inputs, arrays: dict[str, Floats] | None = None) -> Floats:
        dense = _dense(inputs, self.options.columns) - (arrays or self.arrays)["mean"]
        dense /= (arrays or self.arrays)["deviation"]
        dense.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=dense)
        dense *= self.options.feature_scale
        return np.asarray(dense)

    def _matrix(self, inputs: Inputs) -> Any:
        return by_rows(self._part, inputs)

    def _part(self, inputs: Inputs) -> Any:
        dense = self._standardised(inputs)
        blocks = self.tokens.blocks(inputs.pairs, symmetric=self.task.symmetric)
        if not blocks:
            return dense
        indicators = [_INDICATOR_WEIGHT * block for block in self.tokens.indicators(inputs.pairs)]
        columns = [_as_sparse(dense), *map(_unit_rows, blocks), *indicators]
        from scipy import sparse

        return sparse.hstack(columns, format="csr")


def _dense(inputs: Inputs, start: str) -> Floats:
    assert inputs.features is not None
    values = inputs.features.values
    if start:
        if not any(chosen := [name.startswith(start) for name in inputs.features.names]):
            raise UserError(f"No feature's name starts with {start}. Correct the option `columns`.")
        return values[:, chosen]
    return values if inputs.states is None else np.hstack([values, inputs.states])


def _mean_and_deviation(columns: Floats) -> dict[str, Floats]:
    parts = np.array_split(columns, columns.shape[1] // _COLUMNS_AT_ONCE + 1, axis=1)
    deviation = np.concatenate([part.std(axis=0, dtype=np.float64) for part in parts])
    return {
        "mean": columns.mean(axis=0, dtype=np.float64).astype(np.float32),
        "deviation": np.where(deviation > 1e-9, deviation, np.inf).astype(np.float32),
    }


def _as_sparse(dense: Floats) -> Sparse:
    """SciPy's own conversion holds two 64-bit indices for each value on its way."""
    rows, width = dense.shape
    columns = np.tile(np.arange(width, dtype=np.int32), rows)
    from scipy import sparse

    matrix = sparse.csr_matrix((dense.ravel(), columns, np.arange(rows + 1) * width), dense.shape)
    matrix.eliminate_zeros()
    return matrix


def _estimator(loss: Loss, options: LinearOptions) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    logistic = LogisticRegression(C=options.c, max_iter=options.iterations)
    ridge = Ridge(alpha=4 / options.c, max_iter=options.iterations, solver="lsqr")
    return {"logistic": logistic, "softmax": logistic, "squared": ridge}[loss]


def _unit_rows(block: Sparse) -> Sparse:
    counts = np.diff(block.indptr)
    block.data /= np.repeat(np.sqrt(counts, dtype=np.float32), counts)
    return block


def _for_all_classes(
    weights: Floats, bias: Floats, seen: Floats, width: int
) -> tuple[Floats, Floats]:
    """A class that this fold's training rows lack gets a probability near 0."""
    all_weights, all_bias = np.zeros((width, weights.shape[1])), np.full(width, -15.0)
    rows = seen.astype(np.int64)
    if len(rows) == 2:  # scikit-learn then gives one row: the second class against the first
        all_bias[rows[0]], rows = 0, rows[1:]
    all_weights[rows], all_bias[rows] = weights, bias
    return all_weights, all_bias
