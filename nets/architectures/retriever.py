"""A sentence encoder whose top layers learn to bring queries near their matches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...competition.runtime.devices import full_precision, send
from ...features.pretrained.frozen import FrozenModel
from ...features.pretrained.state_cache import PairStates
from ...features.pretrained.top_layers import top_layers
from ..batches.batching import Minibatch
from ..batches.state_rows import StateBatch
from ..layers.adapters import Adapted, Adapter
from ..layers.operations import restore
from .encoders import runs_by_length
from .network import NetSizes, Network

_GATE = 32


class Retriever(Network):
    """Its own weights are an adapter for each dense layer on top, and a gate that weighs tokens.

    Untrained, it gives the frozen model's vectors. Queries and documents share all of it.
    """

    learns_vectors = False
    fewest_batches = 48

    def __init__(self, model: FrozenModel, layers: int, rank: int, tokens: int | None) -> None:
        size = model.transformer.config.hidden_size
        super().__init__(NetSizes(tokens=0, vector_size=size, outputs=2 * model.vector_size))
        self._model, self._layers, self._tokens = model, layers, tokens
        self.adapters = nn.ModuleList()

        def noted(dense: Any) -> Any:
            self.adapters.append(Adapter(dense.weight.shape[0], dense.weight.shape[1], rank))
            return dense

        top_layers(model.transformer, layers, noted)
        last = nn.Linear(_GATE, 1, bias=False)
        nn.init.zeros_(last.weight)
        self.gate = nn.Sequential(nn.Linear(size, _GATE), nn.GELU(), last)
        self._borrowed: dict[str, Any] = {}
        """Kept out of the modules, so that the frozen weights are never stored."""

    def attach(self, *, to_learn: bool) -> None:
        """Call it once the weights are on the model's device."""
        adapters = iter(self.adapters)

        def replaced(dense: Any) -> nn.Module:
            adapter: Any = next(adapters)
            return Adapted(dense, adapter) if to_learn else adapter.merged_into(dense)

        self._borrowed["body"] = top_layers(self._model.transformer, self._layers, replaced)
        self.train(to_learn)

    def forward(self, batch: Minibatch) -> Tensor:
        """Each row's two vectors, side by side."""
        assert isinstance(batch, StateBatch)
        vectors = self.encode([*map(self._some_tokens, batch.states)])
        sides = (send(side, vectors.device) for side in (batch.left, batch.right))
        return torch.cat([vectors.index_select(0, side) for side in sides], dim=1)

    def encode(self, states: Sequence[PairStates]) -> Tensor:
        """Vectors of the length 1, from what the lower layers made of some texts."""
        lengths = np.array([len(own.codes) for own in states])
        order, device = np.argsort(-lengths, kind="stable"), self.vectors.table.device
        # Padding would move a text's 8-bit products by a rounding step.
        runs = (
            np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)
            if not self.training and device.type == "cpu"
            else [order[run] for run in runs_by_length(lengths[order], device)]
        )
        return restore(torch.cat([self._pooled([states[at] for at in run]) for run in runs]), order)

    def _some_tokens(self, states: PairStates) -> PairStates:
        """Each state already knows its context. The first stays, since some models pool by it."""
        codes, scales, pooled = states
        if self._tokens is None or len(codes) <= self._tokens:
            return states
        kept = np.append(0, np.sort(torch.randperm(len(codes) - 1).numpy()[: self._tokens - 1]) + 1)
        return PairStates(codes[kept], scales[kept], pooled)

    def _pooled(self, states: list[PairStates]) -> Tensor:
        """The longest comes first."""
        device = self.vectors.table.device
        values = np.zeros((len(states), *states[0].codes.shape), np.float32)
        for row, own in zip(values, states, strict=True):
            np.multiply(own.codes, own.scales, out=row[: len(own.codes)])
        present = np.arange(values.shape[1]) < np.array([[len(own.codes)] for own in states])
        mask = send(present.astype(np.int64), device)
        outputs = self._borrowed["body"](
            inputs_embeds=send(values, device), attention_mask=mask, output_hidden_states=False
        )
        with full_precision(device):
            last = outputs.last_hidden_state.float()
            vectors = self._model.pooled(last * self.gate(last).clamp(-10, 10).exp(), mask)
            return nn.functional.normalize(vectors, dim=1)
