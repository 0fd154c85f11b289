"""From the cells of a submission back to the pairs' predictions: the inverse of rendering."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..dataset.form import SubmissionForm, key_cells
from ..inference.labels import meaning
from ..inference.sample import class_column
from ..io.cells import numbers
from ..io.table import Table
from ..runtime.arrays import Bools, Floats
from ..runtime.errors import UserError
from ..scoring.tasks.task import Task
from ..text.id_lists import ids_in
from .catalogue import OFFICIAL_FORMATS
from .predicted import are_shares

NOT_PREDICTIONS = ("fold", "label", "target", "text_hash")
_ROUNDING, _FLOAT32 = 0.02, 1e-5


class BadPredictionsError(UserError):
    """Its message goes on from the file's name. `rows` are those that it is about, if not all."""

    def __init__(self, problem: str, rows: Bools | None = None) -> None:
        super().__init__(problem)
        self.rows = rows


def own_columns(task: Task) -> list[str]:
    """Those of the files that `pairstack predictions` writes."""
    return ["prediction"] if task.width == 1 else [f"prediction_{name}" for name in task.titles]


def read_submission(form: SubmissionForm, task: Task, rows: pd.DataFrame, table: Table) -> Floats:
    """`table` has each pair's row of the file, without its ids."""
    if form.has_lists:
        return _from_lists(form, task, rows, table)
    for official in OFFICIAL_FORMATS.values():
        if task.has_threshold and (lines := official.scored_lines(table)):
            scores = finite_numbers(table, [lines.score])
            return scores if are_shares(scores) else task.from_margins(scores)
    outputs = outputs_in(table, form, task)
    if len(outputs) == 1 and (certain := _from_labels(form, task, table, outputs[0])) is not None:
        return certain
    if len(outputs) < task.width:
        raise _lacking(form, task)
    values = finite_numbers(table, outputs)
    if not task.has_classes:
        return values
    refuse("a number outside 0 to 1", ((values < 0) | (values > 1)).any(axis=1))
    if len(outputs) == 1:
        return 1 - values if form.complement and outputs == _found(table, form.outputs) else values
    sums = values.sum(axis=1, keepdims=True)
    off = sums[:, 0] == 0 if form.zeros else abs(sums[:, 0] - 1) > _ROUNDING
    refuse("probabilities that do not add up to 1", off)
    return task.from_probabilities(np.where(abs(sums - 1) > _FLOAT32, values / sums, values))


def outputs_in(table: Table, form: SubmissionForm, task: Task) -> list[str]:
    """The columns that hold predictions: under our names, under the form's, or the only one."""
    rest = [name for name in table.columns if name not in NOT_PREDICTIONS]
    alone = rest if len(rest) == 1 else []
    layouts = [
        _found(table, own_columns(task)),
        _found(table, task.titles if task.width > 1 else task.classes[-1:]),
        alone,
        _found(table, form.outputs),
        class_columns(table, task.classes if task.has_classes else ()),
    ]
    if (outputs := next(filter(None, layouts), None)) is None:
        raise _lacking(form, task)
    return outputs


def class_columns(table: Table, classes: Sequence[str]) -> list[str]:
    """One for each class, or none."""
    found = [name for one in classes if (name := class_column(list(table.columns), one))]
    return found if len(set(found)) == len(classes) else []


def single_output(table: Table, form: SubmissionForm) -> str:
    rest = [name for name in table.columns if name not in NOT_PREDICTIONS]
    if len(found := _found(table, form.outputs) or rest) != 1:
        raise BadPredictionsError(f"needs the columns {', '.join(form.header)}")
    return found[0]


def finite_numbers(table: Table, columns: Sequence[str]) -> Floats:
    values = np.column_stack([numbers(table[name]) for name in columns])
    refuse("no finite number", np.isnan(values).any(axis=1))
    return values


def refuse(problem: str, rows: Bools | np.bool_) -> None:
    if rows.any():
        raise BadPredictionsError(f"has {problem}", np.asarray(rows))


def _found(table: Table, columns: Sequence[str]) -> list[str]:
    """All of them as the table spells them, or none."""
    found = [own for name in columns if (own := table.find(name))]
    return found if len(set(found)) == len(columns) else []


def _lacking(form: SubmissionForm, task: Task) -> BadPredictionsError:
    theirs = f" or, as the sample has them, {', '.join(form.outputs)}" if form.copied else ""
    return BadPredictionsError(f"needs the columns {', '.join(own_columns(task))}{theirs}")


def _from_labels(form: SubmissionForm, task: Task, table: Table, column: str) -> Floats | None:
    """Certain predictions, if the column holds labels."""
    if not task.has_classes:
        return None
    official = OFFICIAL_FORMATS.get(form.kind)
    others = official.convention.labels if official and task.has_threshold else ()
    known = dict.fromkeys(map(meaning, others), 0)
    known |= {meaning(label): place for place, label in enumerate(task.classes)}
    codes, distinct = pd.factorize(table[column])
    if not all(meaning(cell) in known for cell in distinct):
        return None
    classes = np.array([known[meaning(cell)] for cell in distinct], np.float64)
    return task.ideal(classes[codes])


def _from_lists(form: SubmissionForm, task: Task, rows: pd.DataFrame, table: Table) -> Floats:
    """A list's ids get 1, 1/2, 1/3 and so on, or all 1 if they are its matches. Others get 0."""
    if task.width > 1:
        raise BadPredictionsError(f"has lists, which cannot give {', '.join(own_columns(task))}")
    cells = table[single_output(table, form)]
    lists = {
        cell: {one: 1 / place for place, one in reversed([*enumerate(ids_in(cell), 1)])}
        for cell in set(cells)
    }
    items = key_cells(rows, form.outputs[0])
    scores = np.array([lists[c].get(item, 0.0) for c, item in zip(cells, items, strict=True)])
    if not scores.any() and any(lists.values()):
        raise BadPredictionsError(f"lists none of the data's ids, such as {items[0]!r}")
    return (np.sign(scores) if form.decided else scores)[:, None]
