"""Which stackers and which method a run's blend gets."""

from ...competition.competition import Competition
from ...competition.runtime.errors import UserError, unknown
from ...competition.runtime.progress import log
from ...competition.scoring.decisions import MANY_CLASSES
from ..ensemble.crossfit import BlendPlan
from ..ensemble.methods import methods_for
from ..ensemble.stackers import STACKERS
from .checks import can_rank
from .presets import Preset


def blend_plan(competition: Competition, preset: Preset, *, neighbours: bool) -> BlendPlan:
    """The blend's settings over the preset's. With `neighbours`, stackers see adjacent rows."""
    settings, task = competition.settings.blend, competition.task
    method, ranks = settings.method or preset.method, can_rank(competition)
    asked = [*(settings.stackers or ()), *([method] if method in STACKERS else [])]
    for name in asked:
        if name not in STACKERS:
            raise unknown("stacker", name, STACKERS)
        if STACKERS[name].ranks and not ranks:
            raise UserError(f"{name} needs a group column and a binary task. Choose another.")
    given = preset.stackers if settings.stackers is None else ()
    if given and task.width > MANY_CLASSES and method != "greedy-stacked":
        log.info(
            "The preset's stackers are left out: their time and memory grow with the square of "
            "the %d classes. The setting blend.stackers adds some.",
            task.width,
        )
        given = ()
    stackers = [n for n in STACKERS if n in (*given, *asked) and (ranks or not STACKERS[n].ranks)]
    known = ["auto", *methods_for(competition.train_labels.truth, competition.metric, stackers, 1)]
    if method not in known:
        raise unknown("blend method for this data:", method, known)
    return BlendPlan(
        method,
        tuple(stackers),
        preset.stacker_trials if settings.stacker_trials is None else settings.stacker_trials,
        settings.weight_trials,
        settings.prior,
        neighbours=neighbours,
        seed=competition.settings.seed,
    )
