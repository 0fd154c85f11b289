import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.real_data import ROOT, real

pytestmark = pytest.mark.usefixtures("here")

DATA = "--train train.csv --valid valid.csv --test test.csv"
CHEAP = """--members linear --method mean --jobs 1 --set features.families=["overlap"]"""


def test_the_stages_go_on_with_one_run_and_the_launcher_ends_it(pairstack):
    assert "300 training rows" in pairstack(f"features {DATA} {CHEAP} --work w --metric f1")
    assert "linear" in pairstack("oof --jobs 1")
    models = list(Path("w/models").iterdir())
    launcher = [sys.executable, ROOT / "stacking" / "blend.py", "--out", "final.csv"]
    done = subprocess.run(launcher, capture_output=True, text=True, check=True)
    assert "Going on with the run in w." in done.stderr
    assert done.stdout.endswith("Submission: final.csv\n")
    assert list(Path("w/models").iterdir()) == models

    submission = pd.read_csv("final.csv", dtype=str)
    assert submission["id"].tolist() == pd.read_csv("test.csv")["id"].tolist()
    assert set(submission["prediction"]) == {"0", "1"}
    assert len(pd.read_csv("final.scores.csv")) == 40
    about = json.loads(Path("final.json").read_text())
    assert about["weights"] == {"linear": 1}
    assert about["settings"]["data"]["train"] == ["train.csv"]
    assert set(about["data"]) == {"train", "valid", "test"}


@pytest.mark.parametrize("name", ["demo", "demo-forum"])
def test_the_demos_run_with_a_net(pairstack, name):
    net = "--set member.bilstm-char.epochs=0.2 --set member.bilstm-char.folds=1"
    printed = pairstack(f"run {name} {CHEAP} --members linear,bilstm-char --folds 3 {net}")
    assert Path(printed.split()[-1]).parent == Path("submissions")
    assert (
        json.loads(Path("work", name, "scores.json").read_text())["members"]["linear"]["valid"]
        > 0.6
    )


def test_submissions_are_never_replaced_silently_and_history_lists_them(pairstack):
    first = Path(pairstack(f"run {DATA} {CHEAP} --metric auc").split()[-1])
    assert Path(pairstack("blend").split()[-1]) == first
    first.write_text("edited")
    assert Path(pairstack("blend").split()[-1]) != first
    assert first.read_text() == "edited"
    pairstack("blend --seed 1 --jobs 1")
    assert "0.8125" in pairstack("history --leaderboard 1=0.8125")
    entries = json.loads(pairstack("history --json"))["submissions"]
    assert [entry["leaderboard"] for entry in entries] == [0.8125, None]
    assert "no submission '7'" in pairstack("history --leaderboard 7=0.5", 2)


def test_check_explains_and_writes_nothing(pairstack, here):
    before = set(here.iterdir())
    found = json.loads(pairstack(f"check {DATA} --json"))
    assert (found["task"], found["folds"]["scheme"]) == ("binary", "stratified")
    assert found["rows"] == {"train": 300, "valid": 80, "test": 40}
    assert sum(found["labels"].values()) == 300
    assert "GUESS" in found["warnings"][0]
    shown = [json.loads(line) for line in pairstack(f"check {DATA} --show 3").splitlines()]
    assert [row["left"] for row in shown] == pd.read_csv("train.csv")["question1"][:3].tolist()
    assert set(here.iterdir()) == before


def test_init_writes_settings_that_mean_the_same(pairstack):
    flags = f"{DATA} --metric f1 --folds 4 --members linear,forest --set member.forest.trees=7"
    pairstack(f"init {flags} -o conf/mine.toml")
    from_flags, from_file = (
        json.loads(pairstack(f"check {c} --json")) for c in (flags, "conf/mine.toml")
    )
    assert from_file | {"name": ""} == from_flags | {"name": ""}
    assert "exists already" in pairstack(f"init {DATA} -o conf/mine.toml", 2)


def test_tune_leaves_the_runs_members_as_they_are(pairstack):
    pairstack(f"features {DATA} {CHEAP} --members linear,forest --work w")
    assert "linear: " in pairstack("tune --members linear --trials 2")
    assert json.loads(pairstack("check --json"))["members"] == ["linear", "forest"]


def test_score_prints_the_official_figures(pairstack):
    gold = real("semeval2017/SemEval2016-Task3-CQA-QL-test-subtaskA.xml")
    scores = json.loads(
        pairstack(f"score {gold} {real('semeval2016-runs/Kelp.primary.txt')} --json")
    )
    assert round(scores["semeval-map"], 4) == 0.7919


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--train missing.csv", "missing.csv"),
        (f"{DATA} --label lable", "Did you mean 'label'"),
        (f"{DATA} --members linear,lightgmb", "Did you mean 'lightgbm'"),
        (f"{DATA} --set member.lightgbm.leafs=3", "Did you mean 'leaves'"),
        (f"{DATA} --set member.lightgbm.leaves=1", "leaves = 1"),
        (f"{DATA} --set member.forest.tres=1", "Did you mean 'trees'"),
        (f"{DATA} --set member.mine.trees=1", "needs a `base`"),
        (f"{DATA} --set work=3", "Unknown setting 'work'"),
        (f"{DATA} --set seed", "KEY=VALUE"),
        (f"{DATA} --preset fast", "Unknown preset"),
        (f"{DATA} --metric map", "--group"),
        (f"{DATA} --method best", "Unknown blend method"),
        (f"{DATA} --stackers stack-ranker", "group column"),
        (f"{DATA} --with-features overlaps", "Did you mean 'overlap'"),
        (f"{DATA} --dictionary none.txt", "none.txt"),
        (f"{DATA} --device tpu", "Unknown device"),
        (f"{DATA} --folds 400", "fewer training rows"),
        (f"{DATA} --out test.csv", "would overwrite the input"),
        (f"{DATA} --out .", "is a folder"),
        (f"{DATA} --work train.csv", "is a file"),
        ("--train train.csv --train-on-valid", "--valid"),
        ("bqq", "Did you mean 'bq'"),
        ("bq", "--data"),
    ],
)
def test_a_mistake_is_named_before_anything_trains(pairstack, flags, message):
    assert message in pairstack(f"run {flags}", 2)
    assert not list(Path().glob("work/*/*/"))
