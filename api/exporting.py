"""Exporting a run as a bundle."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..competition.runtime.errors import UserError
from ..stacking.bundle.distill import Loss, write_student
from ..stacking.bundle.export import write_blend
from ..stacking.bundle.folder import check_destination, size_of, writing
from ..stacking.stages.trained import Trained


@dataclass(frozen=True)
class Exported:
    path: Path
    members: dict[str, int]
    """How many models of each member the bundle holds."""
    size: int
    """In bytes."""
    difference: float
    """How far the blend's members, reloaded on the CPU, were from the run's on a sample of rows."""
    loss: Loss | None
    """What distilling cost."""


def export(
    train: Callable[[], Trained], out: Path, *, distill: bool, distill_pairs: int | None
) -> Exported:
    if distill_pairs is not None and not (distill and distill_pairs > 0):
        raise UserError("--distill-pairs takes a number above 0, and goes with --distill.")
    check_destination(out)
    trained, loss = train(), None
    with writing(out) as folder:
        whole = folder / "teacher" if distill else folder
        scorer, difference = write_blend(trained, whole)
        if distill:
            scorer, loss = write_student(trained, scorer, folder, distill_pairs)
            shutil.rmtree(whole)
    members = {name: len(models) for name, models in scorer.members.items()}
    return Exported(out, members, size_of(out), difference, loss)
