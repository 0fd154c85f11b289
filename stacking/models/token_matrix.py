"""Sparse columns that say which n-grams two texts share, and which only one of them has."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.pairs import LEVELS, Level, Pairs, Tokens
from ...competition.member import Inputs
from ...competition.runtime.arrays import Ints
from ...competition.runtime.digest import digest
from ...competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ...features.primitives.counting import RARE, Sparse

_ALPHABET = 200
"""With more characters than this, one character means something (Chinese, Korean)."""

Grams = Callable[[Level, int, bool], list[set[int]]]
"""For a level, an order and whether the task is symmetric, one pair's codes in each block."""


@dataclass(frozen=True)
class TokenMatrix:
    """What gets columns: for each (level, order) the sorted codes of n-grams, and some authors."""

    grams: dict[tuple[Level, int], Ints]
    authors: list[str]
    digests: bool = False
    """Whether `authors` holds digests in place of names."""

    @classmethod
    def fit(cls, inputs: Inputs, most: int, *, longest: int) -> "TokenMatrix":
        """Keep, of each kind, the `most` n-grams that stand in most texts, and are not rare."""
        pairs = inputs.pairs
        if not most:
            return cls({}, [])
        rich = np.count_nonzero(np.bincount(pairs.texts.char.ids) >= 20) > _ALPHABET
        used, grams = _used_texts(pairs), {}
        for level, order in product(LEVELS if rich else LEVELS[:1], range(1, longest + 1)):
            texts, codes = _grams(pairs.texts.at(level), used, order)
            distinct, columns = np.unique(codes, return_inverse=True)
            counts = _presence(texts, columns, (len(pairs.texts), len(distinct))).getnnz(axis=0)
            best = np.argsort(-counts, kind="stable")[:most]
            grams[level, order] = np.sort(distinct[best[counts[best] > RARE]])
        if pairs.author is None or not _may_use_authors(inputs):
            return cls(grams, [])
        posts = Counter(pairs.author.tolist()).most_common(most)
        return cls(grams, [author for author, count in posts if author and count > RARE])

    def blocks(self, pairs: Pairs, *, symmetric: bool) -> list[Sparse]:
        """Matrices of 0 and 1, a row per pair. For a symmetric task they ignore the order."""
        used, blocks = _used_texts(pairs), []
        for (level, order), kept in self.grams.items():
            texts, codes = _grams(pairs.texts.at(level), used, order)
            has = _among(kept, texts, codes, len(pairs.texts))
            left, right = _in_any(has, pairs.left_fields), _in_any(has, pairs.right_fields)
            shared = left.multiply(right).tocsr()
            blocks += _compared(shared, left, right, symmetric, pairs.group is not None)
        return blocks

    def columns_of_one(self, grams: Grams, *, symmetric: bool) -> list[list[int]]:
        """For a single pair, where each of `blocks` has a 1, counted across all of them.

        Making the sparse matrices would take most of the time that scoring one pair needs.
        """
        found, start = [], 0
        for kind, columns in self._columns.items():
            for block in grams(*kind, symmetric):
                found.append([at + start for at in map(columns.get, block) if at is not None])
                start += len(columns)
        return found

    @cached_property
    def _columns(self) -> dict[tuple[Level, int], dict[int, int]]:
        return {
            kind: dict(zip(codes.tolist(), range(len(codes)), strict=True))
            for kind, codes in self.grams.items()
        }

    def indicators_of_one(self, pairs: Pairs, row: int) -> list[int]:
        """Where `indicators` have a 1, counted back from the end of the last."""
        found, words, authors = [], pairs.texts.word, self._authors
        if pairs.author is not None and authors:
            name = digest(pairs.author[row]) if self.digests else pairs.author[row]
            found += [authors[name] - len(authors)] if name in authors else []
        if pairs.group is not None and self.grams:
            columns, later = self._columns["word", 1], 0 if pairs.author is None else len(authors)
            opening = words[pairs.right[row]][:1].tolist()
            found += [columns[code] - len(columns) - later for code in opening if code in columns]
        return found

    @cached_property
    def _authors(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.authors)}

    def indicators(self, pairs: Pairs) -> list[Sparse]:
        """For answers, matrices with at most a 1 per row: the opening word, and the author."""
        indicators, words = [], pairs.texts.word
        if pairs.group is not None and self.grams:
            rows = np.flatnonzero(words.lengths[pairs.right])
            openings = words.ids[words.offsets[pairs.right[rows]]]
            indicators.append(_among(self.grams["word", 1], rows, openings, len(pairs)))
        if pairs.author is not None and self.authors:
            authors = [*map(digest, pairs.author)] if self.digests else pairs.author
            columns = pd.Index(self.authors).get_indexer(pd.Index(authors))
            rows = np.flatnonzero(columns >= 0)
            indicators.append(_presence(rows, columns[rows], (len(pairs), len(self.authors))))
        return indicators

    def save(self, folder: Path) -> None:
        arrays = {f"{level} {order}": codes for (level, order), codes in self.grams.items()}
        write_arrays(folder / "grams.safetensors", arrays)
        names = {"kinds": list(self.grams), "authors": self.authors, "digests": self.digests}
        write_json(folder / "columns.json", names)

    @classmethod
    def load(cls, folder: Path) -> "TokenMatrix":
        arrays, names = (
            read_arrays(folder / "grams.safetensors"),
            read_json(folder / "columns.json"),
        )
        grams = {(level, order): arrays[f"{level} {order}"] for level, order in names["kinds"]}
        return cls(grams, names["authors"], names.get("digests", False))


