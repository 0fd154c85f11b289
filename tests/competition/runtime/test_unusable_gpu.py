"""A card that PyTorch lists but has no kernels for, one in exclusive mode, and a card's memory."""

from unittest.mock import MagicMock

import pytest
import torch

from pairstack.api import UserError
from pairstack.competition.runtime import devices
from pairstack.stacking.execution import cluster
from pairstack.stacking.execution.hardware import Hardware, find_gpus
from pairstack.stacking.execution.pool import InProcessPool
from pairstack.stacking.execution.workers import WorkerPool
from tests.stacking.execution.runs import run

pytestmark = pytest.mark.usefixtures("own_members")


@pytest.fixture
def old_card(monkeypatch):
    ones = torch.ones

    def only_on_the_cpu(*shape, device="cpu", **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, pass ...")
        return ones(*shape, device=device, **options)

    def forget():
        devices._fault.cache_clear()
        devices._warn_once.cache_clear()

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", only_on_the_cpu)
    monkeypatch.setattr(devices, "holds_a_card", lambda: True)
    forget()
    yield
    forget()


def test_auto_falls_back_to_the_cpu_and_says_why_once(old_card, caplog):
    assert devices.choose_device("auto").type == "cpu"
    assert find_gpus("auto") == []
    assert caplog.text.count("no kernel image is available") == 1


def test_asking_for_the_card_is_refused_before_training(old_card, here):
    with pytest.raises(UserError, match=r"no kernel image is available\..*--device cpu"):
        run(["linear", "cnn-char"], device="cuda").oof()
    assert not list(here.glob("w/models/*"))


@pytest.mark.parametrize("uses_gpu", [True, False])
def test_a_gpu_job_gets_a_process_that_ends_with_it(monkeypatch, uses_gpu):
    ray, plain, single_use = MagicMock(), MagicMock(), MagicMock()
    ray.nodes.return_value = [{"Alive": True, "Resources": {"CPU": 2, "GPU": 1}}]
    ray.remote = lambda *task, **options: (
        (lambda task: single_use) if options == {"max_calls": 1} else plain
    )
    monkeypatch.setattr(cluster.RayPool, "_watch", lambda self: None)
    monkeypatch.setattr(cluster, "pack", lambda job: None)
    handle = MagicMock(**{"job.spec.traits.uses_gpu": uses_gpu})
    cluster.RayPool(ray, "auto", None, gpu_jobs=1, cpu_jobs=1).start(handle)
    assert single_use.options.called == uses_gpu
    assert (single_use if uses_gpu else plain).options.call_args.kwargs["num_gpus"] == uses_gpu


def test_planning_opens_no_card(old_card, monkeypatch):
    """In this process the probe would fail."""
    monkeypatch.setattr(devices, "holds_a_card", lambda: False)
    monkeypatch.setattr(devices, "fault_in_a_new_process", lambda name: None)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert find_gpus("auto") == ["0"]


def test_a_new_process_tells_why_it_cannot_use_a_device():
    assert devices.fault_in_a_new_process("cpu") is None
    assert "meta" in devices.fault_in_a_new_process("meta")


@pytest.mark.parametrize(("fault", "pool"), [(None, WorkerPool), ("it is busy", InProcessPool)])
def test_jobs_stay_in_the_process_that_holds_an_exclusive_card(fault, pool, monkeypatch, tmp_path):
    monkeypatch.setattr("pairstack.stacking.execution.hardware.find_gpus", lambda device: ["0"])
    monkeypatch.setattr(devices, "holds_a_card", lambda: True)
    monkeypatch.setattr(devices, "fault_in_a_new_process", lambda name: fault)
    with Hardware().for_jobs([MagicMock(folds=3)], tmp_path, stoppable=True) as chosen:
        assert type(chosen) is pool


def test_a_model_that_does_not_fit_is_taken_off_the_card():
    model = MagicMock(**{"to.side_effect": torch.OutOfMemoryError("CUDA")})
    with pytest.raises(UserError, match=r"does not fit.*--device cpu"):
        devices.move(model, torch.device("cuda"))
    assert model.cpu.called
