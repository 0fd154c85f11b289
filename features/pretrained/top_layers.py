"""A frozen model's top layers as a model of their own, which takes the lower layers' states."""

from collections.abc import Callable
from copy import copy
from importlib.metadata import version
from typing import Any

import torch
from torch import nn

from ...competition.runtime.errors import UserError
from .hub import DIVISIBLE
from .speedups import IntegerLinear

_REPORTS_BEFORE_THE_NORM = version("transformers").startswith("5.0.")
"""Its last hidden states of a ModernBERT have yet to pass `final_norm`."""


def last_step(transformer: Any) -> nn.Module:
    """From the last hidden states that the model reports to those that its top layers give."""
    norm = getattr(transformer.base_model, "final_norm", None)
    return norm if _REPORTS_BEFORE_THE_NORM and norm is not None else nn.Identity()


def top_count(transformer: Any, layers: int | None) -> int:
    """None stands for a third, which learns about as much as all of them."""
    depth = int(transformer.config.num_hidden_layers)
    return min(layers or max(depth // 3, 1), depth)


def top_layers(
    transformer: Any, layers: int | None, replaced: Callable[[Any], nn.Module]
) -> nn.Module:
    """It shares the weights, and takes states as `inputs_embeds`.

    Each dense layer is `replaced` in turn. The model itself stays as it is.
    """
    config, body = transformer.config, with_own_layers(transformer.base_model)
    if config.model_type not in DIVISIBLE or getattr(config, "conv_kernel_size", None):
        raise UserError(
            f"The top layers of this {config.model_type} cannot be tuned on their own. Leave the "
            "member out, or give the model to `cross-encoder`."
        )
    body.embeddings, body.pooler = _Given(), None
    blocks = next(one for one in body.modules() if isinstance(one, nn.ModuleList))
    del blocks[: len(blocks) - top_count(transformer, layers)]
    for parent in list(blocks.modules()):
        vars(parent).pop("forward", None)  # half precision has bound it to the model's own block
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear | IntegerLinear):
                setattr(parent, name, replaced(child))
    return body  # type: ignore[no-any-return]


def with_own_layers(module: Any) -> Any:
    """A copy that shares the weights."""
    own = copy(module)
    own._modules = {
        name: None if child is None else with_own_layers(child)
        for name, child in module._modules.items()
    }
    return own


class _Given(nn.Module):
    def forward(self, *arguments: Any, **named: Any) -> Any:
        given = (*arguments, *named.values())
        return next(one for one in given if torch.is_tensor(one) and one.is_floating_point())
