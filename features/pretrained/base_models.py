"""A frozen model under adapters. A process holds it once, however many folds read it."""

import gc
import hashlib
import shutil
import threading
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import torch

from ...competition.runtime.devices import has_bfloat16
from ...competition.runtime.digest import digest
from ...competition.runtime.errors import UserError
from .encoder_spec import EncoderSpec, load_weights, quietly

_SAMPLED_BYTES, _SAMPLES = 65536, 64

_loaded: WeakValueDictionary[str, Any] = WeakValueDictionary()
"""Weak, so that the card is free again once the last fold is gone."""
_loading = threading.Lock()


def load_base(folder: Path, spec: EncoderSpec, device: torch.device, bits: int) -> Any:
    """Straight onto the `device`, so that no copy in float32 is ever made. Do not change it."""
    device = torch.empty(0, device=device).device  # "cuda" and "cuda:0" are one card
    is_half = bits == 16 or (bits == 4 and device.type == "cuda")
    dtype = half_precision(device) if is_half else torch.float32
    key = digest(weights_stamp(folder), spec.config, str(device), str(dtype), bits)
    with _loading:
        if (model := _loaded.get(key)) is None:
            gc.collect()
            _loaded[key] = model = _load(folder, spec, device, dtype, quantised=bits == 4)
    return model


def half_precision(device: torch.device) -> torch.dtype:
    return torch.float16 if device.type == "cuda" and not has_bfloat16(device) else torch.bfloat16


def is_causal(model: Any) -> bool:
    """Whether a token sees only those before it, as in a language model."""
    return any(getattr(module, "is_causal", False) for module in model.modules())


def weight_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("model*.safetensors"), *folder.glob("model*.index.json")])


def weights_stamp(folder: Path) -> str:
    """Tells models apart by samples of their weights, since hashing all may take a minute."""
    hasher = hashlib.sha256()
    for path in weight_files(folder):
        size = path.stat().st_size
        with path.open("rb") as file:
            for start in range(0, size, max(size // _SAMPLES, _SAMPLED_BYTES)):
                file.seek(start)
                hasher.update(file.read(_SAMPLED_BYTES))
    return hasher.hexdigest()[:16]


def copy_weights(folder: Path, copy: Path) -> None:
    if not copy.exists():
        copy.mkdir(parents=True)
        for path in weight_files(folder):
            shutil.copyfile(path, copy / path.name)


def _load(
    folder: Path, spec: EncoderSpec, device: torch.device, dtype: torch.dtype, *, quantised: bool
) -> Any:
    from transformers import BitsAndBytesConfig

    # Without an `attn_implementation`, transformers fuses attention wherever the model can.
    given: dict[str, Any] = {"dtype": dtype, "device_map": {"": device}}
    if quantised:
        given["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=dtype,
        )
    try:
        with quietly():
            model = load_weights(folder, spec.parsed(), **given)
    except torch.OutOfMemoryError:
        raise UserError(
            "The model does not fit into the GPU's free memory. Set bits = 4, end what else uses "
            "the GPU, or choose a smaller model."
        ) from None
    for module in model.modules():
        # On such a CPU, predicting would repack the shared weights so that none could train.
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False
    model.config.use_cache = False
    return model.requires_grad_(False).eval()
