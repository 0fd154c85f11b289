"""Memory, and processes in which to measure it."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor


def in_own_process(function, *arguments):
    """In a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gigabytes():
    """Of this process so far."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def gigabytes_with_children(process):
    """The proportional set size of a psutil process and all that it started, at this moment."""
    memories = [one.memory_full_info() for one in (process, *process.children(recursive=True))]
    return sum(getattr(memory, "pss", memory.rss) for memory in memories) / 1e9
