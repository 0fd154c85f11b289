"""What differs between binary, multi-class and regression tasks, decided in one place."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .arrays import Floats, Ints
from .errors import UserError

Kind = Literal["binary", "multiclass", "regression"]

_EPSILON = 1e-6


@dataclass(frozen=True)
class Task:
    """What is predicted.

    Targets are float64: a class's index in `classes`, or the value itself. Predictions are float32
    of shape (rows, width): the positive class's probability, one probability per class, or a value.
    """

    kind: Kind
    classes: tuple[str, ...] = ()
    """As the training file spells them. A binary task has (negative, positive).

    A regression has none, unless it is on named grades, which then count 0, 1, 2, …
    """
    positive: int | None = None
    """The class that rankings and F1 are about: 1 for a binary task, optional for multi-class."""
    symmetric: bool = False
    """Whether swapping the two texts leaves the label as it is."""

    @property
    def width(self) -> int:
        return len(self.classes) if self.kind == "multiclass" else 1

    @property
    def has_classes(self) -> bool:
        return self.kind != "regression"

    def encode(self, labels: Sequence[str]) -> Floats:
        """Labels to targets. In a binary task every label but the positive one is negative."""
        if self.kind == "regression" and not self.classes:
            return np.array([float(label) for label in labels], dtype=np.float64)
        if self.kind == "binary":
            return np.array([label == self.classes[1] for label in labels], dtype=np.float64)
        index = {name: number for number, name in enumerate(self.classes)}
        if strangers := sorted(set(labels) - set(index)):
            raise UserError(
                f"The label {strangers[0]!r} does not occur in the training rows, "
                f"whose labels are {', '.join(self.classes)}. Correct it or remove its rows."
            )
        return np.array([index[label] for label in labels], dtype=np.float64)

    def spell(self, decisions: Ints) -> list[str]:
        """Class indices to labels."""
        return [self.classes[number] for number in decisions.astype(np.int64).tolist()]

    def score(self, predictions: Floats) -> Floats:
        """One number per row to rank by. With several classes and no positive, the mean class."""
        if self.kind != "multiclass":
            return predictions[:, 0]
        if self.positive is not None:
            return predictions[:, self.positive]
        return predictions @ np.arange(self.width, dtype=predictions.dtype)

    def relevance(self, targets: Floats) -> Floats:
        """How right each row is: 1 or 0 where there is a positive class, else its grade.

        Classes that are rising numbers are worth those numbers, and others their place from 0.
        """
        if self.positive is not None:
            return np.asarray(targets == self.positive, dtype=np.float64)
        with suppress(ValueError):
            grades = np.array(self.classes, dtype=np.float64)
            if len(grades) and (np.diff(grades) > 0).all():
                return grades[targets.astype(np.int64)]
        return targets

    def probabilities(self, predictions: Floats) -> Floats:
        """One column per class, for a binary task too."""
        return np.hstack([1 - predictions, predictions]) if self.kind == "binary" else predictions

    def from_probabilities(self, probabilities: Floats) -> Floats:
        """The inverse of `probabilities`."""
        return probabilities[:, 1:] if self.kind == "binary" else probabilities

    def to_margins(self, predictions: Floats) -> Floats:
        """Predictions on an unbounded scale: logits, log probabilities or the values."""
        if self.kind == "regression":
            return predictions
        clipped = np.clip(predictions.astype(np.float64), _EPSILON, 1 - _EPSILON)
        return np.log(clipped / (1 - clipped) if self.kind == "binary" else clipped)

    def from_margins(self, margins: Floats) -> Floats:
        """The inverse of `to_margins`: a sigmoid, a softmax or nothing."""
        if self.kind == "regression":
            return margins
        if self.kind == "binary":
            return np.asarray(np.exp(-np.logaddexp(0, -margins)))
        powers = np.exp(margins - margins.max(axis=1, keepdims=True))
        return np.asarray(powers / powers.sum(axis=1, keepdims=True))
