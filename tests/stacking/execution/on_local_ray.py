"""What test_local_ray.py runs inside a network namespace that holds only loopback."""

import json
import os
from pathlib import Path
from unittest.mock import patch

import psutil

from pairstack.stacking.execution.cluster import connect
from tests.stacking.execution.on_ray import raise_loopback

PRETEND_PUBLIC = "127.0.0.2"

if __name__ == "__main__":
    raise_loopback()
    import ray

    with (
        patch("ray._private.services.node_ip_address_from_perspective", lambda _: PRETEND_PUBLIC),
        connect("local", "cpu", 1, cores=1, gpu_jobs=0, cpu_jobs=1),
    ):
        ray.get(ray.remote(lambda: 1).remote())
        hosts = [one.laddr.ip for one in psutil.net_connections() if one.status == "LISTEN"]
        Path("found.json").write_text(json.dumps(hosts))
    os._exit(0)
