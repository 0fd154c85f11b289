"""The order of jobs under a time limit: by worth per second, as fast as each member proves."""

import time
from collections.abc import Callable, Mapping, Sequence

from ..execution.dispatch import Scheduler
from ..execution.jobs import Job
from ..execution.pool import JobHandle
from ..models.specs import MemberSpec

_HOPELESS = 1.3
"""A job is given up early if, at its pace, it needs so many times the time that is left."""
_SECONDS_TO_JUDGE, _SHARE_TO_JUDGE = 2.0, 0.02


class DeadlineScheduler(Scheduler):
    """Every member's first fold comes first, and measures it. One job is done whatever it takes.

    `folds` is the plan: how many folds each member may still hope for. `seconds` holds the time of
    a job of each member that has finished one. `on_change` is called after each job, and `on_late`
    with the seconds by which the one job that must be done will miss the deadline.
    """

    def __init__(
        self,
        recruits: Sequence[MemberSpec],
        folds: dict[str, int],
        seconds: Mapping[str, float],
        deadline: float,
        *,
        on_change: Callable[[], None],
        on_late: Callable[[float], None],
    ) -> None:
        self._folds, self._seconds, self._deadline = folds, dict(seconds), deadline
        self._on_change, self._on_late, self._start = on_change, on_late, time.monotonic()
        self._cheap_first = [r.name for r in sorted(recruits, key=_dearness)]
        self._has_first_fold = bool(seconds)
        self._first_reports: dict[JobHandle, tuple[float, float]] = {}

    def ranked(self, waiting: Sequence[Job], running: Sequence[JobHandle]) -> list[Job]:
        left, seconds = self._deadline - time.monotonic(), dict(self._seconds)
        for ticket in running:
            if (more := self._still_needs(ticket)) is not None:
                seconds.setdefault(ticket.job.recruit.name, ticket.seconds + more)

        def place(job: Job) -> tuple[float, ...]:
            name = job.recruit.name
            if job.fold == 0:
                return 0, self._cheap_first.index(name)
            # Each further fold of a member adds less than the one before.
            worth = _worth(job.recruit) / job.fold
            return (1, seconds[name] / worth) if name in seconds else (2, job.fold, -worth)

        def fits(job: Job) -> bool:
            name = job.recruit.name
            return job.fold < self._folds[name] and seconds.get(name, 0) < left

        return sorted((job for job in waiting if self._is_a_must(job) or fits(job)), key=place)

    def overdue(self, ticket: JobHandle) -> bool:
        left, more = self._deadline - time.monotonic(), self._still_needs(ticket) or 0
        hopeless = left < 0 or more > _HOPELESS * left
        if self._is_a_must(ticket.job):
            if more > left:
                self._on_late(more - left)
            return False
        return hopeless or ticket.job.fold >= self._folds[ticket.job.recruit.name]

    def ended(self, ticket: JobHandle, how: str) -> None:
        name, fold = ticket.job.recruit.name, ticket.job.fold
        if how == "done":
            # The least, because a worker's first job also loads the libraries.
            self._seconds[name] = min(ticket.seconds, self._seconds.get(name, ticket.seconds))
            self._has_first_fold |= fold == 0
        elif how == "stopped":
            self._folds[name] = min(self._folds[name], fold)
        elif name in self._cheap_first:
            self._cheap_first.remove(name)
            self._seconds.pop(name, None)
            self._has_first_fold &= bool(self._seconds)
        self._on_change()

    def share_gone(self) -> float:
        gone, whole = time.monotonic() - self._start, self._deadline - self._start
        return gone / whole if gone < whole else 0.0

    def _is_a_must(self, job: Job) -> bool:
        cheapest = self._cheap_first[:1] == [job.recruit.name]
        return not self._has_first_fold and job.fold == 0 and cheapest

    def _still_needs(self, ticket: JobHandle) -> float | None:
        """Seconds, at the pace since the job's first step. None until that pace can be told."""
        now, share = time.monotonic(), ticket.share
        if share <= 0:
            return None
        then, before = self._first_reports.setdefault(ticket, (now, share))
        enough = max(_SECONDS_TO_JUDGE, _SHARE_TO_JUDGE * (self._deadline - self._start))
        if share <= before or now - then < min(enough, 30):
            return None
        return (1 - share) * (now - then) / (share - before)


def _dearness(recruit: MemberSpec) -> tuple[int, int]:
    return recruit.cost, {"linear": 0, "lightgbm": 1}.get(recruit.base, 2)


def _worth(recruit: MemberSpec) -> int:
    """How much such a member usually adds to a blend."""
    return 8 if recruit.is_encoder else 4 if recruit.is_net or recruit.base == "lightgbm" else 1
