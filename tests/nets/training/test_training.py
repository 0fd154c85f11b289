"""The trainer and the member around it."""

import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import torch

from pairstack.competition.member import Context, VectorSpec
from pairstack.competition.runtime.digest import digest
from pairstack.competition.runtime.errors import MemberError, UserError
from pairstack.competition.runtime.overrides import override
from pairstack.nets.architectures.siamese import Siamese
from pairstack.nets.catalogue import ABLATIONS, NETS, PAPER_FORMS
from pairstack.nets.layers.token_vectors import RowAdam, TokenVectors
from pairstack.nets.training.objective import Imitation, Objective, median_frequency_weights
from tests.nets.synthetic import (
    BINARY,
    REGRESSION,
    THREE_CLASSES,
    examples_of,
    inputs_of,
    random_examples,
    tiny,
)


def constant_prediction(task, targets, weights=None, **changes):
    """What a net predicts after training on rows that all look alike."""
    inputs = inputs_of({"left": ["a"] * len(targets), "right": ["b"] * len(targets)})
    member = tiny("cnn-char", task, hidden=32, epochs=8, learning_rate=0.01, dropout=0, **changes)
    member.fit(examples_of(inputs, targets, weights), Context())
    return member.predict(inputs, Context())[0]


@pytest.mark.parametrize("balance", [False, True])
@pytest.mark.parametrize(
    ("task", "counts", "expected"),
    [(BINARY, [160, 40], [0.2]), (THREE_CLASSES, [120, 60, 20], [0.6, 0.3, 0.1])],
)
def test_predictions_are_true_probabilities_even_after_balancing(task, counts, expected, balance):
    targets = np.repeat(np.arange(len(counts)), counts)
    assert constant_prediction(task, targets, balance=balance) == pytest.approx(expected, abs=0.04)


def test_median_frequency_weights():
    assert median_frequency_weights(np.array([60.0, 30, 10, 0])).tolist() == [0.5, 1, 3, 1]


def test_the_ranking_loss_compares_right_and_wrong_answers_of_one_group():
    inputs = inputs_of({"left": ["q"] * 7, "right": ["a"] * 7, "group": list("aaabbcc")})
    objective = Objective(BINARY, examples_of(inputs, [1, 0, 0, 0, 1, 1, 1]), balance=False)
    logits = torch.tensor([[2.0], [1], [4], [7], [7], [0], [9]])
    first, second = np.logaddexp(0, [1 - 2, 4 - 2]).mean(), np.log(2)
    assert float(objective.ranking_loss(logits, np.arange(7))) == pytest.approx(
        3 * first + 2 * second
    )


@pytest.mark.parametrize(
    ("task", "teacher", "outputs", "expected"),
    [
        (BINARY, [[0.25]], [[np.log(3)]], -0.25 * np.log(0.75) - 0.75 * np.log(0.25)),
        (THREE_CLASSES, [[0.5, 0.5, 0]], [[np.log(2), 0, 0]], 1.5 * np.log(2)),
        (REGRESSION, [[10], [30]], [[0], [3]], 1 + 4),  # the targets become -1 and 1
    ],
)
def test_the_loss_against_a_teachers_predictions(task, teacher, outputs, expected):
    inputs = inputs_of({"left": ["a"] * len(teacher), "right": "b"})
    objective = Imitation(task, examples_of(inputs, teacher))
    loss = objective.loss(torch.tensor(outputs), np.arange(len(teacher)))
    assert float(loss) == pytest.approx(expected)


def test_sample_weights_count():
    targets = np.arange(200) % 2
    assert constant_prediction(BINARY, targets, 1 + 3.0 * targets) == pytest.approx([0.8], abs=0.04)


def test_regression_predicts_on_the_targets_scale():
    targets = 5000 + 100 * (np.arange(200) % 2)
    inputs = inputs_of({"left": ["a"] * 200, "right": ["low", "high"] * 100})
    member = tiny("cnn-char", REGRESSION, epochs=8, learning_rate=0.02, dropout=0)
    member.fit(examples_of(inputs, targets), Context())
    assert member.predict(inputs, Context())[:, 0] == pytest.approx(targets, abs=5)


