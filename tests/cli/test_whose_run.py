"""A work folder says which run it holds, and no other run's `clean` costs it a model."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import Run, UserError
from tests.samples import CHEAP, pair_rows
from tests.stacking.execution.runs import LINE, run, states

pytestmark = pytest.mark.usefixtures("own_members")

OTHER = f"{LINE} --train other.csv --members linear --jobs 1".replace("--train train.csv", "")


@pytest.fixture(autouse=True)
def other_rows(here):
    pair_rows(120, seed=9).to_csv("other.csv", index=False)


def models(work="w"):
    return sorted(path.parent.name for path in Path(work).glob("models/*/manifest.json"))


def as_the_first_release_left_it(record):
    """`record` is the text of a run.json, or None where only Python used the folder."""
    Path("w/run.json").unlink()
    if record:
        kept = {key: json.loads(record)[key] for key in ("competition", "data", "changes")}
        Path("w/run.json").write_text(json.dumps(kept))
    uses = json.loads(Path("w/uses.json").read_text())
    Path("w/uses.json").write_text(json.dumps({key: uses[key] for key in ("data", "presets")}))


def test_a_run_from_python_is_not_judged_by_the_last_command(pairstack):
    run().oof()
    trained = models()
    pairstack(f"features {OTHER} --work elsewhere")
    assert "Jobs: 3 done" in pairstack("status --work w")
    for flags in ("", "--seed 4", "--train other.csv", "--set member.linear.c=9", "demo"):
        assert "Nothing in w is stale" in pairstack(f"clean {flags} --work w")
    assert run(train="other.csv").clean() == {}
    pairstack("blend --work w")
    assert models() == trained


def test_a_run_on_dataframes_is_known_from_the_folder_alone(pairstack):
    pairstack(f"features {OTHER}")
    frames = {"train": pd.read_csv("train.csv"), "test": pd.read_csv("test.csv")}
    run(**frames).oof()
    first = models()
    run(**frames, member={"linear": {"c": 0.5}}).oof()
    latest = sorted(set(models()) - set(first))
    found = json.loads(pairstack("status --work w --json"))["members"]
    assert found == run(**frames, member={"linear": {"c": 0.5}}).status()["members"]
    assert "Removed 9 stale" in pairstack("clean --work w")
    for command in ("oof", "blend", "check", "export -o model"):
        assert "made from DataFrames" in pairstack(f"{command} --work w", 2)
    assert "no submission yet" in pairstack("history --work w")
    assert models() == latest


def test_files_that_are_edited_or_gone_cost_no_model(pairstack):
    run().oof()
    Path("other.csv").replace("train.csv")
    assert "3 stale" in pairstack("status --work w")
    assert "Nothing in w is stale" in pairstack("clean --work w")
    Path("train.csv").unlink()
    assert "3 done" in pairstack("status --work w")
    assert "Nothing in w is stale" in pairstack("clean --work w")
    assert len(models()) == 3


def test_two_data_sets_with_one_default_folder_keep_their_models(caplog):
    for folder, name in (("a", "train.csv"), ("b", "other.csv")):
        Path(folder).mkdir()
        Path(name).replace(Path(folder, "pairs.csv"))
    first, second = (run(train=f"{folder}/pairs.csv", work=None) for folder in "ab")
    first.oof()
    second.oof()
    assert "holds a run on other training data" in caplog.text
    assert second.clean() == {}
    assert states(first) == states(second) == {"linear": ["done"] * 3}


def test_an_old_folder_that_does_not_say_loses_nothing(pairstack):
    pairstack(f"features {OTHER} --work elsewhere")
    run(seed=1).oof()
    run().oof()
    as_the_first_release_left_it(None)
    assert "does not say which run" in pairstack("clean --work w")
    assert run().clean() == {}
    assert "3 done" in pairstack("status --work w")
    assert "does not say of which run" in pairstack("oof --work w", 2)
    assert len(models()) == 6
    run().oof()
    assert "Removed" in pairstack("clean --work w")
    assert len(models()) == 3


@pytest.mark.parametrize("flags", [OTHER, f"{LINE} --members linear --jobs 1 --seed 5"])
def test_an_old_folder_whose_record_python_left_behind_loses_nothing(pairstack, flags):
    pairstack(f"oof {flags}")
    record = Path("w/run.json").read_text()
    run().oof()
    as_the_first_release_left_it(record)
    assert "does not say which run" in pairstack("clean --work w")
    assert "3 done" in pairstack("status --work w")
    assert len(models()) == 6
    if flags == OTHER:
        assert "Python used the folder since" in pairstack("oof --work w", 2)


def test_a_folder_that_cannot_be_written_is_refused(monkeypatch):
    with pytest.raises(UserError, match=r"train\.csv/w cannot be written"):
        run(work="train.csv/w").oof()
    run().features()
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "w")
    with pytest.raises(UserError, match="w cannot be written"):
        run().oof()
    assert models() == []


def test_data_settings_are_keywords_too():
    Path("bare.csv").write_text(Path("train.csv").read_text().replace("label", "verdict", 1))
    summary = Run(train="bare.csv", label="verdict", positive=0, **CHEAP).check()["summary"]
    assert "positive class 0" in " ".join(summary)
    with pytest.raises(UserError, match="label is given both"):
        Run(train="bare.csv", label="verdict", data={"label": "verdict"})
