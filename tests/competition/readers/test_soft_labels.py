"""Labels that give each class a share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Examples, UserError, load, score_files
from pairstack.competition.scoring.metrics.metric import SoftTruth
from pairstack.competition.scoring.tasks.multiclass import Multiclass
from pairstack.stacking.stages.comparing import compare
from tests.competition.readers.test_shapes import battles, run_of, whole_report
from tests.overlapping import overlapping_pairs

pytestmark = pytest.mark.usefixtures("here")

SHARES = np.array([[0.6, 0.1, 0.3], [0.5, 0.2, 0.3], [0.1, 0.6, 0.3]])
"""By overlap. The last class is never the likeliest."""
COLUMNS = ["p_far", "p_near", "p_odd"]
EVERY_KIND = {
    "members": ["probe", "linear", "lightgbm", "forest", "lstm-concat"],
    "member": {
        "lightgbm": {"trees": 60, "learning_rate": 0.2, "l2": 0, "min_leaf": 5},
        "forest": {"trees": 10},
        "lstm-concat": {"features": True, "epochs": 6, "hidden": 8, "balance": True},
    },
}


def soft_pairs(count=240, seed=0):
    rows = overlapping_pairs(count, seed)
    rows[COLUMNS] = SHARES[rows.pop("label")]
    return rows


def cross_entropy(shares, said):
    return -(np.asarray(shares) * np.log(np.asarray(said))).sum(axis=1).mean()


def test_every_kind_of_member_learns_shares_and_is_scored_on_them():
    train, gold = soft_pairs(), soft_pairs(30, 1)
    blend = {"method": "greedy-stacked", "stackers": ["stack-linear", "stack-lightgbm"]}
    run = run_of(
        train=train, valid=gold, test=gold.drop(columns=COLUMNS), blend=blend, **EVERY_KIND
    )
    scores, said = run.blend("out.csv").scores, run.predictions()
    assert scores["metric"] == "logloss"
    for name in EVERY_KIND["members"]:
        assert said[name].mean().to_numpy() == pytest.approx(train[COLUMNS].mean(), abs=0.07)
        expected = cross_entropy(train[COLUMNS], said[name])
        assert scores["members"][name]["cv"] == pytest.approx(expected, abs=1e-5)
    out = pd.read_csv("out.csv")[["far", "near", "odd"]]
    assert out.to_numpy() == pytest.approx(gold[COLUMNS].to_numpy(), abs=0.06)
    gold.to_csv("gold.csv", index=False)
    expected = pytest.approx(cross_entropy(gold[COLUMNS], out), abs=1e-5)
    assert score_files("gold.csv", "out.csv")["logloss"] == expected
    assert scores["blend"]["valid"] == expected
    assert whole_report(run)
    assert load(run.export("b").path).predict(gold) == pytest.approx(out.to_numpy(), abs=1e-4)


@pytest.mark.parametrize("method", ["stack-linear", "stack-forest", "stack-lightgbm"])
def test_a_stacker_learns_one_column_of_chances(method):
    rows = overlapping_pairs(240)
    rows["label"] = np.array([0.1, 0.3, 0.7])[rows["label"]]
    run = run_of(train=rows, test=rows[:9], metric="logloss", blend={"method": method})
    scores, said = run.blend("out.csv").scores, run.predictions()["blend"]
    assert abs(said - rows["label"]).mean() < 0.04
    both = [np.column_stack([1 - own, own]) for own in (rows["label"], said)]
    assert scores["blend"]["cv"] == pytest.approx(cross_entropy(*both))
    rows[:9].to_csv("gold.csv", index=False)
    written = pd.read_csv("out.csv")["prediction"]
    expected = cross_entropy(both[0][:9], np.column_stack([1 - written, written]))
    assert score_files("gold.csv", "out.csv", metric="logloss")["logloss"] == pytest.approx(
        expected
    )


def test_a_net_learns_chances_that_are_all_below_one_half():
    rows = overlapping_pairs(150)
    rows["label"] = np.array([0.1, 0.2, 0.4])[rows["label"]]
    run = run_of(train=rows, task="binary", **EVERY_KIND | {"members": ["lstm-concat"]})
    assert run.predictions()["lstm-concat"].mean() == pytest.approx(rows["label"].mean(), abs=0.08)


def test_grades_from_0_to_1_stay_a_regression():
    rows = overlapping_pairs(60)
    rows["label"] /= 2
    assert run_of(train=rows).check()["metric"] == "pearson"
    assert run_of(train=rows, task="multiclass", metric="logloss").check()["classes"][1] == "0.5"


def test_two_responses_take_shares_of_votes():
    train, gold = battles(), battles(30, 1)
    winners = [name for name in train if "winner" in name]
    for rows in (train, gold):
        rows[winners] = 70 * rows[winners] + 10
    run = run_of(train=train, valid=gold, test=gold.drop(columns=winners))
    scores = run.blend("out.csv").scores
    said, shares = pd.read_csv("out.csv").iloc[:, 1:], gold[winners] / 100
    assert abs(said.to_numpy() - shares.to_numpy()).mean() < 0.05
    gold.to_csv("gold.csv", index=False)
    expected = pytest.approx(cross_entropy(shares, said), abs=1e-5)
    assert score_files("gold.csv", "out.csv")["logloss"] == expected
    assert scores["blend"]["valid"] == expected
    run_of(train=train, valid=gold, members=["probe"], work="v").blend()
    difference = compare([Path("w"), Path("v")])["runs"][1]["difference"]["valid"]
    other = json.loads(Path("v/scores.json").read_text())["blend"]["valid"]
    assert difference["value"] == pytest.approx(other - scores["blend"]["valid"])


def test_a_stored_work_folder_keeps_to_the_likeliest_class():
    Path("w").mkdir()
    Path("w/work.json").write_text('{"format": 2}')
    assert run_of(train=soft_pairs(60)).check()["classes"] == ["far", "near"]
    assert len(run_of(train=soft_pairs(60), soft_labels=True).check()["classes"]) == 3


def test_an_own_metric_may_ask_for_the_shares():
    def mean_share(shares, predictions):
        return shares[:, 2].mean()

    mean_share.wants_shares = True
    scores = run_of(train=soft_pairs(60), members=["probe"], metric=mean_share).oof()
    assert scores["members"]["probe"]["cv"] == pytest.approx(0.3)


def test_an_empty_option_has_no_share():
    rows = battles(30).iloc[:, :4].assign(response_c="", p_a=0.5, p_b=0.3, p_c=0.2)
    rows.loc[1:, "response_c"] = rows["prompt"][:-1].to_numpy()
    with pytest.raises(UserError, match=r"option whose cell is empty \(row 1\)"):
        run_of(train=rows)


@pytest.mark.parametrize("width", [3, 20])
def test_drawn_classes_and_copies_of_rows_are_right_on_average(width):
    class Rows:
        def take(self, rows):
            return rows

    task, count = Multiclass(tuple(map(str, range(width)))), 20_000
    shares = np.random.default_rng(0).dirichlet(np.ones(width))
    truth = SoftTruth(task, np.zeros(count), shares=np.tile(shares, (count, 1)))
    examples = Examples.of(Rows(), truth, np.ones(count))
    for own in (examples, examples.per_class(task)):
        totals = np.bincount(own.targets.astype(int), own.weights, width)
        assert totals / count == pytest.approx(shares, abs=0.01)
        assert len(own) <= 8 * count


def test_the_settings_that_init_writes_keep_the_chances(pairstack):
    rows = overlapping_pairs(60)
    rows.assign(label=np.array([0, 0.3, 1])[rows["label"]]).to_csv("train.csv", index=False)
    pairstack("init --train train.csv --metric logloss --preset quick -o soft.toml")
    assert "the chances of the class 1" in pairstack("check soft.toml")
