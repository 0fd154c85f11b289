"""A bundle gives the submission's scores with nothing else left, and refuses what cannot ship."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Run, UserError, load
from tests.real_data import ROOT
from tests.samples import pair_rows, thread_rows, unlabelled
from tests.stacking.bundle.runs import numbers, small_run

pytestmark = pytest.mark.usefixtures("here")

DATA = "--train train.csv --valid valid.csv --test test.csv"
SMALL = '--folds 3 --jobs 1 --set features.families=["overlap"]'
NET = {"epochs": 0.3, "folds": 2, "hidden": 8, "vector_size": 8, "vectors": "random"}

OWN = """
from pathlib import Path
import numpy as np
from pairstack.api import Family, Member

Path("ran").touch()

class Length(Family):
    def transform(self, batch, state):
        return {"right": batch.texts.word.lengths[batch.right]}

class Sneaky(Family):
    def transform(self, batch, state):
        has = batch.counts("word").present
        return {"shared": has[batch.left].multiply(has[batch.right]).sum(axis=1) * len(batch)}

class Constant(Member):
    def fit(self, examples, context):
        self.value = examples.targets.mean()
    def predict(self, inputs, context):
        return np.full((len(inputs), 1), self.value, np.float32)
    def save(self, folder):
        (folder / "value.txt").write_text(str(self.value))
    def load(self, folder):
        self.value = float((folder / "value.txt").read_text())
