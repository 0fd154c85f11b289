"""OMP_NUM_THREADS and --threads bound the cores of a run."""

import json
import os
from pathlib import Path

import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info

from pairstack.competition.runtime import cores
from pairstack.stacking.execution import hardware
from pairstack.stacking.execution.hardware import Hardware, assign_workers
from tests.stacking.execution.runs import LINE, diary, run

pytestmark = pytest.mark.usefixtures("own_members")


@pytest.mark.parametrize(
    ("variable", "jobs", "threads", "workers", "each"),
    [
        ("", None, None, 8, 1),
        ("", 2, None, 2, 4),
        ("1", None, None, 1, 1),
        ("4", 2, None, 2, 2),
        ("1", 3, None, 3, 1),
        ("1", 2, 6, 2, 3),
        ("", 5, 2, 2, 1),
    ],
)
def test_workers_and_their_threads(monkeypatch, variable, jobs, threads, workers, each):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    for module in (cores, hardware):
        monkeypatch.setattr(module, "available_cores", lambda: 8)
    allowed = Hardware(jobs, most_threads=threads)
    assert assign_workers(allowed.cores, [], allowed.most_jobs, gpu_jobs=0, cpu_jobs=20) == (
        [None] * workers,
        each,
    )


def test_this_process_is_capped_for_a_while(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    before = dict(os.environ), pa.cpu_count()
    with cores.limited_to(1):
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}
        assert (pa.cpu_count(), os.environ["OMP_NUM_THREADS"]) == (1, "1")
    assert (dict(os.environ), pa.cpu_count()) == before


def test_one_thread_means_no_workers(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    run(["stunt"], {"diary": "diary"}, jobs=None).oof()
    assert {(process, seen["threads"]) for _, process, seen in diary()} == {(os.getpid(), 1)}


def test_threads_are_not_remembered_and_train_nothing_again(pairstack):
    pairstack(f"oof {LINE} --members linear --threads 1")
    assert "threads" not in json.loads(Path("w/run.json").read_text())["changes"]
    assert "3 done" in pairstack("status --threads 2")
    assert "threads" in pairstack("oof --threads 0", 2)
