"""Tokens of only one or two training texts, which a bundle does not hold.

Most get no vector. But a text that stands in many rows, such as the name of a class, must be told
from others of its kind. Its tokens keep their vectors, and are found by a hash that is too short
to say which tokens they were.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ...competition.dataset.pairs import Level, Pairs, Tokens
from ...competition.runtime.arrays import Bools, Ints
from ...competition.runtime.digest import digest_number

_BUCKETS, _MOST_KEPT = 4096, 128
_FEWEST_ROWS, _LEAST_SHARE = 20, 0.005


def rare_tokens(pairs: Pairs, level: Level, min_texts: int) -> tuple[Ints, dict[int, int]]:
    """All rare tokens, and by their buckets those that stand in many rows."""
    tokens, size = pairs.texts.at(level), len(pairs.texts.at(level).vocabulary) + 1
    owners = np.repeat(np.arange(len(tokens)), tokens.lengths)
    texts, ids = np.divmod(np.unique(owners * size + tokens.ids), size)
    rare = np.flatnonzero(np.bincount(ids, minlength=size)[: tokens.known] < min_texts)
    uses = np.bincount(np.concatenate(pairs.fields), minlength=len(tokens))
    rows = np.bincount(ids, uses[texts], size)
    often = rare[rows[rare] >= max(_FEWEST_ROWS, _LEAST_SHARE * len(pairs))]
    kept = often[np.argsort(-rows[often], kind="stable")[:_MOST_KEPT]].tolist()
    return rare, {_bucket(tokens.vocabulary[token]): token for token in reversed(kept)}


def by_bucket(
    tokens: Tokens, buckets: Mapping[int, int], has_vector: Callable[[Ints], Bools]
) -> Tokens:
    """A token without a vector becomes the one that was kept in its bucket, if there is one."""
    if not buckets:
        return tokens
    used, numbers = np.unique(tokens.ids), np.arange(len(tokens.vocabulary), dtype=np.int32)
    for token in used[~has_vector(used)].tolist():
        numbers[token] = buckets.get(_bucket(tokens.vocabulary[token]), token)
    return replace(tokens, ids=numbers[tokens.ids])


def _bucket(token: str) -> int:
    return digest_number(token) % _BUCKETS
