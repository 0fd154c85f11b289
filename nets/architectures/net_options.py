"""The options of the nets. docs/nets.md explains each. Nothing here loads PyTorch."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from ...competition.dataset.pairs import Level
from ...competition.member import Trial, VectorSpec
from ...competition.runtime.digest import NEUTRAL

FEATURE_LIMIT = 5
"""In standard deviations. A feature's wildest value should not outweigh the texts."""


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """What all nets share, pretrained or not."""

    max_tokens: int = 300
    features: bool = False
    hidden: int = 128
    dropout: float = 0.2

    epochs: float = 2.0
    patience: int = 0
    batch_size: int = 128
    token_budget: int = 16384
    share: int = 1
    learning_rate: float = 3e-3
    vector_rate: float = 0.3
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    l2: float = 0.0
    weight_decay: float = 0.0
    average: float = 0.25
    balance: bool = False
    ranking: float = 0.0
    seed: int = field(default=0, metadata=NEUTRAL)
    precision: Literal["auto", "float32"] = field(default="auto", metadata=NEUTRAL)
    warmup: float | None = field(default=None, metadata=NEUTRAL)
    accumulate: int = field(default=1, metadata=NEUTRAL)
    adversarial: float = field(default=0.0, metadata=NEUTRAL)

    def __post_init__(self) -> None:
        sizes = ("max_tokens", "hidden", "batch_size", "token_budget", "share", "accumulate")
        for name in (*sizes, "epochs", "learning_rate"):
            self._require(name, 0 < getattr(self, name) < math.inf, "above 0")
        for name in ("patience", "vector_rate", "l2", "weight_decay", "ranking", "seed"):
            self._require(name, 0 <= getattr(self, name) < math.inf, "0 or more")
        for name in ("dropout", "average", "warmup", "adversarial"):
            self._require(name, 0 <= (getattr(self, name) or 0) < 1, "at least 0 and below 1")

    def search_space(self, trial: Trial) -> dict[str, Any]:
        raise NotImplementedError

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {rule}, not {getattr(self, name)!r}")


@dataclass(frozen=True, kw_only=True)
class NetOptions(TrainingOptions):
    """A net that starts from the vectors of words or characters."""

    level: Level = "char"
    vectors: Literal["word2vec", "glove", "random"] = "word2vec"
    vectors_file: str | None = None
    vector_size: int = 100
    min_texts: int = field(default=3, metadata=NEUTRAL)
    """A token in fewer training texts counts as unknown, so that a bundle need not hold it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("vector_size", self.vector_size > 0, "above 0")

    def vector_spec(self) -> VectorSpec | None:
        """The vectors that the net starts from."""
        if self.vectors_file is not None:
            return VectorSpec(self.level, self.vector_size, "file", self.vectors_file)
        if self.vectors == "random":
            return None
        return VectorSpec(self.level, self.vector_size, self.vectors)

    def search_space(self, trial: Trial) -> dict[str, Any]:
        return {
            "hidden": trial.suggest_categorical("hidden", [64, 96, 128, 192]),
            "dropout": trial.suggest_float("dropout", 0.0, 0.5),
            "epochs": trial.suggest_int("epochs", 1, 6),
            "learning_rate": trial.suggest_float("learning_rate", 5e-4, 8e-3, log=True),
            "vector_rate": trial.suggest_float("vector_rate", 0.05, 2.0, log=True),
        }


@dataclass(frozen=True, kw_only=True)
class SiameseOptions(NetOptions):
    encoder: Literal["cnn", "lstm", "bilstm", "cnn-bilstm"] = "bilstm"
    pooling: Literal["max", "last"] = "max"
    comparison: Literal["match", "concat"] = "match"
    body: Literal["joined", "apart"] = "joined"


@dataclass(frozen=True, kw_only=True)
class ResimOptions(NetOptions):
    dropout: float = 0.3
    epochs: float = 4.0
    share: int = 4
    learning_rate: float = 2e-3
    vector_rate: float = 0.5
    weight_decay: float = 0.2

    comparison: Literal["match", "concat"] = "match"
    projection: bool = True


@dataclass(frozen=True, kw_only=True)
class QcnOptions(NetOptions):
    """The paper's d is `vector_size + char_size`."""

    level: Level = "word"
    max_tokens: int = 150
    vector_size: int = 48
    dropout: float = 0.05
    batch_size: int = 64
    token_budget: int = 32768
    share: int = 16
    average: float = 0.0
    ranking: float = 1.0

    char_size: int = 32
    question: Literal[
        "condensed", "similarity", "disparity", "aligned", "concatenated", "subject", "body"
    ] = "condensed"
    attention: Literal["multi-dimensional", "scalar"] = "multi-dimensional"
    condensing_scale: float = 10.0
    alignment_scale: float = 5.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("char_size", self.char_size >= 0, "0 or more")
        for name in ("condensing_scale", "alignment_scale"):
            # Scores are exponentiated without a shift, which float32 allows within this bound.
            self._require(name, 0 < getattr(self, name) <= 30, "above 0 and at most 30")

    def scores(self, size: int) -> int:
        """How many attention scores a vector of this size gets."""
        return 1 if self.attention == "scalar" else size
