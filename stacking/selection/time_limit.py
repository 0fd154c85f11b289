"""A time limit: its clock, and the plan of what fits, which the work folder keeps."""

import time
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from ...competition.runtime.digest import digest
from ...competition.runtime.files import read_model, write_json
from ...competition.runtime.progress import duration, log
from ..ensemble.crossfit import BlendPlan


class TimePlan(BaseModel):
    folds: dict[str, int]
    """How many folds each member keeps."""
    spent: float = 0.0
    """Seconds that interrupted commands have used. 0 once training has come to its end."""
    plain_blends: list[str] = []
    """Hashes of the blend's settings for which there was no time."""


class TimeLimit:
    """`folds` is what each member would get without it, and `used` the seconds gone already."""

    def __init__(self, path: Path, seconds: float, folds: Mapping[str, int], used: float) -> None:
        self.path, self.seconds, self.used, self._folds = path, seconds, used, folds
        self.start, self._warned = time.monotonic() - used, False
        self.end = self.start + seconds
        self.plan = TimePlan(folds=dict(folds))
        stored = read_model(path, TimePlan)
        if stored and stored.folds.keys() == folds.keys():
            self.plan = stored
        elif path.exists():
            log.warning("%s is damaged, so the time limit is planned again.", path)

    def has_time_for(self, blend: BlendPlan) -> bool:
        return digest(blend) not in self.plan.plain_blends

    def dropped(self, blend: BlendPlan) -> list[str]:
        """What did not fit, in words."""
        parts = [
            f"{folds - kept} of the {folds} folds of {name}" if kept else name
            for name, folds in self._folds.items()
            if (kept := self.plan.folds[name]) < folds
        ]
        if not self.has_time_for(blend):
            parts.append("the stackers and the choice of the blend")
        return parts

    def warn_if_short(self, excess: float) -> None:
        if excess > 0 and not self._warned and not self.plan.spent:
            self._warned = True
            log.warning(
                "The time limit of %s is too short: the smallest run that makes a submission takes "
                "about %s. It goes on with that.",
                *(duration(self.seconds), duration(self.seconds + excess)),
            )

    def save(self, *, spent: float) -> None:
        write_json(self.path, self.plan.model_dump() | {"spent": round(spent, 1)}, indent=1)
