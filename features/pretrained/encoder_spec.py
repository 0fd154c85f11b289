"""A pretrained encoder as plain data, and the model that transformers builds from that.

Only architectures that transformers itself ships are built, so no code from a model's files runs.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from torch import Tensor

from ...competition.runtime.errors import UserError
from .hub import broken, locate
from .model_files import POOLING

_NAMES_CODE = ("auto_map", "attn_implementation", "experts_implementation", "quantization_config")
_FAST_ATTENTION = ("bert", "roberta", "xlm-roberta", "distilbert", "camembert")

WEIGHTS_ONLY = {"use_safetensors": True, "use_kernels": False}
"""For `from_pretrained`, which would otherwise read pickles, and fetch kernels from the hub."""

TrainedPooling = Literal["mean", "first", "last"]


@dataclass(frozen=True)
class EncoderSpec:
    """All of an encoder but its weights. JSON can hold it."""

    config: dict[str, Any]
    tokenizer: str
    pooling: TrainedPooling
    """How the encoder was trained to turn its states into one vector."""
    longest: int
    """How many tokens it has positions for."""
    token_scale: float = 1.0
    """What its table of token vectors multiplies them by, as Gemma's does."""

    def parsed(self) -> Any:
        """`config` as transformers holds it."""
        return _configuration(self.config)

    def build(self, weights: Mapping[str, Tensor] | None = None) -> Any:
        """Without `weights`, the model holds whatever was in memory until some are loaded."""
        from transformers import AutoModel
        from transformers.initialization import no_init_weights

        with quietly(), no_init_weights():
            model = AutoModel.from_config(self.parsed(), **safely(self.config))
        model.pooler = None
        if weights is not None:
            model.load_state_dict(weights)
        return model.eval()


def read_spec(
    model: str, layers: int | None, usual_pooling: TrainedPooling = "mean"
) -> EncoderSpec:
    """Of `model`, or of its first `layers` layers. No weight is read."""
    folder = locate(model)
    from transformers import AutoTokenizer

    with reading(model, folder), quietly():
        whole = json.loads((folder / "config.json").read_bytes())
        config = _configuration(first_layers(whole, layers))
        if config.is_encoder_decoder:
            raise UserError(f"{model} has a decoder. Choose an encoder, such as a BERT.")
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        definition = _without_unknown_capitals(tokenizer.backend_tokenizer).to_str()
    is_stated = first_layers(whole, layers) == whole and (folder / POOLING).exists()
    pooling = _pooling(folder) if is_stated else usual_pooling
    plain = harmless(json.loads(config.to_json_string(use_diff=False)))
    return EncoderSpec(plain, definition, pooling, positions(config))


def read_pretrained(model: str, layers: int | None) -> tuple[EncoderSpec, dict[str, Tensor]]:
    """The encoder `model`, or its first `layers` layers, with float32 weights."""
    spec, folder = read_spec(model, layers), locate(model)
    with reading(model, folder), quietly():
        loaded = load_weights(folder, spec.parsed(), **safely(spec.config))
    scale = float(getattr(loaded.get_input_embeddings(), "embed_scale", 1.0))
    return replace(spec, token_scale=scale), dict(loaded.state_dict())


def load_weights(folder: Path, config: Any, **given: Any) -> Any:
    """The model without its pooler. None of its weights is made up."""
    from transformers import AutoModel

    given |= WEIGHTS_ONLY | {"trust_remote_code": False, "output_loading_info": True}
    loaded, report = AutoModel.from_pretrained(folder, config=config, **given)
    if lacking := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"its weights lack {lacking[0]}")
    loaded.pooler = None
    return loaded


@contextmanager
def reading(model: str, folder: Path) -> Iterator[None]:
    """Turns the libraries' many errors into advice."""
    from safetensors import SafetensorError

    try:
        yield
    except (OSError, ValueError, KeyError, AttributeError, RuntimeError, SafetensorError) as error:
        raise broken(model, folder, f"it cannot be read ({str(error).rstrip('.')})") from None


def first_layers(config: dict[str, Any], layers: int | None) -> dict[str, Any]:
    """The configuration of a model cut to so many layers. Some list a kind for each layer."""
    parsed = _configuration(config)
    if layers is None or layers >= parsed.num_hidden_layers:
        return config
    kinds = getattr(parsed, "layer_types", None)
    depth = parsed.attribute_map.get("num_hidden_layers", "num_hidden_layers")
    return config | {depth: layers} | ({"layer_types": kinds[:layers]} if kinds else {})


def positions(config: Any) -> int:
    return int(getattr(config, "max_position_embeddings", 512)) - 2  # RoBERTa reserves two


def _configuration(config: Mapping[str, Any]) -> Any:
    from transformers import CONFIG_MAPPING

    if (kind := str(config.get("model_type"))) not in CONFIG_MAPPING:
        raise UserError(
            f"transformers has no architecture {kind!r}, and pairstack never runs a model's own "
            "code. Upgrade transformers, or choose another encoder."
        )
    return CONFIG_MAPPING[kind].from_dict(harmless(config))


def harmless(config: Mapping[str, Any]) -> dict[str, Any]:
    """Without private keys, which hold local paths, and those that can name code to fetch."""
    dropped = (*_NAMES_CODE, "dtype", "torch_dtype", "transformers_weights")
    return {k: v for k, v in config.items() if not k.startswith("_") and k not in dropped}


def safely(config: Mapping[str, Any]) -> dict[str, Any]:
    attention = "sdpa" if config.get("model_type") in _FAST_ATTENTION else "eager"
    return {"trust_remote_code": False, "attn_implementation": attention, "dtype": "float32"}


def _without_unknown_capitals(tokenizer: Any) -> Any:
    """bert-base-chinese keeps capitals but has no token for them, so "QQ" would equal "iPhone"."""
    from tokenizers import normalizers

    keeps_them = tokenizer.encode("A").ids != tokenizer.encode("a").ids
    if keeps_them and tokenizer.token_to_id("A") is None and tokenizer.token_to_id("a") is not None:
        steps = [tokenizer.normalizer, normalizers.Lowercase()]
        tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    return tokenizer


def _pooling(folder: Path) -> TrainedPooling:
    from sentence_transformers.sentence_transformer.modules import Pooling

    mode = Pooling.load_config(str(folder), str(Path(POOLING).parent)).get("pooling_mode")
    return "first" if mode == "cls" else "last" if mode == "lasttoken" else "mean"


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' bars, and its notes on the layers that we leave out on purpose."""
    from transformers.utils import logging

    hushed: Any = logging
    level, bars = hushed.get_verbosity(), hushed.is_progress_bar_enabled()
    hushed.set_verbosity_error()
    hushed.disable_progress_bar()
    try:
        yield
    finally:
        hushed.set_verbosity(level)
        if bars:
            hushed.enable_progress_bar()
