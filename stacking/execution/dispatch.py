"""Handing jobs to a pool until all are done, even if some fail, and showing how far they are."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from ...competition.runtime.errors import MemberError
from ...competition.runtime.files import write_json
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
        return sorted(waiting, key=_cost, reverse=True)

    def overdue(self, ticket: JobHandle) -> bool:
        return False

    def ended(self, ticket: JobHandle, how: str) -> None:
        """`how` is "done", "failed" or "stopped"."""

    def share_gone(self) -> float:
        return 0.0


def run_jobs(jobs: Sequence[Job], pool: Pool, order: Scheduler, scratch: Path) -> dict[str, str]:
    """Returns the cause for each member that failed. Its other jobs are not started."""
    waiting, running, failures, count = list(jobs), list[JobHandle](), dict[str, str](), 0
    with _shown(jobs, waiting, running, order, scratch):
        while True:
            job = next(filter(pool.has_room, order.ranked(waiting, running)), None)
            if job is not None:
                waiting.remove(job)
                running.append(JobHandle(job))
                pool.start(running[-1])
            elif running:
                wait([ticket.future for ticket in running], _TICK, FIRST_COMPLETED)
            else:
                return failures
            for ticket in [t for t in running if t.future.done() or order.overdue(t)]:
                running.remove(ticket)
                name, how = ticket.job.recruit.name, "failed"
                if not ticket.future.done():
                    how = "stopped"
                    pool.stop(ticket)
                    log.info("%s is given up: it would not end in time.", ticket.job)
                elif isinstance(error := ticket.future.exception(), MemberError):
                    log.warning("%s failed: %s.", ticket.job, error)
                    failures.setdefault(name, str(error))
                    waiting[:] = [job for job in waiting if job.recruit.name != name]
                elif error is not None:
                    raise error
                else:
                    how, count = "done", count + 1
                    log.info(
                        "[%d/%d] %s: %s", count, len(jobs), ticket.job, duration(ticket.seconds)
                    )
                order.ended(ticket, how)


@contextmanager
def _shown(
    jobs: Sequence[Job],
    waiting: list[Job],
    running: list[JobHandle],
    order: Scheduler,
    scratch: Path,
) -> Iterator[None]:
    """One bar for all jobs, and a file for `pairstack status`, both kept up by a thread."""
    total, finished = sum(map(_cost, jobs)), threading.Event()

    def tick() -> None:
        shown = None
        while not finished.wait(0.5):
            started = [ticket for ticket in list(running) if ticket.started is not None]
            left = sum(map(_cost, list(waiting)))
            left += sum(_cost(ticket.job) * (1 - ticket.share) for ticket in list(running))
            show(max(1 - left / total, order.share_gone()))
            shares = {ticket.job.model.path.name: round(ticket.share, 2) for ticket in started}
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


def _cost(job: Job) -> float:
    return job.recruit.cost
