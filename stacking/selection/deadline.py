"""The order of jobs under a time limit: by worth per second, as fast as each member proves."""

import time
from collections.abc import Callable, Mapping, Sequence

from ..execution.dispatch import Scheduler
from ..execution.jobs import Job
from ..execution.pool import JobHandle

_HOPELESS = 1.3
"""A job is given up early if, at its pace, it needs so many times the time that is left."""
_SECONDS_TO_JUDGE, _SHARE_TO_JUDGE = 2.0, 0.02


class DeadlineScheduler(Scheduler):
    """Every member's first fold comes first, and measures it. One job is done whatever it takes.

    `costs` estimates a job of each member, and `seconds` measures one that has finished. `folds`
    is the plan: how many each may still hope for. `on_change` is called after each job, and
    `on_late` with the seconds by which the one job that must be done will miss the deadline.
    """

    def __init__(
        self,
        costs: Mapping[str, float],
        folds: dict[str, int],
        seconds: Mapping[str, float],
        deadline: float,
        *,
        on_change: Callable[[], None],
        on_late: Callable[[float], None],
    ) -> None:
        self._folds, self._seconds, self._deadline = folds, dict(seconds), deadline
        self._on_change, self._on_late, self._start = on_change, on_late, time.monotonic()
        self._cheap_first = sorted(costs, key=costs.__getitem__)
        self._has_first_fold = bool(seconds)
        self._first_reports: dict[JobHandle, tuple[float, float]] = {}

    def ranked(self, waiting: Sequence[Job], running: Sequence[JobHandle]) -> list[Job]:
        left, seconds = self._deadline - time.monotonic(), dict(self._seconds)
        for handle in running:
            if (more := self._still_needs(handle)) is not None:
                seconds.setdefault(handle.job.spec.name, handle.seconds + more)

        def place(job: Job) -> tuple[float, ...]:
            name = job.spec.name
            if job.fold == 0:
                return 0, self._cheap_first.index(name)
            # Each further fold of a member adds less than the one before.
            worth = job.spec.traits.worth / job.fold
            return (1, seconds[name] / worth) if name in seconds else (2, job.fold, -worth)

        def fits(job: Job) -> bool:
            name = job.spec.name
            return job.fold < self._folds[name] and seconds.get(name, 0) < left

        return sorted((job for job in waiting if self._is_a_must(job) or fits(job)), key=place)

    def overdue(self, handle: JobHandle) -> bool:
        left, more = self._deadline - time.monotonic(), self._still_needs(handle) or 0
        hopeless = left < 0 or more > _HOPELESS * left
        if self._is_a_must(handle.job):
            if more > left:
                self._on_late(more - left)
            return False
        return hopeless or handle.job.fold >= self._folds[handle.job.spec.name]

    def ended(self, handle: JobHandle, how: str) -> None:
        name, fold = handle.job.spec.name, handle.job.fold
        if how == "done":
            # The least, because a worker's first job also loads the libraries.
            self._seconds[name] = min(handle.seconds, self._seconds.get(name, handle.seconds))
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
        cheapest = self._cheap_first[:1] == [job.spec.name]
        return not self._has_first_fold and job.fold == 0 and cheapest

    def _still_needs(self, handle: JobHandle) -> float | None:
        """Seconds, at the pace since the job's first step. None until that pace can be told."""
        now, share = time.monotonic(), handle.share
        if share <= 0:
            return None
        then, before = self._first_reports.setdefault(handle, (now, share))
        enough = max(_SECONDS_TO_JUDGE, _SHARE_TO_JUDGE * (self._deadline - self._start))
        if share <= before or now - then < min(enough, 30):
            return None
        return (1 - share) * (now - then) / (share - before)
