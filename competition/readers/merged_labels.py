"""One column of labels, out of a column for each class or target, or out of another file."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..inference.label_columns import ROUNDING, one_hot
from ..inference.labels import meaning
from ..inference.roles import find_id
from ..io import limits, names
from ..io.cells import Column, numbers
from ..io.table import Table, strings
from ..runtime.arrays import Floats
from ..runtime.errors import UserError
from ..text.gaps import PLACEHOLDERS
from ..text.respelling import unify_ids
from .soft_labels import with_shares
from .typed_columns import plain_numbers

LABEL = "label"
_MERGED = "all labels"


@dataclass(frozen=True)
class LabelColumns:
    columns: tuple[str, ...]
    are_classes: bool
    """Otherwise they are targets."""
    name: str
    """Of the one column that takes their place."""
    are_soft: bool = False
    """Whether the classes' shares are kept beside it."""

    @classmethod
    def of(cls, table: Table, columns: Sequence[str], task: str | None) -> "LabelColumns":
        # A class that no row has adds nothing to the sums.
        shares = one_hot(table, columns)
        others = [name for name in columns if name not in shares]
        are_classes = bool(shares) and not np.nan_to_num(values_of(table, others)).any()
        if task in ("multiclass", "regression"):
            are_classes = task == "multiclass"
        taken = LABEL in table.columns and LABEL not in columns
        return cls(tuple(columns), are_classes, _MERGED if taken else LABEL)

    @property
    def classes(self) -> list[str]:
        """The columns' names, without the words that they all begin with."""
        starts = [found.end() for found in re.finditer("[_ .:=-]", self.columns[0])]
        shared = [at for at in starts if len({name[:at] for name in self.columns}) == 1]
        short = [name[max(shared, default=0) :] for name in self.columns]
        return short if all(short) else list(self.columns)

    def as_soft_as(self, tables: Iterable[Table]) -> "LabelColumns":
        """Soft, if a row of these labelled tables gives a share to several classes."""
        whole = (table for table in tables if table.columns.keys() >= {*self.columns})
        several = (((values_of(t, self.columns) > 0).sum(axis=1) > 1).any() for t in whole)
        return replace(self, are_soft=self.are_classes and any(several))

    def describe(self) -> str:
        if self.are_soft:
            return "Labels: a column for each class. Their shares are learnt as they are."
        if self.are_classes:
            return (
                "Labels: a column for each class. A row's class is the one with its largest share."
            )
        return "Labels: several targets. The score is the mean over them."

    def merged(self, table: Table, *, labelled: bool) -> Table:
        """A row without a label gets an empty cell."""
        rest = {name: own for name, own in table.columns.items() if name not in self.columns}
        if not labelled:
            return replace(table, columns=rest)
        if lacking := [name for name in self.columns if name not in table.columns]:
            raise UserError(f"{table.name} lacks the labels {limits.some(lacking)}. Add them.")
        values = values_of(table, self.columns)
        if self.are_classes:
            labels = self._likeliest(table, values)
        else:
            labels = strings(" ".join(map(repr, row)) for row in values.tolist())
            labels[np.isnan(values).any(axis=1)] = ""
        table = replace(table, columns=rest | {self.name: Column(labels)})
        if not self.are_soft:
            return table
        values = np.nan_to_num(values)
        shares = values / values.sum(axis=1, keepdims=True).clip(min=ROUNDING)
        return with_shares(table, dict(zip(self.classes, shares.T, strict=True)))

    def _likeliest(self, table: Table, values: Floats) -> np.ndarray:
        blank, values = np.isnan(values).all(axis=1), np.nan_to_num(values)
        sums = values.sum(axis=1)
        whole = 100 if np.median(sums) > 50 else 1
        wrong = ~blank & ((abs(sums - whole) > ROUNDING * whole) | (values < 0).any(axis=1))
        if wrong.any():
            raise UserError(
                f"{table.name} has a column for each class ({limits.some(self.columns)}), but "
                f"they sum to {sums[wrong][0]:g} and not to {whole} ({table.where(wrong)}). "
                "Correct that or, if they are several targets, pass --task regression."
            )
        return np.where(blank, "", strings(self.classes)[values.argmax(axis=1)])


def values_of(table: Table, columns: Sequence[str]) -> Floats:
    """(rows, columns), NaN where a cell is blank."""
    values = np.empty((len(table), len(columns)))
    for column, name in zip(values.T, columns, strict=True):
        cells = plain_numbers(table, name)
        column[:] = numbers(cells)
        unread = np.isnan(column)
        column[unread] = numbers(strings(map(meaning, cells[unread])))
        unread[unread] = [cell.casefold() not in PLACEHOLDERS for cell in cells[unread]]
        if (unread := unread & np.isnan(column)).any():
            raise UserError(
                f"{table.name} has {cells[unread][0][:40]!r} in the column {name} "
                f"({table.where(unread)}). Several label columns must all hold numbers."
            )
    return values


def with_labels_from(table: Table, labels: Table, id_column: str | None) -> Table:
    """`labels` holds ids in its first column. If it has only one, its rows go by their order."""
    own, rows = list(labels.columns), np.arange(len(table))
    if len(own) > 1:
        key = own.pop(0)
        named = id_column or (key if labels.header else None)
        ours = (named and table.find(named)) or find_id(table, list(table.columns))
        if ours is None:
            raise UserError(f"{table.name} has no ids to find its labels by. Name them with --id.")
        wanted, given = unify_ids([table[ours], labels[key]])
        places = {id_: row for row, id_ in enumerate(given)}
        if len(places) < len(given):
            raise UserError(f"{labels.name} repeats ids. Give each row one label.")
        rows = np.array([places.get(id_, -1) for id_ in wanted])
        if (rows < 0).any():
            raise UserError(
                f"{labels.name} has no label for the id {table[ours][rows < 0][0]!r} "
                f"({table.name}, {table.where(rows < 0)}). Check that the files belong together."
            )
    elif len(labels) != len(table):
        raise UserError(
            f"{labels.name} has {len(labels):,} labels for the {len(table):,} rows of "
            f"{table.name}. Check that the files belong together."
        )
    titles = own if labels.header or len(own) > 1 else [LABEL]
    if clash := [n for n in titles if n in table.columns and n not in names.LABEL]:
        raise UserError(f"{labels.name} and {table.name} both have {clash[0]}. Rename one.")
    more = {title: Column(labels[name][rows]) for title, name in zip(titles, own, strict=True)}
    return replace(table, columns=table.columns | more)
