import numpy as np
import pytest
import torch

from pairstack.nets.batches.spans import Spans
from pairstack.nets.layers.operations import Dropout, pool_max


def test_max_pooling_shares_the_gradient_among_ties():
    items = torch.tensor([[1.0, 5], [1, 2], [-3, -4]], requires_grad=True)
    pooled = pool_max(items, Spans(np.array([2, 1])))
    pooled.sum().backward()
    assert pooled.tolist() == [[1, 5], [-3, -4]]
    assert items.grad.tolist() == [[0.5, 1], [0.5, 0], [1, 1]]


def test_dropout_drops_its_share_and_only_in_training():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.25), torch.ones(5000, 200)
    dropped = dropout(ones)
    assert float((dropped == 0).float().mean()) == pytest.approx(0.25, abs=0.02)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.03)
    assert torch.equal(dropout.eval()(ones), ones)
