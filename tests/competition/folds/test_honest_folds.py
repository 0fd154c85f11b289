"""Placeholder test files, repeated pairs, and rows that are only trained on."""

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Run
from tests.competition.folds.test_schemes import clustered, folds_of
from tests.real_data import ROOT
from tests.samples import CHEAP, pair_rows, thread_rows, unlabelled
from tests.shops import known_matches, linking_run, shops

pytestmark = pytest.mark.usefixtures("here")

LINEAR = CHEAP | {"members": ["linear"], "metric": "auc"}


def competition(train, **more):
    return Run(train=train, **LINEAR | more).pipeline.competition


def test_copies_of_training_rows_do_not_choose_the_folds():
    train = clustered(1500)
    alone, beside = competition(train), competition(train, test=unlabelled(train[:30]))
    assert beside.folds.scheme == "graph"
    assert (beside.folds.fold == alone.folds.fold).all()
    assert "placeholder" in "".join(beside.describe())
    known = train[:200].assign(right=train["right"][200:400].to_numpy())
    assert competition(train, test=unlabelled(known)).folds.scheme == "stratified"


@pytest.mark.parametrize("copied", [10, 200])
def test_a_placeholder_drops_no_group(copied, caplog):
    train = thread_rows(40)
    ready = competition(train, test=unlabelled(train[:copied]), drop_repeats=True)
    assert len(ready.train) == len(train)
    assert "repeat a test group" not in caplog.text


def mirrored(rows):
    both = pd.concat([rows, rows.rename(columns={"left": "right", "right": "left"}), rows[::3]])
    return both.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.mark.parametrize("scheme", ["stratified", "random", "graph", "left", "right", "group"])
@pytest.mark.parametrize("linked", [False, True])
def test_no_model_learns_a_pair_that_it_is_judged_on(scheme, linked):
    plain = pair_rows(300).rename(columns={"question1": "left", "question2": "right"})
    rows = mirrored(clustered(1500) if linked else plain)
    rows = rows.assign(group=rows["left"]) if scheme == "group" else rows
    pair = np.array([" | ".join(sorted(texts)) for texts in rows[["left", "right"]].to_numpy()])
    folds = folds_of(rows, scheme=scheme)
    if not (linked and scheme in ("left", "right", "group")):
        assert (pd.Series(folds.fold).groupby(pair).nunique() == 1).all()
    for fold in range(folds.count):
        training, held_out = folds.training(fold), folds.held_out(fold)
        assert 0.1 < len(held_out) / len(rows) < 0.3
        assert not {*pair[training]} & {*pair[held_out]}
        learn, stop = folds.holdout(training, 0)
        assert not {*pair[training[learn]]} & {*pair[training[stop]]}


def test_a_pinned_table_keeps_mirrored_pairs_from_the_models():
    rows = mirrored(clustered(600))
    first = competition(rows, folds={"scheme": "left"})
    first.pin_folds()
    again = competition(rows, folds={"scheme": "left"})
    assert np.array_equal(again.folds.training(0), first.folds.training(0))


def test_random_labels_in_both_orders_score_as_chance_does():
    case = ROOT / "tests" / "cases" / "both-orders"
    tables = dict.fromkeys(["left_table", "right_table"], case / "table.csv")
    files = {"train": case / "train.csv", "test": case / "test.csv"}
    run = Run(**files, **tables, **LINEAR | {"members": ["linear", "lightgbm"]})
    assert run.blend().scores["blend"]["cv"] == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("spelled", [int, float])
def test_fold_minus_one_is_always_trained_on_and_never_scored(count, spelled):
    rows = pair_rows(400)
    rows["part"] = [spelled(-1 if n < 150 else n % count) for n in range(400)]
    settings = LINEAR | {"train": rows, "test": "test.csv", "fold_column": "part"}
    run = Run(**settings | {"members": ["linear", "lightgbm"]})
    folds = run.pipeline.competition.folds
    assert run.check()["folds"]["count"] == count
    assert sum(run.check()["folds"]["sizes"]) == 250
    for fold in range(count):
        training = folds.training(fold)
        assert set(range(150)) <= set(training)
        assert count == 1 or training[folds.holdout(training, 0)[1]].min() >= 150
    scores, predicted = run.blend().scores, run.predictions()
    assert predicted[:150].isna().all(axis=None)
    assert predicted[150:].notna().all(axis=None)
    right, wrong = (predicted["blend"][150:][rows["label"] == n].to_numpy() for n in (1, 0))
    assert scores["blend"]["cv"] == pytest.approx(np.mean(right[:, None] > wrong), abs=1e-3)
    if spelled is float:
        return
    run.tune(trials=1)
    run.report()
    run.export("bundle")
    run.export_predictions("out")
    theirs = pd.read_csv("out/linear.oof.csv")
    assert len(theirs) == 250
    extra = pd.DataFrame({"id": rows["id"][:150], "prediction": 0.5})
    pd.concat([extra, theirs[["id", "prediction"]]]).to_csv("all.csv", index=False)
    files = {"a": "out/linear.oof.csv", "b": "all.csv"}
    imported = {name: {"oof": path, "test": "out/linear.test.csv"} for name, path in files.items()}
    lines = Run(**settings | {"members": [*files]}, imported=imported).blend().scores["members"]
    assert lines["a"]["folds"] == lines["b"]["folds"] == count
    assert lines["a"]["cv"] == lines["b"]["cv"]


def test_queries_of_fold_minus_one_are_not_scored():
    left, _, pairs = shops()
    train = known_matches(left, pairs)[:90]
    train["part"] = [-1 if n < 30 else n % 3 for n in range(90)]
    run = linking_run(train=train, fold_column="part")
    scores = run.blend().scores
    assert sum(one["queries"] for one in scores["blend"]["by_queries"]["cv"].values()) == 60
    assert scores["candidates"]["recall"]["all"] > 0.9
    ready = run.pipeline.competition
    scored = set(ready.train.rows["query"][ready.train_labels.scored])
    assert scored == set(range(30, 90))
    run.report()
