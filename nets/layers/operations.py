"""Layers and operations that several nets use, all on sequences laid end to end."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...competition.runtime.arrays import Ints
from ...competition.runtime.devices import send
from ..batches.spans import Ragged, Spans

_MASKS = 32
_SCORE_LIMIT = 50.0


def gather(items: Tensor, indices: Ints) -> Tensor:
    """`items[indices]`, by the operation whose gradient is fastest."""
    flat = items.index_select(0, send(indices.ravel(), items.device))
    return flat.view(*indices.shape, *items.shape[1:])


def reorder(items: Tensor, order: Ints) -> Tensor:
    """`items[order]` for a permutation, whose gradient needs no sums."""
    return cast(Tensor, _Reorder.apply(items, order))  # type: ignore[no-untyped-call]


def restore(items: Tensor, order: Ints) -> Tensor:
    """Undoes `reorder`."""
    return reorder(items, _inverse(order))


def _inverse(order: Ints) -> Ints:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


class _Reorder(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, items: Tensor, order: Ints) -> Tensor:
        ctx.order = order
        return gather(items, order)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gather(gradient, _inverse(ctx.order)), None


def pool_max(items: Tensor, spans: Spans) -> Tensor:
    """Each sequence's maximum in each dimension."""
    return cast(Tensor, _PoolMax.apply(items, spans))  # type: ignore[no-untyped-call]


class _PoolMax(torch.autograd.Function):
    """Max pooling whose gradient is shared among tied items, as that of `amax` is."""

    @staticmethod
    def forward(ctx: Any, items: Tensor, spans: Spans) -> Tensor:
        owners = send(spans.owners, items.device)
        pooled = items.new_full((len(spans), items.shape[1]), -torch.inf)
        pooled.scatter_reduce_(0, owners[:, None].expand_as(items), items, "amax")
        ctx.save_for_backward(items, pooled, owners)
        return pooled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        items, pooled, owners = ctx.saved_tensors
        winners = pooled.index_select(0, owners).eq_(items)
        ties = torch.zeros_like(pooled).index_add_(0, owners, winners)
        return winners.mul_((gradient / ties).index_select(0, owners)), None


def pool_sum(items: Tensor, groups: Ragged) -> Tensor:
    """For each group of indices, the sum of those items."""
    spans = groups.spans
    if items.device.type == "mps":  # older versions lack `embedding_bag` there
        total = items.new_zeros(len(spans), items.shape[1])
        return total.index_add_(0, send(spans.owners, items.device), gather(items, groups.values))
    indices, starts = send(groups.values, items.device), send(spans.starts, items.device)
    return functional.embedding_bag(indices, items, starts, mode="sum")


def pool_mean(items: Tensor, spans: Spans) -> Tensor:
    return pool_sum(items, spans.indices()) / send(spans.lengths[:, None], items.device)


def softmax_sum(scores: Tensor, items: Tensor, groups: Ragged) -> Tensor:
    """For each group of indices, the sum of those items under the softmax of their scores.

    Scores are clipped, not shifted by a group's maximum, so one exp serves all of an item's groups.
    """
    powers = functional.hardtanh(scores.float(), -_SCORE_LIMIT, _SCORE_LIMIT).exp_()
    return pool_sum(powers * items, groups) / pool_sum(powers, groups)


class Dropout(nn.Module):
    """Dropout in which, on a CPU, each row takes one of a few fresh masks.

    There, a random number for every entry costs as much as a linear layer 200 units wide.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, rows: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return rows
        if rows.device.type != "cpu":
            return functional.dropout(rows, self.rate)
        masks = functional.dropout(rows.new_ones(_MASKS, rows.shape[1]), self.rate)
        choices = torch.randint(_MASKS, [len(rows)], device=rows.device)
        return rows * masks.index_select(0, choices)


class Convolutions(nn.Module):
    """Filters of several widths, each starting at every item; beyond a sequence's end are zeros."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        counts = [len(share) for share in np.array_split(np.arange(outputs), len(widths))]
        self.filters = nn.ModuleList(
            nn.Linear(width * inputs, count)
            for width, count in zip(widths, counts, strict=True)
            if count
        )
        self.widest = max(widths)

    def forward(self, table: Tensor, indices: Ints, spans: Spans) -> Tensor:
        """The filters' outputs for the items `table[indices]`, as one matrix product."""
        ahead = np.arange(self.widest)
        inside = ahead < (spans.lengths[spans.owners] - spans.positions)[:, None]
        following = indices.take(np.arange(len(indices))[:, None] + ahead, mode="clip")
        with_zeros = functional.pad(table, (0, 0, 0, 1))
        windows = gather(with_zeros, np.where(inside, following, len(table))).flatten(1)
        filters: list[Any] = list(self.filters)
        weights = [
            functional.pad(each.weight, (0, windows.shape[1] - each.in_features))
            for each in filters
        ]
        biases = [each.bias for each in filters]
        return functional.linear(windows, torch.cat(weights), torch.cat(biases))
