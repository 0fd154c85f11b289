"""Predictions as the bytes of a submission file, checked before anything is written."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..dataset.form import KEY, PLACE, SubmissionForm, key_cells
from ..io.output_formats import LIST_END, LIST_START, json_bytes
from ..io.trec import trec_run
from ..runtime.arrays import Bools, Floats, Ints
from ..runtime.errors import UserError, unknown
from ..scoring.tasks.task import Task
from ..text.id_lists import list_cell
from .catalogue import OFFICIAL_FORMATS

Columns = dict[str, list[str]]

_TOLERANCE = 1e-4


def render_submission(
    form: SubmissionForm,
    task: Task,
    test_rows: pd.DataFrame,
    predictions: Floats,
    decisions: Floats | Ints | None,
    *,
    top_k: int | None = None,
    header: bool = True,
) -> bytes:
    """The submission for `predictions`, which have the shape (rows, task.width).

    `decisions` are class indices or a regression's rounded values, and None where the metric wants
    numbers. A form with a column per class always gets probabilities. `top_k` is the length of a
    top-k form's lists, where the form does not state it. Only a file's first part has a `header`.
    """
    check_predictions(task, test_rows, predictions)
    if decisions is None and task.column_per_class and form.is_plain and not form.copied:
        return render_scores(form, task, test_rows, predictions, header=header)
    labels = None if decisions is None else _spell(form, task, test_rows, decisions)
    if form.needs_decisions:
        return _official(form, task, test_rows, predictions, labels)
    if form.has_lists:
        listed = (
            np.ones(len(test_rows), bool)
            if decisions is None or not form.decided
            else decisions == 1
        )
        lists = _top_k(form, task, test_rows, predictions, listed, form.top_k or top_k)
        columns = _list_columns(form, test_rows, lists)
        if form.file_format == "trec":
            return trec_run(list(lists), list(lists.values()))
    else:
        columns = key_columns(form, test_rows) | _outputs(form, task, predictions, labels)
        columns |= {name: ["0"] * len(test_rows) for name in form.zeros}
        if PLACE in test_rows:
            order = np.argsort(test_rows[PLACE].to_numpy(), kind="stable").tolist()
            columns = {name: [cells[row] for row in order] for name, cells in columns.items()}
    return write_columns(form, {name: columns[name] for name in form.header}, header=header)


def render_scores(
    form: SubmissionForm,
    task: Task,
    test_rows: pd.DataFrame,
    predictions: Floats,
    *,
    titles: tuple[str, ...] | None = None,
    header: bool = True,
) -> bytes:
    """A CSV of the rows' ids and their numbers, in the test file's order."""
    if titles is None or titles == task.titles:
        check_predictions(task, test_rows, predictions)
    titles = titles or task.titles
    keys = {} if form.has_lists or form.needs_decisions else key_columns(form, test_rows)
    keys = keys or {"id": test_rows["id"].tolist()}
    while keys.keys() & titles:  # a class may be called `id`
        titles = tuple(f"prediction_{title}" for title in titles)
    columns = keys | {
        title: spell_numbers(task, values)
        for title, values in zip(titles, predictions.T, strict=True)
    }
    return write_columns(SubmissionForm(), columns, header=header)


def joined(parts: Iterable[bytes]) -> Iterator[bytes]:
    """The renderings of successive rows as one file. Only those of a JSON list need mending."""
    is_list = False
    for number, part in enumerate(parts):
        if number == 0 and part.startswith(LIST_START + b"{") and part.endswith(LIST_END):
            is_list = True
        elif is_list:
            part = b",\n" + part.removeprefix(LIST_START)
        yield part.removesuffix(LIST_END) if is_list else part
    yield LIST_END if is_list else b""


def check_predictions(task: Task, rows: pd.DataFrame, predictions: Floats) -> None:
    if predictions.shape != (len(rows), task.width):
        raise UserError(
            f"The predictions have the shape {predictions.shape}, but the test rows need "
            f"{(len(rows), task.width)}. Nothing was written; predict this test file again."
        )
    _refuse(rows, rows["id"].duplicated().to_numpy(), "has an id that occurs twice")
    _refuse(rows, ~np.isfinite(predictions.sum(axis=1)), "has a prediction that is not a number")
    if task.has_classes:
        outside = (np.abs(predictions - 0.5) > 0.5 + _TOLERANCE).any(axis=1)
        _refuse(rows, outside, "has a probability outside 0 to 1")
    if task.column_per_class:
        off = np.abs(predictions.sum(axis=1) - 1) > _TOLERANCE * task.width
        _refuse(rows, off, "has probabilities that do not add up to 1")


def _refuse(rows: pd.DataFrame, wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        raise UserError(
            f"The test row {rows['id'].to_numpy()[wrong][0]!r} {problem} ({wrong.sum():,} in all). "
            "Nothing was written; check the members that are blended."
        )


def _spell(
    form: SubmissionForm, task: Task, rows: pd.DataFrame, decisions: Floats | Ints
) -> list[str]:
    if decisions.shape != (len(rows),):
        raise UserError(f"There are {decisions.size:,} labels for {len(rows):,} test rows.")
    if task.has_classes:
        _refuse(rows, ~np.isin(decisions, range(len(task.classes))), "has a label that is no class")
    else:
        _refuse(rows, ~np.isfinite(decisions), "has a label that is not a number")
    return _as_in_sample(form, task).spell(decisions)


def _as_in_sample(form: SubmissionForm, task: Task) -> Task:
    return replace(task, classes=form.labels or task.classes)


def spell_numbers(task: Task, values: Floats) -> list[str]:
    """Nine digits tell any two float32 values apart, so writing makes no ties."""
    bounded = values.clip(0, 1) if task.has_classes else values
    return [f"{value:.9g}" for value in bounded.tolist()]


def key_columns(form: SubmissionForm, rows: pd.DataFrame) -> Columns:
    lacking = [name for name in form.keys if KEY + name not in rows]
    if lacking and len(form.keys) > 1:
        raise UserError(
            f"The submission needs the column {lacking[0]}, which the model does not predict. Add "
            "it to the test file or, if it is a class that training lacked, export the model again."
        )
    return {name: key_cells(rows, name) for name in form.keys}


def _outputs(
    form: SubmissionForm, task: Task, predictions: Floats, labels: list[str] | None
) -> Columns:
    if len(form.outputs) > 1:
        by_class = task.probabilities(predictions).T
        return {
            name: spell_numbers(task, p) for name, p in zip(form.outputs, by_class, strict=True)
        }
    if labels is not None:
        return {form.outputs[0]: labels}
    if task.column_per_class and task.positive is None:
        # The sample has one column, which cannot hold several probabilities.
        return {form.outputs[0]: _as_in_sample(form, task).spell(predictions.argmax(axis=1))}
    scores = task.score(predictions)
    return {form.outputs[0]: spell_numbers(task, 1 - scores if form.complement else scores)}


def _official(
    form: SubmissionForm,
    task: Task,
    rows: pd.DataFrame,
    predictions: Floats,
    labels: list[str] | None,
) -> bytes:
    if (official := OFFICIAL_FORMATS.get(form.kind)) is None:
        raise unknown("form of submission", form.kind, ["table", "top-k", *OFFICIAL_FORMATS])
    if labels is None or task.positive is None:
        raise UserError(
            f"A {official.convention.form.title} file holds labels, so it needs classes and "
            f"--positive {official.convention.positive}."
        )
    columns = official.columns(task, rows, spell_numbers(task, task.score(predictions)), labels)
    return "".join("\t".join(row) + "\n" for row in zip(*columns, strict=True)).encode()


def _top_k(
    form: SubmissionForm,
    task: Task,
    rows: pd.DataFrame,
    predictions: Floats,
    listed: Bools,
    k: int | None,
) -> dict[str, list[str]]:
    """Without `k`, all of a group's `listed` ids are there."""
    (key,), (output,) = form.keys, form.outputs
    groups, items = key_cells(rows, key, "group"), key_cells(rows, output)
    places = rows[PLACE].to_numpy() if PLACE in rows else pd.factorize(rows["group"])[0]
    lists: dict[str, dict[str, None]] = {}
    for row in np.lexsort((-task.score(predictions), places)).tolist():
        lists.setdefault(groups[row], {}).update({items[row]: None} if listed[row] else {})
    return {group: list(best)[:k] for group, best in lists.items()}


