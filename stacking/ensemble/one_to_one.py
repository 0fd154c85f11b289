"""One-to-one decoding: a record keeps only its best match, where the folds show a gain."""

from dataclasses import replace

import numpy as np

from ...competition.competition import Labels
from ...competition.runtime.arrays import Bools, Ints
from ...competition.scoring.metrics.metric import Metric
from .crossfit import CrossFitted
from .prediction_table import PredictionTable
from .second_pass import SecondPass


def try_one_to_one(
    second: SecondPass,
    table: PredictionTable,
    labels: Labels,
    files: Ints,
    part: Ints,
    fitted: CrossFitted,
    metric: Metric,
) -> tuple[SecondPass, CrossFitted]:
    """Each part is decoded so only if the other parts gain from it."""
    pairs, truth = table.inputs.pairs, labels.truth
    if not (metric.wants_labels and second.suits_one_to_one(pairs, truth)):
        return second, fitted
    lost = second.losers(pairs, fitted.predictions[:, 0], fitted.decisions == 1, files)

    def gains(among: Bools) -> bool:
        rows = np.flatnonzero(among & labels.scored)
        before, after = (
            metric(truth.take(rows), d[rows]) for d in (fitted.decisions, fitted.decisions * ~lost)
        )
        return metric.sign * (after - before) > 0

    decoded = np.isin(part, [one for one in np.unique(part).tolist() if gains(part != one)])
    chosen = replace(second, one_to_one=gains(np.ones(len(part), bool)))
    return chosen, replace(fitted, decisions=fitted.decisions * ~(lost & decoded))
