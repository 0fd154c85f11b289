"""What differs on macOS and Windows, imitated."""

import ctypes
from pathlib import Path
from types import SimpleNamespace

import lightgbm

from pairstack.competition.runtime import files
from pairstack.stacking.models import boosting


def test_lightgbm_starts_no_threads_beside_another_openmp(monkeypatch):
    monkeypatch.setattr(boosting, "has_clashing_openmp", lambda: True)
    most = ctypes.c_int()
    boosting._library().basic._LIB.LGBM_GetMaxThreads(ctypes.byref(most))
    lightgbm.basic._LIB.LGBM_SetMaxThreads(-1)
    assert most.value == 1


def test_a_file_that_is_briefly_open_is_still_replaced(monkeypatch, tmp_path):
    refusals, replace = [PermissionError()] * 2, Path.replace

    def held(draft, path):
        if refusals:
            raise refusals.pop()
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    files.write_atomically(tmp_path / "out.csv", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]
