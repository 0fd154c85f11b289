"""Bundles of a blend with an imported member, or with a user's function after it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from pairstack.api import UserError, load
from tests.competition.readers.test_shapes import battles, run_of, whole_report
from tests.samples import thread_rows, unlabelled
from tests.stacking.bundle.runs import numbers, small_run
from tests.stacking.stages.test_submission_imports import WINNERS, importing, shares
from tests.test_docs import block

pytestmark = pytest.mark.usefixtures("here")


def with_mate(**settings):
    random = np.random.default_rng(0)
    train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
    said = 0.3 * train["label"] + 0.7 * random.random(len(train))
    train[["id"]].assign(prediction=said).to_csv("oof.csv", index=False)
    test[["id"]].assign(prediction=random.random(len(test)))[::-1].to_csv("mate.csv", index=False)
    files = {"mate": {"oof": "oof.csv", "test": "mate.csv"}}
    return small_run(imported=files, members=["mate", "linear"], **settings)


@pytest.mark.parametrize("method", ["mean", "stack-linear"])
def test_a_bundle_takes_an_imported_members_predictions(pairstack, method):
    run = with_mate(blend={"method": method})
    run.blend("out.csv")
    assert "Predict with --import mate=FILE" in pairstack("export --work work -o b")
    pairstack("predict b test.csv -o again.csv --import mate=mate.csv")
    expected = pytest.approx(numbers("out.csv"), abs=1e-5)
    assert numbers("again.csv") == expected
    bundle, test, theirs = load("b"), pd.read_csv("test.csv"), pd.read_csv("mate.csv")
    assert bundle.predict(test, imported={"mate": theirs}) == expected
    pairs, in_order = test.iloc[:, 1:].to_numpy(), theirs["prediction"][::-1]
    assert bundle.predict(pairs, imported={"mate": in_order}) == expected


def test_without_them_it_refuses(pairstack, caplog):
    bundle, test = load(with_mate().export("b").path), pd.read_csv("test.csv")
    assert "moved" not in caplog.text
    assert "--import mate=FILE" in pairstack("predict b test.csv -o again.csv", 2)
    pairstack("predict b test.csv -o mate.csv --import mate=mate.csv", 2)
    assert not Path("again.csv").exists()
    for call in (
        lambda: bundle.predict(test, imported={"mates": "mate.csv"}),
        lambda: bundle.explain(test[:1]),
        lambda: bundle.index(test["question2"]).search(test["question1"][0]),
    ):
        with pytest.raises(UserError, match="mate, which is imported"):
            call()
    with pytest.raises(UserError, match="of mate, lacks 1 of the data's ids"):
        bundle.predict(test, imported={"mate": pd.read_csv("mate.csv")[1:]})
    with pytest.raises(UserError, match="2 ids that the data lacks"):
        bundle.predict(test, imported={"mate": np.full(42, 0.5)})


def test_a_blend_of_only_imported_preferences_exports():
    train, test = battles(60), battles(20, 1).iloc[:, :4]
    theirs = shares(test, WINNERS)
    run = importing(
        shares(train, WINNERS), theirs, train=train, test=test, sample_submission=theirs
    )
    run.blend("out.csv")
    bundle, expected = load(run.export("b").path), pytest.approx(numbers("out.csv"), abs=1e-5)
    assert bundle.predict(test, imported={"mate": "theirs.csv"}) == expected
    assert bundle.predict(test, imported={"mate": theirs[WINNERS].to_numpy()}) == expected


def test_a_function_is_scored_on_the_folds_and_ships(pairstack):
    Path("mine.py").write_text(block("blending.md", "python"))
    for name in ("train", "test"):
        rows = pd.read_csv(f"{name}.csv")
        rows.loc[::4, "question2"] = rows["question1"]
        rows.to_csv(f"{name}.csv", index=False)
    train, is_equal = pd.read_csv("train.csv"), np.arange(300) % 4 == 0
    plain = small_run(metric="logloss")
    before, said = plain.blend("plain.csv").scores["blend"]["cv"], plain.predictions()["blend"]
    run = small_run(metric="logloss", postprocess="mine.py:equal_texts_match")
    scores = run.blend("out.csv").scores["blend"]
    assert scores["cv"] == pytest.approx(log_loss(train["label"], said.mask(is_equal, 0.99)))
    assert scores["postprocess"]["cv"] == pytest.approx(scores["cv"] - before)
    expected = np.where(is_equal[:40], 0.99, numbers("plain.csv"))
    assert numbers("out.csv") == pytest.approx(expected)
    assert "With --postprocess minus without" in pairstack("blend --work work")
    run.export("b")
    assert "postprocess (mine.py:equal_texts_match)" in pairstack("predict b test.csv -o a.csv", 2)
    pairstack("predict b test.csv -o a.csv --allow mine.py")
    assert numbers("a.csv") == pytest.approx(expected, abs=1e-5)
    assert "--postprocess" not in pairstack("blend --work work --postprocess none")


def test_a_threshold_is_chosen_after_a_function_from_a_cell_that_gets_whole_groups():
    def tenth(scores, rows):
        assert "label" not in rows
        assert rows.groupby("group")["left"].nunique().max() == 1
        return scores / 10

    settings = {"train": thread_rows(40), "test": unlabelled(thread_rows(6, 1)), "metric": "f1"}
    before = run_of(**settings).blend("plain.csv").scores["blend"]["cv"]
    run = run_of(**settings, postprocess=tenth)
    assert run.blend("out.csv").scores["blend"]["cv"] == pytest.approx(before, abs=0.03)
    assert (numbers("out.csv") == numbers("plain.csv")).mean() > 0.9
    assert whole_report(run)
    bundle = load(run.export("b").path, allow=list(Path("b").glob("code/*/*.py")))
    scores = bundle.predict(settings["test"])
    assert scores.max() < 0.1
    assert [*map(int, bundle.decide(scores))] == numbers("out.csv").tolist()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda scores, rows: rows["label"], "failed.*KeyError"),
        (lambda scores, rows: scores[1:], r"shape \(100,\), and gave \(99,\)"),
        (lambda scores, rows: scores * 9, "no probabilities"),
        (lambda scores, rows: scores * np.nan, "NaN"),
        ("nowhere.py:f", "does not exist"),
    ],
)
def test_a_bad_function_is_refused_before_anything_trains(function, message):
    with pytest.raises(UserError, match=message):
        small_run(postprocess=function)
    assert not Path("work").exists()
