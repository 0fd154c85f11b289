import pytest

from pairstack.nets.catalogue import NETS
from tests.nets.gpu import assert_serves_on_a_cpu, needs_cuda
from tests.nets.synthetic import random_examples, tiny


@needs_cuda
@pytest.mark.parametrize("name", NETS)
def test_a_net_from_a_gpu_serves_on_a_cpu(name, tmp_path):
    options = {"epochs": 40, "learning_rate": 0.01, "hidden": 16}
    assert_serves_on_a_cpu(lambda: tiny(name, **options), random_examples(), tmp_path)