def _list_columns(form: SubmissionForm, rows: pd.DataFrame, lists: dict[str, list[str]]) -> Columns:
    """Spaces separate the ids. If any candidate's has one, our own lists are JSON's."""
    (key,), (output,) = form.keys, form.outputs
    spaced = next((item for item in key_cells(rows, output) if len(item.split()) != 1), None)
    needs_spaces = form.copied or form.file_format == "trec"
    if spaced is not None and (needs_spaces or not spaced.strip()):
        raise UserError(
            f"The id {spaced!r} cannot go in a list split by spaces, as a sample's or a TREC "
            "run's is. Name another --id, or write a .csv file without a sample."
        )
    cells = [list_cell(ids, as_json=spaced is not None) for ids in lists.values()]
    return {key: list(lists), output: cells}


def write_columns(form: SubmissionForm, columns: Columns, *, header: bool) -> bytes:
    rows = zip(*columns.values(), strict=True)
    if form.file_format == "delimited":
        text = io.StringIO()
        writer = csv.writer(text, delimiter=form.delimiter, lineterminator="\n")
        if form.has_header and header:
            writer.writerow(columns)
        writer.writerows(rows)
        return text.getvalue().encode()
    records = (
        {name: _json_value(form, name, cell) for name, cell in zip(columns, row, strict=True)}
        for row in rows
    )
    return json_bytes(records, as_list=form.file_format == "json")


def _json_value(form: SubmissionForm, name: str, cell: str) -> object:
    try:
        return json.loads(cell) if name in form.unquoted else cell
    except ValueError:
        return cell
