"""Ray probes outside addresses, so it gets a network of its own."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.real_data import ROOT
from tests.stacking.execution.test_ray import isolation

pytestmark = pytest.mark.usefixtures("own_members")


def test_a_local_cluster_listens_on_loopback_alone(here):
    command = [*isolation(), sys.executable, "-m", "tests.stacking.execution.on_local_ray"]
    with tempfile.TemporaryDirectory() as short:
        settings = {"RAY_TMPDIR": short, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, timeout=300
        )
    assert done.returncode == 0, done.stderr
    hosts = json.loads(Path("found.json").read_text())
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
