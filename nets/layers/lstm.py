"""An LSTM over sequences laid end to end. Neither direction ever reads padding."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch.overrides import wrap_torch_function

from ...competition.runtime.arrays import Ints
from ...competition.runtime.devices import full_precision, send
from ..batches.spans import Spans
from . import bfloat16
from .operations import gather, reorder, restore


class Lstm(nn.Module):
    """Computes what `self.reference` does: through cuDNN on a GPU, by `_Recurrence` on a CPU."""

    def __init__(self, inputs: int, hidden: int, *, bidirectional: bool = True) -> None:
        super().__init__()
        self.reference = nn.LSTM(inputs, hidden, bidirectional=bidirectional)
        self.width = hidden * (2 if bidirectional else 1)

    def forward(self, items: Tensor, spans: Spans) -> Tensor:
        """(items, inputs) to (items, width)."""
        with full_precision(items.device):
            run = self.by_steps if items.device.type == "cpu" else self.by_library
            is_one_pair = len(spans.lengths) <= 2 and spans.lengths.all()
            if is_one_pair and not torch.is_grad_enabled():
                run = self.one_by_one
            return run(items.float(), spans)

    def last_states(self, states: Tensor, spans: Spans) -> Tensor:
        """For each sequence, the state in which each direction ends."""
        forward, backward = states.tensor_split([self.reference.hidden_size], dim=1)
        last = spans.starts + spans.lengths - 1
        return torch.cat([gather(forward, last), gather(backward, spans.starts)], dim=1)

    def by_library(self, items: Tensor, spans: Spans) -> Tensor:
        sizes, (order, _) = _by_time(spans)
        states, _ = self.reference(PackedSequence(reorder(items, order), torch.tensor(sizes)))
        return restore(states.data, order)

    def one_by_one(self, items: Tensor, spans: Spans) -> Tensor:
        """The library's fused kernel takes only sequences of one length."""
        return torch.cat(
            [self.reference(one)[0] for one in torch.split(items, spans.lengths.tolist())]
        )

    def by_steps(self, items: Tensor, spans: Spans) -> Tensor:
        sizes, orders = _by_time(spans)
        directions = []
        for weights, order in zip(self.reference.all_weights, orders, strict=False):
            from_input, from_state, bias, more_bias = weights
            weight = torch.cat([from_state, from_input, (bias + more_bias)[:, None]], dim=1)
            states = recur(items, weight, send(order, items.device), sizes)
            directions.append(restore(states, order))
        return torch.cat(directions, dim=1)


def _by_time(spans: Spans) -> tuple[list[int], tuple[Ints, Ints]]:
    """How many sequences run at each step, and the items step by step, forwards and backwards.

    The longest sequences come first, so those that go on are always a prefix of the step before.
    """
    steps = Spans(np.bincount(spans.positions))
    sequences = np.argsort(-spans.lengths, kind="stable")[steps.positions]
    first, time = spans.starts[sequences], steps.owners
    return steps.lengths.tolist(), (first + time, first + spans.lengths[sequences] - 1 - time)


class _Recurrence(torch.autograd.Function):
    """One direction of an LSTM, with its gradient written out.

    On packed sequences PyTorch's CPU LSTM records a dozen autograd nodes per step, and adds up the
    weights' gradient step by step. Here a step is one product of [state, input, 1] with all the
    weights and a few passes over data in the cache, and the weights' gradient is one product.
    One sigmoid serves all four gates, because tanh(x) = 2 sigmoid(2x) - 1.
    """

    @staticmethod
    def forward(
        ctx: Any, items: Tensor, weight: Tensor, order: Tensor, sizes: list[int], rounded: bool
    ) -> Tensor:
        count, hidden = len(items), len(weight) // 4
        weight = weight.clone()
        weight[2 * hidden : 3 * hidden] *= 2
        joined = items.new_empty(count, weight.shape[1])
        joined[: sizes[0], :hidden] = 0
        joined[:, hidden:-1] = items.index_select(0, order)
        joined[:, -1] = 1
        gates = items.new_empty(count, 4 * hidden)
        cells, states = items.new_empty(count, hidden), items.new_empty(count, hidden)

        multiply = bfloat16.product if rounded else torch.mm
        weight = weight.bfloat16() if rounded else weight
        transposed = weight.T.contiguous()
        cell = state = items.new_zeros(sizes[0], hidden)
        steps = zip(
            *(torch.split(part, sizes) for part in (joined, gates, cells, states)), strict=True
        )
        for size, (read, gate, new_cell, new_state) in zip(sizes, steps, strict=True):
            read[:, :hidden] = state[:size]
            admit, keep, candidate, emit = (
                multiply(read, transposed, out=gate).sigmoid_().chunk(4, dim=1)
            )
            torch.mul(keep, cell[:size], out=new_cell)
            cell = new_cell.addcmul_(admit, candidate, value=2).sub_(admit)
            state = torch.tanh(cell, out=new_state).mul_(emit)
        ctx.save_for_backward(joined, gates, cells, weight, order)
        ctx.sizes, ctx.rounded = sizes, rounded
        return states

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        joined, gates, cells, weight, order = ctx.saved_tensors
        sizes, hidden = ctx.sizes, cells.shape[1]
        multiply = bfloat16.product if ctx.rounded else torch.mm
        reading = weight[:, :-1].contiguous()
        d_gates, d_joined = torch.empty_like(gates), gates.new_empty(len(gates), reading.shape[1])
        # What later steps hand back; zero for a sequence that ends at the present step.
        later_state, later_cell, no_cell = cells.new_zeros(3, sizes[0], hidden)

        cells_before = (no_cell, *cells.split(sizes)[:-1])
        parts = (part.split(sizes) for part in (gates, cells, d_states, d_gates, d_joined))
        for size, before, gate, cell, d_output, d_gate, d_read in reversed(
            list(zip(sizes, cells_before, *parts, strict=True))
        ):
            admit, keep, candidate, emit = gate.chunk(4, dim=1)
            d_admit, d_keep, d_candidate, d_emit = d_gate.chunk(4, dim=1)
            d_state, squashed = later_state[:size].add_(d_output), cell.tanh()
            torch.mul(d_state, squashed, out=d_emit)
            d_cell = later_cell[:size].addcmul_(d_state.addcmul_(d_emit, squashed, value=-1), emit)
            torch.mul(d_cell, before[:size], out=d_keep)
            doubled = d_cell + d_cell
            torch.mul(doubled, admit, out=d_candidate)
            torch.sub(doubled.mul_(candidate), d_cell, out=d_admit)
            torch.ops.aten.sigmoid_backward.grad_input(d_gate, gate, grad_input=d_gate)
            d_cell.mul_(keep)
            d_state.copy_(multiply(d_gate, reading, out=d_read)[:, :hidden])

        d_weight = bfloat16.outer_sum(d_gates, joined) if ctx.rounded else d_gates.T @ joined
        d_weight[2 * hidden : 3 * hidden] *= 2
        return d_joined[:, hidden:].index_select(0, order.argsort()), d_weight, None, None, None


@wrap_torch_function(lambda items, *others, **options: [items])
def recur(
    items: Tensor, weight: Tensor, order: Tensor, sizes: list[int], *, rounded: bool = False
) -> Tensor:
    """One of PyTorch's functions, so that a mode can ask for `rounded` products."""
    states: Tensor = _Recurrence.apply(items, weight, order, sizes, rounded)  # type: ignore[no-untyped-call]
    return states
