import shutil

import numpy as np
import pytest
import torch

from pairstack.competition.member import Context, Inputs
from pairstack.nets.architectures import encoders
from pairstack.nets.catalogue import ENCODERS
from pairstack.nets.training import trainer
from tests.nets.gpu import assert_serves_on_a_cpu, needs_cuda
from tests.nets.synthetic import (
    BINARY,
    REGRESSION,
    SYMMETRIC,
    THREE_CLASSES,
    examples_of,
    fine_tuned,
    inputs_of,
    random_examples,
)

CONTEXT = Context()
both = pytest.mark.parametrize("name", ENCODERS)


def test_the_network_starts_as_transformers_own(encoder, literal, monkeypatch):
    monkeypatch.setattr(encoders, "_FEWEST_TOKENS_ON_A_CPU", 30)
    member = fine_tuned("cross-encoder", encoder)
    member.start(random_examples(), CONTEXT)
    network = member.network.eval()
    texts = [("a",), ("key 1", "abc de"), ("b " * 9, "c"), ("wxyz",), ("", "q"), ("ab", "cd")]
    with torch.no_grad():
        ours = network.encode([network.subwords.split(each, 20) for each in texts])
    np.testing.assert_allclose(ours, literal(encoder, texts), atol=1e-5)


@pytest.mark.parametrize("pooling", ["mean", "first", "last"])
@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "camembert"])
def test_texts_end_to_end_get_the_gradients_of_padded_ones(
    kind, pooling, make_encoder, tmp_path, monkeypatch
):
    member, examples = fine_tuned("cross-encoder", make_encoder(tmp_path, kind)), random_examples()
    member.start(examples, CONTEXT)
    network, batch = member.network.eval(), member.read(examples.inputs).batch(np.arange(20))
    network.pooling = pooling
    assert encoders.reads_unpadded(network.body)

    def results():
        outputs = network(batch)
        return [outputs, *torch.autograd.grad(outputs.square().sum(), [*network.parameters()])]

    unpadded = results()
    monkeypatch.setattr(encoders, "reads_unpadded", lambda body: False)
    torch.testing.assert_close(unpadded, results(), atol=1e-4, rtol=1e-4)


def test_a_cross_encoder_reads_subject_body_and_answer(bert, literal):
    inputs = inputs_of({"left": ["a b"], "body": ["c d e"], "right": ["f g h i j k"]})
    member = fine_tuned("cross-encoder", bert, max_tokens=5, left_tokens=4, long_texts="cut")
    member.start(examples_of(inputs, [1]), CONTEXT)
    network = member.network.eval()
    sides = network.sides(member.read(inputs).batch(np.arange(1)))
    with torch.no_grad():
        ours = network.encode(list(zip(*sides, strict=True)))
    np.testing.assert_allclose(ours, literal(bert, [("a b c d", "f g h i j")]), atol=1e-5)


@both
@pytest.mark.parametrize("task", [BINARY, SYMMETRIC, THREE_CLASSES, REGRESSION])
def test_a_score_depends_on_its_row_alone(name, task, bert):
    member, examples = fine_tuned(name, bert, task), random_examples(body=not task.symmetric)
    member.fit(examples, CONTEXT)
    inputs = examples.inputs
    together = member.predict(inputs, CONTEXT)
    assert together.shape == (len(inputs), task.width) and np.ptp(together) > 1e-3
    alone = [member.predict(inputs.take(np.array([row])), CONTEXT)[0] for row in range(8)]
    np.testing.assert_allclose(alone, together[:8], atol=1e-6)
    swapped = member.predict(Inputs(inputs.pairs.swapped()), CONTEXT)
    assert np.allclose(swapped, together, atol=1e-6) == task.symmetric
    assert member.predict(inputs.take(np.arange(0)), CONTEXT).shape == (0, task.width)


def test_in_one_order_a_score_is_symmetric_and_takes_one_reading(bert, monkeypatch):
    member = fine_tuned("cross-encoder", bert, SYMMETRIC, both_orders=False)
    member.fit(random_examples(body=False), CONTEXT)
    inputs = inputs_of({"left": ["a b", "c d e", "f", "g"], "right": ["b a", "h", "f", ""]})
    scores, read, encode = member.predict(inputs, CONTEXT), [], member.network.encode
    monkeypatch.setattr(member.network, "encode", lambda pairs: read.extend(pairs) or encode(pairs))
    swapped = member.predict(Inputs(inputs.pairs.swapped()), CONTEXT)
    np.testing.assert_allclose(swapped, scores, atol=1e-6)
    assert len(read) == len(inputs) and np.ptp(scores) > 1e-3


