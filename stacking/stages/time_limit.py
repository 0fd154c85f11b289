"""Fitting a run into a time limit, by a plan that the work folder keeps."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile

from pydantic import TypeAdapter

from ...competition.runtime.digest import digest
from ...competition.runtime.files import write_json
from ...competition.runtime.progress import duration, log
from ..ensemble.crossfit import BlendPlan
from ..models.specs import MemberSpec
from ..selection.deadline import DeadlineScheduler
from ..selection.forecast import seconds_to_begin, seconds_to_finish
from .blending import Blend, fit_blend
from .oof import OutOfFold, Predictions

_BLEND_SHARE = 0.1
"""Training leaves so much of the limit for stackers and for choosing the blend."""


@dataclass
class TimePlan:
    folds: dict[str, int]
    """How many folds each member keeps."""
    spent: float = 0.0
    """Seconds that interrupted commands have used. 0 once training has come to its end."""
    plain_blends: list[str] = field(default_factory=list)
    """Hashes of the blend's settings for which there was no time."""


class _TimeIsUpError(Exception):
    pass


class TimeLimit:
    """`used` is how many seconds of the limit are gone when this is made."""

    def __init__(
        self, oof: OutOfFold, recruits: Sequence[MemberSpec], limit: float, used: float
    ) -> None:
        self._oof, self._recruits, self._limit, self._used = oof, recruits, limit, used
        self._start, self._warned = time.monotonic() - used, False
        key = digest(limit, [(r.name, r.folds, oof.model(r, 0).key) for r in recruits])
        self._path = oof.competition.work.root / "plans" / f"{key}.json"
        self.plan = TimePlan({recruit.name: recruit.folds for recruit in recruits})
        with suppress(FileNotFoundError, ValueError):
            stored = TypeAdapter(TimePlan).validate_json(self._path.read_bytes())
            if stored.folds.keys() == self.plan.folds.keys():
                self.plan = stored
        self._end = self._start + limit

    def train(self, *, renew: bool) -> tuple[list[MemberSpec], dict[str, str]]:
        """The members that got folds, with those folds, and the cause for each that failed."""
        oof, plan, failures = self._oof, self.plan, dict[str, str]()
        self._end -= seconds_to_finish(oof, len(self._recruits), self._used)
        done = {one.name: self._folds_done(one, renew) for one in self._recruits}
        if any(done[name] < folds for name, folds in plan.folds.items()) or plan.spent:
            self._start, self._end = self._start - plan.spent, self._end - plan.spent
            if plan.spent:
                log.info(
                    "Going on with the plan in %s: %s are used.", self._path, duration(plan.spent)
                )
            elif not any(done.values()):
                self._check(seconds_to_begin(oof, self._recruits) + time.monotonic() - self._end)
            budget = DeadlineScheduler(
                self._recruits,
                plan.folds,
                {one.name: oof.seconds(one, 0) for one in self._recruits if done[one.name]},
                self._end - _BLEND_SHARE * self._limit,
                on_change=lambda: self._save(spent=time.monotonic() - self._start),
                on_late=lambda seconds: self._check(seconds - 2 * _BLEND_SHARE * self._limit),
            )
            failures = oof.run(self._recruits, renew=renew, order=budget)
            done = {one.name: self._folds_done(one, renew) for one in self._recruits}
        plan.folds |= {name: folds for name, folds in done.items() if name not in failures}
        self._save(spent=0.0)
        kept = [replace(one, folds=plan.folds[one.name]) for one in self._recruits]
        return [one for one in kept if one.folds], failures

    def blend(self, members: Sequence[Predictions], wanted: BlendPlan, threads: int) -> Blend:
        """The wanted blend if there is time for it, and else a plain one."""
        if self.blend_plan(wanted) == wanted and (wanted.stackers or wanted.method == "auto"):
            try:
                return fit_blend(self._oof, members, wanted, threads, self._alarm())
            except _TimeIsUpError:
                self.plan.plain_blends.append(digest(wanted))
                self._save(spent=0.0)
        return fit_blend(self._oof, members, self.blend_plan(wanted), threads)

    def blend_plan(self, wanted: BlendPlan) -> BlendPlan:
        plain = replace(wanted, method="greedy", stackers=(), stacker_trials=0)
        return plain if digest(wanted) in self.plan.plain_blends else wanted

    def dropped(self, wanted: BlendPlan) -> list[str]:
        """What did not fit, in words."""
        parts = [
            f"{one.folds - kept} of the {one.folds} folds of {one.name}" if kept else one.name
            for one in self._recruits
            if (kept := self.plan.folds[one.name]) < one.folds
        ]
        return parts + ["the stackers and the choice of the blend"] * (
            self.blend_plan(wanted) != wanted
        )

    def _alarm(self) -> Callable[[], None]:
        def ring() -> None:
            if time.monotonic() > self._end:
                raise _TimeIsUpError

        return ring

    def _folds_done(self, recruit: MemberSpec, renew: bool) -> int:
        """Up to the first that is not."""
        done = takewhile(
            lambda fold: not self._oof.missing(recruit, fold, renew=renew), range(recruit.folds)
        )
        return len(list(done))

    def _check(self, excess: float) -> None:
        if excess > 0 and not self._warned and not self.plan.spent:
            self._warned = True
            log.warning(
                "The time limit of %s is too short: the smallest run that makes a submission takes "
                "about %s. It goes on with that.",
                *(duration(self._limit), duration(self._limit + excess)),
            )

    def _save(self, *, spent: float) -> None:
        write_json(self._path, asdict(replace(self.plan, spent=round(spent, 1))), indent=1)
