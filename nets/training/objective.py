"""A net's loss for each kind of task, and the way back from its outputs to predictions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from torch import Tensor
from torch.nn import functional

from ...competition.member import Examples
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.devices import send
from ...competition.runtime.errors import UserError
from ...competition.scoring.tasks.task import Loss, Task
from .calibration import Calibration

_LOSSES: dict[Loss, Callable[[Tensor, Tensor], Tensor]] = {
    "logistic": lambda outputs, targets: (
        targets * functional.softplus(-outputs[:, 0])
        + (1 - targets) * functional.softplus(outputs[:, 0])
    ),
    "softmax": lambda outputs, targets: functional.cross_entropy(
        outputs, targets, reduction="none"
    ),
    "squared": lambda outputs, targets: (outputs - targets.view_as(outputs)).square().mean(dim=1),
}
"""Of each row. A target may be a class or, with soft labels, shares."""

_SOFT_LOSSES: dict[Loss, Callable[..., Tensor]] = {
    "logistic": functional.binary_cross_entropy_with_logits,
    "softmax": functional.cross_entropy,
}
"""Against probabilities. Any other loss takes a teacher's values as it takes targets."""


class Objective:
    """Weighted cross-entropy, or squared error on standardised targets."""

    def __init__(self, task: Task, examples: Examples, *, balance: bool) -> None:
        self._row_losses = _LOSSES[task.loss]
        self.groups = examples.inputs.pairs.group if task.has_threshold else None
        targets, weights, shares = examples.targets, examples.weights, examples.shares
        self.calibration = Calibration(1.0, [0.0] * task.width)
        if task.has_targets:
            means, spreads = targets.mean(axis=0), targets.std(axis=0).clip(min=1e-9)
            targets = (targets - means) / spreads
            self.calibration = Calibration(spreads.tolist(), means.tolist())
        elif not task.has_classes:
            mean, spread = float(targets.mean()), float(targets.std()) or 1.0
            targets = (targets - mean) / spread
            self.calibration = Calibration(spread, [mean])
        elif balance:
            classes = targets.astype(np.int64)
            counts = np.bincount(classes, weights, len(task.classes)).astype(np.float64)
            factors = median_frequency_weights(counts)
            if shares is None:
                weights = weights * factors[classes]
            else:
                scaled = task.probabilities(shares) * factors
                weights = weights * scaled.sum(axis=1)
                shares = task.from_probabilities(scaled / scaled.sum(axis=1, keepdims=True))
            # Weighting a class by w multiplies its odds by w, which predictions must not keep.
            shift = -np.log(factors if task.column_per_class else factors[1:] / factors[0])
            self.calibration = Calibration(1.0, shift.tolist())
        self.targets = targets.astype(np.int64 if task.column_per_class else np.float32)
        if shares is not None:
            self.targets = (shares if task.column_per_class else shares[:, 0]).astype(np.float32)
        self.weights = (weights / weights.mean()).astype(np.float32)

    def loss(self, outputs: Tensor, rows: Ints) -> Tensor:
        """The weighted sum over `rows`."""
        outputs, targets = outputs.float(), send(self.targets[rows], outputs.device)
        return self._row_losses(outputs, targets) @ send(self.weights[rows], outputs.device)

    def ranking_loss(self, outputs: Tensor, rows: Ints) -> Tensor | float:
        """The logistic loss on the order of each right and wrong answer of one group.

        It asks for the same logits as `loss` does, up to a constant per group, so predictions stay
        probabilities. A group counts as much as its rows do there.
        """
        if self.groups is None:
            return 0.0
        groups, targets, weights = self.groups[rows], self.targets[rows], self.weights[rows]
        together = groups[:, None] == groups
        pairs = together * np.outer(targets * weights, (1 - targets) * weights)
        group_totals = together @ pairs.sum(axis=1)
        pairs *= (together @ weights / np.where(group_totals > 0, group_totals, 1))[:, None]
        logits = outputs[:, 0].float()
        return (functional.softplus(logits - logits[:, None]) * send(pairs, logits.device)).sum()


class OwnLoss(Objective):
    """A user's function of outputs and targets. They have one shape, so that none broadcasts."""

    def __init__(
        self,
        task: Task,
        examples: Examples,
        function: Callable[[Tensor, Tensor], Tensor],
        *,
        balance: bool,
    ) -> None:
        super().__init__(task, examples, balance=balance)
        self._function, self._row_losses = function, self._own

    def _own(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if not targets.is_floating_point():
            targets = functional.one_hot(targets, outputs.shape[1]).float()
        losses = self._function(outputs, targets.view_as(outputs))
        shapes = [(), (len(outputs),), outputs.shape]
        if not isinstance(losses, Tensor) or losses.shape not in shapes:
            raise UserError("loss must return a tensor with one number, or with one for each row.")
        return losses.mean(dim=1) if losses.ndim == 2 else losses.expand(len(outputs))


class GivenLoss(Objective):
    """For a net that makes up its own targets, and whose output is each row's loss."""

    def __init__(self) -> None:
        self.groups, self.calibration = None, Calibration(1.0, [0.0])

    def loss(self, outputs: Tensor, rows: Ints) -> Tensor:
        return outputs.sum()


class Imitation(Objective):
    """The loss where `examples.targets` are a teacher's predictions, of shape (rows, width)."""

    def __init__(self, task: Task, examples: Examples) -> None:
        self.soft: Floats = examples.targets.astype(np.float32)
        super().__init__(task, replace(examples, targets=self.soft[:, 0]), balance=False)
        self.groups = None
        self._soft_loss = _SOFT_LOSSES.get(task.loss)

    def loss(self, outputs: Tensor, rows: Ints) -> Tensor:
        if self._soft_loss is None:
            return super().loss(outputs, rows)
        soft = send(self.soft[rows], outputs.device)
        return self._soft_loss(outputs.float(), soft, reduction="sum")


def median_frequency_weights(counts: Floats) -> Floats:
    """The median class frequency over each class's own (Eigen and Fergus, 2015); 1 if absent."""
    median = np.median(counts[counts > 0])
    return np.asarray(median / np.where(counts > 0, counts, median))
