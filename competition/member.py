"""The contract of a member: anything that learns from labels and yields predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, Self, TypeVar

import numpy as np

from .dataset.pairs import Level, Pairs
from .runtime.arrays import Floats, Ints
from .runtime.mapped import take_rows
from .scoring.metrics.metric import SoftTruth, Truth
from .scoring.tasks.task import Task

if TYPE_CHECKING:
    from .dataset.schema import Schema

PRETRAINED = "pretrained.safetensors"
"""The file in which the model of `Member.pretraining` saves its arrays."""

_MOST_COPIES = 8
"""Of a row with soft labels. With more classes, so many are drawn."""


@dataclass(frozen=True)
class FeatureTable:
    """Named, finite float32 columns."""

    names: list[str]
    values: Floats

    def take(self, rows: Ints) -> "FeatureTable":
        return FeatureTable(self.names, take_rows(self.values, rows))


@dataclass(frozen=True)
class VectorSpec:
    """Which token vectors are wanted."""

    level: Level
    size: int = 100
    method: Literal["word2vec", "glove", "file"] = "word2vec"
    file: str | None = None
    """For the method "file": GloVe, word2vec or fastText vectors, whose size replaces `size`."""


@dataclass(frozen=True)
class Needs:
    """What must be computed before a member can run."""

    features: bool = False
    vectors: tuple[VectorSpec, ...] = ()
    top_layers: tuple[int | None, ...] = ()
    """How many top layers of the family `cross` it tunes. None stands for a third."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What presets, the time limit, the workers and the report may assume of a member."""

    reads_metadata: bool = True
    """Whether it may read groups, positions, people or context columns besides the texts."""
    uses_gpu: bool = False
    downloads: tuple[str, ...] = ()
    """Its pretrained models, by hub name or folder."""
    ranks: bool = False
    """Whether it needs groups and a binary task."""
    worth: float = 1.0
    """How much it usually adds to a blend, where a linear model adds 1."""
    passes: float = 30.0
    """Fitting on a row takes about as long as predicting so many."""
    fast_predict: bool = False
    """Whether predicting many times over is cheap, as permutation importance does."""
    has_attention: bool = False
    compares_rows: bool = False
    """Whether a row's score depends on the other rows of its group."""
    has_base_model: bool = False
    """Whether its folds share a large model, which a GPU runs in less than float32."""
    merges: bool = False
    """Whether `merge` makes one model of its folds, which then predicts new rows."""


@dataclass(frozen=True)
class DataSize:
    """Of the rows that a member learns from."""

    rows: int
    tokens: float
    """In one row, on average: words, or characters where one carries meaning."""


@dataclass(frozen=True)
class Inputs:
    """Rows to learn from or to predict, with their features if the member needs them."""

    pairs: Pairs
    features: FeatureTable | None = None
    states: Floats | None = None
    """Beside the features, a frozen model's hidden state for each row, if the run has one."""
    encoder: Any = None
    """The `SharedEncoder`, for a member that needs `top_layers`."""

    def __len__(self) -> int:
        return len(self.pairs)

    def take(self, rows: Ints) -> "Inputs":
        features = None if self.features is None else self.features.take(rows)
        states = None if self.states is None else take_rows(self.states, rows)
        return Inputs(self.pairs.take(rows), features, states, self.encoder)


@dataclass(frozen=True)
class Examples:
    """Labelled rows. The weights have mean 1, and are all 1 unless the user gave some."""

    inputs: Inputs
    targets: Floats
    weights: Floats
    shares: Floats | None = None
    """Soft labels, shaped as predictions are. Each target is then a class drawn by its row's
    shares, so that a member which reads only the targets learns them too, with more noise."""

    @classmethod
    def of(cls, inputs: Inputs, truth: Truth, weights: Floats) -> "Examples":
        if not isinstance(truth, SoftTruth):
            return cls(inputs, truth.targets, weights)
        drawn = _draw(truth.task.probabilities(truth.shares), 1).argmax(axis=1)
        return cls(inputs, drawn.astype(np.float64), weights, truth.shares)

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Ints) -> "Examples":
        shares = None if self.shares is None else self.shares[rows]
        return Examples(self.inputs.take(rows), self.targets[rows], self.weights[rows], shares)

    def per_class(self, task: Task) -> "Examples":
        """Hard labels with the same log loss: a row for each class, weighted by its share."""
        if self.shares is None:
            return self
        shares = task.probabilities(self.shares)
        shares = _draw(shares, _MOST_COPIES) if shares.shape[1] > _MOST_COPIES else shares
        rows, classes = np.nonzero(shares)
        weights = self.weights[rows] * shares[rows, classes]
        return Examples(self.inputs.take(rows), classes.astype(np.float64), weights)


def _draw(shares: Floats, count: int) -> Floats:
    """The shares of `count` evenly spaced draws from each row, which are right on average."""
    steps = shares.cumsum(axis=1)
    luck = np.random.default_rng(0).random((len(shares), 1))
    return np.asarray(np.diff(np.floor(count * steps / steps[:, -1:] + luck), prepend=0) / count)