"""


def leave_only(*kept):
    for path in Path().iterdir():
        if path.name not in kept:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize(
    ("name", "test", "method"),
    [
        ("demo", "pairs-test.csv", "stack-linear"),
        ("demo-forum", "forum-test.jsonl", "stack-ranker"),
    ],
)
def test_the_demos_are_reproduced_from_the_bundle_alone(pairstack, name, test, method):
    members = {"bilstm-char": NET, "lightgbm": {"trees": 10}, "linear": {"iterations": 10}}
    run = Run(
        name,
        members=list(members),
        member=members,
        folds={"count": 3},
        features={"without": ["wmd", "vectors", "coordinates", "pinyin"]},
        blend={"method": method, "stackers": []},
        jobs=1,
    )
    run.blend("submitted.csv")
    assert run.export("first/bundle").members == {"bilstm-char": 2, "lightgbm": 3, "linear": 3}
    Path("first/bundle").rename("moved")
    leave_only("moved", "submitted.csv", "submitted.scores.csv")
    test = ROOT / "competition" / "demo" / test
    pairstack(f"predict moved {test} -o out.csv --threads 1")
    pairstack(f"predict moved {test} -o scores.csv --scores --threads 1")
    assert pd.read_csv("out.csv").iloc[:, :1].equals(pd.read_csv("submitted.csv").iloc[:, :1])
    assert numbers("out.csv") == pytest.approx(numbers("submitted.csv"), abs=1e-5)
    expected = numbers("submitted.scores.csv" if name == "demo" else "submitted.csv")
    assert numbers("scores.csv") == pytest.approx(expected, abs=1e-5)
    load("moved", threads=3).predict_file(test, "threads.csv", scores=True)
    assert numbers("threads.csv") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "metric", "blend"),
    [
        ("multiclass", "macro-f1", {"method": "logit-mean"}),
        ("multiclass", "logloss", {"method": "stack-forest-features"}),
        ("regression", "rmse", {"method": "rank-mean"}),
        ("binary", "f1", {"method": "mean", "prior": 0.2}),
    ],
)
def test_every_task_is_reproduced_from_frames_and_pairs(kind, metric, blend):
    test = unlabelled(pair_rows(40, seed=2))
    run = small_run(
        train=pair_rows(300, kind=kind),
        test=test,
        metric=metric,
        members=["linear", "forest"],
        member={"forest": {"trees": 5}},
        blend=blend | {"stackers": []},
    )
    run.blend("submitted.csv")
    run.export("bundle")
    leave_only("bundle", "submitted.csv", "submitted.scores.csv")
    bundle, has_labels = load("bundle"), Path("submitted.scores.csv").exists()
    expected = numbers("submitted.scores.csv" if has_labels else "submitted.csv")
    pairs = list(zip(test["question1"], test["question2"], strict=True))
    assert bundle.predict(test) == pytest.approx(expected, abs=1e-5)
    assert bundle.predict(pairs) == pytest.approx(expected, abs=1e-5)
    assert bundle.predict(pairs[7:8]) == pytest.approx(expected[7:8], abs=1e-5)
    assert bundle.predict([]).shape == bundle.predict(test[:0]).shape == expected[:0].shape
    if has_labels:
        labels = pd.read_csv("submitted.csv", dtype=str)["prediction"].tolist()
        assert bundle.decide(bundle.predict(pairs)) == labels


def test_a_bundle_holds_only_what_the_blend_uses_and_no_path(here):
    Path("words.txt").write_text("bar\n")
    Path("vectors.txt").write_text("bar 1 0\nbas 0 1\n")
    run = small_run(
        members=["cnn-word", "linear"],
        member={"cnn-word": NET | {"vectors_file": "vectors.txt"}},
        text={"dictionary": "words.txt"},
        features={"families": ["overlap"], "vectors": "vectors.txt"},
        blend={"method": "single"},
    )
    assert run.export("single").members == {"linear": 3}
    small_run(
        members=["cnn-word"],
        member={"cnn-word": NET | {"vectors_file": "vectors.txt"}},
        blend={"method": "mean"},
    ).export("net")
    assert not Path("net/features").exists()
    for path in [*Path("single").rglob("*.*"), *Path("net").rglob("*.*")]:
        assert (path.suffix or path.name) in (".json", ".safetensors", ".txt", ".gitattributes")
        assert str(here).encode() not in path.read_bytes()


def test_changed_defaults_leave_a_bundle_as_it_was(monkeypatch):
    from pairstack.features.comparison import Measures
    from pairstack.features.families.overlap import Overlap
    from pairstack.stacking.models.specs import MEMBERS

    small_run().export("bundle")
    before = load("bundle").predict(pd.read_csv("test.csv"))
    monkeypatch.setitem(MEMBERS, "linear", MEMBERS["linear"].with_options(feature_scale=0.9))
    monkeypatch.setattr(Overlap, "defaults", lambda layout: Measures(word=("all",)))
    assert (load("bundle").predict(pd.read_csv("test.csv")) == before).all()


def test_deleted_models_are_trained_again():
    run = small_run(test=None)
    run.oof()
    shutil.rmtree("work/models")
    assert small_run(test=None).export("bundle").difference < 1e-5


def test_own_code_runs_only_when_its_file_is_named(pairstack):
    Path("mine.py").write_text(OWN)
    run = small_run(
        members=["linear", "flat"],
        member={"flat": {"base": "mine.py:Constant"}},
        features={"families": ["overlap"], "custom": {"length": "mine.py:Length"}},
        blend={"method": "mean"},
    )
    run.blend("submitted.csv")
    run.export("bundle")
    Path("ran").unlink()
    Path("mine.py").write_text(OWN + "# edited")
    refusal = pairstack("predict bundle test.csv -o out.csv", 2)
    assert "length (mine.py:Length), flat (mine.py:Constant)" in refusal
    assert "not the file that it was trained with" in pairstack(
        "predict bundle test.csv -o out.csv --allow mine.py", 2
    )
    assert not Path("ran").exists()
    offered = refusal.partition("then pass ")[2].partition(" (")[0]
    pairstack(f"predict bundle test.csv -o out.csv {offered}")
    assert Path("ran").exists()
    assert numbers("out.csv") == pytest.approx(numbers("submitted.csv"), abs=1e-5)


def test_a_family_that_secretly_reads_other_rows_is_caught():
    Path("mine.py").write_text(OWN)
    features = {"families": [], "custom": {"sneaky": "mine.py:Sneaky"}}
    with pytest.raises(UserError, match="read no rows outside"):
        small_run(test=unlabelled(pair_rows(300, seed=5)), features=features).export("bundle")
    assert not list(Path().glob("*bundle*")) + list(Path().glob(".*"))


def test_what_cannot_ship_is_named_with_a_way_out(pairstack):
    flags = f"{DATA} {SMALL} --method mean --metric auc"
    pairstack(f"predictions {flags} --members linear -o theirs")
    oof, test = (next(Path("theirs").glob(f"*{split}*")) for split in ("oof", "test"))
    pairstack(f"oof {flags} --members linear,mate --import mate={oof},{test} --with-features graph")
    assert "the imported mate cannot" in pairstack("export -o bundle --distill", 2)
    refusal = pairstack("export -o bundle --members linear", 2)
    assert "graph needs the whole test set" in refusal
    assert "add --without-features graph:" in refusal
    assert "linear (3)" in pairstack("export -o bundle --members linear --without-features graph")
    assert json.loads(pairstack("check --json"))["members"] == ["linear", "mate"]


def test_only_an_earlier_bundle_is_replaced():
    run = small_run()
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("keep")
    for taken in ("notes", ".", "train.csv", "train.csv/bundle"):
        with pytest.raises(UserError, match=r"no part of a bundle|is a file"):
            run.export(taken)
    assert not Path("work/models").exists()
    Path("bundle").mkdir()
    run.export("bundle")
    small_run(members=["forest"], member={"forest": {"trees": 2}}).export("bundle")
    assert "forest" in repr(load("bundle"))
    assert len(list(Path("bundle/members").iterdir())) == 1
    Path("bundle/README.md").write_text("keep")
    load("bundle")
    with pytest.raises(UserError, match=r"README\.md"):
        run.export("bundle")
    assert Path("bundle/README.md").read_text() == Path("notes/mine.txt").read_text() == "keep"


def test_bare_pairs_are_grouped_by_their_question(caplog):
    test = unlabelled(thread_rows(6, seed=1))
    run = small_run(
        train=thread_rows(60).assign(author="someone"),
        test=test.assign(author=""),
        metric="map",
        features={"families": ["overlap", "thread"]},
        blend={"method": "mean"},
    )
    run.blend("submitted.csv")
    run.export("bundle")
    bundle, pairs = load("bundle"), test[["question", "answer"]].to_numpy()
    assert bundle.predict(pairs) == pytest.approx(numbers("submitted.csv"), abs=1e-5)
    assert "also learnt from author" in caplog.text
    with pytest.raises(UserError, match="learnt from: author"):
        bundle.predict(test)
    with pytest.raises(UserError, match="one item is 'a'"):
        bundle.predict(("a", "b"))
    assert np.isfinite(bundle.predict([("", None), ("\ud800", "你好" * 3000)])).all()
