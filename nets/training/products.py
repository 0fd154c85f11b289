"""The fastest way for a device to multiply matrices, in training and in predicting."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from ...competition.runtime.devices import has_bfloat16, has_instructions
from ..layers import bfloat16
from ..layers.lstm import recur

_FEWEST_WEIGHTS = 100_000
"""In a smaller layer, converting its rows costs what the product saves."""
_FEWEST_ROWS, _FEWEST_MULTIPLICATIONS = 64, 200_000_000
"""A mode slows each operation a little, and oneDNN takes 2 ms over each new shape."""


def mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    """bfloat16 where the device has it. It has float32's range, so the loss needs no scaling."""
    if has_bfloat16(device):
        return torch.autocast("cuda", torch.bfloat16)
    if device.type == "cpu" and has_instructions("avx512bf16"):
        return RoundedProducts(_FEWEST_WEIGHTS)
    return nullcontext()


def wide_products(device: torch.device, rows: int) -> AbstractContextManager[Any]:
    """For predicting in float32. On Zen 5, oneDNN is nearly twice as fast as MKL."""
    if device.type == "cpu" and rows >= _FEWEST_ROWS and has_instructions("avx512f"):
        return OneDnnProducts(_FEWEST_MULTIPLICATIONS)
    return nullcontext()


@dataclass
class _Products(TorchFunctionMode):
    fewest: int

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        arguments: tuple[Any, ...] = (),
        options: dict[str, Any] | None = None,
    ) -> Any:
        is_ours = function in (functional.linear, recur) and not options
        if is_ours and arguments[0].ndim > 1 and arguments[0].dtype == torch.float32:
            return self.multiply(function, *arguments)
        return function(*arguments, **options or {})

    def multiply(self, layer: Callable[..., Any], rows: Tensor, weight: Tensor, *more: Any) -> Any:
        raise NotImplementedError


class RoundedProducts(_Products):
    """Dense layers and LSTMs of at least `fewest` weights multiply in bfloat16."""

    def multiply(self, layer: Callable[..., Any], rows: Tensor, weight: Tensor, *more: Any) -> Any:
        if weight.numel() < self.fewest:
            return layer(rows, weight, *more)
        if layer is recur:
            return layer(rows, weight, *more, rounded=True)
        return bfloat16.linear(rows, weight, *more)


class OneDnnProducts(_Products):
    """Dense layers of at least `fewest` multiplications go through oneDNN."""

    def multiply(self, layer: Callable[..., Any], rows: Tensor, weight: Tensor, *more: Any) -> Any:
        if layer is recur or rows.numel() * len(weight) < self.fewest:
            return layer(rows, weight, *more)
        return layer(rows.to_mkldnn(), weight.contiguous(), *more).to_dense()