@pytest.mark.parametrize("name", ["qcn", "resim-char"])
@pytest.mark.parametrize("patience", [0, 12])
def test_an_interrupted_fit_resumes_to_the_same_result(name, patience, tmp_path, monkeypatch):
    monkeypatch.setattr("pairstack.nets.training.trainer._SECONDS_BETWEEN_CHECKPOINTS", 0)
    examples, holdout = random_examples(), (np.arange(30), np.arange(30, 40))

    def fit(**context):
        member = tiny(name, epochs=12, patience=patience, average=0.9)
        member.fit(examples, Context(holdout=holdout, **context))
        return member.predict(examples.inputs, Context())

    def interrupt(done):
        if done > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(checkpoints=tmp_path / "new", report=interrupt)
    reports = []
    assert np.array_equal(fit(checkpoints=tmp_path / "new", report=reports.append), fit())
    assert reports[0] > 0.6 and reports[-1] == 1


def test_a_checkpoint_of_other_batches_starts_the_fit_again(tmp_path, monkeypatch):
    monkeypatch.setattr("pairstack.nets.training.trainer._SECONDS_BETWEEN_CHECKPOINTS", 0)

    def fit(text, **context):
        inputs = inputs_of({"left": [text] * 40, "right": ["x", "y"] * 20})
        member = tiny("cnn-char", epochs=2, token_budget=40)
        member.fit(examples_of(inputs, [0, 1] * 20), Context(**context))
        return member.predict(inputs, Context())

    fit("a", checkpoints=tmp_path)
    assert any(tmp_path.iterdir())
    assert np.array_equal(fit("a " * 9, checkpoints=tmp_path), fit("a " * 9))


def test_early_stopping_keeps_the_epoch_that_the_holdout_liked():
    # The stop rows contradict the others, so the first epoch is the best.
    inputs = inputs_of({"left": ["a"] * 80, "right": ["x", "y"] * 40})
    examples = examples_of(inputs, [0, 1] * 32 + [1, 0] * 8)
    context, results = Context(holdout=(np.arange(64), np.arange(64, 80))), []
    for epochs in (30, 1):
        member = tiny(
            "cnn-char", epochs=epochs, patience=2, schedule="constant", learning_rate=0.02
        )
        torch.manual_seed(0)
        trainer = member.start(examples, context)
        trainer.run(context.report)
        results.append((len(trainer.stop_losses), member.predict(inputs, context)))
        assert max(batch.max() for batch in trainer.batches) < 64
    assert [epochs for epochs, _ in results] == [3, 1]
    assert np.array_equal(results[0][1], results[1][1])


@pytest.mark.parametrize(("epochs", "rows_seen"), [(0.5, 32), (2, 128), (1.25, 80)])
def test_epochs_may_be_fractional(epochs, rows_seen):
    trainer = tiny("cnn-char", epochs=epochs).start(random_examples(rows=64), Context())
    assert sum(map(len, trainer.batches)) == rows_seen


def test_averaging_ends_on_a_running_mean_of_the_weights():
    trainer = tiny("cnn-char", epochs=16, average=0.8).start(random_examples(rows=32), Context())
    weight, history = trainer.network.head.output.weight, []
    trainer.run(lambda done: history.append(weight.detach().clone()))
    torch.testing.assert_close(weight.detach(), history[15].lerp(history[31], 16 / (0.8 * 32)))


def test_given_vectors_are_used_whatever_their_size_and_go_on_training():
    examples = random_examples()
    known = examples.inputs.pairs.texts.word.known
    given = np.random.default_rng(0).normal(size=(known, 9)).astype(np.float32)
    spec, tables = VectorSpec("word", 6, "file", "general.txt"), []
    for vector_rate in (0, 1):
        member = tiny("qcn", vectors_file="general.txt", vector_rate=vector_rate)
        assert member.needs().vectors == (spec,)
        member.fit(examples, Context(vectors={spec: given}))
        tables.append(member.network.vectors.table.numpy())
    ratios = np.diff(tables[0], axis=0) / np.diff(given, axis=0)  # shifted and scaled, no more
    np.testing.assert_allclose(ratios, ratios[0, 0], rtol=1e-2)
    assert not np.allclose(*tables)


def test_row_adam_is_adam_on_the_rows_in_use_and_spares_the_others():
    vectors = TokenVectors(4, 3)
    start = vectors.table.normal_().clone()
    ours, dense = RowAdam(vectors), torch.nn.Parameter(start[[0, 2]])
    theirs = torch.optim.Adam([dense], lr=0.1)
    for number in range(1, 6):
        vectors(np.array([0, 2, 9])).sub(5).square().sum().backward()
        ours.step(0.1, number)
        vectors.lookups.clear()
        theirs.zero_grad()
        dense.sub(5).square().sum().backward()
        theirs.step()
    torch.testing.assert_close(vectors.table[[0, 2]], dense.detach())
    assert torch.equal(vectors.table[[1, 3]], start[[1, 3]])


