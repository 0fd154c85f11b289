"""The out-of-fold stage and the blend under a time limit."""

import time
from collections.abc import Sequence
from dataclasses import replace

from ...competition.competition import Competition
from ...competition.runtime.digest import digest
from ...competition.runtime.progress import duration, log
from ...features.store import FeatureStore
from ..ensemble.crossfit import BlendPlan
from ..execution.hardware import Hardware
from ..selection.deadline import DeadlineScheduler
from ..selection.forecast import estimate_cost, seconds_to_begin, seconds_to_finish
from ..selection.time_limit import TimeLimit
from .blending import Blend, fit_blend
from .oof import Predictions, train_members
from .planning import PlannedMember

_BLEND_SHARE = 0.1
"""Training leaves so much of the limit for stackers and for choosing the blend."""


class _TimeIsUpError(Exception):
    pass


def open_time_limit(
    competition: Competition, members: Sequence[PlannedMember], used: float = 0.0
) -> TimeLimit | None:
    """None if the run has no limit."""
    if (seconds := competition.settings.limit_in_seconds) is None:
        return None
    key = digest(seconds, [(one.name, len(one.jobs), one.jobs[0].model.key) for one in members])
    folds = {member.name: len(member.jobs) for member in members}
    return TimeLimit(competition.work.root / "plans" / f"{key}.json", seconds, folds, used)


def train_within(
    limit: TimeLimit,
    competition: Competition,
    features: FeatureStore,
    members: Sequence[PlannedMember],
    hardware: Hardware,
    *,
    renew: bool,
) -> tuple[list[PlannedMember], dict[str, str]]:
    """The members that got folds, on those folds, and the cause for each that failed."""
    plan, failures, specs = limit.plan, dict[str, str](), [member.spec for member in members]
    limit.end -= seconds_to_finish(competition, len(members), limit.used)
    done = {member.name: member.folds_done(renew=renew) for member in members}
    if any(done[name] < folds for name, folds in plan.folds.items()) or plan.spent:
        limit.start, limit.end = limit.start - plan.spent, limit.end - plan.spent
        if plan.spent:
            log.info("Going on with the plan in %s: %s are used.", limit.path, duration(plan.spent))
        elif not any(done.values()):
            needed = seconds_to_begin(competition, features, specs)
            limit.warn_if_short(needed + time.monotonic() - limit.end)
        scheduler = DeadlineScheduler(
            {spec.name: estimate_cost(competition, spec) for spec in specs},
            plan.folds,
            {member.name: member.jobs[0].seconds() for member in members if done[member.name]},
            limit.end - _BLEND_SHARE * limit.seconds,
            on_change=lambda: limit.save(spent=time.monotonic() - limit.start),
            on_late=lambda late: limit.warn_if_short(late - 2 * _BLEND_SHARE * limit.seconds),
        )
        failures = train_members(
            competition, features, members, hardware, renew=renew, scheduler=scheduler
        )
        done = {member.name: member.folds_done(renew=renew) for member in members}
    plan.folds |= {name: folds for name, folds in done.items() if name not in failures}
    limit.save(spent=0.0)
    return [one.on_folds(plan.folds[one.name]) for one in members if plan.folds[one.name]], failures


def blend_within(
    limit: TimeLimit,
    competition: Competition,
    features: FeatureStore,
    predictions: Sequence[Predictions],
    wanted: BlendPlan,
    threads: int,
) -> Blend:
    """The wanted blend if there is time for it, and else a plain one."""

    def check_time() -> None:
        if time.monotonic() > limit.end:
            raise _TimeIsUpError

    if limit.has_time_for(wanted) and (wanted.stackers or wanted.method == "auto"):
        try:
            return fit_blend(competition, features, predictions, wanted, threads, check_time)
        except _TimeIsUpError:
            limit.plan.plain_blends.append(digest(wanted))
            limit.save(spent=0.0)
    return fit_blend(competition, features, predictions, affordable(limit, wanted), threads)


def affordable(limit: TimeLimit | None, wanted: BlendPlan) -> BlendPlan:
    """A plain blend in place of one for which there was no time."""
    if limit is None or limit.has_time_for(wanted):
        return wanted
    return replace(wanted, method="greedy", stackers=(), stacker_trials=0)
