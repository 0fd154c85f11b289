"""Putting a user's function after a fitted blend, and scoring the two together."""

from dataclasses import replace

import numpy as np

from ...competition.competition import Competition
from ...competition.runtime.arrays import Ints
from ...competition.runtime.plugins import load_plugin, split_reference
from ...competition.scoring.decoder import fit_decoder
from ..ensemble.crossfit import CrossFitted, cross_decode
from ..ensemble.ensemble import Ensemble
from ..ensemble.postprocess import Postprocess
from ..ensemble.uncertainty import for_subsets


def postprocessed(
    competition: Competition, ensemble: Ensemble, fitted: CrossFitted, rows: Ints, part: Ints
) -> tuple[Ensemble, CrossFitted]:
    """The function gets each part as a file of its own, and thresholds are then chosen anew."""
    task, reference = competition.task, competition.settings.postprocess
    assert reference is not None
    step = Postprocess(split_reference(reference)[1], load_plugin(reference), ensemble.decoder)
    scores = np.empty_like(fitted.predictions)
    for number in np.unique(part).tolist():
        own = part == number
        scores[own] = step(task, fitted.predictions[own], competition.train.pairs.take(rows[own]))
    labels, metric = competition.train_labels.take(rows), for_subsets(competition.metric)
    scored = np.flatnonzero(labels.scored)
    decoder, test_decoder = (
        fit_decoder(labels.truth.take(scored), scores[scored], metric, calibrate=False, prior=prior)
        for prior in (None, competition.settings.blend.prior)
    )
    ensemble = replace(ensemble, postprocess=step, decoder=decoder, test_decoder=test_decoder)
    return ensemble, cross_decode(labels, part, scores, metric)