def test_fitting_leaves_the_callers_threads_and_random_state():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    tiny("cnn-char").fit(random_examples(), Context(threads=threads + 1))
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


def test_cutting_many_texts_is_reported(caplog):
    tiny("cnn-char").start(random_examples(), Context())
    assert not caplog.text
    tiny("cnn-char", max_tokens=3).start(random_examples(), Context())
    assert "max_tokens = 3" in caplog.text


def test_divergence_is_an_error_not_nan():
    with pytest.raises(UserError, match="learning_rate"):
        tiny("cnn-char", learning_rate=1e30).fit(random_examples(), Context())


def test_a_missing_device_is_named():
    with pytest.raises(UserError, match=r"no device 'cuda:99'.*cpu"):
        tiny("cnn-char").fit(random_examples(), Context(device="cuda:99"))


@pytest.mark.parametrize(
    "change",
    [
        {"epochs": 0},
        {"epochs": float("inf")},
        {"dropout": 1},
        {"learning_rate": float("nan")},
        {"char_size": -1},
        {"alignment_scale": 100},
        {"question": "title"},
    ],
    ids=str,
)
def test_bad_options_are_refused_by_name(change):
    with pytest.raises(UserError, match=next(iter(change))):
        override(NETS["qcn"].options, change, "qcn")


def test_named_option_sets_and_search_spaces_are_valid():
    optuna = pytest.importorskip("optuna")
    assert len(ABLATIONS) == 9
    sets = [*PAPER_FORMS.items(), *(("qcn", changes) for changes in ABLATIONS.values())]
    for name, entry in NETS.items():
        member = entry.member(entry.options, BINARY)
        sets.append((name, member.search_space(optuna.create_study().ask())))
    for name, changes in sets:
        assert override(NETS[name].options, changes, name) != NETS[name].options


def test_the_catalogue_loads_no_torch_and_the_nets_need_only_torch_and_numpy():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "pydantic", "safetensors", "numba", "scipy"]))
from pairstack.competition.member import DataSize
from pairstack.nets.catalogue import ENCODERS, NETS
for entry in (NETS | ENCODERS).values():
    member = entry.member(entry.options, None)
    member.traits(), member.estimate_cost(DataSize(100, 20))
assert "torch" not in sys.modules
from pairstack.nets.architectures import qcn, resim, siamese
import pairstack.nets.training.trainer
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_gpu_out_of_memory_takes_the_same_steps_in_smaller_batches(monkeypatch, caplog):
    forward, room = Siamese.forward, 5

    def cramped(network, batch):
        if len(batch) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(network, batch)

    examples = random_examples()
    member = tiny("cnn-char", batch_size=16, token_budget=400, dropout=0)
    member.fit(examples, Context())
    expected = member.predict(examples.inputs, Context())
    monkeypatch.setattr(Siamese, "forward", cramped)
    member.fit(examples, Context())
    np.testing.assert_allclose(member.predict(examples.inputs, Context()), expected, atol=1e-5)
    assert "1/4 the size" in caplog.text
    room = 0
    with pytest.raises(MemberError, match="out of memory even with"):
        member.fit(examples, Context())


def test_the_curve_holds_the_mean_loss_of_a_row():
    examples, holdout = random_examples(), (np.arange(30), np.arange(30, 40))
    member = tiny("cnn-char", epochs=2, patience=5, dropout=0, learning_rate=1e-12, batch_size=30)
    member.fit(examples, Context(holdout=holdout))
    predictions = member.predict(examples.inputs, Context())[:, 0]
    losses = -np.log(np.where(examples.targets, predictions, 1 - predictions))
    np.testing.assert_allclose(member.curve.stop, [[n, losses[30:].mean()] for n in (1, 2)], 1e-5)
    epochs, train = np.transpose(member.curve.train)
    mean = np.average(train, weights=np.diff(epochs, prepend=0))
    assert epochs[-1] == 2 and mean == pytest.approx(losses[:30].mean(), 1e-5)


def test_another_seed_is_another_model_and_idle_options_keep_the_key():
    examples, first, second = random_examples(), tiny("cnn-char"), tiny("cnn-char", seed=1)
    for member in (first, second):
        member.fit(examples, Context())
    assert not np.allclose(*(m.predict(examples.inputs, Context()) for m in (first, second)))
    idle = ("seed", "precision", "min_texts", "warmup", "accumulate", "adversarial")
    without = {k: v for k, v in asdict(first.options).items() if k not in idle}
    assert digest(without) == digest(first.options) != digest(second.options)
