"""A model of pairs that needs no label: Fellegi-Sunter, held in check by the records' likeness.

Left alone, its EM takes any look-alikes for the matches, such as the branches of one firm.
"""

import numpy as np

from ...competition.io.cells import spread
from ...competition.runtime.arrays import Floats
from .comparing import COSINE, EQUAL, OTHER_FIGURES, RARITY, UNIT, Agreement, Comparer
from .pair_model import PairModel

_ALIKE = 0.35
"""The cosine of whole records that speaks neither for nor against a match."""
_PER_COSINE, _PER_COSINE_ALONE = 20, 50
_USUAL_LEVELS = np.array([0.3, 0.3, 0.4, 0.8, 1.2, 2, 5])
"""Of matches, as counts."""
_MOST_DISAGREEING = 0.15
"""Of the matches, in a field with many values."""
_WELL_FILLED, _LEAST_TRUST = 0.6, 0.3
_ROUNDS, _SAMPLE, _RANDOM_PAIRS = 8, 200_000, 20_000
_THIN = 0.08
"""Pairs for each unit of margin around the threshold, as a share of all above it."""


def first_guess(comparer: Comparer, agreement: Agreement) -> PairModel:
    """Its margins are above 0 where the candidates thin out between look-alikes and matches."""
    count = len(comparer.fields)
    model = PairModel(np.zeros((count, EQUAL + 1)), np.zeros((count, 5)), 0)
    if several := count > 3:
        model = _fellegi_sunter(comparer, agreement)
    slope = _PER_COSINE if several else _PER_COSINE_ALONE
    model.slopes[0, COSINE], model.by_level[-1, 1] = slope, -slope * OTHER_FIGURES
    model = model.shifted(-slope * _ALIKE)
    return model.shifted(-_gap(model.margins(agreement)))


def _fellegi_sunter(comparer: Comparer, candidates: Agreement) -> PairModel:
    from scipy.special import expit

    size, split, total = comparer.size, comparer.left_size, candidates.levels.shape[1]
    every = size * (size - 1) / 2 if split == size else split * (size - split)
    random = np.random.default_rng(0)
    ours, theirs = (
        random.integers(split, size=_RANDOM_PAIRS),
        random.integers(split % size, size, _RANDOM_PAIRS),
    )
    ours = np.sort(ours)
    by_chance = _shares(comparer.compare(ours[ours != theirs], theirs[ours != theirs]), None, 0.5)
    sample = candidates.take(np.arange(total)[spread(total, _SAMPLE)])
    scale = total / max(sample.levels.shape[1], 1)
    alike = expit((sample.measures[0, :, COSINE] / UNIT - _ALIKE) * _PER_COSINE)
    usual = np.tile(_USUAL_LEVELS / _USUAL_LEVELS.sum(), (len(by_chance), 1))
    # Fields that few records have tend to come together, from one source, and say one thing.
    filled = np.array([(field.codes >= 0).mean() for field in comparer.fields])
    trust = (filled / _WELL_FILLED).clip(_LEAST_TRUST, 1)[:, None]
    model = _model(usual, by_chance, trust, min(size / max(every, 1), 0.5))
    for _ in range(_ROUNDS):
        chances = expit(model.margins(sample)) * alike
        of_matches = _shares(sample, chances, _USUAL_LEVELS)
        low = of_matches[:, :2].sum(axis=1, keepdims=True)
        allowed = np.where(by_chance[:, -1:] < 0.02, low.clip(max=_MOST_DISAGREEING), low)
        of_matches[:, :2] *= allowed / low
        of_matches[:, 2:] *= (1 - allowed) / (1 - low)
        model = _model(of_matches, by_chance, trust, (scale * chances.sum() + 0.1) / max(every, 1))
    return model


def _shares(agreement: Agreement, weights: Floats | None, usual: Floats | float) -> Floats:
    """(fields, levels), among the pairs that have both values."""
    counts = np.array([np.bincount(own, weights, EQUAL + 1)[1:] for own in agreement.levels])
    return np.asarray((counts + usual) / (counts + usual).sum(axis=1, keepdims=True))


def _model(of_matches: Floats, by_chance: Floats, trust: Floats, prior: float) -> PairModel:
    """Equal values count by how rare that value is. Only the records' own fields count."""
    by_level, slopes = np.zeros((len(by_chance), EQUAL + 1)), np.zeros((len(by_chance), 5))
    by_level[1:-1, 1:] = np.log(of_matches / by_chance)[1:-1]
    by_level[1:-1, EQUAL], slopes[1:-1, RARITY] = np.log(of_matches[1:-1, -1]), 10
    return PairModel(trust * by_level, trust * slopes, float(np.log(prior)))


def _gap(margins: Floats) -> float:
    """Without duplicates, the candidates only thin out at their very end."""
    ordered, cuts = np.sort(margins), np.arange(0, max(margins.max(initial=0), 0) + 3, 0.5)
    lower, at, higher = (len(ordered) - np.searchsorted(ordered, cuts + by) for by in (-2, 0, 2))
    return float(cuts[np.argmax((lower - higher) / 4 / np.maximum(at, 1) < _THIN)])
