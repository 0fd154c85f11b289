"""Adding the rows of `--train-only` and `--pseudo-labels` to training, after the folds are made.

So a run has the same folds with them as without, and the two can be compared row by row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .dataset.dataset import PSEUDO_LABELS, TRAINING_ONLY
from .dataset.schema import share_columns
from .folds.outside import OutsideRows
from .folds.overlap import TextGraph, TextKey
from .folds.schemes import TRAIN_ONLY, Folds
from .runtime.arrays import Ints
from .runtime.progress import log


def with_outside_rows(
    rows: pd.DataFrame,
    folds: Folds,
    outside: Mapping[str, pd.DataFrame],
    valid: pd.DataFrame | None,
    key: TextKey,
) -> tuple[pd.DataFrame, Folds]:
    """Unlabelled rows get the first row's label to hold the place, which no model learns."""
    if not outside:
        return rows, folds
    labelled, unlabelled = (
        _like(rows, outside[name], name) if name in outside else rows[:0]
        for name in (TRAINING_ONLY, PSEUDO_LABELS)
    )
    if valid is not None and len(labelled):
        labelled = _apart_from_valid(rows, valid, labelled, key)
    whole = pd.concat([rows, labelled, unlabelled], ignore_index=True)
    graph, added = TextGraph.of(whole, key), len(whole) - len(rows)
    unit = _units(folds.unit, whole[len(rows) :])
    return whole, replace(
        folds,
        fold=np.append(folds.fold, np.full(added, TRAIN_ONLY)),
        unit=unit,
        graph=None if folds.graph is None else graph,
        pair=None if folds.pair is None else np.append(folds.pair, np.full(added, -1)),
        outside=OutsideRows(len(rows), len(rows) + len(labelled), graph, unit),
    )


def describe_outside(folds: Folds) -> Sequence[str]:
    if (outside := folds.outside) is None:
        return []
    kept = [folds.training(fold, unlabelled=True) for fold in range(folds.count)]
    parts = {
        "Training only": (outside.start, outside.unlabelled),
        "To be labelled by each fold's models": (outside.unlabelled, len(folds.fold)),
    }
    lines = []
    for what, (start, stop) in parts.items():
        fewest = min(int(((start <= rows) & (rows < stop)).sum()) for rows in kept)
        repeats = f" Up to {stop - start - fewest:,} are kept from a fold whose texts they repeat."
        lines += [f"{what}: {stop - start:,} rows.{repeats * (fewest < stop - start)}"] * (
            stop > start
        )
    return lines


def _like(rows: pd.DataFrame, more: pd.DataFrame, name: str) -> pd.DataFrame:
    """With the columns of `rows`, and ids and groups of their own."""
    cells = {column: f"{name}:" + more[column] for column in ("id", "group") if column in rows}
    labels = ("label", *share_columns(rows.columns).values())
    stand_ins = {column: rows[column].iloc[0] for column in labels if column not in more}
    stand_ins |= {"fold": str(TRAIN_ONLY), "scored": False}
    return more.assign(**cells, **stand_ins)[rows.columns]


def _units(own: Ints, more: pd.DataFrame) -> Ints:
    theirs = pd.factorize(more["group"])[0] if "group" in more else np.arange(len(more))
    return np.append(own, own.max() + 1 + theirs)


def _apart_from_valid(
    rows: pd.DataFrame, valid: pd.DataFrame, labelled: pd.DataFrame, key: TextKey
) -> pd.DataFrame:
    whole = pd.concat([part[["left", "right"]] for part in (rows, valid, labelled)])
    start, every = len(rows) + len(valid), np.arange(len(whole))
    outside = OutsideRows(
        start, len(whole), TextGraph.of(whole, key), _units(every[:start], labelled)
    )
    held_out = every[len(rows) : start]
    kept = outside.apart(np.delete(every, held_out), held_out)[len(rows) :] - start
    if count := len(labelled) - len(kept):
        log.info("%s rows of --train-only repeat validation texts, and are left out.", f"{count:,}")
    return labelled.iloc[kept]
