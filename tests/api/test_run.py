"""The Python API, from rows to a submission."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack import api
from pairstack.api import MemberError, Run, UserError
from tests.samples import CHEAP, pair_rows, thread_rows, unlabelled

pytestmark = pytest.mark.usefixtures("here")

FILES = {"train": "train.csv", "valid": "valid.csv", "test": "test.csv", "work": "w"}

OWN = """
from dataclasses import dataclass
import numpy as np
from pairstack.api import Member

@dataclass(frozen=True)
class Options:
    value: float = 0.5

class Constant(Member[Options]):
    def fit(self, examples, context): pass
    def predict(self, inputs, context): return np.full((len(inputs), 1), self.options.value)
    def save(self, folder): pass
    def load(self, folder): pass
"""


def run(**settings):
    return Run(**FILES | CHEAP | {"members": ["linear"], "blend": {"method": "mean"}} | settings)


def test_every_public_name_loads():
    assert all(callable(getattr(api, name)) for name in api.__all__)


@pytest.mark.parametrize(
    ("kind", "metric", "floor"),
    [
        ("binary", "f1", 0.8),
        ("binary", "logloss", -0.45),
        ("multiclass", "macro-f1", 0.65),
        ("multiclass", "logloss", -0.7),
        ("regression", "pearson", 0.85),
    ],
)
def test_each_task_reaches_a_submission_that_scores_as_reported(kind, metric, floor):
    valid = pair_rows(150, 1, kind)
    valid.to_csv("gold.csv", index=False)
    result = run(
        train=pair_rows(400, 0, kind),
        valid=valid,
        test=unlabelled(valid),
        metric=metric,
        members=["linear", "lightgbm"],
        blend={"weight_trials": 2, "stackers": ["stack-linear", "stack-lightgbm"]},
        folds={"count": 3},
    ).blend()
    blend = result.scores["blend"]
    assert min(np.sign(floor) * blend[split] for split in ("cv", "valid")) > floor
    assert blend["cv_interval"][0] < blend["cv"] < blend["cv_interval"][1]
    scored = api.score_files(Path("gold.csv"), result.submission, metric=metric)
    assert scored[metric] == pytest.approx(blend["valid"], abs=1e-6)
    assert json.loads(Path("w/scores.json").read_text()) == result.scores


def test_threads_are_ranked_and_repeats_dropped(caplog):
    train, valid = thread_rows(80), thread_rows(30, seed=1)
    train.loc[:4, "question"] = valid["question"][0].upper() + "?"
    started = run(train=train, valid=valid, test=None, metric="map", data={"drop_repeats": True})
    assert "1 training groups (5 rows) repeat a valid group" in caplog.text
    assert len(started.features()) == 395
    result = started.blend()
    assert result.submission is None
    assert result.scores["blend"]["valid"] > 0.8


def test_empty_texts_get_predictions():
    train, test = pair_rows(100), unlabelled(pair_rows(5, seed=1))
    train.loc[:5, "question1"] = test.loc[:2, "question1"] = test.loc[1:3, "question2"] = ""
    submission = run(train=train, test=test, metric="auc").blend().submission
    assert pd.read_csv(submission)["prediction"].between(0, 1).tolist() == [True] * 5


def test_neither_valid_nor_test_labels_shape_the_submission():
    first = run().blend().submission
    for name, seed, count in (("valid", 1, 80), ("test", 2, 40)):
        rows = pair_rows(count, seed)
        rows.assign(label=1 - rows["label"]).to_csv(f"{name}.csv", index=False)
    assert run(work="other").blend().submission == first


def test_training_on_valid_says_so_and_reports_no_validation_score():
    started = run(train_on_valid=True)
    scores = started.blend().scores
    assert len(started.features()) == 380
    assert scores["blend"]["valid"] is None
    assert "Valid was trained on" in scores["notes"][-1]


def test_members_may_run_on_some_folds_only():
    scores = (
        run(members=["linear", "forest"], member={"forest": {"folds": 2, "trees": 5}})
        .blend()
        .scores
    )
    assert [member["folds"] for member in scores["members"].values()] == [5, 2]
    alone = run(member={"linear": {"folds": 1}}).blend().scores
    assert alone["blend"]["cv"] == pytest.approx(alone["members"]["linear"]["cv"])


def test_workers_and_a_users_member_give_what_one_process_gives():
    Path("own.py").write_text(OWN)
    settings = {"members": ["lightgbm", "mine"], "member": {"mine": {"base": "own.py:Constant"}}}
    one, two = (run(**settings, jobs=n, work=f"w{n}", metric="auc").blend() for n in (1, 2))
    assert one.submission == two.submission
    assert one.scores["members"]["mine"]["cv"] == 0.5


def test_a_failing_member_is_named_and_the_others_are_kept():
    Path("own.py").write_text(OWN)
    member = {"mine": {"base": "own.py:Constant", "value": float("nan")}}
    with pytest.raises(MemberError, match="mine: some of its predictions are NaN"):
        run(members=["mine", "linear"], member=member).blend()
    assert len(list(Path("w/predictions").glob("linear.*"))) == 15


def test_tuned_options_are_used_and_marked_for_that_data_only():
    start = {"member": {"linear": {"feature_scale": 0.0, "iterations": 30}}, "metric": "logloss"}
    best = run(**start).tune(trials=5)["linear"]
    assert best.score < best.default_score
    assert set(best.options) == {"c"}
    scores = run(**start).blend().scores
    assert scores["members"]["linear"]["marks"] == scores["blend"]["marks"] == ["tuned"]
    assert run(**start, train=pair_rows(100)).oof()["members"]["linear"]["marks"] == []


def test_attention_maps_come_by_id():
    options = {"hidden": 8, "epochs": 0.2, "vectors": "random", "vector_size": 8, "folds": 1}
    started = run(members=["resim-word"], member={"resim-word": options})
    with pytest.raises(UserError, match="not trained yet"):
        started.attention("resim-word", ["r0-3"])
    started.oof()
    (maps,) = started.attention("resim-word", ["r0-3"])
    assert pair_rows(4)["question1"][3].split() in [list(one.rows) for one in maps.values()]
