"""Handing jobs to a pool until all are done, even if some fail, and showing how far they are."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from ...competition.runtime.errors import MemberError
from ...competition.runtime.files import write_json
from ...competition.runtime.notebook import kernel_shell
from ...competition.runtime.progress import duration, log, progress
from .jobs import Job
from .pool import JobHandle, Pool

RUNNING = "running.json"
"""In the scratch folder: each running job's model, and its share done."""

_TICK = 0.2


class Scheduler:
    """Which job comes next, and which is given up. Without a time limit, none is."""

    def ranked(self, waiting: Sequence[Job], running: Sequence[JobHandle]) -> list[Job]:
        """The jobs that may start now, best first. Long ones first pack best."""
        return sorted(waiting, key=lambda job: job.cost, reverse=True)

    def overdue(self, handle: JobHandle) -> bool:
        return False

    def ended(self, handle: JobHandle, how: str) -> None:
        """`how` is "done", "failed" or "stopped"."""

    def share_gone(self) -> float:
        return 0.0


def run_jobs(
    jobs: Sequence[Job], pool: Pool, scheduler: Scheduler, scratch: Path
) -> dict[str, str]:
    """Returns the cause for each member that failed. Its other jobs are not started."""
    waiting, running, failures, count = list(jobs), list[JobHandle](), dict[str, str](), 0
    with _shown(jobs, waiting, running, scheduler, scratch):
        while True:
            job = next(filter(pool.has_room, scheduler.ranked(waiting, running)), None)
            if job is not None:
                waiting.remove(job)
                running.append(JobHandle(job))
                pool.start(running[-1])
            elif running:
                wait([handle.future for handle in running], _TICK, FIRST_COMPLETED)
            else:
                return failures
            for handle in [t for t in running if t.future.done() or scheduler.overdue(t)]:
                running.remove(handle)
                name, how = handle.job.spec.name, "failed"
                if not handle.future.done():
                    how = "stopped"
                    pool.stop(handle)
                    log.info("%s is given up: it would not end in time.", handle.job)
                elif isinstance(error := handle.future.exception(), MemberError):
                    log.warning("%s failed: %s.", handle.job, error)
                    failures.setdefault(name, str(error))
                    waiting[:] = [job for job in waiting if job.spec.name != name]
                elif error is not None:
                    raise error
                else:
                    how, count = "done", count + 1
                    note = log.debug if kernel_shell() else log.info  # a cell has its bar
                    note("[%d/%d] %s: %s", count, len(jobs), handle.job, duration(handle.seconds))
                scheduler.ended(handle, how)


@contextmanager
def _shown(
    jobs: Sequence[Job],
    waiting: list[Job],
    running: list[JobHandle],
    scheduler: Scheduler,
    scratch: Path,
) -> Iterator[None]:
    """One bar for all jobs, and a file for `pairstack status`, both kept up by a thread."""
    total, finished = sum(job.cost for job in jobs) or 1, threading.Event()

    def tick() -> None:
        shown = None
        while not finished.wait(0.5):
            started = [handle for handle in list(running) if handle.started is not None]
            left = sum(job.cost for job in list(waiting))
            left += sum(handle.job.cost * (1 - handle.share) for handle in list(running))
            show(max(1 - left / total, scheduler.share_gone()))
            shares = {handle.job.model.path.name: round(handle.share, 2) for handle in started}
            if shares != shown:
                with suppress(OSError):
                    write_json(scratch / RUNNING, shown := shares)

    with progress("Training", 1) as show:
        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            finished.set()
            ticker.join()
            (scratch / RUNNING).unlink(missing_ok=True)
