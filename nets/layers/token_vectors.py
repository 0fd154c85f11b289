"""The table of token vectors, and an optimiser that touches only the rows that a batch used."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from ...competition.runtime.arrays import Bools, Floats, Ints
from ...competition.runtime.devices import send

_SCALE = 0.5
"""The root mean square of a vector's entries at the start, whatever made the vectors."""


class TokenVectors(nn.Module):
    """One vector per training token, and zeros for any other.

    The table is no parameter, since a dense gradient and Adam over 50,000 rows would cost more than
    a small net does. The gradient stops at the rows looked up, which `RowAdam` then updates.
    """

    table: Tensor

    def __init__(self, count: int, size: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.zeros(count, size))
        self.lookups: list[tuple[Ints, Tensor]] = []
        """The tokens and their vectors, for each forward pass of the current step."""
        self.push: Tensor | None = None
        """Added to the vectors that are looked up, in adversarial training."""

    def initialise(self, vectors: Floats | None, occurrences: Ints) -> None:
        """Start from `vectors`. A token without one starts at random if it occurs, else at zero."""
        counts = np.bincount(occurrences, minlength=len(self.table))[: len(self.table)]
        table = torch.randn_like(self.table) * send(counts[:, None] > 0, self.table.device)
        if vectors is not None and (given := vectors.any(axis=1)).any():
            weights = counts[given] + 1e-3
            centred = vectors[given] - np.average(vectors[given], axis=0, weights=weights)
            spread = np.sqrt(np.average(np.square(centred).mean(axis=1), weights=weights))
            table[torch.from_numpy(np.flatnonzero(given))] = torch.from_numpy(
                centred / (spread or 1)
            ).to(table)
        self.table.copy_(table * _SCALE)

    def forget(self, tokens: Ints) -> None:
        """Make these like unknown tokens. A row of zeros never learns."""
        self.table[send(tokens, self.table.device)] = 0

    def has(self, tokens: Ints) -> Bools:
        """Whether each of these has a vector."""
        found = tokens < len(self.table)
        found[found] = self.table[send(tokens[found], self.table.device)].any(dim=1).cpu().numpy()
        return found

    def forward(self, tokens: Ints) -> Tensor:
        """The vectors of distinct tokens in rising order, which puts the unknown ones last."""
        known = tokens[tokens < len(self.table)]
        rows = self.track(known, self.table.index_select(0, send(known, self.table.device)))
        return nn.functional.pad(rows, (0, 0, 0, len(tokens) - len(known)))

    def track(self, tokens: Ints, rows: Tensor) -> Tensor:
        """Let the gradient stop at these vectors of the `tokens`, and be kept."""
        if torch.is_grad_enabled():
            self.lookups.append((tokens, rows.requires_grad_()))
        return rows if self.push is None else rows + self.push

    def gradient(self) -> tuple[Tensor, Tensor]:
        """The distinct tokens of all `lookups`, and the sum of their gradients."""
        tokens, device = np.concatenate([own for own, _ in self.lookups]), self.table.device
        parts = [cast(Tensor, rows.grad) for _, rows in self.lookups]
        if len(parts) == 1:
            return send(tokens, device), parts[0]
        tokens, places = np.unique(tokens, return_inverse=True)
        total = self.table.new_zeros(len(tokens), self.table.shape[1])
        return send(tokens, device), total.index_add_(0, send(places, device), torch.cat(parts))

    @contextmanager
    def pushed(self, share: float) -> Iterator[None]:
        """Moves the vectors last looked up along their gradient, by that share of their norm.

        This is FGM (Miyato et al., ICLR 2017).
        """
        rows = self.lookups[-1][1]
        assert rows.grad is not None
        self.push = rows.grad * (share * rows.detach().norm() / rows.grad.norm().clamp_min(1e-20))
        try:
            yield
        finally:
            self.push = None


class RowAdam:
    """Adam on the rows of the `lookups`. The other rows, and their moments, stay as they are."""

    def __init__(self, vectors: TokenVectors) -> None:
        self.vectors = vectors
        self.mean, self.square = torch.zeros_like(vectors.table), torch.zeros_like(vectors.table)

    @torch.no_grad()
    def step(self, rate: float, number: int) -> None:
        """Take step `number`, counted from 1."""
        indices, gradient = self.vectors.gradient()
        rows = self.vectors.table.index_select(0, indices)
        mean = self.mean.index_select(0, indices).lerp_(gradient, 0.1)
        square = self.square.index_select(0, indices).lerp_(gradient.square(), 0.001)
        self.mean.index_copy_(0, indices, mean)
        self.square.index_copy_(0, indices, square)
        rate *= (1 - 0.999**number) ** 0.5 / (1 - 0.9**number)
        moved = rows.addcdiv(mean, square.sqrt_().add_(1e-8), value=-rate)
        self.vectors.table.index_copy_(0, indices, moved * rows.any(dim=1, keepdim=True))
