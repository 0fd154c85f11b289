"""Connecting to a Ray cluster, and what its nodes have room for."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from ...competition.runtime.errors import UserError

RETRIES = 3
SECONDS_FOR_A_NODE_TO_RETURN = 600.0
NO_NODE_LEFT = (
    "The Ray cluster has lost all nodes that could run the remaining jobs. "
    "Add one, and give the same command again."
)

Resources = dict[str, float]


@contextmanager
def connected(address: str, cores: int) -> Iterator[Any]:
    """A connection that the caller's own program has made is used as it is, and left open."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise UserError("--ray needs Ray. Install it: pip install 'pairstack[ray]'") from None
    ours = not ray.is_initialized()
    if ours:
        quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        try:
            if address == "local":
                with _on_loopback(ray):
                    ray.init(address, num_cpus=cores, include_dashboard=False, **quiet)
            else:
                ray.init(address, **quiet)
        except (ConnectionError, ValueError, ImportError, RuntimeError) as error:
            raise UserError(
                f"No Ray cluster answers at {address}: {error} Give the address that `ray start` "
                "printed, or `local` for one on this machine."
            ) from None
    try:
        yield ray
    finally:
        if ours:
            ray.shutdown()


@contextmanager
def _on_loopback(ray: Any) -> Iterator[None]:
    """Ray swaps even a given 127.0.0.1 for the machine's public address, unless clusters are off.

    It reads the variable on import, so this process needs the constant too.
    """
    constants = ray._private.ray_constants
    with (
        patch.dict(os.environ, {constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        patch.object(constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield


class Nodes:
    """The living ones, for up to `most` jobs at a time."""

    def __init__(self, ray: Any, device: str, most: int | None, *, needs_gpu: bool) -> None:
        self._ray, self._most = ray, most
        self.refresh()
        nodes, has_gpu = self._living, any(node.get("GPU", 0) >= 1 for node in self._living)
        if not nodes or (needs_gpu and device == "cuda" and not has_gpu):
            lack = "a GPU and a CPU" if nodes else "a CPU"
            raise UserError(
                f"No node of the Ray cluster offers {lack}, so these jobs could never start. Add "
                f"such a node{', or set --device cpu' if nodes else ''}."
            )
        self._on_gpus = needs_gpu and has_gpu and device != "cpu"

    def __str__(self) -> str:
        cpus, gpus = self._total("CPU"), self._total("GPU")
        return f"{len(self._living)} nodes with {cpus} CPUs and {gpus} GPUs"

    def refresh(self) -> None:
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        self._living: list[Resources] = [node for node in nodes if node.get("CPU", 0) >= 1]

    def threads_for(self, jobs: int) -> int:
        cores = self._total("CPU")
        narrowest = min(
            node["CPU"] // max(node.get("GPU", 0) * self._on_gpus, 1) for node in self._living
        )
        return int(max(min(cores // min(self._most or cores, jobs), narrowest), 1))

    def wanted(self, threads: int, *, gpu_job: bool) -> Resources:
        return {"CPU": threads} | ({"GPU": 1} if gpu_job and self._on_gpus else {})

    def width(self, wanted: Resources) -> int:
        """How many such jobs can run at once."""
        room = sum(min(node.get(k, 0) // n for k, n in wanted.items()) for node in self._living)
        return int(max(min(room, self._most or room), 1))

    def could_run(self, wanted: Resources) -> bool:
        return any(all(node.get(k, 0) >= n for k, n in wanted.items()) for node in self._living)

    def _total(self, resource: str) -> int:
        return int(sum(node.get(resource, 0) for node in self._living))
