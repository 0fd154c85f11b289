"""A node refuses a job from other code, even of the same version."""

import shutil
from unittest.mock import MagicMock

from pairstack.stacking.execution import remote
from tests.real_data import ROOT


def test_a_node_with_one_other_line_runs_nothing(tmp_path):
    for folder in ("competition", "features", "nets", "stacking"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.pyc"))
    version_at, source = remote.code_version.__wrapped__, tmp_path / "nets/layers/lstm.py"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert version_at(tmp_path) == remote.pack(MagicMock(is_trial=True)).version

    source.write_bytes(source.read_bytes() + b"CHANGED = True\n")
    job = MagicMock()
    result = remote.run_remotely(remote.RemoteJob(job, version_at(tmp_path), {}), 1, print)
    assert "a node has other code" in result.failure
    assert not job.mock_calls
