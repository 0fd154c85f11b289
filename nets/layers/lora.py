"""A fold's own low-rank adapters, which peft lays over a model that all folds share.

Hu et al., LoRA (ICLR 2022).
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from torch import nn

_NAME = "default"


class Lora(nn.Module):
    """`sizes` has the inputs and outputs of each dense layer that is adapted, by its name."""

    def __init__(self, sizes: Mapping[str, Sequence[int]], rank: int) -> None:
        super().__init__()
        self.sizes, self.rank = sizes, rank
        self.down = nn.ModuleList(nn.Linear(size[0], rank, bias=False) for size in sizes.values())
        self.up = nn.ModuleList(nn.Linear(rank, size[1], bias=False) for size in sizes.values())
        for weight in self.up.parameters():
            nn.init.zeros_(weight)

    def over(self, base: Any) -> Any:
        """A model with the weights of `base`, which stays as it is, and with these adapters."""
        from peft import LoraConfig, inject_adapter_in_model

        shared = [*base.parameters(), *base.buffers()]
        shared += [getattr(module, "quant_state", None) for module in base.modules()]
        model = deepcopy(base, {id(each): each for each in shared})
        config = LoraConfig(
            r=self.rank,
            lora_alpha=2 * self.rank,
            target_modules=list(self.sizes),
            fan_in_fan_out=not isinstance(model.get_submodule(next(iter(self.sizes))), nn.Linear),
        )
        inject_adapter_in_model(config, model, _NAME, low_cpu_mem_usage=True)
        # Ours stay in float32 whatever the base is in, and are stored and moved without it.
        for name, down, up in zip(self.sizes, self.down, self.up, strict=True):
            layer = model.get_submodule(name)
            layer.lora_A[_NAME], layer.lora_B[_NAME] = down, up
        return model


def dense_sizes(model: Any, layers: Sequence[nn.Module]) -> dict[str, list[int]]:
    """For `Lora`: every dense layer within these `layers` of the model."""
    from transformers.pytorch_utils import Conv1D

    inside, sizes = {module for layer in layers for module in layer.modules()}, {}
    for name, module in model.named_modules():
        if module in inside and isinstance(module, nn.Linear):
            sizes[name] = [module.in_features, module.out_features]
        elif module in inside and isinstance(module, Conv1D):  # GPT-2's dense layer
            sizes[name] = [module.nx, module.nf]
    return sizes
