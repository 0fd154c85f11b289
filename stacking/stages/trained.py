"""A run whose members are trained: what the bundle and the report start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..ensemble.crossfit import BlendPlan
from ..models.specs import MemberSpec
from .oof import OutOfFold, Predictions


@dataclass(frozen=True)
class Trained:
    oof: OutOfFold
    recruits: Mapping[str, MemberSpec]
    """The members that have models, with their tuned options. Imported ones have none."""
    members: Sequence[Predictions]
    plan: BlendPlan
    threads: int
