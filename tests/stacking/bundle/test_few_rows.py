"""A few rows take shorter ways than many do. They give the same scores, and import little."""

import gc
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Barrier, BrokenBarrierError

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Run, load
from pairstack.competition.text import tokenizer
from pairstack.features.primitives import terms
from pairstack.stacking.bundle import fold_models
from pairstack.stacking.bundle.scorer import Scorer
from pairstack.stacking.models.trees import Trees
from tests.real_data import ROOT
from tests.samples import WORDS

pytestmark = pytest.mark.usefixtures("here")

NET = {"epochs": 1, "hidden": 8, "vector_size": 8, "vectors": "random", "max_tokens": 7}
NETS = {
    "resim-word": NET,
    "resim-char": NET | {"projection": False, "comparison": "concat"},
    "bilstm-word": NET | {"pooling": "last", "comparison": "concat"},
    "bilstm-char": NET,
    "lstm-concat": NET | {"features": True},
}
ALONE = """
import json, sys
from pairstack.api import load
bundle = load(sys.argv[1])
scores = [bundle.predict([pair]).tolist()[0] for pair in json.loads(sys.argv[2])]
heavy = {"torch", "sklearn", "numba", "lightgbm", "nltk", "ot", "scipy"} & set(sys.modules)
import nltk, ot
assert nltk.TweetTokenizer().tokenize("a.") and ot.emd2_1d([0.0], [2.0], metric="cityblock") == 2
print(json.dumps([scores, sorted(heavy)]))
"""


def rows(count, classes, grouped):
    random, made = Random(0), []
    for row in range(count):
        words, label = random.sample(WORDS, 14), random.randrange(classes)
        right = words[3 * label : 3 * label + random.randrange(9)] + ["3?"] * (row % 2)
        made.append((" ".join(words[:5]), " ".join(right), f"c{label}"))
    table = pd.DataFrame(made, columns=["left", "right", "label"])
    if not grouped:
        return table
    bodies = [" ".join(WORDS[row // 4 % 9 :][: row // 4 % 3]) for row in range(count)]
    return table.assign(thread=table.index // 4, author=table.index % 7, body=bodies)


@pytest.mark.parametrize(("classes", "grouped"), [(2, False), (3, False), (2, True)])
def test_each_member_scores_a_few_rows_as_it_does_many(classes, grouped, monkeypatch):
    table = rows(240, classes, grouped)
    roles = {"group": "thread", "author": "author", "body": "body"}
    run = Run(
        train=table[24:],
        members=["linear", "lightgbm", *NETS],
        member=NETS | {"lightgbm": {"trees": 20, "min_leaf": 3, "column_share": 1}},
        features={"families": ["overlap", "thread"] if grouped else ["overlap"]},
        **{"preset": "quick", "folds": {"count": 2}, "blend": {"method": "mean"}, "jobs": 1},
        **{"work": "w", "symmetric": classes == 2 and not grouped} | (roles if grouped else {}),
    )
    bundle = load(run.export("model").path)
    (asked,), scorer = bundle._frames(table[:24], {}), bundle._scorer
    many = scorer.table(scorer.pairs_of(asked))
    assert not any(model.network.training for model in load("model")._scorer.members["resim-word"])
    assert len(many.names) == 7 and many.values.std(axis=1).min() > 0
    assert len(many.inputs.pairs.left_fields) == 1 + grouped
    monkeypatch.setattr(fold_models, "mean_prediction", None)  # so only the short way can answer
    for some in map(np.array, ([0], [5], [1, 2, 3], range(16, 24))):
        few = scorer.table_of(many.inputs.take(some))
        np.testing.assert_allclose(few.values, many.values[:, some], atol=2e-6)


def test_a_first_pair_needs_no_heavy_library():
    table = rows(200, 2, False)
    members = {"members": ["linear", "lightgbm", "resim-word"], "member": {"resim-word": NET}}
    run = Run(train=table, preset="quick", blend={"method": "mean"}, work="w", jobs=1, **members)
    pairs = [*table.to_numpy()[:12, :2].tolist(), ["怎么还款, don't!", "如何提前还款"], ["", "a"]]
    command = [sys.executable, "-c", ALONE, run.export("model").path, json.dumps(pairs)]
    scores, heavy = json.loads(subprocess.check_output(command))
    assert heavy == []
    np.testing.assert_allclose(scores, load("model").predict(pairs * 3)[: len(pairs)], atol=1e-5)


@pytest.mark.parametrize("collects", [True, False])
def test_loading_leaves_the_garbage_collector_as_it_was(collects):
    frozen = gc.get_freeze_count()
    (gc.enable if collects else gc.disable)()
    try:
        load(ROOT / "tests/fixtures/format-2/pairs")
        assert gc.isenabled() == collects and gc.get_freeze_count() <= frozen
    finally:
        gc.enable()


def test_two_threads_are_inside_a_bundle_at_once(monkeypatch):
    bundle = load(ROOT / "tests/fixtures/format-2/pairs")
    parts = [rows(60, 2, False).to_numpy()[at : at + 30, :2].tolist() for at in (0, 30)]
    expected, both, plain = [*map(bundle.predict, parts)], Barrier(2), Scorer.inputs

    def inputs(*given):
        both.wait(timeout=60)
        return plain(*given)

    monkeypatch.setattr(Scorer, "inputs", inputs)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal([*pool.map(bundle.predict, parts)], expected)


def test_threads_take_turns_on_another_device_than_the_cpu():
    import torch

    from pairstack.competition.runtime.devices import running_on

    def meet(device, both, seconds):
        with running_on(torch.device(device), threads=torch.get_num_threads(), seed=None):
            return both.wait(timeout=seconds)

    with ThreadPoolExecutor(2) as pool:
        assert {*pool.map(meet, ["cpu"] * 2, [Barrier(2)] * 2, [60] * 2)} == {0, 1}
        with pytest.raises(BrokenBarrierError):
            list(pool.map(meet, ["meta"] * 2, [Barrier(2)] * 2, [0.5] * 2))


@pytest.mark.parametrize("varies", [True, False])
def test_trees_give_what_lightgbm_does(varies):
    import lightgbm

    table = np.random.default_rng(0).normal(size=(300, 4)).round(1).astype(np.float32) * varies
    data = lightgbm.Dataset(table, np.arange(300) % 3 + table[:, 0])
    booster = lightgbm.train({"verbosity": -1, "min_data_in_leaf": 3}, data, 10)
    trees = Trees.of_lightgbm(booster.model_to_string())
    edges = np.resize(np.append(trees.threshold, 0).round(30), (300, 4)).astype(np.float32)
    for asked in (table, edges, table[:1]):
        np.testing.assert_allclose(trees.totals(asked), booster.predict(asked), rtol=1e-12)


def test_the_word_list_answers_as_jiebas_table():
    frequencies, total = tokenizer._jieba_frequencies(tokenizer._library())
    light = tokenizer._light_jieba()
    asked = [word + end for word in list(frequencies)[::37] for end in ("", "的", "a")]
    assert light.total == total
    assert [*map(light.FREQ.get, asked)] == [*map(frequencies.get, asked)]


def test_a_few_texts_are_hashed_as_many_are():
    texts = ["", "a ab abc abcd abcde a", "还款 naïve 12.5 " + "x" * 41, *WORDS[:40]]
    for count, few in (
        (terms.count_words, terms.term_entries([*map(terms.words, texts[:9])])),
        (terms.count_grams, terms.gram_entries(texts[:9])),
    ):
        many = count(texts)[:9]
        for part in ("data", "indices", "indptr"):
            np.testing.assert_array_equal(getattr(few, part), getattr(many, part))
