"""The fold table, and the schemes that make it: by column, group, side, graph or chance."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..dataset.retrieval import Retrieval
from ..dataset.schema import SIDES, Schema, share_columns
from ..runtime.arrays import Bools, Floats, Ints
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.tasks.task import Task
from ..settings.sections import FoldSettings
from .communities import communities, in_small_clusters
from .outside import OutsideRows
from .overlap import (
    TextGraph,
    TextKey,
    components,
    group_units,
    pair_numbers,
    side_units,
    text_key,
)

VERSION = 1

TRAIN_ONLY = -1
"""The fold of the rows that every model learns from, and that are never predicted or scored."""

_RECURRING = 0.1
"""Below this share of recurring texts, random folds leak too little to matter."""
_RESOLUTIONS = ((30, 0.08), (5, 0.08), (1, 0.3))
"""Louvain's resolutions, each with the share of a fold's training rows that it may cost.

Coarse communities are whole topics. Test rows bring new texts on known topics, so the finest
communities that keep enough rows are the truest imitation, and each model sees more topics.
"""
_CLUSTERS_SPAN = 0.02
"""With this share of test texts seen in training, the organisers did not keep clusters apart."""
_HOLDOUT_PARTS = 10
_MINUS_ONE = re.compile(r"[-\u2212]1([.,]0+)?")


@dataclass(frozen=True)
class Folds:
    """The fold table of the training rows."""

    scheme: str
    reason: str
    fold: Ints
    """From 0, or `TRAIN_ONLY`."""
    unit: Ints
    """Rows of one unit (a group, a community of texts or a pair's repeats) stay together."""
    graph: TextGraph | None = None
    """If given, rows that share a text with held-out rows are not trained on."""
    pair: Ints | None = None
    """Each row's pair, where some lie in several units. A held-out pair is not trained on."""
    outside: OutsideRows | None = None
    crossing: Ints | None = None
    """Rows that pair their left text with a stranger from another cluster. Holding one out does
    not take that stranger's rows away from training."""

    @property
    def count(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def scored(self) -> Bools:
        """The rows that some fold holds out."""
        return np.asarray(self.fold != TRAIN_ONLY)

    @property
    def own(self) -> Ints:
        """The rows of the training file itself, which come first."""
        return np.arange(len(self.fold) if self.outside is None else self.outside.start)

    @property
    def unlabelled(self) -> Ints:
        """The rows that are to get pseudo-labels, which come last."""
        size = len(self.fold)
        return np.arange(size if self.outside is None else self.outside.unlabelled, size)

    def first(self, count: int) -> Ints:
        """The rows that the first `count` folds hold out."""
        return np.flatnonzero(self.scored & (self.fold < count))

    def held_out(self, fold: int) -> Ints:
        return np.flatnonzero(self.fold == fold)

    def training(self, fold: int, *, unlabelled: bool = False) -> Ints:
        stop = None if unlabelled or self.outside is None else self.outside.unlabelled
        return self._apart(np.flatnonzero(self.fold[:stop] != fold), self.held_out(fold))

    def holdout(self, rows: Ints, seed: int) -> tuple[Ints, Ints] | None:
        """Positions in `rows`, split nine to one as the folds are; None if there are too few."""
        # Rows for training only may be of another kind, so they choose nothing if others can.
        for among in (rows[self.scored[rows]], rows):
            if len(stop := self._tenth(among, seed)):
                rest = rows[~np.isin(self.unit[rows], self.unit[stop])]
                if len(learn := self._apart(rest, stop)):
                    return np.flatnonzero(np.isin(rows, learn)), np.flatnonzero(np.isin(rows, stop))
        return None

    def _tenth(self, rows: Ints, seed: int) -> Ints:
        units = np.unique(self.unit[rows], return_inverse=True)[1]
        if units.max(initial=0) + 1 < _HOLDOUT_PARTS:
            return rows[:0]
        sizes = np.bincount(units)
        order = np.random.default_rng(seed).permutation(len(sizes))
        order = order[sizes[order] <= len(rows) / _HOLDOUT_PARTS]
        chosen = order[np.cumsum(sizes[order]) - sizes[order] < len(rows) / _HOLDOUT_PARTS]
        return rows[np.isin(units, chosen)]

    def _apart(self, rows: Ints, held_out: Ints) -> Ints:
        if self.pair is not None:
            rows = rows[~np.isin(self.pair[rows], self.pair[held_out])]
        if self.graph is not None:
            own = held_out if self.crossing is None else np.setdiff1d(held_out, self.crossing)
            rows = rows[~self.graph.touches(own)[rows]]
        return rows if self.outside is None else self.outside.apart(rows, held_out)


def make_folds(
    rows: pd.DataFrame,
    targets: Floats,
    task: Task,
    settings: FoldSettings,
    *,
    seed: int,
    unseen: pd.DataFrame | None = None,
    key: TextKey = text_key,
    reason: str = "as asked",
) -> Folds:
    """Fold the training rows. `unseen` is the test or valid split, which the folds imitate."""
    scheme: str = settings.scheme
    if scheme == "auto":
        scheme, reason = _choose(rows, unseen, key)
    count, strata = settings.count, task.strata(targets)
    if "scored" in rows:
        strata = 2 * strata + rows["scored"].to_numpy(dtype=np.int64)
    pair = pair_numbers(rows, key)
    if scheme == "graph":
        graph, matches = TextGraph.of(rows, key), task.matches(targets)
        if unseen is not None and graph.seen(unseen) >= _CLUSTERS_SPAN:
            matches = in_small_clusters(graph, matches)
        folds = _by_graph(reason, graph, matches, pair, strata, count, seed)
        if folds is None:
            folds = _by_cluster(reason, graph, _related(task, targets), pair, strata, count, seed)
    else:
        folds = _assign(scheme, reason, rows, pair, strata, count, seed, key)
    if folds is None:
        problem = "the texts are so linked that no split keeps them apart"
        if settings.scheme == "graph":
            raise UserError(f"Graph folds cannot be made: {problem}. Use --fold-scheme stratified.")
        log.warning("Cross-validation may be too hopeful: %s, and %s.", reason, problem)
        folds = _assign("stratified", problem, rows, pair, strata, count, seed, key)
    for fold in range(folds.count):
        if len(np.unique(targets[folds.training(fold)])) < 2 and not share_columns(rows.columns):
            raise UserError(
                f"Without fold {fold + 1}, the training rows have a single label. "
                "Add rows of the rarer labels, or choose other --folds."
            )
    return folds


def query_folds(retrieval: Retrieval, count: int, seed: int) -> Folds:
    """For the training queries, whose candidates are yet to be found."""
    queries = retrieval.queries["train"]
    assert queries.units is not None and queries.matches is not None
    own = np.setdiff1d(np.arange(len(queries)), retrieval.train_only)
    fold = np.full(len(queries), TRAIN_ONLY)
    if retrieval.has_folds:
        fold[own] = _from_column(pd.DataFrame({"left": "", "fold": queries.units[own]}))
        if not (fold[queries.matches.queries] != TRAIN_ONLY).any():
            raise UserError("Every query with a match is in fold -1. Move some to another fold.")
        return Folds("column", "the queries have a fold column", fold, np.arange(len(queries)))
    unit = pd.factorize(queries.units[own])[0]
    matched = np.isin(own, queries.matches.queries).astype(np.int64)
    if (units := len(set(unit[matched == 1].tolist()))) < count:
        fix = f"Use --folds {units} or fewer" if units > 1 else "Add more"
        raise UserError(
            f"There are fewer queries with matches ({units}) than folds ({count}). {fix}."
        )
    fold[own] = _pack(unit, matched, count, np.random.default_rng(seed))[unit]
    unit = pd.factorize(queries.units)[0]
    return Folds("group", "a query's candidates must stay together", fold, unit)


def units_of(scheme: str, rows: pd.DataFrame, matches: Bools, seed: int, key: TextKey) -> Ints:
    """The sets of rows that depend on each other, under a fold scheme."""
    if scheme == "graph":
        return communities(TextGraph.of(rows, key), matches, seed)
    return _groups_or_rows(scheme, rows, key)


def _groups_or_rows(scheme: str, rows: pd.DataFrame, key: TextKey) -> Ints:
    if scheme in SIDES:
        return side_units(rows[scheme], key)
    by_group = scheme in ("group", "column") and Schema.of(rows).grouped
    return group_units(rows, key) if by_group else np.arange(len(rows))


def _choose(rows: pd.DataFrame, unseen: pd.DataFrame | None, key: TextKey) -> tuple[str, str]:
    if "fold" in rows:
        return "column", "the training file has a fold column"
    if Schema.of(rows).grouped:
        return "group", "the rows of a group must stay together"
    if Schema.of(rows).record and unseen is not None and (new := _new_side(rows, unseen)):
        return new, f"the {new} records to predict are new, and their partners are known"
    graph = TextGraph.of(rows, key)
    recurring = graph.recurring()
    if recurring < _RECURRING:
        return "stratified", f"only {recurring:.0%} of the training texts recur"
    recur = f"{recurring:.0%} of the training texts recur"
    if unseen is None:
        return "graph", f"{recur}, and future texts are taken to be new"
    seen = graph.seen(unseen)
    if seen < recurring / 2:
        return "graph", f"{recur}, but only {seen:.0%} of the texts to predict occur in training"
    return "stratified", f"{recur}, and {seen:.0%} of the texts to predict occur in training too"


def _new_side(rows: pd.DataFrame, unseen: pd.DataFrame) -> str | None:
    """The side whose records recur in training but not beyond it, if the other side's do both."""
    recurring = {side: rows[side].duplicated(keep=False).mean() for side in SIDES}
    seen = {side: unseen[side].isin(rows[side]).mean() for side in SIDES}
    new = [side for side in SIDES if recurring[side] >= max(_RECURRING, 2 * seen[side])]
    return new[0] if len(new) == 1 else None


def _assign(
    scheme: str,
    reason: str,
    rows: pd.DataFrame,
    pair: Ints,
    strata: Ints,
    count: int,
    seed: int,
    key: TextKey,
) -> Folds:
    needed = {"group": "group", "column": "fold"}.get(scheme)
    if needed and needed not in rows:
        flag = "--group" if scheme == "group" else "--fold-column"
        raise UserError(f"Folds by {scheme} need a {needed} column. Name it with {flag}.")
    own = _groups_or_rows(scheme, rows, key)
    unit = _joined_by(pair, own)
    # Mirrored pairs can chain most groups into one, which no fold could hold.
    largest = max(np.bincount(own).max(), np.bincount(pair).max(), len(rows) / count)
    chained = np.bincount(unit).max() > largest and own.max() + 1 < len(rows)
    unit = own if chained else unit
    if scheme == "column":
        return Folds(scheme, reason, _from_column(rows), unit)
    if (units := int(unit.max()) + 1) < count:
        what = "training rows" if units == len(rows) else "different training pairs"
        what = "groups" if scheme == "group" else "sides" if scheme in SIDES else what
        fix = f"Use --folds {units} or fewer" if units > 1 else "Add more"
        raise UserError(f"There are fewer {what} ({units}) than folds ({count}). {fix}.")
    random = np.random.default_rng(seed)
    if scheme == "random":
        strata = np.zeros_like(strata)
    if scheme in ("group", *SIDES) or units < len(rows):
        folds = Folds(scheme, reason, _pack(unit, strata, count, random)[unit], unit)
        return replace(folds, pair=pair) if chained else folds
    order = random.permutation(units)
    order = order[np.argsort(strata[order], kind="stable")]
    return Folds(scheme, reason, np.argsort(order) % count, unit)


def _joined_by(pair: Ints, unit: Ints) -> Ints:
    """The units, with those that share a pair made one."""
    return components(unit, unit[_firsts(pair)[pair]], int(unit.max()) + 1)[unit].astype(np.int64)


def _firsts(numbers: Ints) -> Ints:
    """The first row of each number."""
    return np.unique(numbers, return_index=True)[1]


def _by_graph(
    reason: str, graph: TextGraph, matches: Bools, pair: Ints, strata: Ints, count: int, seed: int
) -> Folds | None:
    """None if no partition keeps enough rows to train on."""
    for resolution, most_left_out in _RESOLUTIONS:
        community = communities(graph, matches, seed, resolution)
        unit = np.unique(community[_firsts(pair)[pair]], return_inverse=True)[1]
        if unit.max() + 1 < count:
            return None
        fold = _pack(unit, strata, count, np.random.default_rng(seed))[unit]
        folds = Folds("graph", reason, fold, unit, graph)
        if _left_out(folds) <= most_left_out:
            return folds
    return None


def _by_cluster(
    reason: str, graph: TextGraph, related: Bools, pair: Ints, strata: Ints, count: int, seed: int
) -> Folds | None:
    """For texts that were paired with strangers at random, which links all topics."""
    cluster = graph.clusters(related)
    left, right = cluster[graph.left], cluster[graph.right]
    unit = np.unique(left[_firsts(pair)[pair]], return_inverse=True)[1]
    if not related.any() or unit.max() + 1 < count:
        return None
    fold = _pack(unit, strata, count, np.random.default_rng(seed))[unit]
    folds = Folds("graph", reason, fold, unit, graph, crossing=np.flatnonzero(left != right))
    return folds if _left_out(folds) <= _RESOLUTIONS[-1][1] else None


def _related(task: Task, targets: Floats) -> Bools:
    """The matches, or else the rows outside a class that most rows have, which is of strangers."""
    if (matches := task.matches(targets)).any():
        return matches
    strata = task.strata(targets)
    counts = np.bincount(strata)
    return np.asarray((strata != counts.argmax()) & (2 * counts.max() > len(strata)))


def _left_out(folds: Folds) -> float:
    """The largest share of a fold's training rows that keeping texts apart costs."""
    fewest = min(len(folds.training(number)) for number in range(folds.count))
    return 1 - fewest / (len(folds.fold) * (1 - 1 / folds.count))


def _from_column(rows: pd.DataFrame) -> Ints:
    names = sorted(rows["fold"].unique(), key=lambda name: (len(name), name))
    numbers = dict.fromkeys(filter(_MINUS_ONE.fullmatch, names), TRAIN_ONLY)
    if len(names) < 2 or len(numbers) == len(names):
        raise UserError(f"The fold column holds only {names[0]!r}. It needs two values or more.")
    numbers |= {name: n for n, name in enumerate(one for one in names if one not in numbers)}
    if Schema.of(rows).grouped and (split := (rows.groupby("group")["fold"].nunique() > 1).sum()):
        log.warning("The fold column splits %d groups, so cross-validation may leak.", split)
    return rows["fold"].map(numbers).to_numpy(dtype=np.int64)


def _pack(unit: Ints, strata: Ints, count: int, random: np.random.Generator) -> Ints:
    """A fold per unit: largest first, each to the fold that has least of the labels it brings."""
    content = np.zeros((unit.max() + 1, strata.max() + 1))
    np.add.at(content, (unit, strata), 1)
    order = random.permutation(len(content))
    order = order[np.argsort(-content.sum(axis=1)[order], kind="stable")]
    rarity = 1 / content.sum(axis=0).clip(min=1)
    load, fold = np.zeros((count, content.shape[1])), np.empty(len(content), dtype=np.int64)
    for placed, one in enumerate(order.tolist()):
        fold[one] = placed if placed < count else np.argmin(load @ (content[one] * rarity))
        load[fold[one]] += content[one]
    return fold
