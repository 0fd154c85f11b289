"""The contract of a task: its targets, link, loss, default metric and decisions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from ...runtime.arrays import Bools, Floats, Ints
from ...runtime.errors import UserError
from ..decisions import DecisionRule, Goal

Loss = Literal["logistic", "softmax", "squared"]
"""What members minimise. Each library's name for it is in a table beside the member."""

Submitted = Literal["labels", "numbers"]
"""What a sample submission holds."""

SMALLEST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Task(ABC):
    """What is predicted. The fields are part of the artifacts' keys and of a bundle.

    Targets are float64: a class's index in `classes`, or the value itself. Predictions are float32
    of shape (rows, width): the positive class's probability, one probability per class, or a value.
    """

    kind: str = field(init=False)
    """Its key in the table of tasks."""
    classes: tuple[str, ...] = ()
    """As the training file spells them."""
    positive: int | None = None
    """The class that rankings and F1 are about."""
    symmetric: bool = False
    """Whether swapping the two texts leaves the label as it is."""

    has_classes: ClassVar[bool] = False
    """Whether predictions are probabilities."""
    column_per_class: ClassVar[bool] = False
    """Whether predictions have a column for each class, and not one for all."""
    has_threshold: ClassVar[bool] = False
    """Whether a pair matches or not, by one score. Priors and ranking losses need that."""
    picks_one: ClassVar[bool] = False
    """Whether a group's rows are a question's options, of which one is the answer."""
    has_targets: ClassVar[bool] = False
    """Whether targets and predictions have a column for each of several targets."""
    loss: ClassVar[Loss]
    loss_metric: ClassVar[str]
    """The metric that measures that loss."""
    reported_metrics: ClassVar[tuple[str, ...]]
    """Shown beside the competition's own, as far as they apply."""

    @property
    def width(self) -> int:
        return len(self.classes) if self.column_per_class else 1

    @property
    def titles(self) -> tuple[str, ...]:
        """Of the predictions' columns."""
        return self.classes if self.column_per_class else ("prediction",)

    def describe(self) -> str:
        return self.kind

    @abstractmethod
    def default_metric(
        self, labels: Sequence[str], *, ranked: bool, submitted: Submitted | None
    ) -> str:
        """For a user who names none. With `ranked`, the rows of a group compete."""

    def top_k_metric(self, k: int | None) -> str:
        """The default metric for lists of each group's best rows."""
        return ("ndcg" if self.positive is None else "map") + (f"@{k}" if k else "")

    def encode(self, labels: Sequence[str]) -> Floats:
        """Labels to targets."""
        index = {name: number for number, name in enumerate(self.classes)}
        if strangers := sorted(set(labels) - set(index)):
            raise UserError(
                f"The label {strangers[0]!r} does not occur in the training rows, "
                f"whose labels are {', '.join(self.classes)}. Correct it or remove its rows."
            )
        return np.array([index[label] for label in labels], dtype=np.float64)

    def spell(self, decisions: Floats | Ints) -> list[str]:
        """Decisions to labels."""
        return [self.classes[number] for number in decisions.astype(np.int64).tolist()]

    def ideal(self, targets: Floats) -> Floats:
        """The predictions of a model that is always right."""
        return targets[:, None]

    def strata(self, targets: Floats) -> Ints:
        """What the folds should have equal shares of."""
        return targets.astype(np.int64)

    def matches(self, targets: Floats) -> Bools:
        """The rows whose two sides are known to match."""
        return np.zeros(len(targets), dtype=bool)

    def relevance(self, targets: Floats) -> Floats:
        """How right each row is, for a ranking: 1 or 0 by the positive class, else its grade."""
        return targets if self.positive is None else (targets == self.positive).astype(np.float64)

    def score(self, predictions: Floats) -> Floats:
        """One number per row to rank by."""
        return predictions[:, 0]

    def probabilities(self, predictions: Floats) -> Floats:
        """One column per class."""
        return predictions

    def from_probabilities(self, probabilities: Floats) -> Floats:
        """The inverse of `probabilities`."""
        return probabilities

    def shares(self, predictions: Floats, groups: Ints) -> Floats:
        """If it `picks_one`, each option's chance to be the answer. What is left is a tie's."""
        raise NotImplementedError

    def for_each_target(self) -> "Task":
        """If it `has_targets`, the task of any one of them."""
        return self

    def votes(self, predictions: Floats) -> Floats | Bools:
        """The predictions made certain. Any leading axes are kept."""
        return predictions

    @abstractmethod
    def to_margins(self, predictions: Floats) -> Floats:
        """The link: predictions on an unbounded scale."""

    @abstractmethod
    def from_margins(self, margins: Floats) -> Floats:
        """The inverse of `to_margins`."""

    @abstractmethod
    def fit_rule(self, targets: Floats, predictions: Floats, goal: Goal) -> DecisionRule:
        """The way from predictions to decisions that serves `goal` best on these rows."""
