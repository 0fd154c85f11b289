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

ALONE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def isolation():
    if find_spec("ray") and shutil.which("unshare"):
        for command in (ALONE, [*ALONE, "--map-root-user"]):
            if not subprocess.run([*command, "true"], capture_output=True).returncode:
                return command
    pytest.skip("needs Ray, and the right to make a network namespace")


@pytest.fixture(scope="module")
def found(tmp_path_factory, bert, scorer):
    """What happened on the one cluster that all checks share."""
    command = [*isolation(), sys.executable, "-m", "tests.stacking.execution.on_ray"]
    home = tmp_path_factory.mktemp("cluster")
    pair_rows(300).to_csv(home / "train.csv", index=False)
    unlabelled(pair_rows(40, seed=2)).to_csv(home / "test.csv", index=False)
    for name in ("stunts.py", "diskless.py"):
        shutil.copy(Path(__file__).with_name(name), home)
    (home / "bert").symlink_to(bert), (home / "scorer").symlink_to(scorer)
    with tempfile.TemporaryDirectory() as short:  # the paths of Ray's sockets have a length limit
        settings = os.environ | {"RAY_TMPDIR": short, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            command, cwd=home, env=settings, capture_output=True, text=True, timeout=500
        )
    assert done.returncode == 0, done.stderr
    return json.loads((home / "found.json").read_text()) | {"home": str(home), "log": done.stderr}


def test_two_nodes_give_the_local_results_although_workers_die(found, own_members, monkeypatch):
    """One test, since pytest-xdist would give each of several a cluster of its own."""
    for check in (_listening, _frozen_models_and_candidates, _parts, _placing):
        check(found)
    _members(found, monkeypatch)


def _listening(found):
    assert {host.removeprefix("::ffff:") for host in found["hosts"]} == {"127.0.0.1"}


def _frozen_models_and_candidates(found):
    here, there = found["models"]["here"], found["models"]["there"]
    assert here == there
    assert {name.split("-")[0] for name in here} >= {"sentence", "cross", "vectors", "train"}
    assert sum(name.startswith("top") for name in here) == 2
    assert found["models"]["killed"] and "A worker of the Ray cluster is lost" in found["log"]


def _parts(found):
    parts = found["parts"]
    assert [one["square"] for one in parts["squares"]] == [number**2 for number in range(30)]
    assert {one["node"] for one in parts["squares"]} == {"head", "second"}
    assert {one["arrivals"] for one in parts["squares"]} == {1}
    assert max(parts["ahead"]) == 4
    assert parts["fault"] == "-1 is negative"
    assert {(one["node"], one["gpu"]) for one in parts["on gpus"]} == {("second", "0")}


def _placing(found):
    assert "could never start" in found["refusal"]
    assert [(fit["NODE"], fit["CUDA_VISIBLE_DEVICES"]) for fit in found["gpu"]] == [("second", "0")]
    assert "stunt: it ran out of memory" in found["failure"]
    assert sorted(fit["NODE"] for fit in found["fits"]) == ["head"] * 3 + ["second"]
    assert not any(found["home"] in path for fit in found["fits"] for path in fit["paths"])


def _members(found, monkeypatch):
    monkeypatch.setattr(hardware, "available_cores", lambda: 1)
    both = ["stunt", "linear"]
    assert found["submission"] == run(both, work="local").blend().submission.read_text()
    other = run(both, work="local", test=unlabelled(pair_rows(30, seed=7)))
    assert found["other test"] == other.blend().submission.read_text()
    count, best, default = found["trials"]
    assert count == 4
    assert best <= default == run(metric="logloss").tune(trials=1)["linear"].default_score


def test_without_ray_the_extra_is_named(own_members, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UserError, match=r"pairstack\[ray\]"):
        run(ray="local").oof()
