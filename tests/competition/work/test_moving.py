"""A run stays with its folders when the current folder changes, or its project is moved."""

import json
import shutil
from pathlib import Path

import pytest

from pairstack.competition.work.moving import follow
from tests.samples import pair_rows
from tests.stacking.execution.runs import run

pytestmark = pytest.mark.usefixtures("own_members")

FLAGS = """--members linear,stunt --jobs 1 --folds 2 --method mean --metric auc
    --set features.families=["overlap"] --set member.stunt.base=stunts.py:Stunt
    --corpus corpus.txt"""


def test_a_run_keeps_its_folders_after_chdir(here, monkeypatch):
    started = run()
    started.oof()
    assert started.work == Path("w")
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert started.blend().submission.parent == here / "submissions"
    assert started.work == here / "w"
    assert not list(Path().iterdir())
    assert started.blend("mine.csv").submission.resolve() == here / "sub" / "mine.csv"


@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.parametrize("how", [shutil.copytree, shutil.move])
def test_files_inside_follow_the_project_and_others_stay(
    pairstack, here, monkeypatch, how, first_release
):
    old, new = here / "project", here / "far" / "copy"
    old.mkdir()
    for name in ("train.csv", "stunts.py"):
        shutil.move(name, old)
    monkeypatch.chdir(old)
    Path("corpus.txt").write_text("some words\n")
    Path("mine.toml").write_text('[data]\ntrain = "train.csv"\n')
    pairstack(f"oof mine.toml --test ../test.csv --work {old / 'work' / 'w'} {FLAGS}")
    if first_release:
        record = json.loads(Path("work/w/run.json").read_text())
        Path("work/w/run.json").write_text(json.dumps(record | {"work": None, "project": None}))
        Path("work/last.json").write_text(json.dumps({"work": str(old / "work" / "w")}))
    models = sorted(Path("work/w/models").iterdir())
    monkeypatch.chdir(here)
    new.parent.mkdir()
    how(old, new)
    for name in ("train.csv", "stunts.py", "mine.toml", "corpus.txt") if old.exists() else ():
        (old / name).write_text("not to be read")
    monkeypatch.chdir(new)
    pairstack("blend --jobs 1")
    assert sorted(Path("work/w/models").iterdir()) == models
    assert str(old) not in Path("work/w/run.json").read_text()
    pair_rows(100).to_csv("train.csv", index=False)
    monkeypatch.chdir(here)
    rows = json.loads(pairstack("check --json --work far/copy/work/w"))["rows"]
    assert rows == {"train": 100, "test": 40}


def test_a_work_folder_that_moved_alone_says_that_it_reads_the_original(here, caplog):
    train = here / "train.csv"
    assert follow(train, here, here / "w", here / "renamed") == train
    assert not caplog.text
    assert follow(train, here, here / "w", here / "backup" / "w") == train
    assert "the original is read" in caplog.text
