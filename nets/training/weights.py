"""Tensors in safetensors files, which hold no code and load on any device."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from ...competition.runtime.progress import log


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    from safetensors.torch import save

    from ...competition.runtime.files import write_atomically

    write_atomically(path, save({name: t.to("cpu", copy=True) for name, t in tensors.items()}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    from safetensors.torch import load

    return load(path.read_bytes())


def write_checkpoint(path: Path, tensors: Mapping[str, Tensor]) -> None:
    write_tensors(path, {**tensors, "checksum": _checksum(tensors)})


def read_checkpoint(path: Path) -> dict[str, Tensor] | None:
    """None if there is none that is whole."""
    from safetensors import SafetensorError

    if not path.exists():
        return None
    with suppress(SafetensorError, KeyError):
        tensors = read_tensors(path)
        if torch.equal(tensors.pop("checksum"), _checksum(tensors)):
            return tensors
    log.warning("%s is damaged, so this net starts anew.", path)
    return None


def _checksum(tensors: Mapping[str, Tensor]) -> Tensor:
    total = 0
    for name, tensor in sorted(tensors.items()):
        total = zlib.crc32(f"{name} {tensor.dtype} {tensor.shape}".encode(), total)
        content = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8)
        total = zlib.crc32(content.numpy().data, total)
    return torch.tensor([total])
