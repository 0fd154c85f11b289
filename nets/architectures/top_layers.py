"""The top layers of a pretrained cross-encoder, tuned on the states of the lower ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ...competition.runtime.arrays import Floats
from ...competition.runtime.devices import full_precision, send
from ...features.pretrained.state_cache import PairStates
from ..batches.batching import Minibatch
from ..batches.state_rows import StateBatch
from ..layers.adapters import Adapter
from ..layers.operations import restore
from .adapted_top import adapted_top, in_runs, last_states
from .encoder_options import TopLayersOptions
from .net_options import FEATURE_LIMIT
from .network import NetSizes, Network, compressed


class TopLayers(Network):
    """Its own weights are an adapter for each dense layer of the shapes `dense`, and a head."""

    learns_vectors = False
    tokens_on_a_cpu = 1024
    mean: Tensor
    scale: Tensor

    def __init__(
        self, options: TopLayersOptions, shape: NetSizes, dense: Sequence[Sequence[int]]
    ) -> None:
        super().__init__(shape)
        self._options, self.dense, self.rank = options, dense, options.rank
        self.adapters = nn.ModuleList(Adapter(*sizes, options.rank) for sizes in dense)  # type: ignore[call-arg]
        self.output = nn.Linear(width := shape.vector_size + shape.features, shape.outputs)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self._borrowed: dict[str, Any] = {}
        """Kept out of the modules, so that no fold stores or moves the frozen weights."""

    def attach(self, transformer: Any, *, to_learn: bool) -> None:
        if self._borrowed.get("from") != (transformer, to_learn):
            body = adapted_top(transformer, self._options.layers, self.adapters, to_learn=to_learn)
            self._borrowed = {"from": (transformer, to_learn), "body": body}

    def fit_features(self, features: Floats) -> None:
        """They are standardised together with the states."""

    def standardise(self, pooled: Floats, features: Floats | None) -> Tensor:
        """Fit the head's inputs to these rows, and return them as it gets them."""
        inputs = self._with_features(send(pooled, self.mean.device), features)
        spread = inputs.std(dim=0, correction=0)
        self.mean.copy_(inputs.mean(dim=0))
        self.scale.copy_(torch.where(spread > 1e-6, 1 / spread, 0))
        return self._standard(inputs)

    def parameter_groups(self) -> list[tuple[list[Tensor], float]]:
        head = list[Tensor](self.output.parameters()), self._options.head_rate
        return [(list(self.adapters.parameters()), 1.0), head]

    def forward(self, batch: Minibatch) -> Tensor:
        assert isinstance(batch, StateBatch)
        device = self.mean.device
        order, runs = in_runs(batch.states, device, training=self.training)
        pooled = torch.cat([self._first_token(run) for run in runs])
        with full_precision(device):  # rounded scores would tie
            pooled = torch.stack(restore(pooled.float(), order).chunk(batch.orders)).mean(dim=0)
            inputs = self._with_features(pooled, batch.features)
            outputs: Tensor = self.output(self._standard(inputs))
        return outputs

    def _with_features(self, pooled: Tensor, features: Floats | None) -> Tensor:
        if not self.shape.features or features is None:
            return pooled
        return torch.cat([pooled, send(compressed(features), pooled.device)], dim=1)

    def _standard(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean).mul_(self.scale).clamp_(-FEATURE_LIMIT, FEATURE_LIMIT)

    def _first_token(self, states: list[PairStates]) -> Any:
        """The longest comes first."""
        return last_states(self._borrowed["body"], states, self.mean.device)[0][:, 0]


@torch.no_grad()
def merged(networks: Sequence[TopLayers]) -> TopLayers:
    """One whose change to each dense layer, and whose head, are the mean of theirs.

    Wortsman et al., Model soups (ICML 2022).
    """
    first, count = networks[0], len(networks)
    mean = TopLayers(replace(first._options, rank=first.rank * count), first.shape, first.dense)
    states, state = [one.state_dict() for one in networks], dict[str, Tensor]()
    for name in states[0]:
        parts = [own[name] for own in states]
        if name.endswith(".down"):
            state[name] = torch.cat(parts)
        elif name.endswith(".up"):
            state[name] = torch.cat(parts, dim=1) / count
        else:
            state[name] = torch.stack(parts).float().mean(dim=0)
    # Each head reads inputs that it standardised in its own way.
    slopes = torch.stack([one.output.weight * one.scale for one in networks])
    shifts = [own @ (state["mean"] - one.mean) for own, one in zip(slopes, networks, strict=True)]
    state["output.weight"] = slopes.mean(dim=0) / state["scale"].clamp(min=1e-20)
    state["output.bias"] += torch.stack(shifts).mean(dim=0)
    mean.load_state_dict(state)
    return mean.eval()
