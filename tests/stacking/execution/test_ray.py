"""A real cluster of two nodes. Ray probes outside addresses, so it gets a network of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from pairstack.api import UserError
from pairstack.stacking.execution import hardware
from tests.real_data import ROOT
from tests.samples import pair_rows, unlabelled
from tests.stacking.execution.runs import run

pytestmark = pytest.mark.usefixtures("own_members")

ALONE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def isolation():
    if find_spec("ray") and shutil.which("unshare"):
        for command in (ALONE, [*ALONE, "--map-root-user"]):
            if not subprocess.run([*command, "true"], capture_output=True).returncode:
                return command
    pytest.skip("needs Ray, and the right to make a network namespace")


def test_two_nodes_of_which_one_is_killed_give_the_local_result(here, monkeypatch):
    command = [*isolation(), sys.executable, "-m", "tests.stacking.execution.on_ray"]
    with tempfile.TemporaryDirectory() as short:  # the paths of Ray's sockets have a length limit
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": short, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, timeout=500
        )
    assert done.returncode == 0, done.stderr
    found = json.loads(Path("found.json").read_text())

    assert "could never start" in found["refusal"]
    assert [(fit["NODE"], fit["CUDA_VISIBLE_DEVICES"]) for fit in found["gpu"]] == [
        ("second", "0")
    ] * 3
    assert "stunt: it ran out of memory" in found["failure"]
    assert sorted(fit["NODE"] for fit in found["fits"]) == ["head"] * 3 + ["second"]
    assert not any(str(here) in path for fit in found["fits"] for path in fit["paths"])

    monkeypatch.setattr(hardware, "available_cores", lambda: 1)
    both = ["stunt", "linear"]
    assert found["submission"] == run(both, work="local").blend().submission.read_text()
    other = run(both, work="local", test=unlabelled(pair_rows(30, seed=7)))
    assert found["other test"] == other.blend().submission.read_text()
    count, best, default = found["trials"]
    assert count == 4
    assert best <= default == run(metric="logloss").tune(trials=1)["linear"].default_score


def test_without_ray_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UserError, match=r"pairstack\[ray\]"):
        run(ray="local").oof()
