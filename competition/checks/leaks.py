"""What gives labels away without reading a word, and whether the test rows are of another kind."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset
from ..folds.overlap import TextGraph
from ..runtime.arrays import Bools, Floats, Ints
from ..scoring.metrics.metric import mean_ranks
from ..scoring.metrics.regression import correlation

_FEWEST_ROWS = 50
_SAMPLE = 3000
_NOTABLE = 0.03
_SIGMAS = 4


@dataclass(frozen=True)
class GraphRules:
    """Accuracies of rules that see only which texts are paired with which."""

    majority: float
    linked_random_rows: float
    """'A chain of positive training pairs links the two texts', on a random fifth of train."""
    linked_valid: float | None
    shared_neighbour: float
    """'Both texts are paired with some third text', which needs no label; within train."""

    def lines(self) -> Iterator[str]:
        valid = "" if self.linked_valid is None else f" and {self.linked_valid:.1%} on valid"
        yield f"Text-blind rules (the commonest label scores {self.majority:.1%}):"
        yield (
            f"  'positive pairs link the two texts' scores {self.linked_random_rows:.1%} "
            f"on random training rows{valid}"
        )
        yield f"  'the two texts share a neighbour' scores {self.shared_neighbour:.1%} within train"
        best_elsewhere = max(self.majority, self.linked_valid or 0)
        if self.linked_random_rows > best_elsewhere + _NOTABLE:
            yield "  Random folds reward memorising here, unless the test texts recur as well."


@dataclass(frozen=True)
class RowOrder:
    trend: float
    """The rank correlation of a row's number with its label."""
    neighbours: float
    """The correlation of a row's label with the next row's; with groups, across their borders."""
    within_groups: float | None
    """The correlation of a row's place in its group with its label."""
    position_is_used: bool
    gives_labels_away: bool

    def lines(self) -> Iterator[str]:
        within = "" if self.within_groups is None else f", {self.within_groups:+.2f} within groups"
        verdict = "It tells little."
        if self.gives_labels_away:
            use = "the position is a feature" if self.position_is_used else "no member sees it"
            verdict = f"It hints at the labels; {use}."
        yield (
            f"Row order: labels correlate {self.trend:+.2f} with the row number, "
            f"{self.neighbours:+.2f} with the next row{within}. {verdict}"
        )


def graph_rules(dataset: Dataset, graph: TextGraph, targets: Floats) -> GraphRules | None:
    """For pairs that match or do not. Between questions and answers, chains mean nothing."""
    task = dataset.task
    if not task.has_threshold or dataset.schema.grouped or len(targets) < _FEWEST_ROWS:
        return None
    positive = task.matches(targets)
    held_out = np.random.default_rng(0).permutation(len(targets)) < len(targets) // 5
    on_valid = None
    if (valid := dataset.valid) is not None:
        both = TextGraph.of(pd.concat([dataset.train[positive], valid]))
        is_valid = np.arange(len(both.left)) >= positive.sum()
        truth = task.matches(task.encode(valid["label"].tolist()))
        on_valid = float(np.mean(_linked(both, ~is_valid)[is_valid] == truth))
    return GraphRules(
        majority=float(max(positive.mean(), 1 - positive.mean())),
        linked_random_rows=float(
            np.mean((_linked(graph, positive & ~held_out) == positive)[held_out])
        ),
        linked_valid=on_valid,
        shared_neighbour=_shared_neighbour_accuracy(graph, positive),
    )


def _linked(graph: TextGraph, edges: Bools) -> Bools:
    """For each row, whether a chain of the rows in `edges` joins its texts."""
    cluster = graph.clusters(edges)
    return np.asarray(cluster[graph.left] == cluster[graph.right])


def _shared_neighbour_accuracy(graph: TextGraph, positive: Bools) -> float:
    rows = _sample(len(positive), _SAMPLE)
    ends, others = np.r_[graph.left, graph.right], np.r_[graph.right, graph.left]
    wanted = np.isin(ends, np.r_[graph.left[rows], graph.right[rows]]) & (ends != others)
    neighbours: dict[int, set[int]] = {}
    for end, other in zip(ends[wanted].tolist(), others[wanted].tolist(), strict=True):
        neighbours.setdefault(end, set()).add(other)
    shared = [
        left == right or not neighbours[left].isdisjoint(neighbours[right])
        for left, right in zip(graph.left[rows].tolist(), graph.right[rows].tolist(), strict=True)
    ]
    return float(np.mean(shared == positive[rows]))


def row_order(dataset: Dataset, targets: Floats) -> RowOrder:
    train, schema = dataset.train, dataset.schema
    labels = mean_ranks(dataset.task.relevance(targets))
    apart = np.ones(len(labels) - 1, dtype=bool)
    within = None
    if schema.grouped:
        groups = pd.Series(pd.factorize(train["group"])[0])
        apart = np.diff(groups) != 0
        places = groups.groupby(groups).cumcount()
        within = correlation(
            *(
                (v - v.groupby(groups).transform("mean")).to_numpy()
                for v in (places, pd.Series(labels))
            )
        )
    trend = correlation(np.arange(len(labels), dtype=np.float64), labels)
    neighbours = correlation(labels[:-1][apart], labels[1:][apart])
    correlations = [(trend, len(labels)), (neighbours, apart.sum()), (within or 0, len(labels))]
    telling = any(abs(r) > max(0.1, _SIGMAS / np.sqrt(max(1, n))) for r, n in correlations)
    return RowOrder(trend, neighbours, within, "position" in schema.metadata, telling)


def train_against_test(train: pd.DataFrame, test: pd.DataFrame) -> float | None:
    """The cross-validated AUC of a linear model on the two texts' character n-grams."""
    train, test = _unrelated(train), _unrelated(test)
    if min(len(train), len(test)) < _FEWEST_ROWS:
        return None
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    both = pd.concat([train, test])
    texts = both["left"].str[:200] + " " + both["right"].str[:200]
    hasher = HashingVectorizer(
        analyzer="char_wb", ngram_range=(2, 3), n_features=2**17, alternate_sign=False, norm=None
    )
    features = TfidfTransformer(sublinear_tf=True).fit_transform(hasher.transform(texts))
    scores = cross_val_score(
        LogisticRegression(solver="liblinear", random_state=0),
        features,
        np.arange(len(both)) >= len(train),
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
        scoring="roc_auc",
    )
    return float(scores.mean())


def _unrelated(rows: pd.DataFrame) -> pd.DataFrame:
    """A sample in which no text recurs, or the classifier would just recognise texts."""
    rows = rows.take(_sample(len(rows), 10 * _SAMPLE)).drop_duplicates("left")
    texts = pd.Series(rows[["left", "right"]].to_numpy(dtype=object).ravel())
    repeats = (texts.duplicated() & (texts != "")).to_numpy().reshape(-1, 2).any(axis=1)
    return rows.take(np.flatnonzero(~repeats)[:_SAMPLE])


def _sample(count: int, most: int) -> Ints:
    return np.random.default_rng(0).permutation(count)[:most]