@both
def test_odd_texts_give_finite_scores(name, bert):
    odd = ["", " ", "😀", "[SEP]", "a " * 5000, "x" * 100_000]
    inputs = inputs_of({"left": odd, "body": odd[::-1], "right": odd})
    member = fine_tuned(name, bert)
    member.fit(examples_of(inputs, np.arange(6) % 2), CONTEXT)
    assert np.isfinite(member.predict(inputs, CONTEXT)).all()


def test_a_saved_member_needs_the_pretrained_files_no_more(encoder, tmp_path):
    source = shutil.copytree(encoder, tmp_path / "source")
    member, examples = fine_tuned("cross-encoder", str(source), layers=1), random_examples()
    member.fit(examples, CONTEXT)
    member.save(tmp_path)
    shutil.rmtree(source)
    loaded = fine_tuned("cross-encoder", str(source), layers=1)
    loaded.load(tmp_path)
    expected = member.predict(examples.inputs, CONTEXT)
    assert np.array_equal(loaded.predict(examples.inputs, CONTEXT), expected)
    assert str(source) not in (tmp_path / "net.json").read_text()


@pytest.mark.parametrize("frozen", [0, 1, 2])
def test_frozen_layers_stay_as_they_are(frozen, bert):
    member = fine_tuned("bi-encoder", bert, frozen=frozen)
    running = member.start(random_examples(), CONTEXT)
    before = {name: tensor.clone() for name, tensor in member.network.state_dict().items()}
    running.run(lambda done: None)
    moved = " ".join(n for n, t in member.network.state_dict().items() if not t.equal(before[n]))
    parts = ["vectors.table", "position_embeddings", "layer.0", "layer.1", "head"]
    assert [part in moved for part in parts] == [not frozen] * 3 + [frozen < 2, True]


@both
def test_it_learns_to_match_two_texts(name, bert):
    left, right = np.random.default_rng(0).integers(0, 2, (2, 600))
    inputs = inputs_of({"left": [f"key {n}" for n in left], "right": [f"a {n}" for n in right]})
    member = fine_tuned(name, bert, epochs=3, learning_rate=3e-3, share=1)
    member.fit(examples_of(inputs, left == right), CONTEXT)
    assert np.array_equal(member.predict(inputs, CONTEXT)[:, 0] > 0.5, left == right)


def test_a_fit_resumes_within_an_epoch(bert, tmp_path, monkeypatch):
    examples = random_examples(rows=80, body=False)
    whole, broken = (fine_tuned("cross-encoder", bert, SYMMETRIC) for _ in range(2))
    whole.fit(examples, CONTEXT)

    def interrupt(done):
        if done > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        broken.fit(examples, Context(checkpoints=tmp_path, report=interrupt))
    shares = []
    broken.fit(examples, Context(checkpoints=tmp_path, report=shares.append))
    assert shares[0] > 0.5 and broken.curve == whole.curve
    assert np.array_equal(*(m.predict(examples.inputs, CONTEXT) for m in (whole, broken)))


@needs_cuda
@both
def test_an_encoder_from_a_gpu_serves_on_a_cpu(name, encoder, tmp_path):
    assert_serves_on_a_cpu(
        lambda: fine_tuned(name, encoder, epochs=40), random_examples(), tmp_path
    )


@pytest.mark.parametrize("kind", ["deberta-v2", "modernbert", "qwen3", "gemma3_text"])
def test_newer_architectures_are_cut_and_trained(kind, make_encoder, literal, tmp_path):
    folder, texts = make_encoder(tmp_path, kind), [("a",), ("key 1", "abc de"), ("wxyz",)]
    whole = fine_tuned("cross-encoder", folder)
    whole.start(random_examples(), CONTEXT)
    with torch.no_grad():
        ours = whole.network.eval().encode([whole.network.subwords.split(t, 20) for t in texts])
    np.testing.assert_allclose(ours, literal(folder, texts), atol=1e-5)
    cut, examples = fine_tuned("cross-encoder", folder, layers=1), random_examples()
    cut.fit(examples, CONTEXT)
    assert cut.network.body.config.num_hidden_layers == 1
    assert np.ptp(cut.predict(examples.inputs, CONTEXT)) > 1e-4
