"""Which rows the blend gets most wrong, and in what way."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..competition.runtime.arrays import Bools, Floats, Ints
from .report_data import ReportData, ScoredRows

MOST_MISTAKES = 300


@dataclass(frozen=True)
class Mistakes:
    scored: ScoredRows
    count: int
    """Of all wrong rows."""
    worst: Ints
    """Places in `scored`, the worst first."""
    kinds: list[str]
    verdicts: list[str]
    """Of the worst: the blend's label, "too high" or "too low". A kind says it in full."""
    misses: Floats
    """Of all rows: 1 minus the probability of the truth, or the distance from it."""
    ranks: Ints | None
    """Of all rows, the place in its group, from 1."""


def find_mistakes(data: ReportData, scored: ScoredRows) -> Mistakes:
    """The kinds take turns, so that a common one does not crowd out the others."""
    task, truth, predictions = data.task, scored.labels.truth, scored.blend.predictions
    scores, relevance = task.score(predictions), task.relevance(truth.targets)
    ranks = None if truth.groups is None else _places(truth.groups, scores)
    if task.has_classes and not data.ranks:
        targets, said = truth.targets.astype(np.int64), scored.blend.decisions.astype(np.int64)
        misses = 1 - task.probabilities(predictions)[np.arange(len(scored)), targets]
        wrong = targets != said
        worst = _in_turns(wrong, targets * len(task.classes) + said, misses)
        verdicts, labels = task.spell(said[worst]), task.spell(targets[worst])
        kinds = list(map("{} taken for {}".format, labels, verdicts))
    else:
        misses, expected = abs(scores - relevance), scores
        if data.ranks:
            assert truth.groups is not None
            expected = _ideal_relevance(truth.groups, scores, relevance)
        wrong, high = expected != relevance, (expected > relevance).astype(np.int64)
        worst = _in_turns(wrong, high, misses)
        verdicts = ["too high" if is_high else "too low" for is_high in high[worst]]
        kinds = ["ranked " * data.ranks + verdict for verdict in verdicts]
    return Mistakes(scored, int(wrong.sum()), worst, kinds, verdicts, misses, ranks)


def _places(groups: Ints, scores: Floats) -> Ints:
    places = pd.Series(scores).groupby(groups).rank(method="first", ascending=False)
    return np.asarray(places, dtype=np.int64)


def _ideal_relevance(groups: Ints, scores: Floats, relevance: Floats) -> Floats:
    """For each row, the relevance that a perfect order has at the row's place."""
    ideal = np.empty(len(groups))
    ideal[np.lexsort((-scores, groups))] = relevance[np.lexsort((-relevance, groups))]
    return ideal


def _in_turns(wrong: Bools, kinds: Ints, misses: Floats) -> Ints:
    rows = np.flatnonzero(wrong)
    rows = rows[np.argsort(-misses[rows], kind="stable")]
    turn = pd.Series(rows).groupby(kinds[rows]).cumcount().to_numpy()
    return rows[np.sort(np.argsort(turn, kind="stable")[:MOST_MISTAKES])]
