"""Rows as the top layers of a cross-encoder read them: the states that its lower layers gave."""

from dataclasses import dataclass

import numpy as np

from ...competition.member import Context, Inputs
from ...competition.runtime.arrays import Floats, Ints
from ...features.pretrained.state_cache import Pair, PairStates
from .batching import Minibatch, Rows

ROWS_AT_ONCE = 2048

_BYTES_HELD = 600_000_000
"""Of states that had to be computed. Those beyond are computed again for each batch."""
_FEW_ROWS = 4 * ROWS_AT_ONCE
"""Of more, the states that the cache has are fetched for each batch, and not held."""


@dataclass(frozen=True)
class StateBatch(Minibatch):
    states: list[PairStates]
    """Those of all rows in one order, and then in any other."""
    orders: int = 1


class StateRows(Rows):
    """Where the pairs were read in both orders, a batch `to_learn` has one, and others both."""

    def __init__(
        self, inputs: Inputs, layers: int | None, context: Context, *, to_learn: bool
    ) -> None:
        super().__init__(inputs, "char", 1, join_fields=True)
        self._encoder, self._layers, self._context = inputs.encoder, layers, context
        self._orders, self._to_learn = self._encoder.orders(inputs.pairs), to_learn
        self._held: dict[Pair, PairStates] = {}
        self._room = _BYTES_HELD
        self.lengths = np.zeros((2, len(self)), np.int64)
        self.pooled: Floats = np.zeros((0, 0), np.float32)
        """What the frozen top layers make of each row."""
        for start in range(0, len(self), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            states = self._states(self._orders[0][rows])
            if not start:
                self.pooled = np.empty((len(self), len(states[0].pooled)), np.float32)
            self.lengths[0, rows] = [len(own.codes) for own in states]
            self.pooled[rows] = [own.pooled for own in states]

    def batch(self, rows: Ints) -> StateBatch:
        # Drawn from the rows themselves, so that a resumed fit draws the same.
        drawn = self._orders[int(rows.sum()) % len(self._orders)]
        orders = [drawn] if self._to_learn else self._orders
        states = self._states([pairs[row] for pairs in orders for row in rows.tolist()])
        return StateBatch(**vars(super().batch(rows)), states=states, orders=len(orders))

    def _states(self, pairs: list[Pair]) -> list[PairStates]:
        """What the cache lacks is computed, with equal values."""
        new = [pair for pair in pairs if pair not in self._held]
        found = self._encoder.cache.get(self._layers, new) if new else {}
        lacking = [pair for pair in new if pair not in found]
        found |= (computed := self._encoder.computed(lacking, self._layers, self._context))
        for pair, own in (found if len(self) <= _FEW_ROWS else computed).items():
            if self._room > 0:
                self._held[pair], self._room = own, self._room - own.codes.nbytes
        return [found.get(pair) or self._held[pair] for pair in pairs]
