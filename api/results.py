"""What the stages of a run return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Result:
    scores: dict[str, Any]
    """What `scores.json` holds."""
    submission: Path | None
    """None where there are no test rows."""


@dataclass(frozen=True)
class Tuned:
    """Scores are the competition's metric, on the folds that the trials ran on."""

    options: dict[str, Any]
    score: float
    default_score: float
    trials: int
