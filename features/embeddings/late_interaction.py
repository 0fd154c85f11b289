"""Late interaction: each token's best cosine among the other text's tokens."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...competition.io.cells import spread
from ...competition.runtime.arrays import Floats

TokenStates = NDArray[np.int8]
"""(layers, tokens, size). Only their directions count, so each token is scaled to fill a byte."""

LAYERS = ("first", "middle", "last")
NAMES = [
    f"{layer}_{side}_{summary}"
    for side in ("left", "right")
    for summary in ("mean", "min", "unmatched")
    for layer in LAYERS
]

_MATCH = 0.5


def token_states(layers: Any) -> TokenStates:
    """(texts, 3, tokens, size) from the embeddings' and each layer's states, as torch has them."""
    import torch

    states = torch.stack([layers[0], layers[len(layers) // 2], layers[-1]], dim=1).float()
    if states.shape[2] > 2:  # the special tokens at either end would match in every pair
        states = states[:, :, 1:-1]
    largest = states.abs().amax(dim=-1, keepdim=True).clamp_min(1e-20)
    return np.asarray((states * (127 / largest)).round_().to(torch.int8).cpu().numpy())


def late_interaction(left: TokenStates | None, right: TokenStates | None, most: int) -> Floats:
    """The values of `NAMES`. They are 0 if a text has no token.

    Of two long texts, `most` tokens of each are looked for in the other, so that cost stays linear.
    """
    if left is None or right is None:
        return np.zeros(len(NAMES))
    if min(left.shape[1], right.shape[1]) <= most:
        return _all_with_all(left, right)
    ours = _all_with_all(left[:, spread(left.shape[1], most)], right)
    theirs = _all_with_all(left, right[:, spread(right.shape[1], most)])
    return np.append(ours[: len(NAMES) // 2], theirs[len(NAMES) // 2 :])


def _all_with_all(left: TokenStates, right: TokenStates) -> Floats:
    first, second = left.astype(np.float32), right.astype(np.float32)
    cosines = first @ second.transpose(0, 2, 1)
    cosines /= _lengths(first)[:, :, None] * _lengths(second)[:, None, :]
    return np.concatenate(
        [
            summary
            for best in (cosines.max(axis=2), cosines.max(axis=1))
            for summary in (best.mean(axis=1), best.min(axis=1), (best < _MATCH).sum(axis=1))
        ]
    )


def _lengths(states: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ltd,ltd->lt", states, states)).clip(min=1))
