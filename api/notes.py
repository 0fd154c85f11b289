"""What the reader of a run's scores must know about how they were made."""

from ..competition.competition import Competition
from ..features.store import FeatureStore
from ..stacking.ensemble.crossfit import BlendPlan
from ..stacking.ensemble.second_pass import COLLECTIVE
from ..stacking.selection.encoder_choice import EncoderChoice
from ..stacking.selection.time_limit import TimeLimit
from ..stacking.candidates.retrieval_source import CandidateStore
from ..stacking.stages.oof import Trained

_NO_RERANKER = (
    "The cross-encoder is left out: reading all candidates would take too long. "
    "--with-features cross adds it."
)


def score_notes(
    competition: Competition,
    features: FeatureStore,
    trained: Trained,
    plan: BlendPlan,
    limit: TimeLimit | None,
) -> list[str]:
    settings = competition.settings
    notes = [*features.flags, *competition.warnings()]
    if settings.collective:
        notes.append(COLLECTIVE)
    if refitted := ", ".join(name for name, one in trained.members.items() if one.refits):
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


def retrieval_notes(
    candidates: CandidateStore | None, features: FeatureStore, encoders: EncoderChoice
) -> list[str]:
    if candidates is None:
        return []
    families = features.families
    spared = "sentence" in families and "cross" not in families and not encoders.affords_reranking
    return [*candidates.notes, *[_NO_RERANKER] * spared]
