"""A competitor's first look at the data, for `pairstack check`. It trains no member."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.schema import SIDES
from ..folds.overlap import TextGraph, repeats_group
from ..io.cells import spread
from ..runtime.arrays import Ints
from .leaks import GraphRules, RowOrder, graph_rules, row_order, train_against_test

_MOST_LABELS = 20
_TELLING_AUC = 0.65


@dataclass(frozen=True)
class Lengths:
    """In characters, or in tokens where the texts are token ids."""

    median: int
    percentile_99: int
    longest: int
    empty: int


@dataclass(frozen=True)
class SplitOverlap:
    """What a valid or test split shares with the training rows."""

    texts: float
    pairs: int
    threads: int | None
    """The groups whose left side a training group has too."""


@dataclass(frozen=True)
class Findings:
    labels: dict[str, int]
    """Empty for a regression with many values."""
    values: dict[str, float] | None
    lengths: dict[str, dict[str, Lengths]]
    length_unit: str
    identical_texts: int
    duplicate_pairs: int
    """Training rows that repeat an earlier row's texts, in either order if the task allows."""
    contradictory_pairs: int
    overlap: dict[str, SplitOverlap]
    graph: GraphRules | None
    row_order: RowOrder
    train_against_test: float | None
    """The AUC of a classifier that tells the two apart; 0.5 means that it cannot."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[str]:
        return [
            self._label_line(),
            *self._length_lines(),
            f"In train: duplicate pairs {self.duplicate_pairs:,}; "
            f"pairs with contradictory labels {self.contradictory_pairs:,}; "
            f"pairs of identical texts {self.identical_texts:,}.",
            *self._overlap_lines(),
            *(self.graph.lines() if self.graph else ()),
            *self.row_order.lines(),
            *self._shift_lines(),
        ]

    def _label_line(self) -> str:
        if self.values is not None:
            return "Labels: from {min:g} to {max:g}, mean {mean:.3g}, deviation {std:.3g}.".format(
                **self.values
            )
        total = sum(self.labels.values())
        shown = list(self.labels.items())[:_MOST_LABELS]
        more = ", …" if len(self.labels) > len(shown) else ""
        shares = ", ".join(f"{label}: {count:,} ({count / total:.1%})" for label, count in shown)
        return f"Labels: {shares}{more}."

    def _length_lines(self) -> Iterator[str]:
        yield f"Lengths in {self.length_unit} (median / 99th percentile / longest):"
        for split, fields in self.lengths.items():
            yield f"  {split}: " + "; ".join(
                f"{name} {n.median:,} / {n.percentile_99:,} / {n.longest:,}"
                + (f", {n.empty:,} empty" if n.empty else "")
                for name, n in fields.items()
            )

    def _overlap_lines(self) -> Iterator[str]:
        for split, shared in self.overlap.items():
            groups = "" if shared.threads is None else f"; questions {shared.threads:,}"
            yield (
                f"Of {split}, also in train: texts {shared.texts:.1%}; "
                f"whole pairs {shared.pairs:,}{groups}."
            )

    def _shift_lines(self) -> Iterator[str]:
        if (auc := self.train_against_test) is not None:
            verdict = (
                "They differ, so the leaderboard may stray from cross-validation."
                if auc > _TELLING_AUC
                else "They look alike."
            )
            yield f"Train against test: a classifier tells them apart with AUC {auc:.2f}. {verdict}"


def examine(dataset: Dataset) -> Findings:
    train, task, schema = dataset.train, dataset.task, dataset.schema
    targets = task.encode(train["label"].tolist())
    values = task.score(targets) if task.has_targets else targets
    counts = train["label"].value_counts()
    countable = task.has_classes or (len(counts) <= _MOST_LABELS and not task.has_targets)
    summary = pd.Series(values).agg(["min", "max", "mean", "std"]).items()
    graph = TextGraph.of(train)
    pairs = _pair_numbers(dataset)
    labels_per_pair = pd.Series(values).groupby(pairs["train"]).nunique()
    return Findings(
        labels={str(label): int(count) for label, count in counts.items()} if countable else {},
        values=None if task.has_classes else {str(name): float(value) for name, value in summary},
        lengths={
            split: {field.name: _lengths(rows[field.column], dataset) for field in schema.fields}
            for split, rows in dataset.splits.items()
        },
        length_unit="tokens" if dataset.anonymised else "characters",
        identical_texts=int(((train["left"] == train["right"]) & (train["left"] != "")).sum()),
        duplicate_pairs=len(train) - len(labels_per_pair),
        contradictory_pairs=int((labels_per_pair > 1).sum()),
        overlap={
            split: SplitOverlap(
                texts=graph.seen(rows),
                pairs=int(np.isin(pairs[split], pairs["train"]).sum()),
                threads=_repeated_groups(rows, train) if schema.grouped else None,
            )
            for split, rows in dataset.splits.items()
            if split != "train"
        },
        graph=graph_rules(dataset, graph, targets),
        row_order=row_order(dataset, targets),
        train_against_test=None
        if dataset.test is None
        else train_against_test(train, dataset.test),
    )


def _lengths(texts: "pd.Series[str]", dataset: Dataset) -> Lengths:
    sizes = texts.str.count(r"\S+") if dataset.anonymised else texts.str.len()
    lengths = sizes.to_numpy()
    median, high = np.quantile(lengths[spread(len(lengths), 200_000)], [0.5, 0.99])
    return Lengths(int(median), int(high), int(lengths.max()), int((lengths == 0).sum()))


def _pair_numbers(dataset: Dataset) -> dict[str, Ints]:
    """For each split, a number for each row, equal where the rows hold the same texts."""
    splits, schema = dataset.splits, dataset.schema
    texts = [schema.text(rows, side, "\n") for side in SIDES for rows in splits.values()]
    codes, distinct = pd.factorize(pd.concat(texts))
    sides = codes.astype(np.int64).reshape(2, -1)
    first, second = np.sort(sides, axis=0) if dataset.task.symmetric else sides
    ends = np.cumsum([len(rows) for rows in splits.values()])
    return dict(zip(splits, np.split(first * len(distinct) + second, ends[:-1]), strict=True))


def _repeated_groups(rows: pd.DataFrame, train: pd.DataFrame) -> int:
    return rows["group"][repeats_group(rows, train)].nunique()
