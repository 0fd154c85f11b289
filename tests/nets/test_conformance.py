"""What must hold for every net."""

import numpy as np
import pytest
import torch

from pairstack.competition.member import Context, FeatureTable, Inputs
from pairstack.nets.catalogue import NETS, PAPER_FORMS
from pairstack.nets.training.products import OneDnnProducts, RoundedProducts
from tests.nets.synthetic import (
    BINARY,
    SYMMETRIC,
    examples_of,
    inputs_of,
    random_columns,
    random_examples,
    tiny,
)

CONTEXT = Context()
every_net = pytest.mark.parametrize("name", NETS)
every_architecture = pytest.mark.parametrize("name", [n for n in NETS if not n.endswith("-word")])


def fitted(name, task=BINARY, *, body=True, **changes):
    member, examples = tiny(name, task, **changes), random_examples(body=body)
    member.fit(examples, CONTEXT)
    return member, examples.inputs


@every_net
@pytest.mark.parametrize("body", [False, True])
def test_a_score_depends_on_its_row_alone(name, body):
    member, training = fitted(name, body=body)
    columns = random_columns(np.random.default_rng(1), 12, body=body, words=20)
    inputs = inputs_of(columns, like=training)
    together = member.predict(inputs, CONTEXT)
    assert together.shape == (12, 1) and together.dtype == np.float32
    assert np.ptp(together) > 1e-4

    order = np.random.default_rng(2).permutation(12)
    np.testing.assert_allclose(
        member.predict(inputs.take(order), CONTEXT), together[order], atol=1e-6
    )
    for row in range(12):
        alone = inputs_of({key: texts[[row]] for key, texts in columns.items()}, like=training)
        np.testing.assert_allclose(member.predict(alone, CONTEXT), together[[row]], atol=1e-6)
    assert member.predict(inputs.take(order[:0]), CONTEXT).shape == (0, 1)


@every_net
def test_saving_and_loading_change_nothing(name, tmp_path):
    member, inputs = fitted(name, balance=True)
    member.save(tmp_path)
    loaded = tiny(name, balance=True)
    loaded.load(tmp_path)
    assert np.array_equal(loaded.predict(inputs, CONTEXT), member.predict(inputs, CONTEXT))
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}


@every_net
def test_the_seed_decides_the_result(name):
    examples, results = random_examples(), []
    for seed in (1, 1, 2):
        member = tiny(name)
        member.fit(examples, Context(seed=seed))
        results.append(member.predict(examples.inputs, CONTEXT))
    assert np.array_equal(results[0], results[1])
    assert not np.array_equal(results[0], results[2])


@every_net
@pytest.mark.parametrize("text", ["", "w1", "never seen"])
def test_degenerate_texts_give_finite_scores_and_gradients(name, text):
    member, training = fitted(name, **{"char_size": 0} if name == "qcn" else {})
    columns = {"left": [text, text, "w4"], "body": [text, "w4", text], "right": [text, "w4", text]}
    inputs = inputs_of(columns, like=training)
    assert np.isfinite(member.predict(inputs, CONTEXT)).all()
    network = member.network.train()
    network(member.read(inputs).batch(np.arange(3))).sum().backward()
    for tensor in [*network.parameters(), network.vectors.lookups[-1][1]]:
        assert tensor.grad.isfinite().all()


@every_architecture
def test_training_on_nothing_but_empty_texts(name):
    inputs = inputs_of({"left": [""] * 4, "right": [""] * 4})
    member = tiny(name)
    member.fit(examples_of(inputs, [0, 1, 0, 1]), CONTEXT)
    assert np.isfinite(member.predict(inputs, CONTEXT)).all()


@every_net
@pytest.mark.parametrize("task", [SYMMETRIC, BINARY], ids=["symmetric", "ordered"])
def test_order_matters_only_where_the_task_says(name, task):
    member, inputs = fitted(name, task, body=False)
    change = member.predict(Inputs(inputs.pairs.swapped()), CONTEXT) - member.predict(
        inputs, CONTEXT
    )
    assert (np.abs(change).max() < 1e-6) == task.symmetric


@pytest.mark.parametrize("name", PAPER_FORMS)
def test_the_papers_forms_train_and_are_symmetric(name):
    smaller = {"vector_size": 6, "hidden": 8, "epochs": 1} | (
        {"char_size": 4} if name == "qcn" else {}
    )
    member, inputs = fitted(name, SYMMETRIC, body=False, **PAPER_FORMS[name] | smaller)
    swapped = member.predict(Inputs(inputs.pairs.swapped()), CONTEXT)
    np.testing.assert_allclose(swapped, member.predict(inputs, CONTEXT), atol=1e-6)


