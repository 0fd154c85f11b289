"""What test_ray.py runs inside a network namespace that holds only loopback."""

import fcntl
import json
import os
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import psutil

from pairstack.api import MemberError, UserError
from pairstack.competition.runtime.digest import digest_file
from pairstack.features import frozen_family
from pairstack.stacking.candidates import retrieval_source
from pairstack.stacking.execution.cluster_parts import RayParts
from pairstack.stacking.execution.nodes import connected
from tests.samples import pair_rows, unlabelled
from tests.shops import linking_run
from tests.stacking.execution.runs import diary, is_gone, run, states, until
from tests.stacking.execution.stunt_parts import Squaring, SquaringOnGpus

PRETEND_PUBLIC = "127.0.0.2"
REMOTE = {"ray": "local", "jobs": None}
QUICK_TO_MISS_A_NODE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 300,
    "health_check_timeout_ms": 30_000,
    "health_check_failure_threshold": 3,
}


def raise_loopback():
    """Only in a fresh namespace, where nothing is up yet."""
    assert [name for _, name in socket.if_nameindex() if is_up(name)] == []
    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 0x1 | 0x8 | 0x40))


def is_up(name):
    with socket.socket() as control:
        answer = fcntl.ioctl(control, 0x8913, struct.pack("16s24x", name.encode()))
    return bool(struct.unpack("16xH22x", answer)[0] & 0x1)


def add_node(cluster, name, **options):
    with patch.dict(os.environ, NODE=name):
        small = {"num_cpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
        return cluster.add_node(**small, include_dashboard=False, **options)


def caught(kind, action):
    try:
        action()
    except kind as error:
        return str(error)
    return None


def start_head(stack):
    """As `--ray local` does on a machine with a public address. Returns where it listens."""
    settings = {f"RAY_{name}": str(value) for name, value in QUICK_TO_MISS_A_NODE.items()}
    with (
        patch.dict(os.environ, settings, NODE="head"),
        patch("ray._private.services.node_ip_address_from_perspective", lambda _: PRETEND_PUBLIC),
    ):
        ray = stack.enter_context(connected("local", 1))
        ray.get(ray.remote(lambda: 1).remote())
    return [one.laddr.ip for one in psutil.net_connections() if one.status == "LISTEN"]


def stored(work, *patterns):
    paths = (path for pattern in patterns for path in Path(work).glob(pattern))
    return {path.parent.name: digest_file(path) for path in paths}


def with_models():
    """The worker is killed once the second part of the features is stored."""
    sentence = {"sentence": {"model": "bert", "late_interaction": True}}
    ranking = {
        "features": {
            "families": ["sentence", "cross"],
            "options": sentence | {"cross": {"model": "scorer"}},
        },
        "member": {"top": {"base": "diskless.py:Diskless", "folds": 1}},
    }
    searching = {
        "features": {"families": ["columns", "sentence"], "options": sentence},
        "retrieval": {"sources": ["bm25", "characters", "vectors", "map", "neighbours"]},
    }
    found, written, write = {}, [], frozen_family.write_arrays

    def write_and_kill(*arguments):
        written.append(write(*arguments))
        if len(written) == 2:
            ours = psutil.Process().children(recursive=True)
            (worker,) = (one for one in ours if "PartActor" in "".join(one.cmdline()))
            worker.send_signal(signal.SIGKILL)
            found["killed"] = True

    def both_runs(place, storing, **where):
        search = linking_run(work=f"search {place}", device="cpu", **searching, **where)
        models = run(["top"], work=f"models {place}", device="cpu", **ranking, **where)
        # One session for both, since each worker takes seconds to import PyTorch.
        runner = search.pipeline.source.runner
        assert type(models.pipeline.features._builder.runner) is type(runner)
        models.pipeline.features.runner = models.pipeline.features._builder.runner = runner
        with runner.session(), patch.object(frozen_family, "write_arrays", storing):
            search.pipeline.start()
            models.features()
        models.oof()
        files = "features/*/*.parquet", "predictions/*/*.parquet", "candidates/*/*.safetensors"
        found[place] = stored(models.work, *files) | stored(search.work, *files)

    with (
        patch.object(frozen_family, "ROWS_PER_PART", 100),
        patch.multiple(retrieval_source, DOCUMENTS_PER_PART=50, QUERIES_PER_PART=20),
    ):
        both_runs("here", write)
        both_runs("there", write_and_kill, **REMOTE)
    return found


def with_stunt_parts():
    runner, found, made = RayParts("local", None, 1), {}, []

    def results(work, parts):
        return runner.map(work, parts, 1, "auto")

    with runner.session():
        parts = (made.append(number) or number for number in range(30))
        found["ahead"] = [len(made) - done for done, _ in enumerate(results(Squaring(), parts))]
        found["squares"] = [*results(Squaring(), range(30))]
        found["fault"] = caught(UserError, lambda: [*results(Squaring(), [1, -1, 2])])
        found["on gpus"] = [*results(SquaringOnGpus(), range(3))]
    return found


def scenario(stack):
    import ray
    from ray.cluster_utils import Cluster

    here, found = Path.cwd(), {"hosts": start_head(stack)}
    found["refusal"] = caught(UserError, run(["stunt"], {"gpu": True}, device="cuda", **REMOTE).oof)
    found["models"] = with_models()

    cluster = Cluster(shutdown_at_exit=False)
    cluster.head_node = ray._private.worker.global_worker.node
    cluster.global_state = ray._private.state.state
    second = add_node(cluster, "second", num_gpus=1)
    found["parts"] = with_stunt_parts()
    remote = {"ray": cluster.address, "jobs": None}
    run(["stunt"], {"diary": str(here / "gpu"), "gpu": True, "folds": 1}, **remote).oof()
    found["gpu"] = [seen for *_, seen in diary("gpu")]
    found["failure"] = caught(MemberError, run(["stunt"], {"fault": "memory"}, **remote).oof)
    tuned = run(work="tuned", metric="logloss", **remote).tune(trials=4)["linear"]
    found["trials"] = [tuned.trials, tuned.score, tuned.default_score]

    both = ["stunt", "linear"], {"diary": str(here / "diary"), "gate": str(here / "gate")}
    watching = run(*both)
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(run(*both, **remote).blend)
        try:
            until(lambda: len(diary()) == 2)
            until(lambda: states(watching)["stunt"].count("running") == 2)
            cluster.remove_node(second, allow_graceful=False)
            # A worker outlives its node by a moment, in which it could still hand in its job.
            (lost,) = (process for _, process, seen in diary() if seen["NODE"] == "second")
            until(lambda: is_gone(lost))
        finally:
            Path("gate").touch()
        found["submission"] = result.result().submission.read_text()
    other = unlabelled(pair_rows(30, seed=7))
    found["other test"] = run(*both, test=other, **remote).blend().submission.read_text()
    found["fits"] = [seen for *_, seen in diary()]
    return found


if __name__ == "__main__":
    raise_loopback()
    Path("found.json").write_text(json.dumps(scenario(never_closed := ExitStack())))
    os._exit(0)  # as the first process of its namespace, it takes Ray's with it
