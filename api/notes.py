"""What the reader of a run's scores must know about how they were made."""

from collections.abc import Sequence

from ..competition.setup import Setup
from ..stacking.ensemble.crossfit import BlendPlan
from ..stacking.ensemble.second_pass import COLLECTIVE
from ..stacking.selection.time_limit import TimeLimit
from ..stacking.stages.oof import Trained


def score_notes(
    setup: Setup,
    flags: Sequence[str],
    trained: Trained,
    plan: BlendPlan,
    limit: TimeLimit | None,
) -> list[str]:
    settings = setup.settings
    notes = [*flags, *setup.warnings()]
    if settings.collective:
        notes.append(COLLECTIVE)
    if refitted := ", ".join(name for name, one in trained.members.items() if one.spec.refits):
        notes.append(f"Fitted on all rows to predict valid and test: {refitted}.")
    if settings.train_on_valid:
        notes.append("Valid was trained on, so there is no validation score.")
    for name, why in trained.failures.items():
        notes.append(f"The blend lacks {name}, which failed: {why}.")
    if limit and (dropped := limit.dropped(plan)):
        notes.append(
            f"Dropped for the time limit of {settings.time_limit}: {'; '.join(dropped)}. "
            "`--time-limit none` adds the rest."
        )
    return notes
