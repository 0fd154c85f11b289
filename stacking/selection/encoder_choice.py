"""Which pretrained encoders suit a language, and how much of them a CPU or a GPU can afford."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...competition.dataset.dataset import Dataset
from ...competition.runtime.errors import UserError
from ...features.pretrained.hub import ENGLISH_SMALL, MULTILINGUAL_SMALL, require_transformers

_MPNET, _CHINESE = "sentence-transformers/all-mpnet-base-v2", "google-bert/bert-base-chinese"
_XLM = "FacebookAI/xlm-roberta-base"

_MODELS: dict[tuple[str, bool], tuple[str, str, str]] = {
    ("English", False): (ENGLISH_SMALL, ENGLISH_SMALL, ENGLISH_SMALL),
    ("English", True): (_MPNET, _MPNET, "FacebookAI/roberta-base"),
    ("Chinese", False): (MULTILINGUAL_SMALL, MULTILINGUAL_SMALL, _CHINESE),
    ("Chinese", True): (MULTILINGUAL_SMALL, _CHINESE, _CHINESE),
    ("", False): (MULTILINGUAL_SMALL, MULTILINGUAL_SMALL, MULTILINGUAL_SMALL),
    ("", True): (MULTILINGUAL_SMALL, MULTILINGUAL_SMALL, _XLM),
}
"""By (language, for a GPU): the model of `sentence`, of `bi-encoder` and of `cross-encoder`."""

_ON_A_CPU: dict[str, dict[str, Any]] = {
    ENGLISH_SMALL: {"frozen": 2},
    MULTILINGUAL_SMALL: {"layers": 6},
    _CHINESE: {"layers": 8, "frozen": 2, "learning_rate": 5e-5, "both_orders": False},
}
_ROWS_ON_A_CPU = 20_000
"""A CPU makes as many passes, up to three, as keep a fold within so many rows; but at least one."""


@dataclass(frozen=True)
class EncoderChoice:
    dataset: Dataset
    size: str
    """The setting `encoders`: "auto", "cpu" or "gpu"."""
    device: str

    def sentence(self) -> dict[str, Any]:
        """The options of the family `sentence`."""
        return {"model": self._models[0]}

    def member(self, reading: str, model: str | None) -> dict[str, Any]:
        """The settings of a fine-tuned member. `model` is the user's, which stays whole."""
        chosen = self._models[1 if reading == "bi" else 2]
        rows, schema, options = (
            self.dataset.train,
            self.dataset.schema,
            dict[str, Any](model=chosen),
        )
        if schema.grouped:
            options |= {"ranking": 1.0, "share": 16 if reading == "bi" else 4}
        if self._on_gpu:
            return options | {"epochs": 3, "learning_rate": 3e-5}
        options |= _ON_A_CPU[chosen] if model is None else {}
        options |= {"max_tokens": 64, "left_tokens": 32} if len(schema.left) > 1 else {}
        return options | {"folds": 1, "epochs": min(max(_ROWS_ON_A_CPU // len(rows), 1), 3)}

    @cached_property
    def _models(self) -> tuple[str, str, str]:
        language = self.dataset.language
        if language == "anonymised token ids":
            raise UserError(
                "A pretrained encoder cannot read anonymised token ids. Use the preset `full`, "
                "without encoders."
            )
        require_transformers()
        return _MODELS[language if language in ("English", "Chinese") else "", self._on_gpu]

    @cached_property
    def _on_gpu(self) -> bool:
        if self.size != "auto" or self.device == "cpu":
            return self.size == "gpu"
        from ...competition.runtime.devices import choose_device

        return choose_device(self.device).type != "cpu"
