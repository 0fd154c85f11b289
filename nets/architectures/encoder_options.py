"""The options of the fine-tuned encoders. docs/encoders.md explains each."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from ...competition.member import Trial
from ...competition.runtime.digest import NEUTRAL
from ...features.pretrained.hub import ENGLISH_SMALL
from ..batches.template import Template
from .net_options import TrainingOptions


@dataclass(frozen=True, kw_only=True)
class EncoderOptions(TrainingOptions):
    max_tokens: int = 128
    dropout: float = 0.1
    epochs: float = 1.0
    batch_size: int = 32
    token_budget: int = 8192
    learning_rate: float = 1e-4
    vector_rate: float = 1.0
    weight_decay: float = 0.01
    average: float = 0.0

    reading: Literal["cross", "bi"] = "cross"
    model: str = ENGLISH_SMALL
    layers: int | None = None
    frozen: int = 0
    left_tokens: int | None = None
    head_rate: float = 10.0
    long_texts: Literal["whole", "cut"] = field(default="whole", metadata=NEUTRAL)
    both_orders: bool = field(default=True, metadata=NEUTRAL)
    layer_decay: float = field(default=1.0, metadata=NEUTRAL)
    pooling: Literal["auto", "mean", "first", "last", "max", "attention"] = field(
        default="auto", metadata=NEUTRAL
    )
    template: str | None = field(default=None, metadata=NEUTRAL)
    lora: int = field(default=0, metadata=NEUTRAL)
    bits: Literal[4, 16, 32] | None = field(default=None, metadata=NEUTRAL)
    checkpointing: bool = field(default=False, metadata=NEUTRAL)
    masked_epochs: float = field(default=0.0, metadata=NEUTRAL)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("layers", "left_tokens"):
            self._require(name, getattr(self, name) is None or getattr(self, name) > 0, "above 0")
        for name in ("frozen", "lora"):
            self._require(name, getattr(self, name) >= 0, "0 or more")
        self._require("layer_decay", 0 < self.layer_decay <= 1, "above 0 and at most 1")
        self._require("bits", bool(self.lora) or self.bits in (None, 32), "32 without lora")
        self._require("masked_epochs", 0 <= self.masked_epochs < math.inf, "0 or more")
        self._require("masked_epochs", not (self.lora and self.masked_epochs), "0 with lora")
        if self.template is not None:
            is_pair = len(Template(self.template).texts) == 2
            self._require("template", is_pair or self.reading == "cross", "two texts around {sep}")
        self._require("head_rate", 0 < self.head_rate < math.inf, "above 0")

    def search_space(self, trial: Trial) -> dict[str, Any]:
        rates = (5e-5, 2e-3) if self.lora else (1e-5, 3e-4)
        poolings = ["auto", "mean" if self.lora else "first", "max", "attention"]
        return {
            "epochs": trial.suggest_int("epochs", 1, 3),
            "learning_rate": trial.suggest_float("learning_rate", *rates, log=True),
            "batch_size": trial.suggest_categorical("batch_size", [16, 32, 64]),
            "accumulate": trial.suggest_int("accumulate", 1, 2),
            "layer_decay": trial.suggest_float("layer_decay", 0.7, 1.0),
            "schedule": trial.suggest_categorical("schedule", ["linear", "cosine"]),
            "warmup": trial.suggest_float("warmup", 0.0, 0.2),
            "pooling": trial.suggest_categorical("pooling", poolings),
            "adversarial": trial.suggest_categorical("adversarial", [0.0, 0.02, 0.1]),
        }


@dataclass(frozen=True, kw_only=True)
class MaskedOptions(TrainingOptions):
    """Of masked-language training. A member's options set only the model and the epochs."""

    max_tokens: int = 128
    batch_size: int = 64
    learning_rate: float = 5e-5
    average: float = 0.0

    model: str = ENGLISH_SMALL
    layers: int | None = None


@dataclass(frozen=True, kw_only=True)
class TopLayersOptions(TrainingOptions):
    epochs: float = 1.0
    batch_size: int = 32
    token_budget: int = 8192
    learning_rate: float = 3e-3
    average: float = 0.0

    layers: int | None = None
    rank: int = 16
    tokens: int | None = None
    head_rate: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("layers", "rank", "tokens"):
            self._require(name, getattr(self, name) is None or getattr(self, name) > 0, "above 0")
        self._require("head_rate", 0 < self.head_rate < math.inf, "above 0")
        for name in ("max_tokens", "hidden", "dropout"):
            is_usual = getattr(self, name) == getattr(TrainingOptions, name)
            self._require(name, is_usual, "left out: the family `cross` sets the model up")
        self._require("adversarial", not self.adversarial, "0: the token vectors are out of reach")

    def search_space(self, trial: Trial) -> dict[str, Any]:
        return {
            "epochs": trial.suggest_int("epochs", 1, 4),
            "learning_rate": trial.suggest_float("learning_rate", 3e-4, 5e-3, log=True),
            "rank": trial.suggest_categorical("rank", [8, 16, 32]),
        }
