import json
from pathlib import Path

import numpy as np
import pytest

from pairstack.api import Run, UserError, load
from pairstack.stacking.execution.predictions import read_predictions
from tests.overlapping import overlapping_pairs

pytestmark = pytest.mark.usefixtures("here")

ROWS = overlapping_pairs(260).assign(
    label=lambda rows: 1 * ((rows["label"] > 0) ^ (rows.index % 6 == 0))
)
TEST = ROWS[240:].drop(columns="label")


def run_of(**changes):
    usual = {
        "train": ROWS[:240],
        "test": TEST,
        "metric": "logloss",
        "members": ["lightgbm", "cnn-word"],
        "member": {"cnn-word": {"epochs": 4, "patience": 1, "hidden": 8, "folds": 2}},
        "features": {"families": ["overlap"]},
        "blend": {"method": "mean", "stackers": []},
        "folds": {"count": 3},
        "jobs": 1,
        "work": "w",
    }
    return Run(**usual | changes)


def curves(pattern):
    paths = sorted(Path("w/models").glob(f"{pattern}-*/curve.json"))
    return [json.loads(path.read_text()) for path in paths]


def test_members_on_all_rows_predict_and_the_folds_still_score():
    plain, run = run_of(), run_of(refit=True)
    before = plain.predictions("test")
    assert run.blend().scores["blend"]["cv"] == plain.blend().scores["blend"]["cv"]
    after = run.predictions("test")
    assert (abs(after - before).max() > 1e-4).all()

    *folds, whole = curves("lightgbm.?")
    assert whole["train"][-1][0] == round(np.mean([one["train"][-1][0] for one in folds]))
    *folds, whole = curves("cnn-word.?")
    best = np.mean([min(one["stop"], key=lambda point: point[1])[0] for one in folds])
    assert (whole["train"][-1][0], whole["stop"]) == (pytest.approx(best, abs=0.1), [])

    exported = run.export("b")
    assert exported.members == {"lightgbm": 1, "cnn-word": 1}
    assert load("b").predict(TEST) == pytest.approx(after["blend"].to_numpy(), abs=1e-5)
    run.blend()
    assert run.clean(dry_run=True) == {}
    assert [job["state"] for job in run.status()["members"]["lightgbm"]] == ["done"] * 4


def test_a_member_predicts_by_the_mean_of_its_refits_or_else_of_its_folds():
    net = {"epochs": 1, "hidden": 8, "folds": 1}

    def with_refits(count, **changes):
        member = {"lightgbm": {"refits": 0}, "cnn-word": net | {"refits": count}}
        return run_of(**{"refit": True, "member": member} | changes)

    plain, one = (with_refits(1, refit=refit).predictions("test") for refit in (False, True))
    run = with_refits(3)
    three = run.predictions("test")
    assert three["lightgbm"].equals(plain["lightgbm"])
    files = sorted(Path("w/predictions").glob("cnn-word.[456].test-*"))
    each = np.hstack([read_predictions(path) for path in files])
    assert each[:, 0] == pytest.approx(one["cnn-word"].to_numpy())
    assert each.mean(axis=1) == pytest.approx(three["cnn-word"].to_numpy())
    assert len({column.tobytes() for column in each.T}) == 3
    assert run.blend().scores["notes"] == [
        "Fitted on all rows to predict valid and test: cnn-word."
    ]
    assert run.export("b").members == {"lightgbm": 3, "cnn-word": 3}
    assert load("b").predict(TEST) == pytest.approx(three["blend"].to_numpy(), abs=1e-5)


def test_without_rows_to_predict_it_is_fitted_for_the_bundle():
    assert run_of(refit=True, test=None, members=["probe"]).export("b").members == {"probe": 1}
    with pytest.raises(UserError, match="no --time-limit"):
        run_of(refit=True, time_limit="1h")
