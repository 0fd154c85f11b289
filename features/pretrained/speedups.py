"""Changes to a loaded model that make it faster, and keep each row independent of the others."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...competition.runtime.compiled import compiled
from ...competition.runtime.devices import has_bfloat16, has_instructions

_TILE = 32
"""Rows are padded to a multiple of this, because oneDNN compiles a kernel for each shape."""
_WORTH_SHARING = 128
"""From so many rows on, oneDNN's threads beat our own product, which has one."""
_LARGEST, _PAIRED = 127, 64
"""AVX2 adds products in pairs, in 16 bits. With weights up to 64, no pair overflows."""
_BERT_LAYERS = ("bert", "roberta", "xlm-roberta", "camembert", "electra", "deberta-v2")
"""Their layers end in `attention.output` and two dense layers, and their heads read token 0."""


def has_fast_integers() -> bool:
    return has_vnni() or has_instructions("avx2")


def has_vnni() -> bool:
    """Without AVX-512 VNNI, `torch._int_mm` is a plain loop."""
    return has_instructions("avx512vnni")


def use_integers(transformer: Any) -> None:
    """The dense layers of each block get 8-bit weights. The embeddings and the head stay."""
    for parent in [part for block in _blocks(transformer) for part in block.modules()]:
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, IntegerLinear(child.weight, child.bias))


def use_half_precision(transformer: Any, device: torch.device) -> None:
    """Only within the blocks: a rounded head ties scores, and rounded angles blur positions.

    bfloat16 has float32's range, which some models need.
    """
    kind = torch.bfloat16 if has_bfloat16(device) else torch.float16
    for block in _blocks(transformer):
        block.forward = torch.autocast(device.type, kind)(block.forward)


def _blocks(transformer: Any) -> list[Any]:
    lists = (one for one in transformer.modules() if isinstance(one, nn.ModuleList))
    return [block for blocks in lists for block in blocks]