def grams_of_each(pairs: Pairs) -> list[Grams]:
    """The models of all folds can share them."""

    def grams(row: int, level: Level, order: int, symmetric: bool) -> list[set[int]]:
        left, right = (
            {code for field in side for code in _codes(pairs.texts.at(level), field[row], order)}
            for side in (pairs.left_fields, pairs.right_fields)
        )
        return _compared(left & right, left, right, symmetric, pairs.group is not None)

    return [cache(partial(grams, row)) for row in range(len(pairs))]


def hide_authors(models: Path) -> None:
    """Put digests in place of the names, in every model that is saved below this folder."""
    for folder in [path.parent for path in models.rglob("grams.safetensors")]:
        stored = TokenMatrix.load(folder)
        TokenMatrix(stored.grams, [*map(digest, stored.authors)], digests=True).save(folder)


def _compared(shared: Any, left: Any, right: Any, symmetric: bool, grouped: bool) -> list[Any]:
    """Of sets, or of matrices of 0 and 1."""
    if grouped and not symmetric:
        return [shared, right]  # the question alone cannot rank its answers
    if not symmetric:
        return [shared, right - shared, left - shared]
    return [shared, left ^ right if isinstance(shared, set) else left + right - 2 * shared]


def _codes(tokens: Tokens, text: int, order: int) -> list[int]:
    """As `_grams` has them."""
    ids, known = tokens[text].tolist(), tokens.known
    codes = ids = [id_ if id_ < known else -1 for id_ in ids]
    for step in range(1, order):
        both = zip(codes, ids[step:], strict=False)
        codes = [code * known + id_ if code >= 0 and id_ >= 0 else -1 for code, id_ in both]
    return [code for code in codes if code >= 0]


def _may_use_authors(inputs: Inputs) -> bool:
    """Dropping the family `thread` is how a user turns a forum's metadata off, authors included.

    A member sees no settings, so that family's columns are the sign. They are part of its key too.
    """
    names = [] if inputs.features is None else inputs.features.names
    return any(name.startswith("thread.") for name in names)


def _in_any(has: Sparse, fields: tuple[Ints, ...]) -> Sparse:
    """From a row per text to a row per pair, with the n-grams of all of a side's fields."""
    return reduce(type(has).maximum, (has[field] for field in fields))


def _among(kept: Ints, rows: Ints, codes: Ints, height: int) -> Sparse:
    """A column for each of the sorted codes `kept`, with a 1 in the rows that have it."""
    found = np.isin(codes, kept)
    return _presence(rows[found], np.searchsorted(kept, codes[found]), (height, len(kept)))


def _used_texts(pairs: Pairs) -> Ints:
    return np.unique(np.concatenate(pairs.fields))


def _grams(tokens: Tokens, texts: Ints, order: int) -> tuple[Ints, Ints]:
    """For each n-gram of known tokens in `texts`: its text, and its ids as one number."""
    counts = np.maximum(tokens.lengths[texts] - order + 1, 0)
    starts = np.repeat(tokens.offsets[texts] - (np.cumsum(counts) - counts), counts)
    starts += np.arange(len(starts))
    codes, known = np.zeros(len(starts), dtype=np.int64), np.ones(len(starts), dtype=bool)
    for step in range(order):
        ids = tokens.ids[starts + step]
        codes = codes * tokens.known + ids
        known &= ids < tokens.known
    return np.repeat(texts, counts)[known], codes[known]


def _presence(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Sparse:
    from scipy import sparse

    matrix = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
    matrix.data[:] = 1
    return matrix
