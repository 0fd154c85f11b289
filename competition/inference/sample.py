"""The submission's form: from a sample, from the test file's format, or the default."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..dataset.form import KEY, PLACE, SubmissionForm
from ..io import limits, names
from ..io.cells import is_number
from ..io.json_records import JSON, JSON_LINES
from ..io.table import Table, row_numbers
from ..runtime.arrays import Ints, Strings
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.tasks.task import Submitted, Task
from ..settings.data import DataSettings
from ..text.values import number
from .ids import group_column, in_order, match_rows
from .labels import meaning
from .sample_columns import absent_classes, check_keys, check_output


@dataclass(frozen=True)
class SubmissionPlan:
    form: SubmissionForm
    columns: Mapping[str, Strings | Ints] = field(default_factory=dict)
    """What the test rows must carry to be written in this form."""
    wants: Submitted | None = None
    metric: str | None = None
    """That of an official format."""


def default_plan(
    table: Table, roles: dict[str, str], settings: DataSettings, targets: Sequence[str] = ()
) -> SubmissionPlan:
    """`table` is the test file or, without one, the training file."""
    if (fixed := table.convention) and settings.top_k is None:
        keys = {KEY + name: table[name] for name in fixed.keys}
        return SubmissionPlan(fixed.form, keys, metric=fixed.metric)
    top_k = settings.top_k is not None
    if top_k and "group" not in roles:
        raise UserError("--top-k lists the best rows of each group. Name --group too.")
    column = roles.get("group" if top_k else "id")
    header = (column if column and table.header else "id", "prediction")
    if header[0] == header[1]:
        header = (header[0], "predicted")
    header = stated_header(settings) or header
    outputs = tuple(targets) or header[1:]
    form = SubmissionForm(header=(header[0], *outputs), outputs=outputs)
    if top_k:
        form = form.model_copy(update={"kind": "top-k", "top_k": settings.top_k})
        return SubmissionPlan(form, _items(table, roles, header[1], set()))
    return SubmissionPlan(form, {} if column is None else {KEY + header[0]: table[column]})


def stated_header(settings: DataSettings) -> tuple[str, str] | None:
    if settings.submission_header is None:
        return None
    first, _, second = (part.strip() for part in settings.submission_header.partition(","))
    if not first or not second or first == second or "," in second:
        raise UserError("--submission-header takes two names, as in test_id,result.")
    return first, second


def sample_form(sample: Table, outputs: list[str]) -> SubmissionForm:
    """The sample's columns and format."""
    spelled = dict(zip(sample.columns, sample.header or sample.columns, strict=True))
    if len(set(spelled.values())) < len(spelled):
        raise UserError(f"{sample.name} names two columns alike. Correct its header.")
    suffix = Path(re.sub(r"(\.(zip|gz|bz2|xz))+$", "", sample.name)).suffix
    is_json = sample.format in (JSON, JSON_LINES)
    return SubmissionForm(
        header=tuple(spelled.values()),
        outputs=tuple(spelled[name] for name in outputs),
        copied=True,
        has_header=sample.header is not None,
        delimiter=sample.delimiter or ",",
        file_format="delimited" if not is_json else "json" if sample.format == JSON else "jsonl",
        unquoted=sample.unquoted,
        suffix=suffix if suffix and (sample.delimiter or is_json) else ".csv",
    )


def sample_plan(
    sample: Table, test: Table | None, roles: dict[str, str], task: Task, top_k: int | None
) -> SubmissionPlan:
    if sample.broken:
        line = min(sample.broken)
        raise UserError(f"{sample.name}, line {line}: {sample.broken[line]}. Correct the sample.")
    outputs = output_columns(sample, test, roles["label"], task)
    zeros = absent_classes(sample, outputs, task)
    keys = [name for name in sample.columns if name not in (*outputs, *zeros)]
    check_keys(sample, keys, test, task)
    spelled = dict(zip(sample.columns, sample.header or sample.columns, strict=True))
    values = set(sample.columns[outputs[0]].sample)
    about_classes = {
        "zeros": tuple(spelled[name] for name in zeros),
        "labels": _spelled_classes(task, values),
        "complement": [*map(meaning, task.classes)] == ["1", "0"] and "group" not in roles,
    }
    form = sample_form(sample, outputs).model_copy(update=about_classes)
    plan = SubmissionPlan(form, wants="numbers" if len(outputs) > 1 else _wanted(task, values))
    by = group_column(sample, keys[0], test, roles.get("group")) if keys and test else None
    if by is None and len(outputs) == 1:
        check_output(sample, outputs[0], test, roles["label"], task)
    if test is None:
        return plan
    if by:
        if len(sample.columns) > 2:
            raise UserError(
                f"{sample.name} has a row for each group, so it gets each group's best ids. "
                "Give it two columns: the group and the list."
            )
        listed = [cell.split() for cell in values]
        longest = max(map(len, listed), default=0)
        top_k = top_k or (longest if longest > 1 else None)
        form = form.model_copy(update={"kind": "top-k", "top_k": top_k})
        rows = {group: row for row, group in enumerate(sample[keys[0]])}
        places = np.array([rows[group] for group in test[by]])
        items = _items(test, roles, form.outputs[0], {item for ids in listed for item in ids})
        return SubmissionPlan(form, {**items, KEY + form.keys[0]: test[by], PLACE: places})
    place = match_rows(sample, keys, test, roles.get("id"))
    if place is None:
        place = in_order(sample, test)
    cells = {KEY + spelled[name]: sample[name][place] for name in keys}
    return replace(plan, columns={**cells, PLACE: place})


