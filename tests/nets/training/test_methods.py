"""Schedules, accumulation, adversarial training and layer-wise rates, against naive versions."""

import numpy as np
import optuna
import pytest
import torch

from pairstack.competition.member import Context
from pairstack.competition.runtime.digest import digest
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.runtime.overrides import override
from pairstack.nets.catalogue import ENCODERS, TOP_LAYERS
from tests.nets.synthetic import fine_tuned, random_examples, tiny

CROSS = ENCODERS["cross-encoder"].options


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [0.875 / 0.95, 0.625 / 0.95, 0.375 / 0.95, 0.125 / 0.95]),
        ({"schedule": "constant"}, [1, 1, 1, 1]),
        ({"schedule": "constant", "warmup": 0.5}, [0.25, 0.75, 1, 1]),
        ({"warmup": 0}, [0.875, 0.625, 0.375, 0.125]),
        ({"schedule": "cosine", "warmup": 0.5}, [0.25, 0.75, 0.85355, 0.14645]),
    ],
)
def test_the_rate_of_each_step(changes, expected):
    member = tiny("cnn-char", learning_rate=0.01, **changes)
    trainer, rates = member.start(random_examples(rows=64), Context()), []
    trainer.run(lambda done: rates.append(100 * trainer.adam.param_groups[0]["lr"]))
    assert rates[:-1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", [*ENCODERS, "cnn-char"])
def test_accumulated_batches_learn_what_one_large_batch_does(name, bert):
    examples, results = random_examples(), []
    for sizes in ({"batch_size": 16}, {"batch_size": 4, "accumulate": 4}):
        changes = sizes | {"dropout": 0, "precision": "float32"}
        member = fine_tuned(name, bert, **changes) if name in ENCODERS else tiny(name, **changes)
        member.fit(examples, Context())
        results.append(member.predict(examples.inputs, Context()))
    np.testing.assert_allclose(*results, atol=2e-5)


def test_adversarial_training_adds_the_gradient_at_the_pushed_vectors(bert, monkeypatch):
    member = fine_tuned("cross-encoder", bert, adversarial=0.1, dropout=0, precision="float32")
    trainer = member.start(random_examples(), Context())
    network, rows = member.network, trainer.batches[0]
    table, weight = network.vectors.table, network.head.hidden.weight

    def gradients():
        loss = trainer.objective.loss(network(trainer.rows.batch(rows)), rows) / len(rows)
        return torch.autograd.grad(loss, [weight, network.vectors.lookups[-1][1]])

    clean, start = gradients(), table.clone()
    tokens = network.vectors.lookups[-1][0]
    table[tokens] += 0.1 * table[tokens].norm() * clean[1] / clean[1].norm()
    pushed, found = gradients(), []
    table.copy_(start)
    network.vectors.lookups.clear()

    def note(*_):
        found.extend([weight.grad.clone(), network.vectors.gradient()[1], table.clone()])

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", note)
    trainer.step()
    assert len(rows) == trainer.batch_size and not torch.allclose(clean[0], pushed[0], atol=1e-4)
    torch.testing.assert_close(found, [clean[0] + pushed[0], clean[1] + pushed[1], start])


@pytest.mark.parametrize("changes", [{"frozen": 1}, {"lora": 2}], ids=str)
def test_frozen_vectors_are_pushed_but_never_learn(changes, bert):
    examples, results = random_examples(), []
    for share in (0, 0.3):
        member = fine_tuned("cross-encoder", bert, adversarial=share, dropout=0, **changes)
        member.fit(examples, Context())
        results.append((member.predict(examples.inputs, Context()), member.network.vectors.table))
    assert not np.allclose(results[0][0], results[1][0], atol=1e-5)
    assert torch.equal(results[0][1], results[1][1])


def test_each_layer_moves_half_as_far_as_the_one_above(bert):
    """Adam's first step moves a weight by its rate."""
    member = fine_tuned("cross-encoder", bert, layer_decay=0.5, schedule="constant", weight_decay=0)
    trainer = member.start(random_examples(), Context())
    before = {name: tensor.clone() for name, tensor in member.network.state_dict().items()}
    trainer.step()
    after = member.network.state_dict()
    moved = {n: float((t - before[n]).abs().max()) for n, t in after.items() if t.numel()}
    parts = ["vectors.table", "position_embeddings", "layer.0", "layer.1", "head"]
    farthest = [1000 * max(moved[name] for name in moved if part in name) for part in parts]
    assert farthest == pytest.approx([0.25, 0.25, 0.5, 1, 10], rel=0.01)


@pytest.mark.parametrize("pooling", ["mean", "first", "last", "max", "attention"])
def test_pooling_is_that_of_transformers_states(pooling, bert):
    import transformers

    member, texts = fine_tuned("bi-encoder", bert, pooling=pooling), ["a", "key 1 b c", "wx yz"]
    member.start(random_examples(), Context())
    network, query = member.network.eval(), 5 * torch.randn(32, 1)
    if pooling == "attention":
        assert any(network.query is p for own, _ in network.parameter_groups() for p in own)
        network.query.data = query
    naive = {
        "mean": lambda states: states.mean(0),
        "first": lambda states: states[0],
        "last": lambda states: states[-1],
        "max": lambda states: states.amax(0),
        "attention": lambda states: ((states @ query / 32**0.5).softmax(0) * states).sum(0),
    }[pooling]
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    model = transformers.AutoModel.from_pretrained(bert).eval()
    with torch.no_grad():
        theirs = [naive(model(**tokenizer(text, return_tensors="pt"))[0][0]) for text in texts]
        ours = network.encode([[ids] for ids in network.subwords.split(texts, 20)])
    torch.testing.assert_close(ours, torch.stack(theirs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        {"warmup": 1},
        {"accumulate": 0},
        {"adversarial": -1},
        {"layer_decay": 0},
        {"lora": -1},
        {"bits": 4},
        {"bits": 8, "lora": 4},
        {"pooling": "cls"},
        {"template": "{left"},
        {"template": "{left!r}"},
        {"template": "no field"},
        {"template": "{left}{sep}{body}{sep}{right}"},
        {"template": "{left} {right}", "reading": "bi"},
    ],
    ids=str,
)
def test_bad_options_are_refused_by_name(change):
    with pytest.raises(UserError, match=next(iter(change))):
        override(CROSS, change, "cross-encoder")


def test_the_top_layers_have_no_vectors_to_push():
    with pytest.raises(UserError, match="adversarial"):
        override(TOP_LAYERS["top-layers"].options, {"adversarial": 0.1}, "top-layers")


def test_the_default_options_have_the_key_of_the_release():
    assert digest(CROSS) == "38e3f51865412c5f"


@pytest.mark.parametrize("lora", [0, 2])
def test_the_searched_options_train(lora, bert):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(lora))
    examples = random_examples(rows=20)
    for _ in range(3):
        tried = fine_tuned("cross-encoder", bert, lora=lora).search_space(study.ask())
        assert {"layer_decay", "schedule", "warmup", "pooling", "adversarial"} <= tried.keys()
        member = fine_tuned("cross-encoder", bert, lora=lora, **tried)
        member.fit(examples, Context())
        assert np.ptp(member.predict(examples.inputs, Context())) > 0
