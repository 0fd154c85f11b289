"""Keeping rows from outside the training file away from the held-out rows that they repeat."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Ints
from .overlap import TextGraph


@dataclass(frozen=True)
class OutsideRows:
    """They follow the training file's own rows: first those with labels, then those without."""

    start: int
    unlabelled: int
    """Where those without labels start."""
    graph: TextGraph
    unit: Ints
    """Both of all rows."""

    def apart(self, rows: Ints, held_out: Ints) -> Ints:
        """`rows` without the outside units that repeat a held-out pair, or a held-out text.

        A text that the file's own rows among them have too, such as "none of these", tells the
        model nothing that it would not know of a test row.
        """
        graph, own = self.graph, rows[rows < self.start]
        is_new = np.zeros(graph.size, bool)
        is_new[graph.left[held_out]] = is_new[graph.right[held_out]] = True
        is_new[graph.left[own]] = is_new[graph.right[own]] = False
        first, second = np.sort(np.stack([graph.left, graph.right]).astype(np.int64), axis=0)
        pair = first * graph.size + second
        repeats = is_new[first] | is_new[second] | np.isin(pair, pair[held_out])
        repeats[: self.start] = False
        return rows[~np.isin(self.unit[rows], self.unit[repeats])]
