"""What any net must do on a CUDA device."""

import numpy as np
import pytest
import torch

from pairstack.competition.member import Context

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def assert_serves_on_a_cpu(make, examples, folder):
    """A member from `make` learns on the GPU, and its stored copy predicts alike on either."""
    trained, stored = make(), make()
    trained.fit(examples, Context(device="cuda"))
    trained.save(folder)
    stored.load(folder)
    on_cpu, on_gpu = (stored.predict(examples.inputs, Context(device=d)) for d in ("cpu", "cuda"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=2e-3)
    assert trained.curve.train[-1][1] < trained.curve.train[0][1]
    assert np.corrcoef(on_cpu[:, 0], examples.targets)[0, 1] > 0.3
