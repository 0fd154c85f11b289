"""What earlier versions stored still opens. If these fail, mend the code and not the fixtures."""

import json
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import Run, load
from pairstack.competition.submission.history import read_history
from pairstack.competition.work.folder import WorkFolder
from tests.real_data import ROOT
from tests.stacking.bundle.runs import numbers

pytestmark = pytest.mark.usefixtures("here")

FIXTURES = ROOT / "tests" / "fixtures"
BUNDLES = sorted(path.parent for path in FIXTURES.glob("*/*/model.json"))
PICKLES = sorted(FIXTURES.glob("*/features.pickle"))
FOLDERS = sorted(path.parent for path in FIXTURES.glob("*/settings.json"))
TABLES = sorted(path.parent for path in FIXTURES.glob("*/records-settings.json"))


def test_there_are_fixtures():
    assert BUNDLES
    assert FOLDERS
    assert PICKLES
    assert TABLES


@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_bundle_gives_its_scores(bundle, caplog):
    (test,) = bundle.parent.glob(f"{bundle.name.partition('-')[0]}-test.*")
    load(bundle).predict_file(test, "out.csv", scores=True)
    assert numbers("out.csv") == pytest.approx(numbers(bundle.with_suffix(".scores.csv")), abs=1e-5)
    assert "moved" not in caplog.text


@pytest.mark.parametrize("stored", FOLDERS, ids=lambda path: path.name)
def test_a_stored_work_folder_blends_without_training(stored, monkeypatch, caplog):
    monkeypatch.chdir(shutil.copytree(stored, "copy"))
    before = json.loads(Path("work/scores.json").read_text())
    models = sorted(Path("work/models").iterdir())
    assert read_history(WorkFolder(Path("work")))[0]["cv"] == before["blend"]["cv"]

    run = Run(**json.loads(Path("settings.json").read_text()), work="work", jobs=1)
    assert run.blend("new.csv").scores["blend"]["cv"] == pytest.approx(before["blend"]["cv"])
    assert numbers("new.scores.csv") == pytest.approx(numbers("pairs.scores.csv"), abs=1e-5)
    assert sorted(Path("work/models").iterdir()) == models
    assert "damaged" not in caplog.text


@pytest.mark.parametrize("stored", PICKLES, ids=lambda path: path.parent.name)
def test_a_pickled_transformer_gives_its_features_also_when_pickled_again(stored):
    features = pickle.loads(stored.read_bytes())
    rows = pd.read_csv(stored.with_name("pairs-test.csv"))
    for copy in (features, pickle.loads(pickle.dumps(features))):
        assert copy.transform(rows) == pytest.approx(numbers(stored.with_suffix(".csv")), abs=1e-5)


@pytest.mark.parametrize("shape", ["records", "retrieval"])
@pytest.mark.parametrize("stored", TABLES, ids=lambda path: path.name)
def test_a_stored_work_folder_of_tables_blends_without_training(stored, shape, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, "copy"))
    work, settings = Path(f"{shape}-work"), json.loads(Path(f"{shape}-settings.json").read_text())
    before = json.loads((work / "scores.json").read_text())
    models = sorted((work / "models").iterdir())

    scores = Run(**settings, work=work, jobs=1).blend("new.csv").scores
    assert scores["blend"]["cv"] == pytest.approx(before["blend"]["cv"])
    assert Path("new.csv").read_bytes() == Path(f"{shape}-submission.csv").read_bytes()
    assert sorted((work / "models").iterdir()) == models


@pytest.mark.parametrize("stored", TABLES, ids=lambda path: path.name)
def test_a_saved_index_gives_its_answers(stored):
    found = load(stored / "retrieval").index(stored / "index").search("red desk lamp", top=3)
    before = pd.read_csv(stored / "index.csv")
    assert found["id"].tolist() == before["id"].tolist()
    assert found["score"].to_numpy() == pytest.approx(before["score"].to_numpy(), abs=1e-5)


@pytest.mark.parametrize("stored", TABLES, ids=lambda path: path.name)
def test_a_pickled_estimator_gives_its_scores_also_when_pickled_again(stored):
    model = pickle.loads((stored / "estimator.pickle").read_bytes())
    rows = pd.read_csv(stored / "estimator.csv")
    for copy in (model, pickle.loads(pickle.dumps(model))):
        chances = copy.predict_proba(rows[["a", "b"]])[:, 1]
        assert chances == pytest.approx(rows["chance"].to_numpy(), abs=1e-5)
