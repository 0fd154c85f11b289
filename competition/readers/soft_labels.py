"""Labels that give each class a share. The label's own column then holds the likeliest class."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..dataset.schema import SHARE, share_columns
from ..io.cells import Column, numbers
from ..io.table import Table, strings
from ..runtime.arrays import Floats, Strings
from ..scoring.metrics.catalogue import built_in_metric
from ..scoring.metrics.metric import Need
from ..scoring.tasks.binary import Binary
from ..scoring.tasks.catalogue import TASKS
from ..scoring.tasks.regression import MOST_GRADES
from ..settings.data import DataSettings


def with_shares(table: Table, shares: Mapping[str, Floats]) -> Table:
    """With a column for the share of each class."""
    more = {SHARE + name: Column(strings(map(repr, own.tolist()))) for name, own in shares.items()}
    return replace(table, columns=table.columns | more)


def shares_in(table: Table) -> dict[str, Floats]:
    """By class. Hard labels have none."""
    return {name: numbers(table[column]) for name, column in share_columns(table.columns).items()}


def shared_classes(shares: Mapping[str, Floats]) -> list[str]:
    """Those that some row gives a share, though they may never be the likeliest."""
    return [name for name, own in shares.items() if own.any()]


def are_probabilities(
    scored: Strings, others: Iterable[Strings], data: DataSettings, metric: str | None
) -> bool:
    """Whether one column of labels holds the chances of a match, and not grades such as 0.25.

    `scored` are the labels of the training file, and `others` those of its sister files.
    """
    if data.soft_labels is False or data.positive or data.label_order:
        return False
    own = _values([scored])
    every = np.append(own, _values([scored[:0], *others]))
    if np.isin(every, (0, 1)).all() or ((every < 0) | (every > 1)).any():
        return False
    known = built_in_metric(metric)
    if data.task or (known and known.wants_values):
        return TASKS.get(data.task or "") is Binary
    if own.tolist() == [0, 1]:
        return True
    if not (known and known.wants_classes and len(own)):
        return False
    return known.wants_probabilities or Need.POSITIVE in known.needs or len(own) > MOST_GRADES


def with_binary_shares(table: Table, label: str) -> Table:
    """For a column that `are_probabilities` holds for. What is no number stays as it is."""
    chances = numbers(table[label])
    labels = np.where(np.isnan(chances), table[label], strings("01")[1 * (chances >= 0.5)])
    table = replace(table, columns=table.columns | {label: Column(labels)})
    return with_shares(table, {"0": 1 - chances, "1": chances})


def _values(columns: Sequence[Strings]) -> Floats:
    values = np.unique(numbers(pd.unique(np.concatenate(columns))))
    return values[~np.isnan(values)]
