"""What test_ray.py runs inside a network namespace that holds only loopback."""

import fcntl
import json
import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

from pairstack.api import MemberError, UserError
from tests.samples import pair_rows, unlabelled
from tests.stacking.execution.runs import diary, is_gone, run, states, until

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


def scenario(cluster):
    here, found = Path.cwd(), {}
    add_node(cluster, "head", _system_config=QUICK_TO_MISS_A_NODE)
    remote = {"ray": cluster.address, "jobs": None}
    found["refusal"] = caught(UserError, run(["stunt"], {"gpu": True}, device="cuda", **remote).oof)

    import ray

    second = add_node(cluster, "second", num_gpus=1)
    ray.init(cluster.address, log_to_driver=False)
    run(["stunt"], {"diary": str(here / "gpu"), "gpu": True}, **remote).oof()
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
    from ray.cluster_utils import Cluster

    Path("found.json").write_text(json.dumps(scenario(Cluster(shutdown_at_exit=False))))
    os._exit(0)  # as the first process of its namespace, it takes Ray's with it
