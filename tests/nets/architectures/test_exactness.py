"""The fast nets against the literal ones, in outputs and in every gradient."""

import numpy as np
import pytest
import torch

from pairstack.competition.member import Context
from pairstack.competition.runtime.devices import choose_device
from pairstack.nets.batches.batching import spell_out
from pairstack.nets.batches.spans import Spans
from pairstack.nets.catalogue import ABLATIONS
from pairstack.nets.layers.lstm import Lstm
from tests.nets.architectures.literal_qcn import literal_qcn
from tests.nets.architectures.literal_resim import literal_bilstm, literal_resim
from tests.nets.architectures.padding import padded_fields
from tests.nets.synthetic import (
    BINARY,
    SYMMETRIC,
    THREE_CLASSES,
    inputs_of,
    random_columns,
    random_examples,
    tiny,
)

DEVICE = choose_device("auto")
ARCHITECTURES = [name for name in ABLATIONS if "vectors" not in name]


@pytest.fixture(autouse=True)
def true_float32():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def assert_close(actual, expected, name=""):
    tolerance = 2e-5 * float(expected.detach().abs().max()) + 1e-6
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance, msg=lambda m: name + m)


def compare(member, literal, seed, *, body):
    """On new rows of a random shape, with unknown tokens and empty texts among them."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    training = random_examples(seed, body=body)
    member.start(training, Context(device=str(DEVICE)))
    net = member.network
    with torch.no_grad():
        for parameter in net.parameters():
            parameter.normal_(0, 1.5 / parameter.shape[-1] ** 0.5)  # far from linear and uniform
    count, longest = random.integers(1, 14, 2)
    columns = random_columns(random, count, body=body, words=15, longest=longest)
    rows, chosen = member.read(inputs_of(columns, like=training.inputs)), np.arange(count)
    names, parameters = zip(*net.named_parameters(), strict=True)
    table = net.vectors.table.clone().requires_grad_()

    fast = net(rows.batch(chosen))
    slow = literal(net, table, rows, padded_fields(rows, chosen, DEVICE))
    assert_close(fast, slow)

    direction = torch.randn_like(fast)
    tokens, looked_up = net.vectors.lookups[-1]
    indices = torch.as_tensor(tokens, dtype=torch.int64, device=DEVICE)
    *fast_gradients, of_rows = torch.autograd.grad(fast, [*parameters, looked_up], direction)
    *slow_gradients, of_table = torch.autograd.grad(slow, [*parameters, table], direction)
    for name, actual, expected in zip(names, fast_gradients, slow_gradients, strict=True):
        assert_close(actual, expected, name)
    assert_close(torch.zeros_like(table).index_copy(0, indices, of_rows), of_table, "vectors")


def sizes(seed):
    hidden, vector_size = np.random.default_rng(seed).integers(3, 20, 2).tolist()
    return {"hidden": hidden, "vector_size": vector_size, "dropout": 0}


def qcn(net, table, rows, fields):
    return literal_qcn(net, table, *fields, spellings=spell_out(rows.vocabulary))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("task", [BINARY, THREE_CLASSES], ids=["two", "three"])
def test_qcn(seed, task):
    compare(tiny("qcn", task, **sizes(seed)), qcn, seed, body=True)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("ablation", ARCHITECTURES)
def test_qcn_ablations(seed, ablation):
    compare(tiny("qcn", **ABLATIONS[ablation] | sizes(seed)), qcn, seed, body=True)


@pytest.mark.parametrize("seed", range(2))
def test_qcn_without_a_body(seed):
    compare(tiny("qcn", **sizes(seed)), qcn, seed, body=False)


@pytest.mark.parametrize("seed", range(2))
def test_symmetric_qcn_is_the_mean_of_both_orders(seed):
    def both(net, table, rows, fields):
        return (qcn(net, table, rows, fields) + qcn(net, table, rows, fields[::-1])) / 2

    compare(tiny("qcn", SYMMETRIC, **sizes(seed)), both, seed, body=False)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("task", [SYMMETRIC, THREE_CLASSES], ids=["symmetric", "ordered"])
@pytest.mark.parametrize(
    ("name", "literal", "options"),
    [
        ("resim-char", literal_resim, {}),
        ("resim-word", literal_resim, {"comparison": "concat", "projection": False}),
        ("bilstm-char", literal_bilstm, {}),
        ("bilstm-word", literal_bilstm, {"comparison": "concat", "pooling": "last"}),
    ],
)
def test_recurrent_nets(name, literal, options, task, seed):
    member = tiny(name, task, **options | sizes(seed))
    compare(member, lambda net, table, _, fields: literal(net, table, *fields), seed, body=False)


@pytest.mark.parametrize("bidirectional", [False, True])
def test_the_lstm_of_gpus_equals_that_of_cpus(bidirectional):
    torch.manual_seed(0)
    lstm, spans = Lstm(5, 7, bidirectional=bidirectional).double(), Spans(np.array([3, 1, 8, 3]))
    items = torch.randn(15, 5, dtype=torch.float64, requires_grad=True)
    direction = torch.randn(15, lstm.width, dtype=torch.float64)
    results = []
    for run in (lstm.by_steps, lstm.by_library):
        states = run(items, spans)
        results.append(
            [states, *torch.autograd.grad(states, [items, *lstm.parameters()], direction)]
        )
    torch.testing.assert_close(*results, rtol=0, atol=1e-12)
