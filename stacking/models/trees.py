"""Decision trees as plain arrays, which are all walked at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...competition.runtime.arrays import Floats, Ints

_WALKS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Trees:
    """As in LightGBM, a split has a number from 0, and the leaf n has the number ~n."""

    roots: Ints
    column: Ints
    threshold: Floats
    children: Ints
    """(splits, 2): where a row goes whose value is at most the threshold, and where the others."""
    value: Floats
    """For each leaf, a number or a row."""

    @classmethod
    def of_lightgbm(cls, text: str) -> "Trees":
        """From a model's text. Its features must be numbers, and never missing."""

        def numbers(name: str, kind: type) -> np.ndarray:
            return np.fromstring(" ".join(re.findall(f"\n{name}=(.*)", text)), kind, sep=" ")

        leaves, value = numbers("num_leaves", int), numbers("leaf_value", float)
        if "\nend of trees" not in text or leaves.sum() != len(value):
            raise ValueError("the trees are incomplete")
        splits = leaves - 1
        first_split, first_leaf = np.cumsum(splits) - splits, np.cumsum(leaves) - leaves
        children = np.column_stack([numbers(f"{side}_child", int) for side in ("left", "right")])
        children = children[: splits.sum()]
        starts = (np.repeat(first, splits)[:, None] for first in (first_split, first_leaf))
        return cls(
            np.where(splits > 0, first_split, ~first_leaf),
            numbers("split_feature", int)[: len(children)],
            numbers("threshold", float)[: len(children)],
            _shifted(children, *starts),
            value,
        )

    @classmethod
    def side_by_side(cls, parts: Sequence["Trees"], widths: Sequence[int]) -> "Trees":
        """For a table that has each one's `widths` columns in turn."""
        moved, splits, leaves, columns = [], 0, 0, 0
        for one, width in zip(parts, widths, strict=True):
            roots, children = (_shifted(own, splits, leaves) for own in (one.roots, one.children))
            moved.append((roots, one.column + columns, one.threshold, children, one.value))
            splits, leaves = splits + len(one.column), leaves + len(one.value)
            columns += width
        return cls(*map(np.concatenate, zip(*moved, strict=True)))

    def values(self, table: Floats) -> Floats:
        """Of each tree's leaf for each row of a float32 table: (trees, rows, …)."""
        cells, leaves = table.ravel(), self.roots.repeat(len(table))
        walking = (leaves >= 0).nonzero()[0]
        nodes = leaves[walking]
        starts = np.arange(len(leaves)) % len(table) * table.shape[1] if len(table) > 1 else None
        while len(walking):
            column, threshold, below, above = self._splits.take(nodes, axis=0).T
            values = cells.take(column if starts is None else column + starts.take(walking))
            leaves[walking] = nodes = np.where(values > threshold.view(np.float32), above, below)
            going_on = (nodes >= 0).nonzero()[0]
            walking, nodes = walking.take(going_on), nodes.take(going_on)
        return self.value[~leaves.reshape(len(self.roots), len(table))]

    def totals(self, table: Floats) -> Floats:
        """The sum of all trees' values for each row."""
        step = max(_WALKS_AT_ONCE // (len(self.roots) * self.value[0].size), 1)
        totals = np.zeros((len(table), *self.value.shape[1:]))
        for at in range(0, len(table), step):
            totals[at : at + step] = self.values(table[at : at + step]).sum(axis=0, dtype=float)
        return totals

    @cached_property
    def _splits(self) -> Ints:
        """Each in one piece of memory. Rounded down, a threshold parts float32 values as before."""
        with np.errstate(over="ignore"):
            near = self.threshold.astype(np.float32)
        lower = np.where(near > self.threshold, np.nextafter(near, np.float32(-np.inf)), near)
        return np.column_stack([self.column, lower.view(np.int32), self.children]).astype(np.int32)


def _shifted(nodes: Ints, splits: Ints | int, leaves: Ints | int) -> Ints:
    return np.where(nodes >= 0, nodes + splits, nodes - leaves)
