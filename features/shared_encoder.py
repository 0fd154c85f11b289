"""The model of the family `cross`, as the members that tune its top layers see it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..competition.dataset.pairs import Pairs
from ..competition.member import Context
from ..competition.runtime.errors import UserError
from ..competition.runtime.parts import IN_PROCESS, PartRunner
from ..competition.runtime.progress import progress
from .batch import Batch
from .families.cross import Cross, PairReading
from .family import Family, State
from .frozen_family import ROWS_PER_PART
from .pretrained.hub import is_divisible
from .pretrained.state_cache import Pair, PairStates, StateCache
from .table_building import ROWS_PER_BATCH


@dataclass(frozen=True, eq=False)
class SharedEncoder:
    family: Cross
    state: State
    cache: StateCache
    symmetric: bool

    def transformer(self, device: str) -> Any:
        return self.family.model(self.state, device).transformer

    def orders(self, pairs: Pairs) -> list[list[Pair]]:
        """The rows' texts, in each order that the family reads them in."""
        batch = Batch(pairs, symmetric=self.symmetric)
        raw = batch.texts.raw
        return [
            [(raw[a], raw[b]) for a, b in zip(first.tolist(), second.tolist(), strict=True)]
            for first, second in self.family.orders(batch)
        ]

    def computed(
        self, pairs: Sequence[Pair], layers: int | None, context: Context
    ) -> dict[Pair, PairStates]:
        """What the top `layers` take, without a look at the cache."""
        if not (distinct := list(dict.fromkeys(pairs))):
            return {}
        work = PairReading(self.family, self.state)
        read = work.do((distinct, [layers]), context.threads, context.device)
        return {pair: own.lower[0] for pair, own in zip(distinct, read, strict=True)}

    def fill_cache(
        self,
        pairs: Pairs,
        context: Context,
        keeping: Collection[Pairs] = (),
        runner: PartRunner = IN_PROCESS,
    ) -> None:
        """With what the family's own pass has not left there, so that no fold computes it alone.

        To make room, it drops the states of all rows but these and those it is `keeping`.
        """
        work, wanted = PairReading(self.family, self.state), keeping or [pairs]
        with progress("Reading the lower layers", len(pairs)) as show:
            for start, texts in self._in_batches(pairs):
                for layers in self.cache.depths:
                    lacking = self.cache.lacks(layers, texts)
                    starts = range(0, len(lacking), ROWS_PER_PART)
                    parts = [(lacking[at : at + ROWS_PER_PART], [layers]) for at in starts]
                    results = runner.map(work, parts, context.threads, context.device)
                    for at, (part, _), read in zip(starts, parts, results, strict=True):
                        found = {pair: own.lower[0] for pair, own in zip(part, read, strict=True)}
                        while not self.cache.add(layers, found):
                            if not self.cache.keep_only(self._every_pair(wanted)):
                                return
                        show(start + min(ROWS_PER_BATCH, len(pairs) - start) * at / len(lacking))

    def _in_batches(self, pairs: Pairs) -> Iterator[tuple[int, list[Pair]]]:
        """The texts of millions of rows would take a gigabyte."""
        for start in range(0, len(pairs), ROWS_PER_BATCH):
            some = pairs.take(np.arange(start, min(start + ROWS_PER_BATCH, len(pairs))))
            yield start, [pair for order in self.orders(some) for pair in order]

    def _every_pair(self, splits: Collection[Pairs]) -> Iterator[Pair]:
        return (pair for own in splits for _, texts in self._in_batches(own) for pair in texts)


def require_divisible(family: Cross) -> None:
    if not is_divisible(model := family.options.model):
        raise UserError(
            f"The top layers of {model} cannot be tuned on their own. Leave the member "
            "`top-layers` out, or give the model to `cross-encoder`."
        )


def cross_of(families: Mapping[str, Family[Any]]) -> Cross:
    if not isinstance(family := families.get("cross"), Cross):
        raise UserError(
            "The member `top-layers` tunes the model of the feature family `cross`, which this run "
            "lacks. Add it with --with-features cross, or leave the member out."
        )
    return family
