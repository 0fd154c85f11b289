"""The model of the family `cross`, as the members that tune its top layers see it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..competition.dataset.pairs import Pairs
from ..competition.member import Context
from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import progress
from .batch import Batch
from .families.cross import Cross
from .family import Family, State
from .frozen_family import ROWS_PER_PART
from .pretrained.state_cache import Pair, PairStates, StateCache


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

    def states(
        self, pairs: Sequence[Pair], layers: int | None, context: Context
    ) -> list[PairStates]:
        """What the top `layers` take. Whatever the cache lacks is computed, with equal values."""
        found = self.cache.get(layers, pairs)
        if lacking := [pair for pair in dict.fromkeys(pairs) if pair not in found]:
            model = self.family.model(self.state, context.device)
            read = self.family.read(model, lacking, context.threads, [layers])
            found |= {pair: own.lower[0] for pair, own in zip(lacking, read, strict=True)}
        return [found[pair] for pair in pairs]

    def fill_cache(self, splits: Iterable[Pairs], context: Context) -> None:
        """With what the family's own pass has not left there, so that no fold computes it alone."""
        texts = [pair for pairs in splits for order in self.orders(pairs) for pair in order]
        for layers in self.cache.depths:
            if lacking := self.cache.lacks(layers, texts):
                with progress("Reading the lower layers", len(lacking)) as show:
                    for start in range(0, len(lacking), ROWS_PER_PART):
                        part = lacking[start : start + ROWS_PER_PART]
                        found = dict(zip(part, self.states(part, layers, context), strict=True))
                        while not self.cache.add(layers, found):
                            if not self.cache.keep_only(texts):
                                return
                        show(start + len(part))


def cross_of(families: Mapping[str, Family[Any]]) -> Cross:
    if not isinstance(family := families.get("cross"), Cross):
        raise UserError(
            "The member `top-layers` tunes the model of the feature family `cross`, which this run "
            "lacks. Add it with --with-features cross, or leave the member out."
        )
    return family
