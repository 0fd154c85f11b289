"""Matrix products in bfloat16 on a CPU, between tensors that stay in float32.

PyTorch's autocast gains little here: oneDNN spends 2 ms on a kernel for each new shape, and our
batches seldom repeat one. So rows are padded to one of a few counts.
"""

from typing import Any

import torch
from torch import Tensor

_SMALLEST_TILE = 16


def tiled(rows: int) -> int:
    """`rows`, rounded up to one of at most eight counts between two powers of 2."""
    tile = max(_SMALLEST_TILE, 2 ** rows.bit_length() // 16)
    return -(-rows // tile) * tile


def padded(rows: Tensor) -> Tensor:
    """In bfloat16, with rows of zeros up to a `tiled` count."""
    rounded = rows.new_empty(tiled(len(rows)), rows.shape[1], dtype=torch.bfloat16)
    rounded[: len(rows)], rounded[len(rows) :] = rows, 0
    return rounded


def product(rows: Tensor, weight: Tensor, *, out: Tensor) -> Tensor:
    """`weight` is in bfloat16 already."""
    return out.copy_((padded(rows) @ weight)[: len(rows)])


def outer_sum(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`."""
    return (padded(left).T @ padded(right)).float()


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    outputs: Tensor = _Linear.apply(inputs.flatten(0, -2), weight, bias)  # type: ignore[no-untyped-call]
    return outputs.unflatten(0, inputs.shape[:-1]) if inputs.ndim > 2 else outputs  # type: ignore[no-untyped-call]


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        rounded, weight = padded(rows), weight.bfloat16()
        ctx.save_for_backward(rounded, weight)
        outputs = (rounded @ weight.T)[: len(rows)].float()
        return outputs if bias is None else outputs.add_(bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), rounded = ctx.saved_tensors, padded(gradient)
        for_rows, for_weight, for_bias = ctx.needs_input_grad
        return (
            (rounded @ weight)[: len(gradient)].float() if for_rows else None,
            (rounded.T @ rows).float() if for_weight else None,
            gradient.sum(dim=0) if for_bias else None,
        )
