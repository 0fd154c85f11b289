"""What every architecture has: token vectors at the bottom, two dense layers at the top."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ...competition.member import AttentionMap
from ...competition.runtime.arrays import Floats
from ...competition.runtime.devices import full_precision, send
from ...competition.runtime.errors import UserError
from ..batches.batching import Minibatch
from ..layers.operations import Dropout
from ..layers.token_vectors import TokenVectors
from .net_options import FEATURE_LIMIT, TrainingOptions

OwnHead = Callable[[int, int], nn.Module]
"""Makes a user's module, from so many inputs to so many outputs."""


@dataclass(frozen=True)
class NetSizes:
    """What the data decides about a net."""

    tokens: int
    vector_size: int
    outputs: int
    features: int = 0
    symmetric: bool = False
    has_body: bool = False
    """Whether the left side has a second field."""


class Network(nn.Module):
    """`forward` maps a `Minibatch` to (rows, outputs), without ever waiting for the device."""

    head: "Head"
    joins_fields = True
    """Whether the left side's fields arrive as one text."""
    learns_vectors = True
    vector_rate = 1.0
    """Multiplies the option of that name."""
    fewest_batches = 128
    """On little data batches shrink, so that an epoch still has so many steps to learn in."""
    has_float16 = False
    """Whether gradients pass through float16, in which small ones vanish unless they are scaled."""
    recomputes = False
    """Whether the backward pass runs its layers again, outside any mode of the forward pass."""
    tokens_on_a_cpu: int | None = None
    """Where a step's rows take less time and memory in batches of so many tokens."""

    def __init__(self, shape: NetSizes) -> None:
        super().__init__()
        self.shape = shape
        self.vectors = TokenVectors(shape.tokens, shape.vector_size)

    def parameter_groups(self) -> list[tuple[list[Tensor], float]]:
        """What learns, each group with its multiple of the learning rate."""
        return [(list(self.parameters()), 1.0)]

    def begin_step(self, done: float) -> None:
        """Takes the share of the training that is done."""

    def fit_features(self, features: Floats) -> None:
        self.head.fit_features(features)

    def attention(self, batch: Minibatch) -> dict[str, AttentionMap]:
        """The attention maps of a batch of one row; none for a net without attention."""
        return {}


class Head(nn.Module):
    """Two dense layers over a row's vector and, if there are any, its handcrafted features."""

    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(
        self, inputs: int, options: TrainingOptions, shape: NetSizes, own: OwnHead | None = None
    ) -> None:
        """`own` takes the place of the two layers."""
        super().__init__()
        self.dropout, self._outputs = Dropout(options.dropout), shape.outputs
        self.own = own(inputs + shape.features, shape.outputs) if own else None
        if own is None:
            self.hidden = nn.Linear(inputs + shape.features, options.hidden)
            self.output = nn.Linear(options.hidden, shape.outputs)
        elif not isinstance(self.own, nn.Module):
            raise UserError(f"head must return a torch.nn.Module, not {self.own!r}.")
        self.register_buffer("feature_mean", torch.zeros(shape.features))
        self.register_buffer("feature_scale", torch.ones(shape.features))

    def fit_features(self, features: Floats) -> None:
        for number, column in enumerate(features.T):
            values = compressed(column).astype(np.float64)
            self.feature_mean[number] = float(values.mean())
            self.feature_scale[number] = 1 / float(values.std()) if np.ptp(values) else 0

    def forward(self, vectors: Tensor, batch: Minibatch) -> Tensor:
        """`vectors` holds one or more readings of the batch, end to end. They are averaged."""
        vectors = self.dropout(vectors)
        readings = len(vectors) // len(batch)
        if len(self.feature_mean):
            assert batch.features is not None
            features = send(compressed(batch.features), vectors.device)
            scaled = (features - self.feature_mean) * self.feature_scale
            scaled = scaled.clamp(-FEATURE_LIMIT, FEATURE_LIMIT)
            vectors = torch.cat([vectors, scaled.repeat(readings, 1)], dim=1)
        with full_precision(vectors.device):  # rounded scores would tie
            outputs: Tensor = (
                self.output(self.hidden(vectors.float()).relu())
                if self.own is None
                else self.own(vectors.float())
            )
        if outputs.shape != (expected := (len(vectors), self._outputs)):
            raise UserError(f"The head must give the shape {expected}, not {(*outputs.shape,)}.")
        return outputs.reshape(readings, len(batch), -1).mean(dim=0)


class Interaction(nn.Module):
    """The `Head`'s input from two texts' vectors. In a symmetric task their order is immaterial."""

    def __init__(self, kind: str, size: int, *, symmetric: bool) -> None:
        super().__init__()
        self.kind, self.symmetric = kind, symmetric
        self.width = size * (2 if kind == "concat" else 3 if symmetric else 4)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        if self.kind == "match":
            each = [left + right] if self.symmetric else [left, right]
            return torch.cat([*each, (left - right).abs(), left * right], dim=1)
        joined = torch.cat([left, right], dim=1)
        return torch.cat([joined, torch.cat([right, left], dim=1)]) if self.symmetric else joined


def compressed(features: Floats) -> Floats:
    """Tames the long tails of counts and lengths, and leaves shares nearly as they are."""
    return np.arcsinh(features, dtype=np.float32)
