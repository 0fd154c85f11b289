"""Reasons, on made-up data where the deciding field or word is known."""

import json
import math
from itertools import combinations
from random import Random

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Run, UserError, load
from pairstack.stacking.bundle.reasons.shapley import coalitions
from tests.real_data import ROOT
from tests.samples import WORDS
from tests.shops import linking_run, matching_run, shops

pytestmark = pytest.mark.usefixtures("here")

SMALL = {"preset": "quick", "folds": {"count": 2}, "jobs": 1, "work": "w"}


def check_sums(bundle, pairs, **options):
    reasons = bundle.explain(pairs, **options)
    np.testing.assert_allclose(reasons.drop(columns="score").sum(axis=1), reasons["score"])
    scores = bundle.predict(pairs).reshape(len(reasons), -1)
    np.testing.assert_allclose(reasons["score"], scores.max(axis=1), atol=1e-5)
    return reasons


def largest(reasons):
    return reasons.drop(columns=["base", "score"]).abs().idxmax(axis=1)


@pytest.mark.parametrize("players", [0, 1, 4, 9])
def test_parts_are_shapley_values(players):
    present, weights = coalitions(players)
    alone, together = np.arange(players) + 1.0, np.triu(np.ones((players, players)), 1)

    def value(members):
        return members @ alone + members @ together @ members

    def naive(player):
        others, total = [p for p in range(players) if p != player], 0
        for size in range(players):
            for some in combinations(others, size):
                gain = np.diff([value(np.isin(range(players), s)) for s in (some, (*some, player))])
                total += gain[0] / math.comb(players - 1, size) / players
        return total

    found = weights @ [value(members) for members in present]
    np.testing.assert_allclose(found, [*map(naive, range(players))])


def test_the_deciding_field_gets_the_largest_part(pairstack):
    random, rows = Random(0), []
    made = {
        "name": lambda: " ".join(random.sample(WORDS, 3)),
        "city": lambda: " ".join(random.sample(WORDS, 2)),
        "zip": lambda: f"Z{random.randrange(10**4, 10**5)}",
        "score": lambda: str(random.randrange(500)),
    }
    for _ in range(400):
        row = {f"{name}_1": make() for name, make in made.items()}
        row |= {f"{n}_2": random.choice([row[f"{n}_1"], make()]) for n, make in made.items()}
        rows.append(row | {"label": int(row["zip_1"] == row["zip_2"])})
    table = pd.DataFrame(rows)
    members = {"members": ["linear", "lightgbm"], "features": {"families": ["fields", "overlap"]}}
    sides = {"left": [f"{n}_1" for n in made], "right": [f"{n}_2" for n in made]}
    run = Run(train=table[30:], blend={"method": "stack-linear"}, **sides, **members, **SMALL)
    bundle, asked = load(run.export("model").path), table[10:30]
    reasons = check_sums(bundle, asked)
    assert list(reasons.index) == list(asked.index) and "'score'" in reasons
    assert set(largest(reasons)) == {"zip"}
    assert ((reasons["zip"] > 0) == asked["label"]).all()
    np.testing.assert_allclose(bundle.explain(asked[3:4]), reasons[3:4], atol=1e-5)
    assert reasons._repr_html_().count("<caption") == 4
    assert "<caption" not in reasons.describe().T._repr_html_()

    asked.to_csv("asked.csv", index=False)
    printed = json.loads(pairstack("explain model asked.csv --json"))["pairs"]
    np.testing.assert_allclose([one["parts"]["zip"] for one in printed], reasons["zip"], atol=1e-5)
    lines = pairstack("explain model asked.csv")
    assert "zip" in lines.splitlines()[1] and "+0.000" not in lines and "-0.000" not in lines


def test_the_deciding_word_gets_the_largest_part():
    random, rows = Random(0), []
    for _ in range(400):
        words, label = random.sample(WORDS, 8), random.choice(["same", "denied", "doubted"])
        other = words[2:] + {"same": [], "denied": ["never"], "doubted": ["perhaps"]}[label]
        rows.append((" ".join(words[:6]), " ".join(random.sample(other, len(other))), label))
    table = pd.DataFrame(rows, columns=["a", "b", "label"])
    members = {"members": ["linear", "lightgbm"], "features": {"families": ["overlap", "edit"]}}
    run = Run(train=table[30:], blend={"method": "mean"}, **members, **SMALL)
    bundle, asked = load(run.export("model").path), table[:30].query("label != 'same'")
    reasons = check_sums(bundle, asked, words=True)
    assert list(reasons.index.get_level_values("label")) == list(asked["label"])
    assert list(largest(reasons)) == [{"denied": "never"}.get(n, "perhaps") for n in asked["label"]]
    assert list(check_sums(bundle, asked)) == ["overlap", "edit", "(tokens)", "base", "score"]
    assert (bundle.explain(asked, label="same")["score"] < 0.3).all()
    with pytest.raises(UserError, match="label"):
        bundle.explain(asked, label="other")
    assert bundle.explain([]).empty
    check_sums(bundle, [("", ""), ("<b>", "還款 é")], words=True)


@pytest.mark.parametrize("make", [matching_run, linking_run])
def test_with_tables_the_title_decides(make):
    left, right, pairs = shops(160 if make is matching_run else 120)
    run = make(blend={"stackers": ["stack-linear"], "method": "stack-linear"})
    bundle = load(run.export("model").path).with_tables(left, right)
    asked = pairs[pairs["label"] == 1][:8]
    reasons = check_sums(bundle, asked)
    assert reasons.drop(columns=["base", "score"]).mean().idxmax() == "name~title"
    check_sums(bundle, asked[:2], words=True)
    assert '"why":[["base"' in run.report().read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["1/pairs", "1/forum", "1/pairs-student", "2/forum"])
def test_bundles_of_earlier_releases_explain(name):
    bundle = load(ROOT / f"tests/fixtures/format-{name}")
    pairs = [("how to repay", "repay the loan early"), ("how to repay", "hello"), ("a", "b")]
    check_sums(bundle, pairs)
    check_sums(bundle, pairs, words=True)


def test_a_question_is_explained_by_its_chosen_option():
    random, rows = Random(0), []
    for _ in range(150):
        words, answer = random.sample(WORDS, 9), random.randrange(3)
        options = [" ".join(words[at::3][:2]) for at in range(3)]
        rows.append((f"what is {options[answer]}", *options, "ABC"[answer]))
    table = pd.DataFrame(rows, columns=["prompt", "A", "B", "C", "answer"])
    run = Run(train=table[5:], members=["linear"], features={"families": ["overlap"]}, **SMALL)
    reasons = check_sums(load(run.export("model").path), table[:5])
    assert list(reasons.index.get_level_values("label")) == list(table["answer"][:5])
    assert set(largest(reasons)) == {"overlap"} and (reasons["overlap"] > 0).all()
