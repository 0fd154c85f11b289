"""A value among those of its group."""

import numpy as np

from ...competition.runtime.arrays import Floats, Ints


def rank_and_gap(values: Floats, group: Ints) -> tuple[Floats, Floats]:
    """A row without rivals has the rank 0.5 and the gap 0."""
    order = np.lexsort((values, group))
    scores, group, place = values[order].astype(np.float64), group[order], np.arange(len(order))
    tie = np.cumsum((scores != scores[place - 1]) | (group != group[place - 1]))
    first, last = np.searchsorted(group, group), np.searchsorted(group, group, "right") - 1
    lower = (np.searchsorted(tie, tie) + np.searchsorted(tie, tie, "right") - 1) / 2 - first
    rank = np.where(last > first, lower / np.maximum(last - first, 1), 0.5)
    rival, back = np.where(place < last, last, np.maximum(last - 1, first)), np.argsort(order)
    return rank[back], (scores - scores[rival])[back]
