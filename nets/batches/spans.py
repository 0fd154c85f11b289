"""Sequences of different lengths laid end to end, so that no work is spent on padding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...competition.runtime.arrays import Ints


@dataclass(frozen=True)
class Spans:
    """Where each sequence lies in a flat array. Every sequence has at least one item."""

    lengths: Ints

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def owners(self) -> Ints:
        """For each item, its sequence."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def positions(self) -> Ints:
        """For each item, its place in its sequence."""
        return np.arange(len(self.owners)) - self.starts[self.owners]

    def indices(self) -> "Ragged":
        """For each sequence, the indices of its items."""
        return Ragged(np.arange(len(self.owners)), self)

    def take(self, sequences: Ints) -> tuple["Spans", Ints]:
        """The spans of some sequences, and where their items are found in these."""
        taken = Spans(self.lengths[sequences])
        return taken, np.repeat(self.starts[sequences], taken.lengths) + taken.positions

    def padded(self) -> tuple[Ints, Ints]:
        """To and from a (sequences, longest) grid: the item in each cell, the cell of each item.

        A padding cell repeats its sequence's last item.
        """
        longest = int(self.lengths.max())
        items = self.starts[:, None] + np.minimum(np.arange(longest), self.lengths[:, None] - 1)
        return items, self.owners * longest + self.positions


@dataclass(frozen=True)
class Ragged:
    """Sequences of integers."""

    values: Ints
    spans: Spans

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, sequence: int) -> Ints:
        start = self.spans.starts[sequence]
        return self.values[start : start + self.spans.lengths[sequence]]

    def take(self, sequences: Ints) -> "Ragged":
        spans, items = self.spans.take(sequences)
        return Ragged(self.values[items], spans)
