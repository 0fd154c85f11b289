"""One conformance suite over every member."""

from collections import Counter
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from pairstack.competition.dataset.tokenising import encode_rows, vocabularies_of
from pairstack.competition.member import Context, Examples, FeatureTable, Inputs
from pairstack.competition.scoring.metrics.classification import auc
from pairstack.competition.scoring.metrics.metric import Truth
from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text.tokenizer import Tokenizer
from pairstack.nets.catalogue import ENCODERS, NETS, TOP_LAYERS
from pairstack.stacking.models.catalogue import MEMBERS
from pairstack.stacking.models.specs import MemberSpec
from pairstack.stacking.models.token_matrix import TokenMatrix
from tests.samples import BINARY, NUMBER, THREE, pair_rows

SMALL = {"forest": {"trees": 10}, "lightgbm": {"trees": 40, "column_share": 1.0}} | {
    name: {"hidden": 8, "epochs": 0.5, "vector_size": 8} for name in NETS
}
TABULAR = [name for name in MEMBERS if name not in NETS | ENCODERS | TOP_LAYERS]


def inputs_of(rows, vocabularies=None):
    rows = rows.rename(columns={"question1": "left", "question2": "right"})
    pairs = zip(rows["left"], rows["right"], strict=True)
    shared = [[len(set(left.split()) & set(right.split())), 1] for left, right in pairs]
    features = FeatureTable(["shared", "constant"], np.array(shared, dtype=np.float32))
    return Inputs(encode_rows(rows, Tokenizer(TextSettings()), vocabularies), features)


@cache
def examples_of(task, count=200):
    rows = pair_rows(count, kind=task.kind)
    return Examples(inputs_of(rows), task.encode(rows["label"].astype(str)), np.ones(count))


def fitted(name, task, examples=None, **options):
    member = MemberSpec(name, name, task, 1, SMALL.get(name, {}) | options).make()
    member.fit(examples or examples_of(task), Context())
    return member


@pytest.mark.parametrize("task", [BINARY, THREE, NUMBER], ids=lambda task: task.kind)
@pytest.mark.parametrize("name", [*TABULAR, *NETS])
def test_the_contract(name, task, tmp_path):
    rows = pair_rows(12, seed=1)
    rows.loc[:2, "question1"] = ["", "zzz 😀", ""]
    rows.loc[2, "question2"] = ""
    inputs = inputs_of(rows, vocabularies_of(examples_of(task).inputs.pairs.texts))
    member = fitted(name, task)
    values = member.predict(inputs, Context())
    assert (values.shape, values.dtype) == ((12, task.width), np.float32)
    assert np.isfinite(values).all()
    if task.has_classes:
        assert task.probabilities(values).min() >= 0
        assert task.probabilities(values).sum(axis=1) == pytest.approx(1, abs=1e-5)

    some = np.array([7, 3])
    assert member.predict(inputs.take(some), Context()) == pytest.approx(values[some], abs=1e-5)
    if task.symmetric and not name.startswith(("qcn", "lstm-")):
        swapped = Inputs(inputs.pairs.swapped(), inputs.features)
        assert member.predict(swapped, Context()) == pytest.approx(values, abs=1e-5)

    member.save(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} <= {".json", ".safetensors", ".txt"}
    restored = type(member)(member.options, task)
    restored.load(tmp_path)
    assert np.array_equal(restored.predict(inputs, Context()), values)
    assert np.array_equal(fitted(name, task).predict(inputs, Context()), values)


@pytest.mark.parametrize("name", TABULAR)
def test_weights_decide_between_contradicting_rows(name):
    once = examples_of(BINARY)
    twice = once.take(np.tile(np.arange(200), 2))
    targets = np.concatenate([once.targets, 1 - once.targets])
    for weights, good in (([1.9, 0.1], True), ([0.1, 1.9], False)):
        member = fitted(name, BINARY, Examples(twice.inputs, targets, np.repeat(weights, 200)))
        score = auc(Truth(BINARY, once.targets), member.predict(once.inputs, Context()))
        assert score > 0.85 if good else score < 0.15


@pytest.mark.parametrize("name", TABULAR)
def test_a_class_that_a_fold_lacks_gets_little_probability(name):
    examples = examples_of(THREE)
    member = fitted(name, THREE, examples.take(np.flatnonzero(examples.targets != 1)))
    values = member.predict(examples.inputs, Context())
    assert values[:, 1].max() < 0.05
    assert (values.argmax(axis=1) == examples.targets)[examples.targets != 1].mean() > 0.9


def test_gains_go_to_the_column_that_tells():
    shared, constant = fitted("lightgbm", BINARY, tokens=0).gains()
    assert shared > constant == 0


def test_the_stored_forest_is_scikit_learns():
    from sklearn.ensemble import RandomForestRegressor

    examples = examples_of(NUMBER)
    table = np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32)
    inputs = Inputs(examples.inputs.pairs, FeatureTable(list("abcde"), table))
    ours = fitted(
        "forest", NUMBER, Examples(inputs, examples.targets, examples.weights), min_leaf=3
    )
    theirs = RandomForestRegressor(10, min_samples_leaf=3, max_features="sqrt", random_state=0)
    theirs.fit(table, examples.targets, sample_weight=examples.weights)
    assert ours.predict(inputs, Context())[:, 0] == pytest.approx(theirs.predict(table), abs=1e-5)


def test_token_columns_count_what_sets_would():
    pairs = examples_of(BINARY).inputs.pairs
    shared, unshared, shared_pairs, _ = TokenMatrix.fit(Inputs(pairs), 10_000, longest=2).blocks(
        pairs, symmetric=True
    )
    texts = [pairs.texts.word.spell(text) for text in range(len(pairs.texts))]
    bigrams = Counter(bigram for text in texts for bigram in set(pairwise(text)))
    assert shared_pairs.sum()
    for row in range(len(pairs)):
        left, right = texts[pairs.left[row]], texts[pairs.right[row]]
        assert shared[row].sum() == len(set(left) & set(right))
        assert unshared[row].sum() == len(set(left) ^ set(right))
        both = set(pairwise(left)) & set(pairwise(right))
        assert shared_pairs[row].sum() == sum(bigrams[bigram] >= 3 for bigram in both)


@pytest.mark.parametrize(("feature", "uses_authors"), [("thread.size", True), ("edit.x", False)])
def test_authors_count_only_beside_the_thread_features(feature, uses_authors, tmp_path):
    rows = pd.DataFrame({"left": "q", "right": ["so so", ""] * 30, "group": np.arange(60) // 6})
    rows["author"] = ["helpful", "troll", "troll"] * 20
    table = FeatureTable([feature], np.zeros((60, 1), np.float32))
    inputs = Inputs(encode_rows(rows, Tokenizer(TextSettings())), table)
    member = fitted("linear", BINARY, Examples(inputs, 1.0 * (np.arange(60) % 3 == 0), np.ones(60)))
    member.save(tmp_path)
    member.load(tmp_path)
    helpful, _, troll = member.predict(inputs, Context())[:3, 0]
    assert (helpful > troll + 0.1) == uses_authors
