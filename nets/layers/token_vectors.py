"""The table of token vectors, and an optimiser that touches only the rows that a batch used."""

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
        self.used: tuple[Tensor, Tensor] | None = None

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
        known = send(tokens[tokens < len(self.table)], self.table.device)
        rows = self.table.index_select(0, known)
        if torch.is_grad_enabled():
            self.used = known, rows.requires_grad_()
        return nn.functional.pad(rows, (0, 0, 0, len(tokens) - len(known)))


class RowAdam:
    """Adam on the rows last looked up. The other rows, and their moments, stay as they are."""

    def __init__(self, vectors: TokenVectors) -> None:
        self.vectors = vectors
        self.mean, self.square = torch.zeros_like(vectors.table), torch.zeros_like(vectors.table)

    @torch.no_grad()
    def step(self, rate: float, number: int) -> None:
        """Take step `number`, counted from 1."""
        assert self.vectors.used is not None
        indices, rows = self.vectors.used
        assert rows.grad is not None
        mean = self.mean.index_select(0, indices).lerp_(rows.grad, 0.1)
        square = self.square.index_select(0, indices).lerp_(rows.grad.square(), 0.001)
        self.mean.index_copy_(0, indices, mean)
        self.square.index_copy_(0, indices, square)
        rate *= (1 - 0.999**number) ** 0.5 / (1 - 0.9**number)
        moved = rows.addcdiv(mean, square.sqrt_().add_(1e-8), value=-rate)
        self.vectors.table.index_copy_(0, indices, moved * rows.any(dim=1, keepdim=True))
