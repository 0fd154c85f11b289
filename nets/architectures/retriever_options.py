"""The options of the source `tuned`. Nothing here loads PyTorch."""

import math
from dataclasses import dataclass

from .net_options import TrainingOptions


@dataclass(frozen=True, kw_only=True)
class RetrieverOptions(TrainingOptions):
    batch_size: int = 64
    token_budget: int = 32768
    share: int = 16
    """So many similar queries stand together in a batch, which makes its negatives harder."""
    learning_rate: float = 5e-3
    average: float = 0.0

    layers: int | None = None
    """How many top layers learn. None stands for half of them."""
    rank: int = 16
    temperature: float = 0.05
    tokens: int | None = 24
    """In training, the top layers read only so many of a text's states, drawn anew each time."""
    matches: int | None = 10_000
    """The most that one model learns from."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("layers", "rank", "tokens", "matches"):
            self._require(name, getattr(self, name) is None or getattr(self, name) > 0, "above 0")
        self._require("temperature", 0 < self.temperature < math.inf, "above 0")
        self._require("batch_size", self.batch_size > 1, "above 1, so that a batch has negatives")
        unused = ("max_tokens", "features", "hidden", "dropout", "patience", "vector_rate")
        for name in (*unused, "balance", "ranking", "adversarial"):
            is_usual = getattr(self, name) == getattr(TrainingOptions, name)
            self._require(name, is_usual, "left out: a retriever has no use for it")

    def layers_of(self, depth: int) -> int:
        return min(self.layers or max(depth // 2, 1), depth)
