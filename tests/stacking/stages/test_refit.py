import json
from pathlib import Path

import numpy as np
import pytest

from pairstack.api import Run, UserError, load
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


def test_without_rows_to_predict_it_is_fitted_for_the_bundle():
    assert run_of(refit=True, test=None, members=["probe"]).export("b").members == {"probe": 1}
    with pytest.raises(UserError, match="no --time-limit"):
        run_of(refit=True, time_limit="1h")
