"""Low-rank adapters on dense layers that stay frozen (Hu et al., LoRA, ICLR 2022).

A frozen weight needs no gradient and can stay in 8 bits, forwards and backwards. On a CPU that
halves the time of a step, for the same scores.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ...features.pretrained.speedups import IntegerLinear

Dense = nn.Linear | IntegerLinear


class Adapter(nn.Module):
    """It starts as no change."""

    def __init__(self, outputs: int, inputs: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    @torch.no_grad()
    def merged_into(self, dense: Dense) -> Dense:
        """One product for both. In 8 bits, that also keeps a row's result apart from its batch."""
        weight = torch.addmm(dense.weight.float(), self.up, self.down)
        if isinstance(dense, IntegerLinear):
            return IntegerLinear(weight, dense.bias)
        merged = nn.Linear(1, 1, device="meta")
        merged.weight, merged.bias = nn.Parameter(weight, requires_grad=False), dense.bias
        return merged


class Adapted(nn.Module):
    """A dense layer while its adapter learns."""

    def __init__(self, dense: Dense, adapter: Adapter) -> None:
        super().__init__()
        self.dense, self.adapter, self.backwards = dense, adapter, None
        if isinstance(dense, IntegerLinear):
            self.backwards = IntegerLinear(dense.weight.float().T.contiguous(), None)

    def forward(self, states: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        frozen = _Product.apply(rows, self) if self.backwards else self.dense(rows)  # type: ignore[no-untyped-call]
        outputs = torch.addmm(frozen, rows @ self.adapter.down.T, self.adapter.up.T)
        return outputs.view(*states.shape[:-1], -1)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, layer: Adapted) -> Any:
        ctx.backwards = layer.backwards
        return layer.dense(rows.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return ctx.backwards(gradient), None
