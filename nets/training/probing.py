"""A linear head on frozen states: where fine-tuning starts, and which rows it needs.

Kumar et al., Fine-tuning can distort pretrained features (ICLR 2022).
"""

import numpy as np
import torch
from torch import Tensor, nn

from ...competition.runtime.arrays import Floats, Ints
from .objective import Objective

_PENALTY, _PENALTY_IF_SQUARED = 100, 800
_ITERATIONS = 60
_ALWAYS_READ = 0.25
"""A row that the head gets wrong by so much."""
_LEAST_ERROR = 0.002


def fit_head(
    head: nn.Linear, states: Tensor, objective: Objective, rows: Ints, *, squared: bool
) -> Floats:
    """To the standardised `states` of `rows`. Returns how far it is then off on each, up to 1."""
    penalty = _PENALTY_IF_SQUARED if squared else _PENALTY
    nn.init.zeros_(head.weight), nn.init.zeros_(head.bias)
    search = torch.optim.LBFGS(
        head.parameters(), max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        search.zero_grad()
        total = objective.loss(head(states), rows) + penalty * head.weight.square().sum()
        torch.autograd.backward(total := total / len(rows))
        return total

    search.step(loss)  # type: ignore[no-untyped-call]
    search.zero_grad()
    if squared:  # a value that is right by luck says little about its row
        return np.ones(len(rows))
    outputs = head(states).detach().requires_grad_()
    (slopes,) = torch.autograd.grad(objective.loss(outputs, rows), outputs)
    errors = slopes.abs().amax(dim=1).cpu().numpy() / objective.weights[rows].clip(min=1e-9)
    return np.asarray(errors.clip(_LEAST_ERROR, 1))


def reading_chances(errors: Floats, lengths: Ints, tokens: float) -> Floats:
    """Easy rows teach little, so few of them are read. All rows read have about `tokens` at most.

    A row's loss is then divided by its chance, so that predictions stay calibrated.
    """
    from scipy.optimize import brentq

    def chances(factor: float) -> Floats:
        return np.asarray(np.minimum(factor * np.sqrt(errors / _ALWAYS_READ), 1))

    if chances(1) @ lengths <= tokens:
        return chances(1)
    return chances(brentq(lambda factor: chances(factor) @ lengths - tokens, 0, 1))
