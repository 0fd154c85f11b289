"""Choosing what counts as a duplicate among the candidates of one corpus, without its labels.

A run's threshold suits pairs like its training pairs. A corpus's candidates are mostly strangers,
which no one labelled, and how many duplicates are among them differs from corpus to corpus. What
carries over is how true duplicates look: their scores out of fold, and how alike their texts are.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ...competition.runtime.arrays import Bools, Floats, Ints
from ...competition.runtime.files import read_json, write_json
from ...features.primitives.terms import dots
from .sources import Characters

_FILE = "calibration.json"
_QUANTILES = np.linspace(0.05, 0.9, 18)
_SURE = 0.99
"""Above this, the scores of one fold's models and of all folds' models are not comparable."""
_LEAST_RECALL = 0.4
"""Stricter thresholds pass too few duplicates to count the rest by."""
_RECALL_WEIGHT = 0.5
"""Beta squared of the F-score: a wrong match costs twice as much as a missed one."""
_NOISE = 0.05
"""By what share stricter thresholds must beat the lowest ones."""


class KnownPairs(BaseModel, frozen=True):
    """A sample of the training pairs of one class, as two numbers each."""

    scores: list[float]
    """The probability of that class, out of fold."""
    similarities: list[float]


def save_known_pairs(bundle: Path, by_class: Mapping[str, KnownPairs]) -> None:
    write_json(bundle / _FILE, {name: own.model_dump() for name, own in by_class.items()})


def load_known_pairs(bundle: Path) -> dict[str, KnownPairs]:
    """By class. Bundles of formats 1 and 2 have none."""
    stored = read_json(bundle / _FILE) if (bundle / _FILE).exists() else {}
    return {name: KnownPairs(**own) for name, own in stored.items()}


@dataclass(frozen=True)
class Thresholds:
    """A duplicate's score is above the first, and its similarity at least the second."""

    score: float
    similarity: float = 0.0

    def passed(self, scores: Floats, similarities: Floats) -> Bools:
        return (scores > self.score) & (similarities >= self.similarity)


class Similarity:
    """The TF-IDF cosine of two of `texts`, over runs of characters."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._vectors = Characters.of(texts).encode(texts)

    def __call__(self, first: Ints, second: Ints) -> Floats:
        return dots(self._vectors, first, self._vectors, second)


def calibrate(known: KnownPairs, scores: Floats, similarities: Floats, lowest: float) -> Thresholds:
    """The thresholds with the best estimated F-score on these candidates, from `lowest` upwards.

    If 60 candidates pass thresholds that half of the `known` duplicates pass, the corpus has at
    most about 120 duplicates. The least such bound estimates their number, and with it the
    precision at any other thresholds.
    """
    by_score = np.append(lowest, np.quantile(known.scores, _QUANTILES))
    by_score = by_score.clip(lowest, max(lowest, _SURE))
    by_similarity = np.append(0, np.quantile(known.similarities, _QUANTILES))
    grid = [Thresholds(a, b) for a in np.unique(by_score).tolist() for b in by_similarity.tolist()]

    def passing(scores: Floats, similarities: Floats) -> Floats:
        above = scores > lowest
        scores, similarities = scores[above], similarities[above]
        return np.array([one.passed(scores, similarities).sum() for one in grid], float)

    recall = passing(np.array(known.scores), np.array(known.similarities)) / len(known.scores)
    if not recall.any():
        return Thresholds(lowest)
    accepted = passing(scores, similarities)
    usable = recall >= _LEAST_RECALL * recall.max()
    # The margin keeps a count that is low by chance from deciding, above all in a small corpus.
    duplicates = ((accepted + np.sqrt(accepted) + 2)[usable] / recall[usable]).min()
    right = duplicates * recall
    quality = right / (np.maximum(accepted, right) + _RECALL_WEIGHT * duplicates)
    return grid[int(np.argmax(quality)) if quality.max() > (1 + _NOISE) * quality[0] else 0]
