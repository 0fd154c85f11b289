"""Which columns of a file of predictions are the prediction, and which name the row."""

from dataclasses import dataclass

import numpy as np

from ..inference.ids import repeated
from ..inference.labels import meaning
from ..inference.sample import class_column, identifies
from ..io import names
from ..io.cells import numbers
from ..io.table import Table
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.tasks.task import Task
from .gold_file import Gold

_RANK = names.Names(r"(.*_)?(rank(s|ing)?|rnk|position|pos|place|order|排名)(_.*)?")
_SCORE = names.Names(r"(.*_)?(\w*scores?|prob|probability)(_.*)?")


@dataclass(frozen=True)
class PredictionColumns:
    keys: list[str]
    outputs: list[str]
    """The prediction, or one probability for each class and then for each of `other_classes`."""
    other_classes: tuple[str, ...] = ()
    """Those that have a column, though no gold row has them."""
    is_rank: bool = False
    """Whether lower is better."""
    are_only_ids: bool = False
    """Whether the output, for want of another, is a column of ids. It may still hold lists."""


def find_prediction_columns(
    table: Table, gold: Gold, task: Task, named: str | None
) -> PredictionColumns:
    """`named` is the user's choice. Without it, two possible predictions are refused."""
    per_class = [] if named else _class_columns(table, gold, task)
    outputs = [table.require(named, "--prediction")] if named else per_class
    keys = [name for name in table.columns if name not in outputs and _is_key(name, table, gold)]
    rest = [name for name in table.columns if name not in (*keys, *outputs)]
    other_classes = _completing(table, per_class, rest) if per_class else []
    outputs = [*(outputs or _choose(table, gold, task, rest)), *other_classes]
    keys = [name for name in keys if name not in outputs]
    # A gold file may hold the ranks of an earlier system, which need not agree with these.
    unranked = [name for name in keys if not _is_rank(name, table, gold)]
    if unranked != keys and unranked and not repeated([table[name] for name in unranked]).any():
        keys = unranked
    is_rank = len(outputs) == 1 and _is_rank(outputs[0], table, gold)
    last = outputs[-1]
    copied = _in_gold(last, table, gold) is not None and last not in names.OUTCOME and not is_rank
    are_only_ids = not (named or per_class or rest) and (_is_id(last) or copied)
    return PredictionColumns(keys, outputs, tuple(other_classes), is_rank, are_only_ids)


def _in_gold(name: str, table: Table, gold: Gold) -> str | None:
    return gold.table.find(name) if table.header and gold.table.header else None


def _is_id(name: str) -> bool:
    return any(name in kind for kind in (names.ANY_ID, names.ROW_ID, names.ROW_NUMBER, names.GROUP))


def _is_rank(name: str, table: Table, gold: Gold) -> bool:
    column = table.columns[name]
    if name not in _RANK or name in _SCORE or _in_gold(name, table, gold) == gold.columns["label"]:
        return False
    return column.is_numeric and (column.is_whole or "rank" in names.plain(name))


def _is_key(name: str, table: Table, gold: Gold) -> bool:
    column, label, twin = table.columns[name], gold.columns["label"], _in_gold(name, table, gold)
    if twin == label:
        return False
    if _is_id(name):
        return True
    predicts = name in names.OUTCOME or _is_rank(name, table, gold)
    if twin is not None:
        return not predicts or set(column.cells) == set(gold.table[twin])
    if predicts or len(table.columns) == 1:
        return False
    if name == next(iter(table.columns)) and (column.is_whole or not column.is_numeric):
        return True
    return any(other != label for other in gold.table.holding(column.cells))


def _choose(table: Table, gold: Gold, task: Task, rest: list[str]) -> list[str]:
    if not rest:  # a copy of a gold column, or a list of ids under their column's name
        return list(table.columns)[-1:]
    classes = {*map(meaning, task.classes)}
    possible = [
        name
        for name in rest
        if table.columns[name].is_numeric
        or name in names.OUTCOME
        or classes.intersection(map(meaning, table.columns[name].sample))
    ] or rest
    possible = [name for name in possible if not _is_rank(name, table, gold)] or possible
    if len(possible) == 1:
        return possible
    if gold.is_numeric and len(possible) == len(task.classes) > 2 and _sum_to_one(table, possible):
        pairs = ", ".join(f"{n} = {c}" for n, c in zip(possible, task.classes, strict=True))
        log.warning("%s: taking its columns as the classes in order (%s).", table.name, pairs)
        return possible
    choices = " or ".join(f"--prediction {name}" for name in possible[:6])
    per_class = f", or name a column for each class ({', '.join(task.classes[:10])})"
    raise UserError(
        f"{table.name} has more than one column that could be the prediction. "
        f"Pass {choices}{per_class if task.has_classes else ''}."
    )


def _class_columns(table: Table, gold: Gold, task: Task) -> list[str]:
    free = [name for name in table.columns if not identifies(table, name, gold.table)]
    found = [name for label in task.classes if (name := class_column(free, label))]
    return found if table.header and len(set(found)) == len(task.classes) else []


def _completing(table: Table, per_class: list[str], rest: list[str]) -> list[str]:
    """The columns that hold the probability which the gold file's classes leave over."""
    shares = [n for n in rest if table.columns[n].is_numeric and numbers(table[n]).max() <= 1]
    return shares if shares and _sum_to_one(table, [*per_class, *shares]) else []


def _sum_to_one(table: Table, columns: list[str]) -> bool:
    return bool(np.allclose(sum(numbers(table[name]) for name in columns), 1, atol=0.02))
