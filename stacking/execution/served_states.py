"""The driver's stored states of the lower layers, for jobs on nodes that do not share its disk."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...features.pretrained.state_cache import Pair, PairStates, StateCache


class StateActor:
    """It runs on the driver's node."""

    def get(
        self, cache: StateCache, depth: int | None, pairs: Sequence[Pair]
    ) -> dict[Pair, PairStates]:
        return cache.get(depth, pairs)


@dataclass(frozen=True)
class ServedStates:
    """Takes the place of `cache` in a job, which only reads."""

    actor: Any
    cache: StateCache

    def get(self, depth: int | None, pairs: Sequence[Pair]) -> dict[Pair, PairStates]:
        from ray.exceptions import RayError

        with suppress(RayError):
            # During `ray.get`, Ray would lend this job's cores to another.
            return dict(self.actor.get.remote(self.cache, depth, pairs).future().result())
        return {}
