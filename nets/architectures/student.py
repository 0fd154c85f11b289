"""A small net that imitates a blend: convolutions over each text, pooled by what the texts share.

A blend's tree and linear members live on which tokens two texts have in common. A siamese net has
to learn that from its vectors; this one is told.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...competition.member import Examples
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.devices import send
from ...competition.scoring.tasks.task import Task
from ..batches.batching import Minibatch
from ..batches.ragged import Ragged, Spans
from ..layers.operations import Convolutions, Dropout, gather, pool_max, pool_sum
from ..training.objective import Objective
from .network import Head, Interaction, Network, Shape
from .options import NetOptions

_FILTER_WIDTHS = (1, 2, 3)
_KINDS = 3
"""A token is not in the other text, is there alone, or is there beside one of its neighbours."""


class StudentNet(Network):
    def __init__(self, options: NetOptions, shape: Shape) -> None:
        super().__init__(shape)
        width = options.hidden
        self.dropout = Dropout(options.dropout)
        self.convolutions = Convolutions(shape.vector_size, width, _FILTER_WIDTHS)
        self.comparison = Interaction("match", 2 * (width + _KINDS), symmetric=shape.symmetric)
        self.head = Head(self.comparison.width + 2 * width, options, shape)

    def forward(self, batch: Minibatch) -> Tensor:
        rows, layout = len(batch), batch.texts.layout
        vectors = self.dropout(self.vectors(batch.tokens))
        states = self.convolutions(vectors, batch.texts.values, layout).relu()  # (tokens, width)

        both = np.concatenate([batch.left, batch.right])
        bags = _by_kind(batch, both)
        counts = send(bags.layout.lengths.reshape(2 * rows, _KINDS), states.device).float()
        lengths = counts.sum(dim=1, keepdim=True)
        sums = pool_sum(states, bags).view(2 * rows, _KINDS, -1) * lengths.rsqrt()[:, None]
        unshared, shared = sums[:, 0], sums[:, 1:].flatten(1)

        whole = gather(pool_max(states, layout), both)
        texts = torch.cat([whole, unshared, 3 * counts / lengths, counts.log1p()], dim=1)
        compared = self.comparison(texts[:rows], texts[rows:])
        outputs: Tensor = self.head(torch.cat([compared, shared[:rows] + shared[rows:]], 1), batch)
        return outputs


def _by_kind(batch: Minibatch, both: Ints) -> Ragged:
    """For each left text and then each right text, the places of its tokens of each kind."""
    layout, items = batch.texts.layout.take(both)
    tokens, size = batch.texts.values[items], len(batch.tokens)
    on_the_left = layout.owners < len(batch)
    unigrams = layout.owners % len(batch) * size + tokens
    joined = layout.positions[1:] > 0
    bigrams = np.where(joined, unigrams[:-1] * size + tokens[1:], -1)

    def on_both_sides(keys: Ints) -> Ints:
        cut = int(on_the_left.sum())
        left, right = keys[:cut], keys[cut:]
        return np.concatenate(
            [np.isin(left, right, kind="sort"), np.isin(right, left, kind="sort")]
        )

    starts_a_run = on_both_sides(bigrams) * joined
    in_a_run = np.append(starts_a_run, False) | np.append(False, starts_a_run)
    bag = layout.owners * _KINDS + on_both_sides(unigrams) + in_a_run
    sizes = np.bincount(bag, minlength=len(both) * _KINDS)
    return Ragged(items[np.argsort(bag, kind="stable")], Spans(sizes))


class Imitation(Objective):
    """The loss where `examples.targets` are a teacher's predictions, of shape (rows, width)."""

    def __init__(self, task: Task, examples: Examples) -> None:
        self.soft: Floats = examples.targets.astype(np.float32)
        super().__init__(task, replace(examples, targets=self.soft[:, 0]), balance=False)
        self.groups = None

    def loss(self, outputs: Tensor, rows: Ints) -> Tensor:
        if self.kind == "regression":
            return super().loss(outputs, rows)
        outputs, soft = outputs.float(), send(self.soft[rows], outputs.device)
        if self.kind == "binary":
            return functional.binary_cross_entropy_with_logits(outputs, soft, reduction="sum")
        return functional.cross_entropy(outputs, soft, reduction="sum")
