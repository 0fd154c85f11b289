"""Which stackers, method and second pass a run's blend gets."""

import numpy as np
import pandas as pd

from ...competition.competition import Competition
from ...competition.runtime.errors import UserError, unknown
from ...competition.runtime.progress import log
from ...competition.scoring.decisions import MANY_CLASSES
from ..ensemble.crossfit import BlendPlan
from ..ensemble.methods import methods_for
from ..ensemble.second_pass import SecondPassPlan
from ..ensemble.stackers import STACKERS
from .checks import can_rank
from .presets import Preset

_FOR_A_SECOND_PASS = ("stack-linear", "stack-lightgbm")
_MOST_FILES_PER_FOLD = 20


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
    if competition.settings.collective and not (given or asked):
        given, method = _FOR_A_SECOND_PASS, settings.method or "auto"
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
        second_pass=_second_pass(competition),
        baseline=preset.baseline,
        smooth=preset.encoders is None or preset.encoders.revised,
    )


def _second_pass(competition: Competition) -> SecondPassPlan | None:
    settings, is_records = competition.settings, bool(competition.schema.record)
    # Under graph folds the records to predict are new, and retrieval has a source for this.
    recur = competition.folds.scheme != "graph" and not competition.shape.source
    known = settings.blend.known_matches and recur and (is_records or settings.collective)
    if not (known or settings.collective):
        return None
    tables = {table.digest for table in competition.dataset.tables.values()}
    files = _files_per_fold(competition) if settings.collective else 1
    return SecondPassPlan(known, settings.collective, len(tables) == 2, files)


def _files_per_fold(competition: Competition) -> int:
    """A stacker that learnt on a denser graph than it is then given would trust it too much."""
    if (unseen := competition.unseen) is None:
        return 1
    ours = _neighbours(competition.train.rows.iloc[competition.folds.held_out(0)])
    return int(np.clip(round(ours / max(_neighbours(unseen), 1e-9)), 1, _MOST_FILES_PER_FOLD))


def _neighbours(rows: pd.DataFrame) -> float:
    """How many other rows a row's text stands in, by a mean that hubs do not sway."""
    texts = pd.factorize(pd.concat([rows["left"], rows["right"]]))[0]
    return float(np.expm1(np.log(np.bincount(texts)[texts]).mean()))