class IntegerLinear(nn.Module):
    """Each token has a scale of its own. One for the batch would let neighbours move a row."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        from . import avx2_product

        super().__init__()
        self.weight, self.bias = weight.detach().half(), None if bias is None else bias.detach()
        """Kept for adapters, whose small changes would be lost on rounded weights."""
        by_pairs = has_instructions("avx2") and not has_vnni()
        weights = weight.detach().numpy()
        rounded, self._scales = _rounded(weights, len(weights), _PAIRED if by_pairs else _LARGEST)
        self._panels = None
        if by_pairs and avx2_product.fits(rounded):
            self._panels = avx2_product.Panels(rounded)
        else:
            self._product = (_paired_product if by_pairs else _product)(torch.from_numpy(rounded))
        self._bias = np.zeros(len(rounded), np.float32)
        if self.bias is not None:
            self._bias += self.bias.numpy()

    @cached_property
    def _product(self) -> Callable[[Tensor], Tensor]:
        assert self._panels is not None
        return _paired_product(torch.from_numpy(self._panels.weights()))

    def forward(self, states: Tensor) -> Tensor:
        rows = np.ascontiguousarray(states.numpy()).reshape(-1, states.shape[-1])
        if self._panels and (len(rows) < _WORTH_SHARING or torch.get_num_threads() == 1):
            rounded, scales = _rounded(rows, len(rows) + len(rows) % 2, _LARGEST)
            values = self._panels.times(rounded, scales, self._scales, self._bias)
        else:
            rounded, scales = _rounded(rows, -(-len(rows) // _TILE) * _TILE, _LARGEST)
            sums = self._product(torch.from_numpy(rounded)).numpy()[: len(rows)]
            values = sums.view(np.float32)
            _rescale(sums, scales, self._scales, self._bias, values)
        return torch.from_numpy(values.reshape(*states.shape[:-1], -1))


def _product(weights: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda rows: torch._int_mm(rows, weights.T)


def _paired_product(weights: Tensor) -> Callable[[Tensor], Tensor]:
    """With AVX2, which multiplies unsigned by signed bytes. The sums come as float32."""
    packed = torch.ops.onednn.qlinear_prepack(weights, None)
    unscaled = packed, torch.ones(1), torch.zeros(1, dtype=torch.int64), None, 1.0, 0

    def product(rows: Tensor) -> Tensor:
        unsigned = rows.view(torch.uint8).bitwise_xor_(128)
        sums: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *unscaled, torch.float32, "none", [], ""
        )
        return sums

    return product


def _rounded(
    rows: NDArray[Any], padded: int, top: int
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    rounded, scales = np.zeros((padded, rows.shape[1]), np.int8), np.empty(len(rows), np.float32)
    _round(rows, rows.view(np.int32), top, rounded, scales, scales.view(np.int32))
    return rounded, scales


@compiled
def _round(rows: Any, bits: Any, top: int, rounded: Any, scales: Any, scale_bits: Any) -> None:
    for row in range(len(rows)):
        # Without its sign, a float sorts as its bits do, and that loop gets vector instructions.
        largest = np.int32(1 << 24)
        for column in range(rows.shape[1]):
            largest = max(largest, np.int32(bits[row, column] & 0x7FFFFFFF))
        scale_bits[row] = largest
        scales[row] = max(scales[row], np.float32(1e-20)) / np.float32(top)
        factor = np.float32(1) / scales[row]
        for column in range(rows.shape[1]):
            rounded[row, column] = np.int32(np.rint(rows[row, column] * factor))


@compiled
def _rescale(sums: Any, row_scales: Any, column_scales: Any, bias: Any, values: Any) -> None:
    """`values` may be `sums`' own memory."""
    line = np.empty(len(bias), np.float32)
    for row in range(len(sums)):
        scale = row_scales[row]
        for at in range(len(bias)):
            line[at] = np.float32(sums[row, at]) * scale * column_scales[at] + bias[at]
        for at in range(len(bias)):
            values[row, at] = line[at]


def finish_first_token_only(transformer: Any) -> None:
    """A cross-encoder's head reads one token, so the last layer's dense part skips the others."""
    if transformer.config.model_type in _BERT_LAYERS:
        last = transformer.base_model.encoder.layer[-1].attention.output
        last.register_forward_pre_hook(lambda _, inputs: tuple(each[:, :1] for each in inputs))


@torch.no_grad()
def project_distances_once(transformer: Any) -> None:
    """In every layer and batch, DeBERTa projects the same 512 relative positions.

    It also scores each token against all of them, however short the text is. Call this last, on
    the model's device. Adapters on the top layers leave these projections as they are.
    """
    for module in transformer.modules():
        if hasattr(module, "disentangled_attention_bias") and hasattr(module, "pos_ebd_size"):
            vectors = transformer.base_model.encoder.get_rel_embedding()[None]
            ways = ("query_proj", "key_proj")
            names = ways if module.share_att_key else [f"pos_{way}" for way in ways]
            tables = {n: dense(vectors) for n, dense in module.named_children() if n in names}
            narrowed = cache(partial(_narrowed, module, tables))
            module.disentangled_attention_bias = partial(_within_reach, narrowed)


def _narrowed(attention: Any, tables: Mapping[str, Tensor], tokens: int) -> Any:
    """A copy that knows only the distances within so many tokens, and looks their vectors up."""
    middle, narrow = attention.pos_ebd_size, copy(attention)
    narrow.pos_ebd_size = reach = min(tokens, middle)
    for name, table in tables.items():
        vars(narrow)[name] = lambda _, table=table: table[:, middle - reach : middle + reach]
    return narrow


def _within_reach(narrowed: Callable[[int], Any], query: Tensor, key: Tensor, *others: Any) -> Any:
    narrow = narrowed(key.shape[-2])
    return type(narrow).disentangled_attention_bias(narrow, query, key, *others)