def key_sources(plan: SubmissionPlan, test: Table) -> dict[str, str | int]:
    """Where a sample's ids come from: a test column, or the rows' numbers from 0 or from 1."""
    sources: dict[str, str | int] = {}
    for name, cells in plan.columns.items():
        if name != PLACE:
            options: dict[str | int, Strings] = {n: c.cells for n, c in test.columns.items()}
            if cells[0] in ("0", "1"):
                start = int(cells[0])
                options[start] = row_numbers(start, len(test))
            equal = [o for o, own in options.items() if own[0] == cells[0] and (own == cells).all()]
            if equal:
                named = test.find(name.removeprefix(KEY))
                sources[name.removeprefix(KEY)] = named if named and named in equal else equal[0]
    return sources


def output_columns(sample: Table, test: Table | None, label: str, task: Task) -> list[str]:
    """One column for each class or target if there are such, else the one that is no id."""
    if task.has_targets:
        if lacking := [name for name in task.titles if not sample.find(name)]:
            raise UserError(
                f"{sample.name} has no column for the targets {limits.some(lacking)}. Add each, "
                "or name the columns to predict with --label."
            )
        return [str(sample.find(name)) for name in task.titles]
    free = [name for name in sample.columns if not identifies(sample, name, test)]
    per_class = list(filter(None, (class_column(free, name) for name in task.classes)))
    if sample.header and per_class and len(set(per_class)) == len(task.classes):
        return per_class
    if sample.header and test and test.header and (named := sample.find(label)):
        return [named]
    others = [
        name
        for name in sample.columns
        if not (sample.header and test is not None and test.header and test.find(name))
        and name not in names.ANY_ID
        and name not in names.ROW_NUMBER
    ]
    if len(others) > 1 and (sample.header is None or sample.columns[others[0]].is_unique):
        others = others[1:]
    if task.column_per_class and len(others) == task.width:
        pairs = ", ".join(f"{n} = {label}" for n, label in zip(others, task.classes, strict=True))
        if not all(map(is_number, task.classes)):
            raise UserError(
                f"The columns of {sample.name} ({', '.join(others)}) are not named for the classes "
                f"({', '.join(task.classes)}). Spell the training labels as the sample does."
            )
        log.warning("%s: taking its columns as the classes in order (%s).", sample.name, pairs)
        return others
    if len(others) > 1 and sample.header is not None:
        if per_class and (lacking := [c for c in task.classes if not class_column(free, c)]):
            raise UserError(
                f"{sample.name} has a column for some classes, but none for {', '.join(lacking)}. "
                "Add it, or spell the training labels as that file does."
            )
        raise UserError(
            f"{sample.name} asks for several values ({', '.join(others[:10])}), which are not one "
            "for each class. Give a sample with the ids and the one column to predict."
        )
    return (others or list(sample.columns))[-1:]


def identifies(sample: Table, name: str, test: Table | None) -> bool:
    """So that `id_1` and `id_2` are not taken for the classes 1 and 2, nor `id` for a language."""
    column = sample.columns[name]
    is_named = name in names.ANY_ID or (test is not None and test.header and test.find(name))
    return bool(is_named) and not all(0 <= number(cell) <= 1 for cell in column.sample)


def class_column(columns: list[str], label: str) -> str | None:
    """The column 'Good', or one such as 'class_2' or 'prob_good'."""
    exact = [name for name in columns if meaning(name) == meaning(label)]
    ending = (f"_{names.plain(label)}", f"_{names.plain(meaning(label))}")
    matches = exact or [n for n in columns if f"_{names.plain(n)}".endswith(ending)]
    return min(matches, key=len, default=None)


def _wanted(task: Task, values: set[str]) -> Submitted | None:
    """A sample of 0.0 for the labels 0 and 1 asks for numbers, just as one of 0.5 does."""
    if any(is_number(value) and re.search("[.,]", value) for value in values - set(task.classes)):
        return "numbers"
    return "labels" if values and {*map(meaning, values)} <= {*map(meaning, task.classes)} else None


def _spelled_classes(task: Task, values: set[str]) -> tuple[str, ...] | None:
    """A sample of 0 and 1 wants 0 and 1, though the training file says 1.0 or True."""
    meanings = tuple(meaning(label) for label in task.classes)
    plain = bool(values) and values <= set(meanings) and all(map(is_number, meanings))
    return meanings if plain and meanings != task.classes else None


def item_column(table: Table, roles: dict[str, str], seen: set[str]) -> str | None:
    """The column of the ids that a top-k submission lists, some of which may have been `seen`."""
    others = [name for name in table.columns if name not in (roles["group"], roles["label"])]
    named = [name for name in others if name in names.ANY_ID and name not in names.GROUP]
    holding = [name for name in (*named, *others) if len(seen) > 1 and seen <= set(table[name])]
    # A question's other ids, such as that of its document, do not tell its rows apart.
    named.sort(key=lambda name: -table.columns[name].distinct)
    return next(filter(None, [*holding, roles.get("id"), *named]), None)


def _items(table: Table, roles: dict[str, str], output: str, seen: set[str]) -> dict[str, Strings]:
    column = item_column(table, roles, seen)
    return {} if column is None else {KEY + output: table[column]}
