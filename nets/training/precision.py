"""Which of a training step's operations run in bfloat16.

It has float32's range, so the loss needs no scaling.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...competition.runtime.devices import has_instructions
from ..layers import bfloat16
from ..layers.lstm import recur

_FEWEST_WEIGHTS = 100_000
"""In a smaller layer, converting its rows costs what the product saves."""


def mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    """bfloat16 where the device has it."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8:
        return torch.autocast("cuda", torch.bfloat16)
    if device.type == "cpu" and has_instructions("avx512bf16"):
        return RoundedProducts(_FEWEST_WEIGHTS)
    return nullcontext()


class RoundedProducts(TorchFunctionMode):
    """Dense layers and LSTMs of at least `fewest` weights multiply in bfloat16."""

    def __init__(self, fewest: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.fewest = fewest

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        arguments: tuple[Any, ...] = (),
        options: dict[str, Any] | None = None,
    ) -> Any:
        has_weights = function in (torch.nn.functional.linear, recur) and not options
        if has_weights and arguments[0].ndim > 1 and arguments[1].numel() >= self.fewest:
            if function is recur:
                return recur(*arguments, rounded=True)
            return bfloat16.linear(*arguments)
        return function(*arguments, **options or {})
