"""Selecting, joining and cutting ragged arrays of token ids."""

from dataclasses import replace

import numpy as np

from ...competition.dataset.pairs import Tokens
from ...competition.runtime.arrays import Ints


def take(tokens: Tokens, texts: Ints, lengths: Ints | None = None) -> Tokens:
    """The given texts in the given order; with `lengths`, only that much of each."""
    lengths = tokens.lengths[texts] if lengths is None else lengths
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    places = np.repeat(tokens.offsets[texts] - offsets[:-1], lengths) + np.arange(offsets[-1])
    return replace(tokens, ids=tokens.ids[places], offsets=offsets)


def join(tokens: Tokens, first: Ints, second: Ints) -> Tokens:
    """Each text of `first`, followed by its partner in `second`."""
    alternating = take(tokens, np.column_stack([first, second]).ravel())
    return replace(alternating, offsets=alternating.offsets[::2].copy())


def concatenate(first: Tokens, second: Tokens) -> Tokens:
    """The texts of both. The vocabulary of `second` must begin with that of `first`."""
    return replace(
        second,
        ids=np.concatenate([first.ids, second.ids]),
        offsets=np.concatenate([first.offsets, second.offsets[1:] + first.offsets[-1]]),
    )


def cut(tokens: Tokens, longest: int) -> Tokens:
    return take(tokens, np.arange(len(tokens)), np.minimum(tokens.lengths, longest))


def owners(offsets: Ints) -> Ints:
    """For each element of a ragged array, the number of its row."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])
