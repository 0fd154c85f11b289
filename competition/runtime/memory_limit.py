"""How much memory a run may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def memory_limit() -> float:
    """The least of the machine's memory, the container's limit and `ulimit -v`, in bytes."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits()]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)


def _cgroup_limits(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> Iterator[int]:
    """Of the process's control group and those above it, in version 2 and version 1."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for one in (group, *group.parents):
            for path in (
                root / one / "memory.max",
                root / "memory" / one / "memory.limit_in_bytes",
            ):
                with suppress(OSError, ValueError):  # "max" stands for no limit
                    yield int(path.read_text())