def matching_task(random, rows):
    """Whether two texts have the same key word, which no weighting of their words can tell."""
    left = random.integers(0, 4, rows)
    targets = random.integers(0, 2, rows)
    right = np.where(targets, left, (left + random.integers(1, 4, rows)) % 4)

    def texts(keys):
        return [" ".join(random.permutation([f"key{k}", f"w{random.integers(5)}"])) for k in keys]

    return {"left": texts(left), "right": texts(right)}, targets


def order_task(random, rows):
    """Whether `a` comes before `b`: both classes have the same bags of words."""
    orders = [random.permutation(["a", "b", "c"]).tolist() for _ in range(rows)]
    targets = np.array([order.index("a") < order.index("b") for order in orders])
    return {"left": ["c"] * rows, "right": [" ".join(order) for order in orders]}, targets


@every_net
def test_it_learns_what_a_bag_of_words_cannot(name):
    # QCN is blind to word order by design, and needs more room than the others to match words.
    changes = {"vector_size": 12, "epochs": 6, "learning_rate": 0.005} if name == "qcn" else {}
    options = {"hidden": 16, "epochs": 3, "learning_rate": 0.02, "dropout": 0, "share": 1} | changes
    for make in [matching_task] if name == "qcn" else [matching_task, order_task]:
        random = np.random.default_rng(0)
        (columns, targets), (new_columns, new_targets) = make(random, 600), make(random, 100)
        inputs = inputs_of(columns)
        member = tiny(name, **options)
        member.fit(examples_of(inputs, targets), CONTEXT)
        predictions = member.predict(inputs_of(new_columns, like=inputs), CONTEXT)
        assert np.mean((predictions[:, 0] > 0.5) == new_targets) > 0.9, make.__name__


@every_architecture
def test_handcrafted_features_reach_the_last_layers(name, tmp_path):
    targets = np.arange(200) % 2
    values = np.stack([1000.0 * targets, np.full(200, 7.0)], axis=1).astype(np.float32)
    columns = {"left": ["same"] * 200, "right": ["text"] * 200}
    inputs = inputs_of(columns, features=FeatureTable(["telling", "constant"], values))
    member = tiny(name, SYMMETRIC, features=True, epochs=3, learning_rate=0.03)
    assert member.needs().features
    member.fit(examples_of(inputs, targets), CONTEXT)
    member.save(tmp_path)
    loaded = tiny(name, SYMMETRIC, features=True)
    loaded.load(tmp_path)
    values[:, 1] = -3e38  # a column that never varied in training says nothing
    assert np.array_equal(loaded.predict(inputs, CONTEXT)[:, 0] > 0.5, targets)


@every_architecture
def test_no_step_reads_a_value_back_from_the_device(name, monkeypatch):
    """Tensors on the meta device have no values, so any wait for one raises."""
    monkeypatch.setattr(
        "pairstack.competition.runtime.devices.choose_device", lambda name: torch.device("meta")
    )
    monkeypatch.setattr("pairstack.nets.training.trainer.torch.optim.Adam", unfused_adam)
    trainer = tiny(name).start(random_examples(), CONTEXT)
    trainer.step()
    assert trainer.steps == 1 and trainer.device.type == "meta"


def unfused_adam(parameters, adam=torch.optim.Adam, **options):
    return adam(parameters, **options | {"fused": False})


@every_architecture
@pytest.mark.parametrize(
    "mode", [torch.autocast("cpu", torch.bfloat16), RoundedProducts(0)], ids=["gpu's", "cpu's"]
)
def test_mixed_precision_trains_nearly_as_float32_does(name, mode, monkeypatch):
    monkeypatch.setattr("pairstack.nets.training.trainer.mixed_precision", lambda device: mode)
    plain, inputs = fitted(name, dropout=0, precision="float32")
    mixed, _ = fitted(name, dropout=0)
    difference = np.abs(mixed.predict(inputs, CONTEXT) - plain.predict(inputs, CONTEXT)).max()
    assert difference < 0.02
    # The head stays in float32, and on a CPU autocast has nothing else to round in these.
    assert difference > 0 or (isinstance(mode, torch.autocast) and "lstm" in name)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch has no oneDNN")
@every_architecture
def test_onednn_predicts_the_same(name, monkeypatch):
    member, inputs = fitted(name)
    plain = member.predict(inputs, CONTEXT)
    monkeypatch.setattr(
        "pairstack.nets.training.trainer.wide_products", lambda *_: OneDnnProducts(0)
    )
    np.testing.assert_allclose(member.predict(inputs, CONTEXT), plain, atol=1e-5)
