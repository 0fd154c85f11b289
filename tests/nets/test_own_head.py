"""A user's own head or loss, under our trainer."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from pairstack.api import Context, FineTuned, UserError
from pairstack.nets.architectures.encoder_options import EncoderOptions
from pairstack.nets.training import trainer
from tests.nets.synthetic import BINARY, REGRESSION, THREE_CLASSES, examples_of, random_examples


def own(model, task=BINARY, average=0.0, **methods):
    options = EncoderOptions(model=model, learning_rate=1e-3, average=average)
    return type("Own", (FineTuned,), methods)(options, task)


def scores(member, examples, **context):
    member.fit(examples, Context(**context))
    return member.predict(examples.inputs, Context())


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        (
            BINARY,
            lambda _, o, t: functional.binary_cross_entropy_with_logits(o, t, reduction="none"),
        ),
        (THREE_CLASSES, lambda _, o, t: functional.cross_entropy(o, t, reduction="none")),
        (REGRESSION, lambda _, o, t: (o - t) ** 2),
    ],
)
def test_the_usual_loss_of_each_row_gives_the_usual_model_with_its_weights(task, loss, bert):
    plain = random_examples(classes=3 if task is THREE_CLASSES else 2)
    examples = examples_of(plain.inputs, plain.targets, 1.0 + np.arange(len(plain)) % 3)
    usual = scores(own(bert, task), examples)
    np.testing.assert_allclose(scores(own(bert, task, loss=loss), examples), usual, atol=1e-4)


def test_a_loss_may_be_the_mean_of_the_batch(bert):
    examples = random_examples()
    usual = scores(own(bert, REGRESSION), examples)
    squared = own(bert, REGRESSION, loss=lambda _, o, t: functional.mse_loss(o, t))
    np.testing.assert_allclose(scores(squared, examples), usual, atol=1e-4)
    other = own(bert, REGRESSION, loss=lambda _, o, t: functional.l1_loss(o, t))
    assert not np.allclose(scores(other, examples), usual, atol=1e-3)


def test_a_head_learns_resumes_and_is_stored(bert, tmp_path, monkeypatch):
    def head(_, width, outputs):
        return nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, outputs))

    def interrupt(done):
        if done > 0.5:
            raise KeyboardInterrupt

    examples = random_examples(rows=80)
    whole, broken, loaded = (own(bert, head=head, average=0.5) for _ in range(3))
    expected = scores(whole, examples)
    assert not torch.equal(whole.network.head.own[0].weight, torch.ones(32))
    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        broken.fit(examples, Context(checkpoints=tmp_path, report=interrupt))
    assert np.array_equal(scores(broken, examples, checkpoints=tmp_path), expected)
    whole.save(tmp_path)
    loaded.load(tmp_path)
    assert np.array_equal(loaded.predict(examples.inputs, Context()), expected)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"head": lambda _, width, outputs: nn.Linear(width, 2)}, r"shape \(\d+, 1\)"),
        ({"head": lambda _, width, outputs: None}, "Module"),
        ({"loss": lambda _, o, t: o - t[:, 0]}, "one for each row"),
        ({"loss": lambda _, o, t: 0.5}, "tensor"),
    ],
)
def test_a_wrong_shape_is_named(methods, message, bert):
    with pytest.raises(UserError, match=message):
        own(bert, **methods).fit(random_examples(), Context())
