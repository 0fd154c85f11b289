"""A run's members after training: which are there, which failed, and what time was short for."""

from collections.abc import Mapping, Sequence

from ...competition.runtime.errors import MemberError
from ..ensemble.crossfit import BlendPlan
from ..models.specs import MemberSpec
from .blending import Blend, fit_blend
from .oof import OutOfFold, Predictions
from .time_limit import TimeLimit


class Team:
    """`used` is how many seconds of a time limit are gone already."""

    def __init__(
        self, oof: OutOfFold, recruits: Sequence[MemberSpec], plan: BlendPlan, used: float
    ) -> None:
        self._oof, self._wanted, self.recruits = oof, plan, list(recruits)
        seconds = oof.competition.settings.limit_in_seconds
        self._limit = TimeLimit(oof, recruits, seconds, used) if seconds else None
        self.members: list[Predictions] = []
        self.failures: dict[str, str] = {}

    @property
    def plan(self) -> BlendPlan:
        return self._limit.blend_plan(self._wanted) if self._limit else self._wanted

    def train(
        self, names: Sequence[str], imported: Mapping[str, Predictions], *, renew: bool
    ) -> None:
        """Afterwards `recruits` and `members` hold those that can be blended: at least one."""
        if self._limit:
            self.recruits, self.failures = self._limit.train(renew=renew)
        else:
            self.failures = self._oof.run(self.recruits, renew=renew)
        self.recruits = [one for one in self.recruits if one.name not in self.failures]
        made = {**imported, **{one.name: self._oof.collect(one) for one in self.recruits}}
        self.members = [made[name] for name in names if name in made]
        if not self.members:
            self.raise_failures()

    def blend(self, threads: int) -> Blend:
        if self._limit:
            return self._limit.blend(self.members, self._wanted, threads)
        return fit_blend(self._oof, self.members, self._wanted, threads)

    def notes(self) -> list[str]:
        notes = [
            f"The blend lacks {name}, which failed: {why}." for name, why in self.failures.items()
        ]
        if self._limit and (dropped := self._limit.dropped(self._wanted)):
            limit = self._oof.competition.settings.time_limit
            notes.append(
                f"Dropped for the time limit of {limit}: {'; '.join(dropped)}. "
                "`--time-limit none` adds the rest."
            )
        return notes

    def raise_failures(self, result: object = None) -> None:
        if self.failures:
            causes = "; ".join(f"{name}: {cause}" for name, cause in self.failures.items())
            error = MemberError(f"{causes}. Correct this, or leave it out of --members.")
            error.result = result
            raise error
