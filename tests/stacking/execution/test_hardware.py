"""How cores and GPUs are divided, and what workers share."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from pairstack.competition.runtime.files import write_arrays
from pairstack.competition.runtime.mapped import map_arrays, place_of, release
from pairstack.competition.runtime.packed import pack, take_strings, unpack
from pairstack.stacking.execution import hardware, workers
from pairstack.stacking.execution.dispatch import Scheduler
from pairstack.stacking.execution.hardware import assign_workers
from pairstack.stacking.selection.forecast import estimate_cost
from tests.stacking.execution.runs import diary, run

pytestmark = pytest.mark.usefixtures("own_members")


@pytest.mark.parametrize(
    ("cores", "gpus", "most", "nets", "others", "seats", "threads"),
    [
        (8, "", None, 5, 10, [None] * 8, 1),
        (8, "", None, 2, 0, [None] * 2, 4),
        (8, "", 1, 5, 10, [None], 8),
        (8, "01", None, 10, 0, ["0", "1"], 4),
        (4, "01", None, 10, 10, ["0", "1", None, None], 1),
        (8, "0123", None, 1, 1, ["0", None], 4),
        (8, "0123", 2, 10, 10, ["0", "1"], 4),
        (2, "0123", None, 10, 10, ["0", "1", "2", "3"], 1),
    ],
)
def test_cores_and_gpus_are_divided_among_workers(cores, gpus, most, nets, others, seats, threads):
    assert assign_workers(cores, list(gpus), most, gpu_jobs=nets, cpu_jobs=others) == (
        seats,
        threads,
    )


def test_gpus_keep_the_names_that_the_user_has_made_visible(monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("pairstack.competition.runtime.devices._fault", lambda name: None)
    monkeypatch.setattr("pairstack.competition.runtime.devices._fault", lambda *_: None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    found = [hardware.find_gpus(device) for device in ("auto", "cuda:1", "cpu")]
    assert found == [["3", "5"], [""], []]


def test_nets_get_a_process_per_pretend_gpu_and_other_jobs_the_cores_left(monkeypatch):
    monkeypatch.setattr(hardware, "find_gpus", lambda device: ["3", "5"])
    member = {"plain": {"base": "stunts.py:Stunt", "diary": "plain", "folds": 1}}
    run(
        ["plain", "stunt"], {"diary": "diary", "gpu": True}, member=member, jobs=None, threads=6
    ).oof()
    seats = {(process, seen["CUDA_VISIBLE_DEVICES"]) for _, process, seen in diary()}
    assert sorted(gpu for _, gpu in seats) == ["3", "5"]
    assert diary("plain")[0][1] not in dict(seats)
    assert {(seen["threads"], seen["blas"]) for *_, seen in diary()} == {(2, "2")}


@pytest.mark.parametrize(("gigabytes", "most", "at_once"), [(1, None, 1), (2, None, 2), (1, 3, 3)])
def test_only_jobs_that_fit_the_memory_run_at_once(gigabytes, most, at_once, monkeypatch):
    monkeypatch.setattr(hardware, "memory_limit", lambda: gigabytes * 1e9)
    run(["stunt"], {"diary": "diary"}, jobs=most, threads=3).oof()
    assert (len(diary()), len({process for _, process, _ in diary()})) == (3, at_once)


def test_a_shared_array_travels_as_its_place_while_its_file_is_there():
    pool, values = (
        workers.WorkerPool([], 1, Path("scratch")),
        np.random.rand(1000, 300).astype("f4"),
    )
    shared = pool.share(values)
    for part in (shared, shared[10:20]):
        assert len(sent := workers._dumps(part)) < 1000
        assert np.array_equal(pickle.loads(sent), part)
    assert np.array_equal(pickle.loads(workers._dumps(shared[:, 3])), values[:, 3])
    shared[0, 0] = 7
    assert pickle.loads(workers._dumps(shared))[0, 0] == values[0, 0]
    place_of(shared)[0].unlink()
    assert np.array_equal(pickle.loads(workers._dumps(shared))[1:], values[1:])


def test_stored_arrays_can_be_mapped_and_have_the_usual_permissions():
    arrays = {"a": np.arange(3, dtype="u1"), "b": np.ones((2, 3), "i8"), "c": np.zeros(0, "i4")}
    write_arrays(Path("file"), arrays)
    Path("plain").touch()
    assert Path("file").stat().st_mode == Path("plain").stat().st_mode
    mapped = map_arrays(Path("file"))["b"]
    release(mapped)
    twice_sent = pickle.loads(workers._dumps(pickle.loads(workers._dumps(mapped))[1:]))
    assert place_of(twice_sent)[1] == place_of(mapped)[1] + mapped[0].nbytes
    for read in (load_file("file"), map_arrays(Path("file"))):
        assert all(np.array_equal(read[n], a) and read[n].flags.aligned for n, a in arrays.items())


@given(st.lists(st.text(st.characters())))
def test_packed_strings_behave_like_a_list(strings):
    packed, order = unpack(*pack(strings)), np.arange(len(strings))[::-2]
    assert list(packed) == strings
    assert packed[1:] == strings[1:]
    assert [packed[at] for at in order] == list(take_strings(packed, order)) == strings[::-2]


def test_the_longest_jobs_start_first():
    started = run(["linear", "qcn", "lightgbm", "cross-encoder"], device="cpu")
    jobs = [
        SimpleNamespace(name=name, cost=estimate_cost(started.pipeline.competition, spec))
        for name, spec in started.pipeline.specs.items()
    ]
    ranked = [job.name for job in Scheduler().ranked(jobs, [])]
    assert ranked == ["cross-encoder", "qcn", "lightgbm", "linear"]
