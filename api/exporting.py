"""Exporting a run as a bundle."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..competition.competition import Competition
from ..competition.runtime.errors import UserError
from ..features.store import FeatureStore
from ..stacking.bundle.description import FINDER, INDEX
from ..stacking.bundle.distill import Loss, measure_loss, write_student
from ..stacking.bundle.export import check_reproduced, write_blend
from ..stacking.bundle.folder import check_destination, size_of, writing
from ..stacking.bundle.known_pairs import sample_known_pairs
from ..stacking.candidates.calibration import save_known_pairs
from ..stacking.candidates.pair_source import PairSource
from ..stacking.execution.hardware import Hardware
from ..stacking.stages.blending import Blend
from ..stacking.stages.oof import Trained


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
    needs: list[str]
    """The flags with which predicting must be given the data that the bundle does not hold."""
    pretrained: dict[str, str | None]
    """The pretrained models whose weights it holds, with the licences that their cards state."""
    imported: list[str]
    """The members whose predictions must be given when predicting."""


def check_export(
    competition: Competition,
    out: Path,
    inputs: Sequence[Path],
    *,
    distill: bool,
    distill_pairs: int | None,
) -> None:
    if distill and (competition.schema.record or competition.settings.collective):
        raise UserError(
            "--distill makes a net that reads two plain texts, so it would lose the fields of "
            "records, their rivals and --collective. Export the blend itself."
        )
    if distill and (competition.task.picks_one or competition.task.has_targets):
        raise UserError(
            "--distill makes a net that gives one pair one score, so it cannot compare options "
            "or predict several targets. Export the blend itself."
        )
    if distill and competition.settings.refit and competition.valid is None:
        raise UserError("With --refit, no fold is left to measure --distill on. Add --valid.")
    if distill_pairs is not None and not (distill and distill_pairs > 0):
        raise UserError("--distill-pairs takes a number above 0, and goes with --distill.")
    check_destination(out)
    for path in inputs:
        if path.is_file() and path.resolve().is_relative_to(out.resolve()):
            raise UserError(f"Replacing {out} would delete the input {path}. Name a new folder.")


def export(
    competition: Competition,
    features: FeatureStore,
    trained: Trained,
    blend: Blend,
    hardware: Hardware,
    candidates: PairSource | None,
    out: Path,
    *,
    with_data: bool,
    distill: bool,
    distill_pairs: int | None,
) -> Exported:
    loss, ensemble = None, blend.ensemble
    imported = [
        name for name in ensemble.pruned().candidates if name in competition.settings.imported
    ]
    if distill and imported:
        raise UserError(
            f"--distill lets the blend label new pairs, which the imported {imported[0]} cannot. "
            "Leave it out with --members, or export the blend itself."
        )
    with writing(out) as folder:
        whole = folder / "teacher" if distill else folder
        if candidates:
            candidates.export(folder / FINDER, folder / INDEX, with_data=with_data)
        scorer = write_blend(
            competition, features, trained, ensemble.pruned(), hardware, whole, with_data=with_data
        )
        difference = check_reproduced(competition, features, trained.predictions, scorer)
        if distill:
            student = write_student(competition, features, scorer, hardware, folder, distill_pairs)
            loss = measure_loss(
                competition, features, trained.predictions, scorer.ensemble, student
            )
            scorer = student
            shutil.rmtree(whole)
        save_known_pairs(folder, sample_known_pairs(competition, blend))
    members = {name: len(models) for name, models in scorer.members.items() if name not in imported}
    about = scorer.about
    needs = [] if with_data else about.table_flags(about.table_sides)
    needs += ["--known-queries"] if scorer.finder and scorer.finder.lacks_queries else []
    licences = {model.name: model.licence for model in about.pretrained}
    return Exported(out, members, size_of(out), difference, loss, needs, licences, imported)
