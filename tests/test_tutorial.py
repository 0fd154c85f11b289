"""The tutorial's commands run, and give what it says."""

import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from pairstack.cli.main import main
from tests.real_data import ROOT

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


def without_figures(text):
    """Scores differ a little between CPUs, and with them the signs and the padding."""
    return " ".join(re.sub(r"[+-]?\d+(\.\d+)?", "0", text).split())


def set_up(script, clone):
    """Runs the first block in a stand-in for the clone, and returns the folder it ends in."""
    (clone / ".venv/bin").mkdir(parents=True)
    (clone / ".venv/bin/activate").touch()
    (clone / "competition").symlink_to(ROOT / "competition")
    return subprocess.check_output(["bash", "-ec", f"{script}pwd"], cwd=clone, text=True).strip()


def test_from_files_to_a_submission_to_a_bundle(tmp_path, monkeypatch, capsys):
    first, *others = blocks("sh")
    monkeypatch.chdir(set_up(first, tmp_path / "clone"))
    # In this process, so that the libraries load once.
    for line in "".join(others).replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        assert program == "pairstack"
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert stop.value.code == 0, capsys.readouterr().err

    printed = capsys.readouterr().out
    *outputs, _search = blocks("text")  # its close scores may rank otherwise on another CPU
    for line in "".join(outputs).splitlines():
        assert without_figures(line) in without_figures(printed)
    test, submission = pd.read_csv("pairs-test.csv"), pd.read_csv("submission.csv")
    for line in printed.splitlines()[-3:]:
        _, number, text = line.split(maxsplit=2)
        assert "card" in text
        assert text == test.set_index("id")["question1"][int(number)]
    assert submission["id"].equals(test["id"])
    assert set(submission["prediction"]) == {0, 1}
    assert Path("predicted.csv").read_bytes() == Path("submission.csv").read_bytes()
    assert "Worst errors" in Path("report.html").read_text(encoding="utf-8")

    models = set(Path("work").glob("*/models/*"))
    assert len(models) == 2 * 3
    names = {}
    exec(*blocks("python"), names)
    assert set(Path("work").glob("*/models/*")) == models
    assert Path("from-python.csv").read_bytes() == Path("submission.csv").read_bytes()
    shown = float(re.search(r"^ blend +([\d.]+)", PAGE, re.MULTILINE)[1])
    assert names["result"].scores["blend"]["cv"] == pytest.approx(shown, abs=0.02)
    assert list(names["bundle"].decide(names["scores"])) == ["1"]
