"""Members that fail, workers that die, a full disk, damage, and a second command."""

import json
import os
import resource
import signal
from pathlib import Path

import pytest

from pairstack.api import MemberError, UserError
from pairstack.cli.main import main
from pairstack.competition.work.lock import holder
from pairstack.stacking.ensemble.studies import search
from tests.stacking.execution.runs import LINE, command, diary, is_gone, run, states, until

pytestmark = pytest.mark.usefixtures("own_members")

WAITING = f"blend {LINE} --members stunt --jobs 2 --set member.stunt.diary=diary"
WAITING += " --set member.stunt.gate=gate"


@pytest.mark.parametrize(("fault", "cause"), [("nan", "NaN"), ("memory", "ran out of memory")])
def test_the_blend_is_made_without_a_failed_member_and_says_so(fault, cause):
    with pytest.raises(MemberError, match=f"stunt: .*{cause}") as failure:
        run(["stunt", "linear"], {"fault": fault, "diary": "diary"}).blend()
    result = failure.value.result
    assert len(diary()) == 1
    assert cause in json.loads(Path("w/scores.json").read_text())["failed"]["stunt"]
    about = json.loads(result.submission.with_suffix(".json").read_text())
    assert "The blend lacks stunt, which failed" in about["scores"]["notes"][-1]
    assert result.submission == run(work="other").blend().submission


def test_the_command_prints_the_rest_and_exits_with_1(pairstack, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(f"run {LINE} --members linear,stunt --jobs 1 --set member.stunt.fault=memory".split())
    printed = capsys.readouterr()
    assert "The blend lacks stunt" in printed.out
    assert Path(printed.out.split()[-1]).is_file()
    assert "A member failed. stunt: " in printed.err
    assert "A member failed" in pairstack("blend --members stunt --jobs 1", 1)


def test_a_dead_workers_job_is_tried_again(caplog):
    result = run(["stunt"], {"fault": "die once", "diary": "diary"}, jobs=2).blend()
    assert [fold for fold, *_ in diary()] == [0, 0, 1, 2]
    assert "signal 9" in caplog.text
    assert result.submission == run(["stunt"], work="other").blend().submission


def test_a_worker_keeps_nothing_of_its_last_job():
    run(["stunt"], {"fault": "litter", "diary": "diary"}, jobs=2).oof()
    assert len({process for _, process, _ in diary()}) < len(diary())


def test_a_member_that_always_kills_its_worker_costs_no_other_member():
    member = {"sound": {"base": "stunts.py:Stunt"}}
    with pytest.raises(MemberError, match=r"stunt: its worker .* 3 times") as failure:
        run(["stunt", "sound"], {"fault": "die", "folds": 1}, member=member, jobs=2).blend()
    assert list(failure.value.result.scores["members"]) == ["sound"]


def test_a_full_disk_in_a_job_stops_the_run_and_blames_no_member():
    with pytest.raises(OSError, match="No space"):
        run(["stunt"], {"fault": "full disk", "diary": "diary"}).blend()
    run(["stunt"], {"fault": "full disk", "diary": "diary"}).blend()
    assert [fold for fold, *_ in diary()] == [0, 1, 1, 2]


def test_writes_that_fail_at_any_size_lose_nothing(pairstack):
    """A limit on a file's size makes the system refuse writes as a full disk does."""
    line = f"blend {LINE} --members linear --jobs 1"
    expected = pairstack(f"{line} --work other").split()[-1]
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    refused = 0
    for size in (0, 400, 2_000, 8_000, 30_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
        try:
            refused += "The disk is full" in pairstack(line, 1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert refused == 5
    assert pairstack(line).split()[-1] == expected
    assert not list(Path("w").rglob(".*"))


@pytest.mark.parametrize("harm", ["cut", "flip"])
def test_damage_to_every_file_is_mended(harm):
    settings = {"features": {"families": ["overlap", "tfidf"]}}
    first = run(**settings).blend().submission
    files = [path for path in Path("w").rglob("*") if path.is_file() and path.stat().st_size]
    for path in files:
        if path.name in ("preset.json", "uses.json"):  # only the user can tell what these held
            continue
        content = bytearray(path.read_bytes())
        if harm == "cut":
            path.write_bytes(content[: len(content) // 2])
        elif path.name != "manifest.json":
            content[-2] ^= 0x55
            path.write_bytes(content)
    assert run(**settings).blend().submission == first
    assert run(**settings).clean() == {}


def test_a_damaged_model_is_trained_again_but_a_deleted_one_is_not():
    run().blend()
    first, second, _ = sorted(Path("w/models").iterdir())
    content = (first / "linear.safetensors").read_bytes()
    (first / "linear.safetensors").write_bytes(content[:-1])
    second.rename("deleted")
    assert states(run())["linear"] == ["stale", "done", "done"]
    run().blend()
    assert (first / "linear.safetensors").read_bytes() == content
    assert not second.exists()


@pytest.mark.parametrize("harm", [lambda b: b[:-3], lambda b: b[:-3] + b"abc"])
def test_a_damaged_checkpoint_is_not_used(harm, caplog):
    import torch

    from pairstack.nets.training.weights import read_checkpoint, write_checkpoint

    path = Path("checkpoint")
    write_checkpoint(path, {"a": torch.ones(3, 2).T.contiguous(), "b": torch.tensor(2.0)})
    assert read_checkpoint(path)["b"] == 2
    path.write_bytes(harm(path.read_bytes()))
    assert read_checkpoint(path) is None
    assert "starts anew" in caplog.text


def test_a_study_that_was_killed_while_writing_goes_on_as_if_it_was_not():
    def study(name, trials):
        def space(trial):
            return {"x": trial.suggest_float("x", 0, 1)}

        return search(Path(name), space, lambda options: [options.get("x", 0)], trials=trials)

    study("cut", 4)
    Path("cut").write_bytes(Path("cut").read_bytes()[:-20])
    Path("cut.lock").symlink_to("cut")
    assert study("cut", 8) == study("whole", 8)


def test_a_damaged_result_of_tuning_comes_back_from_the_journal():
    settings = {"metric": "logloss", "member": {"linear": {"feature_scale": 0.0}}}
    run(**settings).tune(trials=4)
    (best,) = Path("w/studies").glob("*.json")
    content = best.read_text()
    best.write_text(content[:10])
    run(**settings).oof()
    assert best.read_text() == content


def test_a_second_command_is_told_who_holds_the_folder_until_the_holder_is_killed(pairstack):
    with command(WAITING) as first:
        until(lambda: len(diary()) == 2)
        before = Path("w/run.json").read_text()
        for line in ("oof --work w --seed 1", "clean --work w"):
            assert f"in use by process {first.pid} on" in pairstack(line, 2)
        assert Path("w/run.json").read_text() == before
        with pytest.raises(UserError, match="in use by"):
            run().features()
        until(lambda: "2 running, 1 missing" in pairstack("status --work w"))
        first.kill()
        first.wait()
        until(lambda: all(is_gone(worker) for _, worker, _ in diary()))
    assert holder(Path("w")) is None
    assert "3 missing" in pairstack("status --work w")
    Path("gate").touch()
    pairstack("blend --work w --jobs 1")
    assert not list(Path("w").rglob(".*"))


def test_ctrl_c_ends_the_workers_and_prints_no_traceback():
    with command(WAITING) as process:
        until(lambda: len(diary()) == 2)
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert errors.endswith("the same command goes on from there.\n")
    assert "Traceback" not in errors
    assert all(is_gone(worker) for _, worker, _ in diary())
    assert not list(Path("w").rglob(".*"))
