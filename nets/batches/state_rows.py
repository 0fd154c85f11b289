"""Rows as the top layers of a cross-encoder read them: the states that its lower layers gave."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...competition.member import Context, Inputs
from ...competition.runtime.arrays import Floats, Ints
from ...features.pretrained.state_cache import PairStates
from .batching import Minibatch, Rows

ROWS_AT_ONCE = 2048

_BYTES_HELD = 600_000_000
"""The other rows' states are fetched for each batch."""


@dataclass(frozen=True)
class StateBatch(Minibatch):
    states: list[PairStates]


class StateRows(Rows):
    """Where the pairs were read in both orders, `order` picks one. None draws it for each batch."""

    def __init__(
        self, inputs: Inputs, layers: int | None, context: Context, order: int | None
    ) -> None:
        super().__init__(inputs, "char", 1, join_fields=True)
        self._encoder, self._layers, self._context = inputs.encoder, layers, context
        orders = self._encoder.orders(inputs.pairs)
        self._orders = orders if order is None else [orders[order % len(orders)]]
        self._held: list[PairStates] = []
        self.lengths = np.zeros((2, len(self)), np.int64)
        pooled, size = list[Floats](), 0
        for states in self._in_parts():
            done = sum(map(len, pooled))
            self.lengths[0, done : done + len(states)] = [len(own.codes) for own in states]
            pooled.append(np.array([own.pooled for own in states]))
            self._held += states if size < _BYTES_HELD else []
            size += sum(own.codes.nbytes for own in states)
        self.pooled: Floats = np.concatenate(pooled or [np.zeros((0, 0), np.float32)])
        """What the frozen top layers make of each row."""

    def batch(self, rows: Ints) -> StateBatch:
        # Drawn from the rows themselves, so that a resumed fit draws the same.
        order = int(rows.sum()) % len(self._orders)
        if order or rows.max() >= len(self._held):
            states = self._states([self._orders[order][row] for row in rows.tolist()])
        else:
            states = [self._held[row] for row in rows.tolist()]
        return StateBatch(**vars(super().batch(rows)), states=states)

    def _in_parts(self) -> Iterator[list[PairStates]]:
        for start in range(0, len(self), ROWS_AT_ONCE):
            yield self._states(self._orders[0][start : start + ROWS_AT_ONCE])

    def _states(self, pairs: list[tuple[str, str]]) -> list[PairStates]:
        return list(self._encoder.states(pairs, self._layers, self._context))
