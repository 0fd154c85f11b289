"""TF-IDF vectors of any strings, over hashed words or runs of characters, with no vocabulary."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import regex

from ...competition.runtime.arrays import Floats, Ints
from .counting import RARE, Sparse, row_sums, spread, with_values

_BITS = 22
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_TEXTS_AT_ONCE = 10_000
_CELLS_AT_ONCE = 4_000_000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(
    rf"[{_UNSPACED}]|\d+(?:\.\d+)+|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1
)
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_FIRST_SYLLABLE = 0x3040


def words(text: str) -> list[str]:
    """In lower case, without accents and punctuation. A Chinese character is a word."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    found: list[str] = _WORD.findall(text.casefold())
    return found


def squashed(text: str) -> str:
    """So that KX-TG 6700 and kxtg6700 are equal."""
    return "".join(words(text))


def count_words(texts: Sequence[str]) -> Sparse:
    return count_terms(texts, words)


def count_terms(texts: Sequence[str], terms_of: Callable[[str], Sequence[str]]) -> Sparse:
    from scipy.sparse import csr_array
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(2**_BITS, input_type="string", dtype=np.float32, alternate_sign=False)
    return csr_array(hasher.transform([*map(terms_of, texts), []]))[: len(texts)]


def count_grams(texts: Sequence[str]) -> Sparse:
    """Runs of 3 and 4 characters of the squashed text; of 1 and 2 where they start a syllable."""
    from scipy.sparse import vstack

    starts = range(0, max(len(texts), 1), _TEXTS_AT_ONCE)
    return vstack([_grams(texts[at : at + _TEXTS_AT_ONCE]) for at in starts], format="csr")


def _grams(texts: Sequence[str]) -> Sparse:
    from scipy.sparse import csr_array

    padded = [f" {text} " if text else "" for text in map(squashed, texts)]
    points = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in padded])
    hashes, rows, columns = np.zeros(len(points), np.uint64), [], []
    for size in range(1, 5):
        count = max(len(points) - size + 1, 0)
        hashes = (hashes[:count] + points[size - 1 :]) * _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
        inside = owner[:count] == owner[size - 1 :]
        wanted = inside & ((points[:count] >= _FIRST_SYLLABLE) == (size <= 2))
        rows.append(owner[:count][wanted])
        columns.append((hashes[wanted] * _MULTIPLIER >> np.uint64(64 - _BITS)).astype(np.int32))
    places = np.concatenate(rows), np.concatenate(columns)
    return csr_array((np.ones(len(places[0]), np.float32), places), shape=(len(texts), 2**_BITS))


COUNTERS: dict[str, Callable[[Sequence[str]], Sparse]] = {"word": count_words, "gram": count_grams}


def fit_weights(counts: Sparse, name: str) -> dict[str, Any]:
    """Inverse document frequencies, as the entries of a state that `weighted` looks up."""
    texts = np.bincount(counts.indices)
    common = np.flatnonzero(texts > RARE)
    weights = np.log((1 + max(counts.shape[0], RARE)) / (1 + np.append(texts[common], RARE))) + 1
    return {f"{name}.terms": common.astype(np.int32), f"{name}.idf": weights.astype(np.float32)}


def weighted(counts: Sparse, state: Mapping[str, Any], name: str) -> Sparse:
    """Each term's weight in place of its count."""
    terms, weights = state[f"{name}.terms"], state[f"{name}.idf"]
    if counts.nnz > 2**_BITS // 16:
        table = np.full(2**_BITS, weights[-1])
        table[terms] = weights[:-1]
        return with_values(counts, table[counts.indices])
    places = np.searchsorted(terms, counts.indices)
    found = np.append(terms, -1)[places] == counts.indices
    return with_values(counts, weights[np.where(found, places, -1)])


def unit_vectors(counts: Sparse, state: Mapping[str, Any], name: str) -> Sparse:
    """(1 + log count) times the weight, each row scaled to length 1."""
    values = (1 + np.log(counts.data)) * weighted(counts, state, name).data
    lengths = np.sqrt(row_sums(counts, values**2)).astype(np.float32)
    return with_values(counts, values / spread(counts, lengths))


def dots(first: Sparse, ours: Ints, second: Sparse, theirs: Ints) -> Floats:
    """The products of the rows `ours` of `first` with the rows `theirs` of `second`."""
    cells = np.cumsum(np.diff(first.indptr)[ours] + np.diff(second.indptr)[theirs])
    cuts = np.flatnonzero(np.diff(cells // _CELLS_AT_ONCE)) + 1
    parts = zip(np.split(ours, cuts), np.split(theirs, cuts), strict=True)
    return np.concatenate([row_sums(first[a].multiply(second[b])) for a, b in parts])
