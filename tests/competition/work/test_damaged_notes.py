"""A small file of a work folder that is damaged never passes for an absent or an old one."""

import shutil
from pathlib import Path

import pytest

from pairstack.api import Run, UserError
from pairstack.competition.work.folder import WorkFolder
from pairstack.stacking.selection.time_limit import TimeLimit
from tests.real_data import ROOT
from tests.samples import CHEAP

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("number", [1, 2])
def test_a_folder_keeps_its_format_when_its_marker_is_damaged(number, caplog):
    root = shutil.copytree(ROOT / f"tests/fixtures/format-{number}/work", Path("w"))
    marker = (root / "work.json").read_text()
    (root / "work.json").write_text(marker[:5])
    assert WorkFolder(root).format == number
    WorkFolder(root).create()
    assert (root / "work.json").read_text() == marker
    assert "work.json is damaged" in caplog.text


def test_damaged_uses_are_not_forgotten_for_clean_to_delete():
    Run(train="train.csv", work="w", **CHEAP).features()
    Path("w/uses.json").write_text("{")
    with pytest.raises(UserError, match=r"uses\.json is damaged"):
        Run(train="train.csv", work="w", **CHEAP).features()
    assert Path("w/uses.json").read_text() == "{"


def test_a_damaged_plan_is_reported(caplog):
    Path("plan.json").write_text("{")
    assert TimeLimit(Path("plan.json"), 60, {"linear": 3}, 0).plan.folds == {"linear": 3}
    assert "plan.json is damaged" in caplog.text
