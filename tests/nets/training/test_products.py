import sys

import numpy as np
import pytest
import torch
from torch.nn import functional

from pairstack.competition.runtime.devices import running_on
from pairstack.nets.batches.spans import Spans
from pairstack.nets.layers import bfloat16
from pairstack.nets.layers.lstm import Lstm
from pairstack.nets.training.products import RoundedProducts


def outputs_and_gradients(compute, tensors):
    outputs = compute()
    torch.manual_seed(1)
    return [outputs, *torch.autograd.grad(outputs, tensors, torch.randn_like(outputs))]


def assert_only_rounded(compute, tensors):
    exact = outputs_and_gradients(compute, tensors)
    with RoundedProducts(fewest=0):
        rounded = outputs_and_gradients(compute, tensors)
    assert not torch.equal(rounded[0], exact[0])
    for one, other in zip(rounded, exact, strict=True):
        assert one.dtype == torch.float32 and one.shape == other.shape
        assert (one - other).norm() < 0.01 * other.norm()


def test_rows_are_padded_little_and_to_few_counts():
    counts = np.arange(1, 2**15)
    tiled = np.array([bfloat16.tiled(int(count)) for count in counts])
    assert (tiled >= counts).all()
    assert (tiled - counts < np.maximum(16, counts / 8)).all()
    assert len(set(tiled)) == 72


@pytest.mark.parametrize("shape", [(1, 24), (37, 24), (3, 50, 24)])
@pytest.mark.parametrize("bias", [True, False])
def test_a_dense_layer_is_only_rounded(shape, bias):
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(24, 40, bias=bias), torch.randn(shape, requires_grad=True)
    assert_only_rounded(lambda: layer(rows).tanh_(), [rows, *layer.parameters()])


def test_an_lstm_is_only_rounded():
    torch.manual_seed(0)
    lstm, spans = Lstm(10, 12), Spans(np.random.default_rng(0).integers(1, 20, 40))
    items = torch.randn(int(spans.lengths.sum()), 10, requires_grad=True)
    assert_only_rounded(lambda: lstm(items, spans), [items, *lstm.parameters()])


def test_a_small_layer_stays_exact():
    rows, weight = torch.randn(9, 10), torch.randn(10, 10)
    with RoundedProducts(fewest=101):
        outputs = functional.linear(rows, weight)
    assert torch.equal(outputs, functional.linear(rows, weight))


def test_predicting_within_a_fit_leaves_denormals_flushed():
    def is_flushed():
        return sys.float_info.min / 2 == 0

    with running_on(torch.device("cpu"), threads=1, seed=None):
        before = is_flushed()
        with running_on(torch.device("cpu"), threads=1, seed=None):
            pass
        assert is_flushed() == before
    assert not is_flushed()
