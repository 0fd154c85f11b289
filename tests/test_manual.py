"""The examples of the page on Kaggle run, and the pages on Python and licences are complete."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from pairstack import api
from pairstack.api import Run
from tests.firms import f1, firms
from tests.real_data import ROOT
from tests.samples import CHEAP, pair_rows, unlabelled
from tests.stacking.bundle.runs import small_run

pytestmark = pytest.mark.usefixtures("here")


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def examples(name):
    return re.findall("```python\n(.*?)```", page(name), re.DOTALL)


@pytest.fixture(autouse=True)
def cheap_runs(monkeypatch):
    usual = CHEAP | {"members": ["linear"], "folds": {"count": 3}, "blend": {"method": "mean"}}
    monkeypatch.setattr(api, "Run", lambda **given: Run(**usual | given))


def test_kaggle_with_a_swapped_test_file():
    data = Path("kaggle/input/competition")
    data.mkdir(parents=True)
    pd.read_csv("test.csv")[["id"]].assign(same=0.5).to_csv("sample_submission.csv", index=False)
    for name in ("train.csv", "test.csv", "sample_submission.csv"):
        Path(name).rename(data / name)
    train, predict = (code.replace("/kaggle", "kaggle") for code in examples("kaggle.md"))
    exec(train, {})
    Path("kaggle/working").rename("kaggle/input/pairstack-model")
    hidden = pair_rows(90, seed=7)
    unlabelled(hidden).to_csv(data / "test.csv", index=False)
    exec(predict, {})
    submission = pd.read_csv("kaggle/working/submission.csv")
    assert submission["id"].equals(hidden["id"])
    assert submission["same"].corr(hidden["label"]) > 0.6


def test_every_public_name_and_dependency_is_listed():
    methods = [n for kind in (Run, api.Bundle, api.Index) for n in vars(kind) if n[0] != "_"]
    assert [
        n for n in (*api.__all__, *methods) if not re.search(rf"`{n}\b", page("python.md"))
    ] == []
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["ray"]]
    listed = re.findall(r"[\w-]+", page("licences.md"))
    assert [name for line in wanted if (name := re.match(r"[\w-]+", line)[0]) not in listed] == []


def test_predicting_imports_no_copyleft_library():
    small_run(features={"families": ["edit", "vectors"]}).export("bundle")
    code = "import sys, pairstack.api as p; p.load('bundle').predict(['a b'.split()])"
    command = [sys.executable, "-c", f"{code}; print(*sys.modules)"]
    loaded = subprocess.check_output(command, text=True).split()
    assert not {"gensim", "Levenshtein", "torch"} & set(loaded)


def test_asking_about_a_table():
    table, truth = firms(12)
    table.to_csv("people.csv", index=False)
    firm = dict(zip(table["id"], truth, strict=True))

    def my_answers(pairs):
        return pairs["left_id"].map(firm) == pairs["right_id"].map(firm)

    exec(examples("entities.md")[0], {"my_answers": my_answers})
    assert f1(pd.read_csv("out.csv"), truth) > 0.9
