"""R-ESIM, from Xu, E and Xiang (CCKS 2018), section 2.2. The steps are numbered as there."""

import numpy as np
import torch
from torch import Tensor, nn

from ...competition.member import AttentionMap
from ...competition.runtime.arrays import Ints
from ...competition.runtime.devices import send
from ..batches.batching import Minibatch
from ..batches.spans import Spans
from ..layers.lstm import Lstm
from ..layers.operations import Dropout, gather, pool_max, pool_mean
from .net_options import ResimOptions
from .network import Head, Interaction, NetSizes, Network


class Resim(Network):
    def __init__(self, options: ResimOptions, shape: NetSizes) -> None:
        super().__init__(shape)
        hidden = options.hidden
        self.dropout = Dropout(options.dropout)
        self.encoder = Lstm(shape.vector_size, hidden)
        self.projection = nn.Linear(8 * hidden, hidden) if options.projection else None
        self.composer = Lstm(hidden if options.projection else 8 * hidden, hidden)
        self.comparison = Interaction(options.comparison, 4 * hidden, symmetric=shape.symmetric)
        self.head = Head(self.comparison.width, options, shape)

    def forward(self, batch: Minibatch) -> Tensor:
        # All left texts, then all right texts: both sides go through each step as one.
        spans, items = batch.texts.spans.take(np.concatenate([batch.left, batch.right]))
        encoded = self.encode(batch)  # step 1
        aligned = align(encoded, batch)  # steps 2 and 3: (tokens, 2 hidden)

        if self.projection is None:  # step 4
            own = gather(encoded, items)
            enhanced = torch.cat([own, aligned, own - aligned, own * aligned], dim=1)
        else:
            enhanced = self.dropout(project(self.projection, encoded, items, aligned))
        composed = self.composer(enhanced, spans)

        pooled = torch.cat([pool_max(composed, spans), pool_mean(composed, spans)], 1)  # step 5
        outputs: Tensor = self.head(self.comparison(*pooled.chunk(2)), batch)  # step 6
        return outputs

    def encode(self, batch: Minibatch) -> Tensor:
        """The states of each distinct text, which do not depend on what it is paired with."""
        embedded = self.dropout(gather(self.vectors(batch.tokens), batch.texts.values))
        states: Tensor = self.encoder(embedded, batch.texts.spans)
        return states

    def attention(self, batch: Minibatch) -> dict[str, AttentionMap]:
        left, right = batch.left[0], batch.right[0]
        states = torch.split(self.encode(batch), batch.texts.spans.lengths.tolist())
        return {
            name: AttentionMap(
                batch.spell(one),
                batch.spell(other),
                (states[one] @ states[other].T).softmax(dim=1).cpu().numpy(),
            )
            for name, one, other in [("left-to-right", left, right), ("right-to-left", right, left)]
        }


def align(states: Tensor, batch: Minibatch) -> Tensor:
    """For each left token and then each right token, its attention's sum over the other text.

    Only this step pads, so that a batch's products are one call.
    """
    left, left_padding, left_cells = _pad(states, batch.texts.spans, batch.left)
    right, right_padding, right_cells = _pad(states, batch.texts.spans, batch.right)
    similarity = left @ right.mT  # e_ij: (rows, left tokens, right tokens)
    from_right = (similarity + right_padding).softmax(dim=2) @ right
    from_left = (similarity.mT + left_padding).softmax(dim=2) @ left
    return torch.cat(
        [gather(from_right.flatten(0, 1), left_cells), gather(from_left.flatten(0, 1), right_cells)]
    )


def project(layer: nn.Linear, encoded: Tensor, items: Ints, aligned: Tensor) -> Tensor:
    """relu(layer([a; b; a - b; a * b])) for a = `encoded[items]` and b = `aligned`.

    W1 a + W2 b + W3 (a - b) = (W1 + W3) a + (W2 - W3) b, so the difference costs nothing, nothing
    is concatenated, and the first term is computed once for each distinct text.
    """
    w_1, w_2, w_3, w_4 = layer.weight.chunk(4, dim=1)
    linear = nn.functional.linear
    total = gather(linear(encoded, w_1 + w_3, layer.bias), items).add_(linear(aligned, w_2 - w_3))
    return total.add_(linear(gather(encoded, items) * aligned, w_4)).relu_()


def _pad(states: Tensor, spans: Spans, texts: Ints) -> tuple[Tensor, Tensor, Ints]:
    """Some texts' states as a grid, what to add to scores to hide its padding, its real cells."""
    taken, items = spans.take(texts)
    grid, cells = taken.padded()
    padding = np.full(grid.shape, -np.inf, np.float32)
    padding.flat[cells] = 0
    return gather(states, items[grid]), send(padding[:, None], states.device), cells
