"""The how-to for a competition runs, and the pages on Python and licences are complete."""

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


def test_a_competition_from_the_baseline_to_a_swapped_test_file(pairstack, llama):
    def rows(count, seed):
        made = pair_rows(count, seed)
        return made.assign(topic=made["question1"].str[0], label=0.1 + 0.8 * made["label"])

    train, test, hidden = rows(120, 0), unlabelled(rows(20, 1)), rows(90, 7)
    files = {"train": train, "test": test, "other": rows(20, 2)}
    files["oof"] = train[["id"]].assign(same=0.25 + train["label"] / 2)
    files["sample_submission"] = files["mate"] = test[["id"]].assign(same=0.5)
    for name, frame in files.items():
        frame.to_csv(f"{name}.csv", index=False)
    (settings,) = re.findall("```toml\n(.*?)```", page("competition.md"), re.DOTALL)
    settings = settings.replace("HuggingFaceTB/SmolLM2-135M-Instruct", Path(llama).as_posix())
    cheap = 'epochs = 1\n[folds]\ncount = 2\n[features]\nfamilies = ["overlap", "edit"]\n'
    Path("contest.toml").write_text(settings + cheap)
    for line in "".join(re.findall("```sh\n(.*?)```", page("competition.md"), re.S)).splitlines():
        line = line.removeprefix("pairstack ").replace("--trials 20", "--trials 2")
        pairstack(line if line.startswith("compare") else f"{line} --jobs 1")

    for folder in ("input/competition", "input/pairstack-model", "working"):
        Path("kaggle", folder).mkdir(parents=True)
    Path("model").rename("kaggle/input/pairstack-model/model")
    unlabelled(hidden).to_csv("kaggle/input/competition/test.csv", index=False)
    exec(*(code.replace("/kaggle", "kaggle") for code in examples("competition.md")), {})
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
    wanted = [*project["dependencies"], *extras["ray"], *extras["4bit"]]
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
