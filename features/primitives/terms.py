"""TF-IDF vectors of any strings, over hashed words or runs of characters, with no vocabulary."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import regex

from ...competition.runtime.arrays import Floats, Ints
from .counting import RARE, Sparse, row_sums, with_values
from .entries import Entries
from .murmur import murmur3

_BITS = 22
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FEW_TEXTS, _TEXTS_AT_ONCE = 32, 10_000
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

    if len(texts) <= _FEW_TEXTS:
        own = term_entries([*map(terms_of, texts)])
        return csr_array((own.data, own.indices, own.indptr), (len(texts), 2**_BITS))
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(2**_BITS, input_type="string", dtype=np.float32, alternate_sign=False)
    return csr_array(hasher.transform([*map(terms_of, texts), []]))[: len(texts)]


def term_entries(lists: Sequence[Sequence[str]]) -> Entries:
    """`count_terms` as plain arrays."""
    if len(lists) > _FEW_TEXTS:
        return Entries.of(count_terms(lists, list))  # type: ignore[arg-type]
    rows = [sorted(Counter(abs(murmur3(t)) % 2**_BITS for t in own).items()) for own in lists]
    columns, counts = np.array([one for own in rows for one in own], np.int32).reshape(-1, 2).T
    indptr = np.array([0, *accumulate(map(len, rows))], np.int32)
    return Entries(counts.astype(np.float32), columns.copy(), indptr)


def gram_entries(texts: Sequence[str]) -> Entries:
    """`count_grams` as plain arrays."""
    if len(texts) > _FEW_TEXTS:
        return Entries.of(count_grams(texts))
    own = Entries.counting(*_gram_places(texts), len(texts))
    return Entries(own.data.astype(np.float32), own.indices, own.indptr, own.rows)


def count_grams(texts: Sequence[str]) -> Sparse:
    """Runs of 3 and 4 characters of the squashed text; of 1 and 2 where they start a syllable."""
    from scipy.sparse import vstack

    starts = range(0, max(len(texts), 1), _TEXTS_AT_ONCE)
    return vstack([_grams(texts[at : at + _TEXTS_AT_ONCE]) for at in starts], format="csr")


def _grams(texts: Sequence[str]) -> Sparse:
    from scipy.sparse import csr_array

    places = _gram_places(texts)
    return csr_array((np.ones(len(places[0]), np.float32), places), shape=(len(texts), 2**_BITS))


def _gram_places(texts: Sequence[str]) -> tuple[Ints, Ints]:
    """The row and the column of each run."""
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
    return np.concatenate(rows), np.concatenate(columns)


COUNTERS: dict[str, Callable[[Sequence[str]], Sparse]] = {"word": count_words, "gram": count_grams}


def fit_weights(counts: Sparse, name: str) -> dict[str, Any]:
    """Inverse document frequencies, as the entries of a state that `weighted` looks up."""
    texts = np.bincount(counts.indices)
    common = np.flatnonzero(texts > RARE)
    weights = np.log((1 + max(counts.shape[0], RARE)) / (1 + np.append(texts[common], RARE))) + 1
    return {f"{name}.terms": common.astype(np.int32), f"{name}.idf": weights.astype(np.float32)}


def weighted(counts: Sparse, state: Mapping[str, Any], name: str) -> Sparse:
    """Each term's weight in place of its count."""
    return with_values(counts, weights_of(counts.indices, state, name))


def weights_of(columns: Ints, state: Mapping[str, Any], name: str) -> Floats:
    terms, weights = state[f"{name}.terms"], state[f"{name}.idf"]
    if len(columns) > 2**_BITS // 16:
        table = np.full(2**_BITS, weights[-1])
        table[terms] = weights[:-1]
        return table[columns]
    places = terms.searchsorted(columns)
    found = terms.take(places, mode="clip") == columns if len(terms) else places < 0
    return np.asarray(weights[np.where(found, places, -1)])


def unit_vectors(counts: Sparse, state: Mapping[str, Any], name: str) -> Sparse:
    """(1 + log count) times the weight, each row scaled to length 1."""
    return with_values(counts, unit_weights(Entries.of(counts), state, name))


def unit_weights(counts: Entries, state: Mapping[str, Any], name: str) -> Floats:
    """The values of `unit_vectors`."""
    values = (1 + np.log(counts.data)) * weights_of(counts.indices, state, name)
    return np.asarray(values / np.sqrt(counts.sums(values**2)).astype(np.float32)[counts.rows])


def dots(first: Sparse, ours: Ints, second: Sparse, theirs: Ints) -> Floats:
    """The products of the rows `ours` of `first` with the rows `theirs` of `second`."""
    cells = np.cumsum(np.diff(first.indptr)[ours] + np.diff(second.indptr)[theirs])
    cuts = np.flatnonzero(np.diff(cells // _CELLS_AT_ONCE)) + 1
    parts = zip(np.split(ours, cuts), np.split(theirs, cuts), strict=True)
    return np.concatenate([row_sums(first[a].multiply(second[b])) for a, b in parts])
