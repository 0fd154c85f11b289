"""Own members and families with helper modules, and ones that fail: in runs, jobs and bundles."""

import errno
import json
import os
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import PairFeatures, UserError, load
from pairstack.competition.runtime.errors import FamilyError
from pairstack.features.families.overlap import Overlap
from pairstack.stacking.execution import remote as shipping
from pairstack.stacking.execution.pool import InProcessPool
from pairstack.stacking.execution.predictions import read_predictions
from pairstack.stacking.stages.oof import make_jobs
from tests.stacking.bundle.runs import small_run

pytestmark = pytest.mark.usefixtures("here")

MINE = """
import pickle
import numpy as np
from pairstack.api import Family, Member

class Scaled(Family):
    def transform(self, batch, state):
        from kit.numbers import VALUE
        return {"value": np.full(len(batch), VALUE)}

class Flat(Member):
    def fit(self, examples, context):
        import helper
        self.model = helper.Model()
    def predict(self, inputs, context):
        return np.full((len(inputs), 1), self.model.value())
    def save(self, folder):
        (folder / "model").write_bytes(pickle.dumps(self.model))
    def load(self, folder):
        self.model = pickle.loads((folder / "model").read_bytes())
"""
HELPER = """
class Model:
    def value(self):
        from kit import numbers
        return numbers.VALUE
"""
FAILING = """from pathlib import Path
import json
from pairstack.api import Family

def step(name):
    if Path(name).exists():
        json.loads("{")

class Failing(Family):
    @classmethod
    def defaults(cls, layout):
        return step("defaults") or super().defaults(layout)
    def __init__(self, options, layout):
        step("init") or super().__init__(options, layout)
    def fit(self, training):
        return step("fit") or {}
    def transform(self, batch, state):
        return step("transform") or {"length": batch.texts.word.lengths[batch.right]}
"""
FAILURE = r"The feature family 'odd' failed at .*failing.py:7: JSONDecodeError"


def own_run(value, **settings):
    Path("own/kit").mkdir(parents=True, exist_ok=True)
    Path("own/mine.py").write_text(MINE)
    Path("own/helper.py").write_text(HELPER)
    Path("own/kit/numbers.py").write_text(f"VALUE = {value}")
    return small_run(
        members=["flat"],
        member={"flat": {"base": "own/mine.py:Flat"}},
        features={"families": [], "custom": {"scaled": "own/mine.py:Scaled"}},
        blend={"method": "mean"},
        **settings,
    )


def test_an_edited_helper_outdates_features_and_predictions():
    for value, jobs in ((0.25, 1), (0.75, 2)):
        run = own_run(value, jobs=jobs)
        assert set(run.features()["scaled.value"]) == {value}
        run.oof()
        assert set(run.pipeline.train(renew=False)[0].predictions[0].values["train"].ravel()) == {
            value
        }
    assert not list(Path().rglob("__pycache__"))


def test_a_shipped_job_takes_the_helpers_along():
    run = own_run(0.25)
    wanted = [(run.pipeline.members()[0], 0, ["train"])]
    (job,) = make_jobs(run.pipeline.competition, run.pipeline.features, wanted, InProcessPool(1))
    cargo = pickle.loads(pickle.dumps(shipping.pack(job)))
    shutil.rmtree("own")
    shipping.unpack(job, shipping.run_remotely(cargo, 1, lambda share: None))
    assert set(read_predictions(job.requests["train"].artifact.path).ravel()) == {0.25}


def test_a_bundle_runs_only_the_helpers_that_it_was_trained_with():
    own_run(0.25).export("bundle")
    rows = pd.read_csv("test.csv")
    expected = load("bundle", allow=["own/mine.py"]).predict(rows)
    Path("own/kit/numbers.py").write_text("open('ran', 'w')")
    with pytest.raises(UserError, match=r"have changed: kit/numbers\.py") as refusal:
        load("bundle", allow=["own/mine.py"])
    (copy,) = Path.cwd().glob("bundle/code/*/mine.py")
    assert f"runs {copy.parent}/helper.py, {copy.parent}/kit/numbers.py." in str(refusal.value)
    assert f"--allow {copy} " in str(refusal.value)
    shutil.rmtree("own")
    for _ in range(2):  # the first use must leave nothing in the bundle
        assert (load("bundle", allow=[copy]).predict(rows) == expected).all()
    assert not Path("ran").exists()


def test_a_failing_family_is_named_everywhere(pairstack):
    Path("failing.py").write_text(FAILING)
    features = {"families": [], "custom": {"odd": "failing.py:Failing"}}
    small_run(members=["linear"], features=features, blend={"method": "mean"}).export("bundle")
    assert "helpers" not in json.loads(Path("bundle/model.json").read_text())["families"][0]["base"]
    frame = pd.DataFrame({"left": ["a b"], "right": ["b c"]})
    for step in ("defaults", "init", "fit", "transform"):
        Path(step).touch()
        with pytest.raises(UserError, match=FAILURE):
            small_run(features=features, work=f"work-{step}").features()
        with pytest.raises(UserError, match=FAILURE):
            PairFeatures(**features).fit(frame)
        if step != "fit":
            refusal = pairstack("predict bundle test.csv -o out.csv --allow failing.py", 2)
            assert "'odd' failed at" in refusal
        Path(step).unlink()


@pytest.mark.parametrize(
    ("raised", "seen", "message"),
    [
        (KeyError("x"), FamilyError, "'overlap' failed at .*KeyError.*--without-features overlap"),
        (RuntimeError(os.strerror(errno.ENOSPC)), OSError, os.strerror(errno.ENOSPC)),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_other_faults_are_not_the_users_mistake(raised, seen, message, monkeypatch):
    def transform(self, batch, state):
        raise raised

    monkeypatch.setattr(Overlap, "transform", transform)
    with pytest.raises(seen, match=message):
        PairFeatures(families=["overlap"]).fit(pd.DataFrame({"left": ["a"], "right": ["b"]}))