@dataclass(frozen=True)
class AttentionMap:
    """`matrix[i, j]` is the weight that token `rows[i]` gives to token `columns[j]`."""

    rows: list[str]
    columns: list[str]
    matrix: Floats


def _no_report(done: float) -> None:
    pass


@dataclass(frozen=True)
class Context:
    """Where and how a member runs.

    Only `seed`, `vectors`, `pretrained` and `holdout` may change its result.
    """

    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    """"auto", "cpu", "mps", "cuda" or "cuda:N"."""
    vectors: Mapping[VectorSpec, Floats] = field(default_factory=dict)
    """For each wanted spec, one row per known token; zeros for a token without a vector."""
    holdout: tuple[Ints, Ints] | None = None
    """The examples split into (learn, stop) as the folds are, for choosing epochs or trees."""
    checkpoints: Path | None = None
    """A folder that survives an interrupted fit. It may not exist yet."""
    report: Callable[[float], None] = _no_report
    """Takes the share of the fit, or of the predicting, that is done."""
    pretrained: Mapping[str, Floats] = field(default_factory=dict)
    """What the member's `pretraining` has learnt. It may be read-only."""


class Trial(Protocol):
    """The part of an Optuna trial that a search space uses."""

    def suggest_float(self, name: str, low: float, high: float, *, log: bool = False) -> float: ...

    def suggest_int(self, name: str, low: int, high: int, *, log: bool = False) -> int: ...

    def suggest_categorical(self, name: str, choices: Any) -> Any: ...


Joined = Callable[[Inputs], Floats]
"""Gives several models' predictions: (models, rows, task.width)."""

OptionsT = TypeVar("OptionsT")


class Member(ABC, Generic[OptionsT]):
    """One model. A fresh one is made for each fold, from a frozen dataclass of options."""

    version: ClassVar[int] = 1
    """Raised whenever the same options would give other predictions."""

    def __init__(self, options: OptionsT, task: Task) -> None:
        self.options = options
        self.task = task

    def needs(self) -> Needs:
        return Needs()

    def traits(self) -> Traits:
        return Traits()

    def pretraining(self) -> "Member[Any] | None":
        """A model to fit before the folds, once for all members that give an equal one.

        Its rows have no labels, and each has one text of the training rows or the corpus as `left`.
        """
        return None

    def check_schema(self, schema: "Schema") -> None:
        """Raise a `UserError`, before anything trains, if the options do not fit such rows."""
        return

    def estimate_cost(self, size: DataSize) -> float:
        """Roughly the seconds that fitting takes on one core. It orders jobs, and ends none."""
        return size.rows / 1000

    def least_memory(self, rows: int) -> float:
        """The bytes that fitting on so many rows is certain to take."""
        return 0.0

    def attention(self, inputs: Inputs) -> list[dict[str, AttentionMap]]:
        """For each row its attention maps by name, if the traits say that there are any."""
        raise NotImplementedError

    def gains(self) -> Floats | None:
        """What each feature column gained in training, for a model that can tell."""
        return None

    def chosen_by(self, models: Sequence[Path], rows: int) -> dict[str, Any]:
        """Options for a fit on all rows: what the saved `models` of so many `rows` stopped at."""
        return {}

    def merge(self, models: Sequence[Self]) -> None:
        """Become one model that predicts about the mean of these loaded ones."""
        raise NotImplementedError

    def joined(self, models: Sequence["Member[Any]"]) -> Joined | None:
        """For a few rows on a CPU, a faster way to what these loaded models of its kind predict."""
        return None

    def search_space(self, trial: Trial) -> dict[str, Any]:
        """Options for `pairstack tune` to try; empty where there is nothing to tune."""
        return {}

    def short_fit(self) -> dict[str, Any]:
        """Options for a much cheaper fit, by which `pairstack tune` knows a hopeless trial."""
        return {}

    def save_shared(self, folder: Path) -> None:
        """Write what all folds need and `save` leaves out. A bundle's members share `folder`."""
        return

    def load_shared(self, folder: Path) -> None:
        """In a bundle, after `load`: use what `save_shared` wrote."""
        return

    @abstractmethod
    def fit(self, examples: Examples, context: Context) -> None: ...

    @abstractmethod
    def predict(self, inputs: Inputs, context: Context) -> Floats:
        """Finite float32 predictions of shape (rows, task.width). Gets no vectors in `context`."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `predict` needs into an existing folder, without pickle."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Restore what `save` wrote into a member made with the same options and task."""


@dataclass(frozen=True)
class Entry:
    """A line of the table of members: a class and its default options."""

    member: type[Member[Any]]
    options: Any
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Named sets of changes to the options, which the setting `variant` chooses from."""

    def with_options(self, **changes: Any) -> "Entry":
        return replace(self, options=replace(self.options, **changes))
