"""Refusing, before anything trains, a run that cannot fit in memory.

Each estimate counts only arrays that are certain to exist at the same time, so it errs low.
"""

from collections.abc import Iterator, Sequence

from ...competition.competition import Competition
from ...competition.runtime.errors import UserError
from ...competition.runtime.memory_limit import memory_limit
from ..ensemble.crossfit import BlendPlan
from ..execution.hardware import Hardware
from ..models.specs import MemberSpec

_LIBRARIES = 300_000_000


def check_memory(
    competition: Competition, specs: Sequence[MemberSpec], plan: BlendPlan, hardware: Hardware
) -> None:
    """Members that train on a Ray cluster use its memory, which is not known here."""
    limit, width = memory_limit(), competition.task.width
    shape = f"{len(competition.train):,} rows" + f" and {width:,} classes" * (width > 1)
    needs = [] if hardware.ray not in (None, "local") else list(_members(competition, specs))
    for what, size, fix in [*needs, _blend(competition, len(specs), plan)]:
        if (size := size + _LIBRARIES) > limit:
            raise UserError(
                f"With {shape}, {what} needs at least {size / 1e9:.1f} GB of memory, and this "
                f"process may use {limit / 1e9:.1f} GB. {fix}, or use a machine with more memory."
                + " If the labels are numbers on a scale, give --task regression."
                * (width > 20)
            )


def _members(
    competition: Competition, specs: Sequence[MemberSpec]
) -> Iterator[tuple[str, float, str]]:
    rows = len(competition.folds.training(0))
    for spec in specs:
        size = spec.make().least_memory(rows)
        fix = f"Set fewer trees in [member.{spec.name}], leave it out of --members"
        yield f"the member {spec.name}", size, fix


def _blend(competition: Competition, members: int, plan: BlendPlan) -> tuple[str, float, str]:
    """The blend holds several copies of each member's value for each row and class.

    The bytes per value are a little below what tracemalloc shows.
    """
    train, *others = (len(split) * competition.task.width for split in competition.splits)
    compares = plan.method == "auto" and members > 1
    stackers = len(plan.stackers) if plan.method in ("auto", "optuna", "greedy-stacked") else 0
    fitting = train * (30 + (34 if compares else 24) * members + 24 * stackers)
    size = max(fitting, max(others, default=0) * (8 * members + 16))
    return "the blend", size, "Name fewer --members, merge or drop rare classes, use fewer rows"
