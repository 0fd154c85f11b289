"""The member that tunes a cross-encoder's top layers on stored states."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from pairstack.api import Run, UserError, load
from pairstack.competition.member import Context
from pairstack.competition.scoring.tasks.targets import Targets
from pairstack.features.families.cross import Cross
from pairstack.features.family import Layout
from pairstack.features.pretrained import state_cache
from pairstack.features.pretrained.frozen import FrozenModel
from pairstack.features.pretrained.hub import DIVISIBLE
from pairstack.features.pretrained.packing import pack
from pairstack.features.pretrained.speedups import IntegerLinear
from pairstack.features.pretrained.state_cache import PairStates, StateCache
from pairstack.features.shared_encoder import SharedEncoder
from pairstack.nets.architectures.top_layers import TopLayers
from pairstack.nets.layers.adapters import Adapted, Adapter
from pairstack.nets.top_layers_member import TunedTop
from pairstack.nets.training import trainer
from pairstack.nets.training.probing import reading_chances
from pairstack.stacking.models.specs import MemberSpec
from tests.nets.synthetic import BINARY, REGRESSION, THREE_CLASSES, examples_of, inputs_of

CONTEXT = Context(device="cpu")


def table(count, seed=0):
    """The label says whether the right text holds a `z`."""
    random = np.random.default_rng(seed)
    texts = [[*random.choice([*"abcdefgh"], random.integers(2, 7))] for _ in range(2 * count)]
    labels = random.integers(2, size=count)
    for words in (texts[count + row] for row in np.flatnonzero(labels)):
        words[random.integers(len(words))] = "z"
    texts = [" ".join(words) for words in texts]
    return pd.DataFrame({"left": texts[:count], "right": texts[count:], "label": labels})


def examples(model, count=200, seed=0, **options):
    rows = table(count, seed)
    family = Cross(replace(Cross.defaults(Layout()), model=model, **options), Layout())
    encoder = SharedEncoder(family, pack(model, None), StateCache([None]), False)
    inputs = inputs_of({side: rows[side].tolist() for side in ("left", "right")})
    return examples_of(replace(inputs, encoder=encoder), rows["label"].to_numpy())


def tuned(task=BINARY, **changes):
    return MemberSpec("top-layers", "top-layers", task, 1, changes).make()


@pytest.mark.parametrize("kind", DIVISIBLE)
def test_the_top_layers_finish_what_the_lower_ones_began(kind, make_encoder, tmp_path):
    given = examples(make_encoder(tmp_path, kind, labels=2), 30, precision="float32")
    member = tuned()
    rows = member.start(given, CONTEXT).rows
    states, network = rows.batch(np.arange(30)).states, member.network
    order = np.argsort([-len(own.codes) for own in states])
    with torch.no_grad():
        padded = network._first_token([states[at] for at in order])
    np.testing.assert_allclose(padded, [states[at].pooled for at in order], atol=0.06)


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_it_learns_what_the_frozen_model_does_not_tell(precision, scorer, tmp_path):
    train, new = (examples(scorer, 300, seed, precision=precision) for seed in (0, 1))
    errors = []
    for rate in (1e-9, 1e-2):
        (member := tuned(epochs=5, learning_rate=rate)).fit(train, CONTEXT)
        scores = member.predict(new.inputs, CONTEXT)
        errors.append(np.mean((scores[:, 0] > 0.5) != new.targets))
    assert errors[1] < 0.08 < errors[0]
    member.save(tmp_path)
    (loaded := tuned(epochs=5, learning_rate=rate)).load(tmp_path)
    alone = [loaded.predict(new.inputs.take(np.array([row])), CONTEXT)[0] for row in range(9)]
    np.testing.assert_allclose(alone, scores[:9], atol=1e-5)
    assert {name.partition(".")[0] for name in loaded.network.state_dict()} == {
        *("adapters", "output", "mean", "scale", "vectors")
    }


def test_a_step_in_small_batches_learns_what_it_does_whole(scorer, monkeypatch):
    given, scores, sizes = examples(scorer, 64, precision="float32"), [], []
    for tokens in (None, 40):
        monkeypatch.setattr(TopLayers, "tokens_on_a_cpu", tokens)
        torch.manual_seed(0)
        training = (member := tuned()).start(given, CONTEXT)
        member.network.register_forward_pre_hook(lambda _, batch: sizes.append(len(batch[0])))
        training.run(lambda done: None)
        assert (max(sizes) < training.batch_size) == bool(tokens)
        scores.append(member.predict(given.inputs, CONTEXT))
        sizes.clear()
    np.testing.assert_allclose(*scores, atol=1e-3)


@pytest.mark.parametrize(("task", "factor"), [(REGRESSION, 7), (THREE_CLASSES, 2)])
def test_it_learns_values_and_several_classes(task, factor, scorer):
    given = examples(scorer, 300)
    given = replace(given, targets=given.targets * factor)
    (member := tuned(task, epochs=5, learning_rate=1e-2)).fit(given, CONTEXT)
    found = member.predict(given.inputs, CONTEXT)
    found = found.argmax(axis=1) if task.has_classes else found[:, 0]
    assert np.abs(found - given.targets).mean() < 0.2 * factor


@pytest.mark.parametrize(("task", "factor"), [(BINARY, 1), (REGRESSION, 7)])
def test_merged_folds_predict_their_mean_on_any_number_of_threads(task, factor, scorer, tmp_path):
    given, folds = examples(scorer, 240, precision="float32"), [tuned(task) for _ in range(3)]
    given = replace(given, targets=given.targets * factor)
    for seed, member in enumerate(folds):
        rows = np.flatnonzero(np.arange(240) % 3 != seed)
        member.fit(given.take(rows), replace(CONTEXT, seed=seed))
    own = np.array([member.predict(given.inputs, CONTEXT) for member in folds])
    (merged := tuned(task)).merge(folds)
    merged.save(tmp_path)
    (loaded := tuned(task)).load(tmp_path)
    scores = loaded.predict(given.inputs, CONTEXT)
    assert np.abs(scores - own.mean(axis=0)).mean() < np.abs(own - own.mean(axis=0)).mean() / 3
    shared = loaded.predict(given.inputs, replace(CONTEXT, threads=2))
    np.testing.assert_allclose(shared, scores, atol=1e-5)
    merged.merge([folds[0], folds[0]])
    np.testing.assert_allclose(merged.predict(given.inputs, CONTEXT), own[0], atol=1e-4)


def test_a_pair_that_is_read_in_both_orders_scores_the_same_either_way(scorer):
    given, rows = examples(scorer, 60, both_orders=True), table(60)
    (member := tuned()).fit(given, CONTEXT)
    mirrored = inputs_of({"left": rows["right"].tolist(), "right": rows["left"].tolist()})
    scores = member.predict(replace(mirrored, encoder=given.inputs.encoder), CONTEXT)
    np.testing.assert_allclose(scores, member.predict(given.inputs, CONTEXT), atol=1e-5)
    assert np.ptp(scores) > 0.05


@pytest.mark.parametrize("case", ["one class", "zero weights", "soft", "targets", "patience"])
def test_odd_examples_give_finite_scores_for_empty_texts_and_for_no_rows(case, scorer):
    given, task, half = examples(scorer, 40), BINARY, np.arange(40) % 2
    if case == "targets":
        task = Targets(names=("a", "b"), lowest=(0, 0), highest=(1, 1))
    changes = {
        "one class": {"targets": np.zeros(40)},
        "zero weights": {"weights": 2.0 * half},
        "soft": {"shares": 0.2 + 0.6 * given.targets[:, None]},
        "targets": {"targets": np.column_stack([given.targets, half])},
    }
    member = tuned(task, tokens=200, epochs=2, patience=int(case == "patience"))
    context = replace(CONTEXT, holdout=(np.arange(30), np.arange(30, 40)))
    member.fit(replace(given, **changes.get(case, {})), context)
    new = replace(inputs_of({"left": ["", "a"], "right": ["", ""]}), encoder=given.inputs.encoder)
    assert np.isfinite(scores := member.predict(new, CONTEXT)).all()
    assert scores.shape == (2, task.width) and (case != "one class" or scores.max() < 0.01)
    assert member.predict(new.take(np.arange(0)), CONTEXT).shape == (0, task.width)


def test_an_interrupted_fit_ends_as_an_unbroken_one(scorer, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    given, whole, broken = examples(scorer, 100, both_orders=True), tuned(), tuned()
    whole.fit(given, CONTEXT)

    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        broken.fit(given, replace(CONTEXT, checkpoints=tmp_path, report=interrupt))
    broken.fit(given, replace(CONTEXT, checkpoints=tmp_path, report=(shares := []).append))
    assert shares[0] > 0.5
    np.testing.assert_array_equal(*(one.predict(given.inputs, CONTEXT) for one in (whole, broken)))


def test_8_bit_gradients_are_those_of_floats():
    torch.manual_seed(0)
    dense, adapter, gradients = torch.nn.Linear(64, 48), Adapter(48, 64, 4), []
    rows, back = torch.randn(3, 5, 64, requires_grad=True), torch.randn(3, 5, 48)
    torch.nn.init.normal_(adapter.up, std=0.1)
    for layer in (dense, IntegerLinear(dense.weight, dense.bias)):
        outputs = Adapted(layer, adapter)(rows)
        gradients.append(torch.autograd.grad(outputs, [rows, *adapter.parameters()], back))
        torch.testing.assert_close(
            adapter.merged_into(layer)(rows.detach()), outputs, atol=0.05, rtol=0
        )
    torch.testing.assert_close(*gradients, atol=0.05, rtol=0)


def test_hard_rows_are_read_first_and_the_budget_holds():
    errors, lengths = np.array([0.9, 0.25, 0.01, 0.0025]), np.full(4, 10)
    np.testing.assert_allclose(reading_chances(errors, lengths, 100), [1, 1, 0.2, 0.1])
    assert (fewer := reading_chances(errors, lengths, 10)) @ lengths == pytest.approx(10)
    assert (np.diff(fewer) < 0).all()


def test_the_cache_stays_within_its_bound_and_drops_what_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(state_cache, "MOST_BYTES", 100_000)
    cache = StateCache([1], path := tmp_path / "a ?#.db")
    states = PairStates.of(
        values := np.linspace(-1, 3, 8000, dtype=np.float32).reshape(20, 400), values[0]
    )
    added = [cache.add(1, {("a", str(number)): states}) for number in range(20)]
    assert added[0] and not added[-1] and path.stat().st_size <= 100_000
    (found,) = pickle.loads(pickle.dumps(cache)).get(1, [("a", "0"), ("0", "a")]).values()
    np.testing.assert_allclose(found.codes * found.scales, values, atol=0.012)
    assert not cache.get(2, [("a", "0")])
    path.write_bytes(path.read_bytes().replace(states.codes[9].tobytes()[:40], bytes(40)))
    assert not cache.get(1, [("a", "0")])
    path.write_bytes(b"no database")
    assert not cache.get(1, [("a", "0")])


def test_the_cache_leaves_half_of_the_disk(tmp_path, monkeypatch):
    cache, usage = StateCache([1], path := tmp_path / "cache.db"), shutil.disk_usage(tmp_path)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage._replace(free=200_000 - path.stat().st_size)
    )
    states = PairStates.of(values := np.ones((20, 400), np.float32), values[0])
    for number in range(20):
        cache.add(1, {("a", str(number)): states})
    assert 80_000 < path.stat().st_size <= 100_000


def test_threads_that_share_a_cache_get_their_own_rows():
    cache, pairs = StateCache([1]), [("a", str(number)) for number in range(300)]
    values = np.ones((2, 4), np.float32)
    cache.add(1, {pair: PairStates.of(values, values[0] * n) for n, pair in enumerate(pairs)})
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: cache.get(1, pairs), range(8)):
            assert [found[pair].pooled[0] for pair in pairs] == list(range(300))


@pytest.mark.parametrize("fault", ["row", "file", "cut short", "full"])
def test_filling_repairs_the_cache(fault, scorer, tmp_path, monkeypatch):
    inputs, cache = examples(scorer, 40).inputs, StateCache([None], path := tmp_path / "cache.db")
    encoder = replace(inputs.encoder, cache=cache)
    encoder.fill_cache(inputs.pairs, CONTEXT)
    (pairs,), content = encoder.orders(inputs.pairs), path.read_bytes()
    first = cache.get(None, pairs)[pairs[0]]
    if fault == "full":
        path.unlink()
        monkeypatch.setattr(state_cache, "MOST_BYTES", 2 * len(content))
        for number in range(200):
            cache.add(None, {("an earlier test file", str(number)): first})
    else:
        damaged = content.replace(first.codes[-2].tobytes(), bytes(first.codes.shape[1]))
        path.write_bytes({"row": damaged, "file": b"?" * 999}.get(fault, content[:9000]))
    assert pairs[0] not in cache.get(None, pairs)
    encoder.fill_cache(inputs.pairs, CONTEXT)
    assert cache.get(None, pairs).keys() == set(pairs)


@pytest.fixture
def run(here, scorer):
    table(150).to_csv("train.csv", index=False)
    table(20, 1).drop(columns="label").to_csv("test.csv", index=False)

    def make(**settings):
        features = {"families": ["overlap", "cross"], "options": {"cross": {"model": scorer}}}
        given = {"train": "train.csv", "test": "test.csv", "metric": "logloss", "jobs": 1}
        given |= {"members": ["top-layers"], "folds": 3, "work": "w", "features": features}
        return Run(device="cpu", **given | settings)

    return make


def test_the_lower_layers_read_each_pair_once_in_a_run_and_in_its_bundle(run, monkeypatch):
    read, real = [], FrozenModel.run
    monkeypatch.setattr(
        FrozenModel, "run", lambda m, pairs, *a, **k: read.extend(pairs) or real(m, pairs, *a, **k)
    )
    (first := run()).blend("out.csv")
    assert len(read) <= 170
    first.export("model")
    bundle, pairs = load("model"), table(20, 1)[["left", "right"]]
    read.clear()
    scores = bundle.predict(pairs)
    assert len(read) == 20
    np.testing.assert_allclose(scores, pd.read_csv("out.csv").iloc[:, -1], atol=1e-5)
    parts = bundle.explain(pairs[:2])
    np.testing.assert_allclose(parts["score"], scores[:2], atol=1e-5)
    assert (parts["cross"] != 0).all()
    pairs.to_csv("asked.csv", index=False)
    read.clear()
    reason = next(bundle.explain_file("asked.csv"))
    words = reason["words"]
    assert words["base"] + sum(words["parts"].values()) == pytest.approx(scores[0], abs=1e-5)
    assert len(read) < 400, "the first pair's words wait for no other's"


@pytest.mark.parametrize(("limit", "models"), [(None, 1), ("1h", 3)])
def test_one_model_predicts_new_rows_unless_a_time_limit_may_drop_folds(run, limit, models):
    (first := run(time_limit=limit)).blend("out.csv")
    assert len([*Path("w/predictions").glob("top-layers.*.test-*")]) == models
    shutil.rmtree("w/models")
    first.export("model")
    assert len([*Path("model").rglob("weights.safetensors")]) == models
    scores = load("model").predict(table(20, 1)[["left", "right"]])
    np.testing.assert_allclose(scores, pd.read_csv("out.csv").iloc[:, -1], atol=1e-5)


def test_without_a_test_file_the_merged_model_is_exported(run):
    run(test=None).export("model")
    assert len([*Path("model").rglob("weights.safetensors")]) == 1
    assert np.isfinite(load("model").predict([("a z", "b z")])).all()


def test_a_fold_computes_what_the_cache_lacks_only_once(scorer, monkeypatch):
    monkeypatch.setattr("pairstack.nets.batches.state_rows._FEW_ROWS", 0)
    given, read, real = examples(scorer, 60, both_orders=True), [], FrozenModel.run
    given.inputs.encoder.fill_cache(given.inputs.pairs.take(np.arange(20)), CONTEXT)
    monkeypatch.setattr(
        FrozenModel, "run", lambda m, pairs, *a, **k: read.extend(pairs) or real(m, pairs, *a, **k)
    )
    tuned(epochs=3).fit(given, CONTEXT)
    assert 40 < len(read) == len(set(read)) <= 80


def test_the_training_rows_states_may_take_more_room(run, monkeypatch):
    monkeypatch.setattr(state_cache, "MOST_BYTES", 60_000)
    read, real = [], FrozenModel.run
    monkeypatch.setattr(
        FrozenModel, "run", lambda m, pairs, *a, **k: read.extend(pairs) or real(m, pairs, *a, **k)
    )
    run(test=None).oof()
    assert len(read) <= 150
    assert next(Path("w/states").glob("*/cache.db")).stat().st_size > 60_000


def test_clean_removes_the_states_once_no_job_is_left(run):
    (first := run()).features()
    assert first.clean() == {}
    first.oof()
    assert [path.parent.name for path in first.clean()] == ["states"]
    assert not list(Path("w/states").iterdir())


def test_a_new_test_file_does_not_read_the_training_rows_again(run, monkeypatch):
    run().oof()
    shutil.rmtree("w/states")
    table(9, 2).drop(columns="label").to_csv("test.csv", index=False)
    read, real = [], FrozenModel.run
    monkeypatch.setattr(
        FrozenModel, "run", lambda m, pairs, *a, **k: read.extend(pairs) or real(m, pairs, *a, **k)
    )
    run().oof()
    assert len(read) == 9


def test_export_allows_for_another_devices_rounding_and_no_more(run, monkeypatch, caplog):
    (first := run(pseudo_labels="test.csv", refit=True)).oof()
    real = TunedTop.predict
    monkeypatch.setattr(TunedTop, "predict", lambda *given: real(*given) - 0.03)
    first.export("model")
    assert "top-layers scores up to 0.03 away" in caplog.text
    assert load("model").predict([]).size == 0
    monkeypatch.setattr(TunedTop, "predict", lambda *given: real(*given) - 0.2)
    with pytest.raises(UserError, match="away from the run"):
        first.export("other")


def test_workers_without_the_stored_states_give_the_same_scores(run, monkeypatch):
    run().blend("stored.csv")
    for kind in ("models", "predictions", "states"):
        shutil.rmtree(Path("w", kind))
    monkeypatch.setattr(state_cache, "MOST_BYTES", 20_000)
    run(jobs=2).blend("computed.csv")
    pd.testing.assert_frame_equal(*map(pd.read_csv, ("stored.csv", "computed.csv")), atol=1e-5)


def test_it_needs_the_family_and_a_model_that_can_be_divided(run, make_encoder, tmp_path):
    with pytest.raises(UserError, match="--with-features cross"):
        run(features={"without": ["cross"]})
    given = examples(make_encoder(tmp_path / "m", "electra", labels=2), 10)
    with pytest.raises(UserError, match="cannot be tuned on their own"):
        run(features={"options": {"cross": {"model": str(tmp_path / "m")}}})
    with pytest.raises(UserError, match="electra cannot be tuned"):
        tuned().fit(given, CONTEXT)
