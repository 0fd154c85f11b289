"""What a bundle keeps of its training pairs to calibrate a search for duplicates: numbers only."""

import numpy as np

from ...competition.competition import Competition
from ..candidates.calibration import KnownPairs, Similarity
from ..stages.blending import Blend

_FEWEST, _MOST = 20, 500
_COPIES = 0.999
"""A search joins copies without asking the model, so they say nothing about its candidates."""


def sample_known_pairs(competition: Competition, blend: Blend) -> dict[str, KnownPairs]:
    """For each class that has enough pairs, since `--positive` may call any of them a match."""
    task, found = competition.task, dict[str, KnownPairs]()
    if not task.has_classes or task.has_targets or task.picks_one:
        return found
    # A bundle's scores follow the test set's prior, where one is stated, and the folds' do not.
    ours, theirs = blend.ensemble.decoder, blend.ensemble.test_decoder
    margins = (task.to_margins(blend.cross_fitted.predictions) - ours.shift) / ours.slope
    calibrated = theirs.calibrate(task, task.from_margins(margins))
    probabilities, random = task.probabilities(calibrated), np.random.default_rng(0)
    for number, name in enumerate(task.classes):
        own = np.flatnonzero((blend.labels.truth.targets == number) & blend.labels.scored)
        if len(own) < _FEWEST:
            continue
        own = random.permutation(own)[:_MOST]
        rows, places = competition.train.rows.iloc[blend.rows[own]], np.arange(len(own))
        similarities = Similarity([*rows["left"], *rows["right"]])(places, places + len(own))
        numbers = np.stack([probabilities[own, number], similarities]).astype(float).round(3)
        scores, alike = numbers[:, similarities < _COPIES].tolist()
        if len(scores) >= _FEWEST:
            found[name] = KnownPairs(scores=scores, similarities=alike)
    return found
