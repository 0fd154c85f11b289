"""A frozen model's top layers under adapters, and how they read the lower layers' states."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...competition.runtime.arrays import Ints
from ...competition.runtime.devices import send
from ...features.pretrained.state_cache import PairStates
from ...features.pretrained.top_layers import top_layers
from ..layers.adapters import Adapted
from .encoders import runs_by_length


def dense_shapes(transformer: Any, layers: int | None) -> list[list[int]]:
    """(outputs, inputs) of each dense layer that gets an adapter."""
    shapes = []

    def noted(dense: Any) -> Any:
        shapes.append(list(dense.weight.shape))
        return dense

    top_layers(transformer, layers, noted)
    return shapes


def adapted_top(
    transformer: Any, layers: int | None, adapters: Iterable[Any], *, to_learn: bool
) -> nn.Module:
    """Unless the adapters are to learn, each is merged into its layer."""
    remaining = iter(adapters)

    def replaced(dense: Any) -> nn.Module:
        adapter = next(remaining)
        return Adapted(dense, adapter) if to_learn else adapter.merged_into(dense)

    return top_layers(transformer, layers, replaced)


def in_runs(
    states: Sequence[PairStates], device: torch.device, *, training: bool
) -> tuple[Ints, list[list[PairStates]]]:
    """Their order from the longest down, and that cut into runs which are read together."""
    lengths = np.array([len(own.codes) for own in states])
    order = np.argsort(-lengths, kind="stable")
    # Padding would move a row's 8-bit products by a rounding step.
    runs = (
        np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)
        if not training and device.type == "cpu"
        else [order[run] for run in runs_by_length(lengths[order], device)]
    )
    return order, [[states[at] for at in run] for run in runs]


def last_states(body: Any, run: list[PairStates], device: torch.device) -> tuple[Any, Tensor]:
    """What `body` makes of a run whose longest comes first, and the mask of its tokens."""
    values = np.zeros((len(run), *run[0].codes.shape), np.float32)
    for row, own in zip(values, run, strict=True):
        np.multiply(own.codes, own.scales, out=row[: len(own.codes)])
    present = np.arange(values.shape[1]) < np.array([[len(own.codes)] for own in run])
    mask = send(present.astype(np.int64), device)
    outputs = body(
        inputs_embeds=send(values, device), attention_mask=mask, output_hidden_states=False
    )
    return outputs.last_hidden_state, mask
