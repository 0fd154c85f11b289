"""A sentence encoder whose top layers learn to bring queries near their matches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...competition.runtime.devices import full_precision, send
from ...features.pretrained.frozen import FrozenModel
from ...features.pretrained.state_cache import PairStates
from ..batches.batching import Minibatch
from ..batches.state_rows import StateBatch
from ..layers.adapters import Adapter
from ..layers.operations import restore
from .adapted_top import adapted_top, dense_shapes, in_runs, last_states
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
        shapes = dense_shapes(model.transformer, layers)
        self.adapters = nn.ModuleList(Adapter(outputs, inputs, rank) for outputs, inputs in shapes)
        last = nn.Linear(_GATE, 1, bias=False)
        nn.init.zeros_(last.weight)
        self.gate = nn.Sequential(nn.Linear(size, _GATE), nn.GELU(), last)
        self._borrowed: dict[str, Any] = {}
        """Kept out of the modules, so that the frozen weights are never stored."""

    def attach(self, *, to_learn: bool) -> None:
        """Call it once the weights are on the model's device."""
        self._borrowed["body"] = adapted_top(
            self._model.transformer, self._layers, self.adapters, to_learn=to_learn
        )
        self.train(to_learn)

    def forward(self, batch: Minibatch) -> Tensor:
        """Each row's two vectors, side by side."""
        assert isinstance(batch, StateBatch)
        vectors = self.encode([*map(self._some_tokens, batch.states)])
        sides = (send(side, vectors.device) for side in (batch.left, batch.right))
        return torch.cat([vectors.index_select(0, side) for side in sides], dim=1)

    def encode(self, states: Sequence[PairStates]) -> Tensor:
        """Vectors of the length 1, from what the lower layers made of some texts."""
        order, runs = in_runs(states, self.vectors.table.device, training=self.training)
        return restore(torch.cat([self._pooled(run) for run in runs]), order)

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
        last, mask = last_states(self._borrowed["body"], states, device)
        with full_precision(device):
            last = last.float()
            vectors = self._model.pooled(last * self.gate(last).clamp(-10, 10).exp(), mask)
            return nn.functional.normalize(vectors, dim=1)
