"""A small net that imitates a blend: convolutions over each text, pooled by what the texts share.

A blend's tree and linear members rely on which tokens two texts have in common. A siamese net has
to learn that from its vectors; this one is told.
"""

import numpy as np
import torch
from torch import Tensor

from ...competition.runtime.arrays import Ints
from ...competition.runtime.devices import send
from ..batches.batching import Minibatch
from ..batches.spans import Ragged, Spans
from ..layers.operations import Convolutions, Dropout, gather, pool_max, pool_sum
from .net_options import NetOptions
from .network import Head, Interaction, NetSizes, Network

_FILTER_WIDTHS = (1, 2, 3)
_KINDS = 3
"""A token is not in the other text, is there alone, or is there beside one of its neighbours."""


class StudentNet(Network):
    def __init__(self, options: NetOptions, shape: NetSizes) -> None:
        super().__init__(shape)
        width = options.hidden
        self.dropout = Dropout(options.dropout)
        self.convolutions = Convolutions(shape.vector_size, width, _FILTER_WIDTHS)
        self.comparison = Interaction("match", 2 * (width + _KINDS), symmetric=shape.symmetric)
        self.head = Head(self.comparison.width + 2 * width, options, shape)

    def forward(self, batch: Minibatch) -> Tensor:
        rows, spans = len(batch), batch.texts.spans
        vectors = self.dropout(self.vectors(batch.tokens))
        states = self.convolutions(vectors, batch.texts.values, spans).relu()  # (tokens, width)

        both = np.concatenate([batch.left, batch.right])
        bags = _by_kind(batch, both)
        counts = send(bags.spans.lengths.reshape(2 * rows, _KINDS), states.device).float()
        lengths = counts.sum(dim=1, keepdim=True)
        sums = pool_sum(states, bags).view(2 * rows, _KINDS, -1) * lengths.rsqrt()[:, None]
        unshared, shared = sums[:, 0], sums[:, 1:].flatten(1)

        whole = gather(pool_max(states, spans), both)
        texts = torch.cat([whole, unshared, 3 * counts / lengths, counts.log1p()], dim=1)
        compared = self.comparison(texts[:rows], texts[rows:])
        outputs: Tensor = self.head(torch.cat([compared, shared[:rows] + shared[rows:]], 1), batch)
        return outputs


def _by_kind(batch: Minibatch, both: Ints) -> Ragged:
    """For each left text and then each right text, the places of its tokens of each kind."""
    spans, items = batch.texts.spans.take(both)
    tokens, size = batch.texts.values[items], len(batch.tokens)
    on_the_left = spans.owners < len(batch)
    unigrams = spans.owners % len(batch) * size + tokens
    joined = spans.positions[1:] > 0
    bigrams = np.where(joined, unigrams[:-1] * size + tokens[1:], -1)

    def on_both_sides(keys: Ints) -> Ints:
        cut = int(on_the_left.sum())
        left, right = keys[:cut], keys[cut:]
        return np.concatenate(
            [np.isin(left, right, kind="sort"), np.isin(right, left, kind="sort")]
        )

    starts_a_run = on_both_sides(bigrams) * joined
    in_a_run = np.append(starts_a_run, False) | np.append(False, starts_a_run)
    bag = spans.owners * _KINDS + on_both_sides(unigrams) + in_a_run
    sizes = np.bincount(bag, minlength=len(both) * _KINDS)
    return Ragged(items[np.argsort(bag, kind="stable")], Spans(sizes))
