"""Files of gold labels: a competition's own format, labelled rows, or just ids and labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..inference.ids import without_float_ids
from ..inference.labels import Spelling, meaning
from ..inference.roles import find_gold_roles
from ..inference.task import needed_order, task_for
from ..io.cells import is_number, numbers
from ..io.detection import read_table
from ..io.table import Table
from ..io.trec import split_at_spaces
from ..readers.soft_labels import are_probabilities, shares_in, with_binary_shares
from ..readers.typed_columns import plain_numbers
from ..runtime.arrays import Bools, Floats, Strings
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.tasks.catalogue import TASKS
from ..scoring.tasks.multiclass import Multiclass
from ..scoring.tasks.regression import Regression
from ..scoring.tasks.task import Task
from ..settings.data import DataSettings
from ..text.values import number
from .catalogue import OFFICIAL_FORMATS
from .official import OfficialFormat


@dataclass(frozen=True)
class Gold:
    table: Table
    columns: dict[str, str]
    """The columns of the label and, if there are such, the id and the group."""
    spelling: Spelling
    labels: Strings
    usable: Bools
    """Which rows have a label. The others need a prediction too, but are not scored."""
    positive: str | None
    metric: str | None
    official: OfficialFormat | None
    order: Sequence[str] | None
    """The grades from lowest to highest, if the user gave them."""

    @property
    def labelled(self) -> "Gold":
        rows = self.usable
        return replace(
            self, table=self.table.take(rows), labels=self.labels[rows], usable=rows[rows]
        )

    @property
    def groups(self) -> Strings | None:
        return self.table[self.columns["group"]] if "group" in self.columns else None

    @property
    def is_numeric(self) -> bool:
        return all(map(is_number, set(self.labels[self.usable])))

    @property
    def is_graded(self) -> bool:
        return self.order is not None or self.is_numeric

    @property
    def grades(self) -> Floats:
        """Each label's place in the order, from 0, or else its value."""
        if self.order is None:
            return numbers(self.labels)
        places = {meaning(label): place for place, label in enumerate(self.order)}
        return np.array([places[meaning(label)] for label in self.labels], dtype=np.float64)


def read_gold(table: Table, predictions: Table, given: DataSettings, metric: str | None) -> Gold:
    """The `predictions` may tell which of two columns is the label."""
    path = table.name
    official, columns = _format_and_roles(table, predictions, given, metric)
    if given.group is not None:
        columns = columns | {"group": table.require(given.group, "--group")}
    if not shares_in(table) and are_probabilities(table[columns["label"]], [], given, metric):
        table = with_binary_shares(table, columns["label"])
    cells, positive = plain_numbers(table, columns["label"]), given.positive
    spelling = Spelling.learn(cells, [*(given.label_order or ()), *filter(None, [positive])])
    labels, usable = spelling.apply(cells)
    if not usable.any():
        raise UserError(f"{path} has no labels. Give the gold file first, then the predictions.")
    if len(set(labels[usable])) == 1 and not shares_in(table):
        raise UserError(
            f"Every row of {path} has the label {labels[usable][0]!r} in the column "
            f"{columns['label']}. Add the rows of the other labels, or name the right --label."
        )
    if official and positive is None and official.convention.positive in set(labels):
        positive = official.convention.positive
    if not usable.all():
        log.warning("%s has no label in %s. Not scored.", path, table.where(~usable))
    order = given.label_order or needed_order(labels[usable].tolist(), metric, positive, None)
    if order and len(order) > 1 and (np.diff([*map(number, order)]) > 0).all():
        order = None  # numbers keep their values
    return Gold(table, columns, spelling, labels, usable, positive, metric, official, order)


def _format_and_roles(
    table: Table, predictions: Table, given: DataSettings, metric: str | None
) -> tuple[OfficialFormat | None, dict[str, str]]:
    if table.convention:
        return OFFICIAL_FORMATS[table.convention.form.kind], dict(table.convention.roles)
    for official in OFFICIAL_FORMATS.values():
        if roles := official.gold_roles(table):
            return official, roles

    def roles_for(task: type[Task] | None) -> dict[str, str]:
        kind = next((name for name, one in TASKS.items() if one is task), None)
        return find_gold_roles(table, given.model_copy(update={"task": kind}))

    try:
        return None, roles_for(task_for(metric))
    except UserError:
        return None, roles_for(_task_of(predictions))


def _task_of(predictions: Table) -> type[Task] | None:
    *others, last = predictions.columns.values()
    if not last.is_numeric or sum(c.is_numeric and not c.is_whole for c in others) > 1:
        return Multiclass
    return Regression if not last.is_whole and np.nanmax(numbers(last.cells)) > 1 else None


def read_scored_table(path: Path, expected: Collection[str] = ()) -> Table:
    """A sound table. Official scorers and TREC's split lines at any white space, as this does."""
    read = read_table(path, DataSettings(), expected)
    table = split_at_spaces(read, [official.header_for for official in OFFICIAL_FORMATS.values()])
    if table is not read:
        return table
    if table.broken:
        line = min(table.broken)
        raise UserError(f"{path}, {table.unit} {line}: {table.broken[line]}. Correct that row.")
    return without_float_ids(table)
