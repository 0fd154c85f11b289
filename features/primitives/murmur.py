"""The hash of scikit-learn's `FeatureHasher`, for a few terms. That library is slow to import."""

import struct
from functools import lru_cache

_MASK = 0xFFFFFFFF


@lru_cache(maxsize=1 << 14)
def murmur3(term: str) -> int:
    """MurmurHash3 of its UTF-8 with the seed 0, as a signed number of 32 bits."""
    content, value = term.encode(), 0
    *blocks, tail = (n for (n,) in struct.iter_unpack("<I", content + bytes(4 - len(content) % 4)))
    for block in blocks:
        value = (_rotated(value ^ _scrambled(block), 13) * 5 + 0xE6546B64) & _MASK
    value ^= _scrambled(tail) ^ len(content)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        value = (value ^ value >> shift) * factor & _MASK
    return value - (value >> 31 << 32)


def _scrambled(block: int) -> int:
    return _rotated(block * 0xCC9E2D51 & _MASK, 15) * 0x1B873593 & _MASK


def _rotated(value: int, bits: int) -> int:
    return (value << bits | value >> 32 - bits) & _MASK
