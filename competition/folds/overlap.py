"""Which texts and groups recur, within the training rows and between splits."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import regex

from ..dataset.schema import SIDES, Schema
from ..runtime.arrays import Bools, Ints

TextKey = Callable[[str], str]
"""Texts with one key count as the same text."""

_NOT_WORD = re.compile(r"\W+")
_MEANINGFUL = regex.compile(
    r"""[[\p{L}\p{M}\p{N}\p{S}\#%]--[~～`´^|\ufe0f\ufffd]]+
    | [\W_](?=\d)(?<=\d[\W_]+)      # between two numbers
    | (?<![\w.])[-.](?=\d)          # before one
    | (?<=\b[a-z]{1,2})-(?!\w)      # after a grade""",
    regex.VERBOSE | regex.V1,
)


def text_key(text: str) -> str:
    """Without case, spaces and punctuation, except where those make another number or name."""
    return "".join(_MEANINGFUL.findall(text.lower().replace(";", ","))) or text.strip()


def key_of_version(text_version: int) -> TextKey:
    return _word_characters if text_version == 1 else text_key


def _word_characters(text: str) -> str:
    return _NOT_WORD.sub("", text.lower()) or text.strip()


@dataclass(frozen=True)
class TextGraph:
    """Rows as edges between texts. Texts that differ only in case and punctuation are one node.

    An empty text links nothing, so each is a node of its own.
    """

    left: Ints
    right: Ints
    keys: list[str]
    key: TextKey = text_key

    @classmethod
    def of(cls, rows: pd.DataFrame, key: TextKey = text_key) -> "TextGraph":
        nodes, keys = _number_keys([*rows["left"].tolist(), *rows["right"].tolist()], key)
        return cls(nodes[: len(rows)], nodes[len(rows) :], keys, key)

    @property
    def size(self) -> int:
        return int(max(self.left.max(), self.right.max())) + 1

    def recurring(self) -> float:
        """The share of the rows' texts that stand in another row too."""
        rows_with = np.bincount(np.concatenate([self.left, self.right[self.right != self.left]]))
        return float(np.mean(rows_with[np.concatenate([self.left, self.right])] > 1))

    def seen(self, other: pd.DataFrame) -> float:
        """The share of another split's texts that are nodes here."""
        known = set(self.keys) - {""}
        sample = other.iloc[:: max(1, len(other) // 50_000)]
        texts = [*sample["left"].tolist(), *sample["right"].tolist()]
        return float(np.mean([self.key(text) in known for text in texts]))

    def touches(self, rows: Ints) -> Bools:
        """Which of all rows share a text with one of `rows`."""
        marked = np.zeros(self.size, dtype=bool)
        marked[self.left[rows]] = marked[self.right[rows]] = True
        return np.asarray(marked[self.left] | marked[self.right])

    def clusters(self, rows: Bools) -> Ints:
        """A number for each text, shared by those that a chain of `rows` joins."""
        return components(self.left[rows], self.right[rows], self.size)


def components(first: Ints, second: Ints, size: int) -> Ints:
    """The connected component of each of `size` nodes, given the two ends of each edge."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    edges = coo_matrix((np.ones(len(first), dtype=bool), (first, second)), shape=(size, size))
    return np.asarray(connected_components(edges, directed=False)[1])


def group_units(rows: pd.DataFrame, key: TextKey) -> Ints:
    """A number per group, shared by the groups that repeat one left side under other ids."""
    keys = _group_keys(rows, key)
    return pd.factorize(("question " + keys).where(keys != "", "group " + rows["group"]))[0]


def side_units(texts: "pd.Series[str]", key: TextKey) -> Ints:
    """A number for each row, shared by the rows that have one text on this side."""
    return pd.factorize(_number_keys(texts.tolist(), key)[0])[0]


def pair_numbers(rows: pd.DataFrame, key: TextKey) -> Ints:
    """A number for each row, shared by the rows that hold the same two sides in either order."""
    schema = Schema.of(rows)
    texts = [text for side in SIDES for text in schema.text(rows, side).tolist()]
    first, second = np.sort(_number_keys(texts, key)[0].astype(np.int64).reshape(2, -1), axis=0)
    return np.asarray(pd.factorize(first * 2 * len(texts) + second)[0])


def repeats_group(rows: pd.DataFrame, other: pd.DataFrame | None, key: TextKey = text_key) -> Bools:
    """Which rows belong to a group whose left side is that of a group in `other` too."""
    if other is None or not Schema.of(rows).grouped:
        return np.zeros(len(rows), dtype=bool)
    return _group_keys(rows, key).isin(set(_group_keys(other, key)) - {""}).to_numpy()


def _group_keys(rows: pd.DataFrame, key: TextKey) -> "pd.Series[str]":
    """For each row, the key of its group's left side; empty if the group has several."""
    questions = Schema.of(rows).text(rows, "left")
    keys = questions.map({question: key(question) for question in questions.unique()})
    return keys.where(keys.groupby(rows["group"]).transform("nunique") == 1, "")


def _number_keys(texts: list[str], key: TextKey) -> tuple[Ints, list[str]]:
    codes, distinct = pd.factorize(np.array(texts, dtype=object))
    merged, keys = pd.factorize(np.array([key(text) for text in distinct], dtype=object))
    nodes = merged[codes]
    empty = (keys == "")[nodes]
    nodes[empty] = len(keys) + np.arange(empty.sum())
    return nodes, keys.tolist()
