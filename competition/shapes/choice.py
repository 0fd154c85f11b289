"""Questions with options, of which one is right; or two responses, of which one is preferred."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset, is_labelled
from ..dataset.form import OPTION, PLACE, SubmissionForm
from ..dataset.reading import Options, Reading
from ..dataset.records import Lookups
from ..io import limits
from ..io.cells import Column
from ..io.table import Table, strings
from ..readers.assemble import assemble
from ..readers.input_tables import InputFiles
from ..readers.options import option_rows
from ..readers.options.finding import answers_of, find_option_columns, find_options, quoted_options
from ..readers.options.giveaway_texts import giveaway_texts
from ..readers.options.listed import find_listing, listed_columns, with_option_columns
from ..readers.reshaping import Reshaped, with_one_label
from ..runtime.arrays import Floats, Strings
from ..runtime.errors import UserError
from ..scoring.metrics.metric import Metric
from ..scoring.tasks.task import Task
from ..settings.data import NONE, flag
from ..settings.sections import Settings
from ..submission.choice_scores import listed_marks, score_choices
from ..submission.predicted import rescaled
from ..submission.reading_back import class_columns, finite_numbers, refuse, single_output
from ..submission.rendering import check_predictions, key_columns, spell_numbers, write_columns
from ..submission.scored_files import ScoredFiles
from .shape import Answers, Shape, not_a_row

_NOT_FOR_OPTIONS = (
    *("right", "right_body", "left_chars", "right_chars", "group", "position", "positive"),
    *("label_order", "symmetric", "left_table", "right_table"),
)


class ChoiceShape(Shape):
    """Each option is paired with its question, and a question's pairs are one group."""

    name = "choice"
    counted = "Questions"
    has_lone_pairs = False

    def recognises(self, files: InputFiles) -> bool:
        return bool((files.data.choice or files.are_open) and self.option_columns(files))

    def option_columns(self, files: InputFiles) -> list[str]:
        tables = files.tables
        if listing := find_listing(tables.first, files.data):
            return listed_columns(chain(*tables.splits.values()), listing)
        return find_option_columns(tables.first, files.data)

    def read(self, files: InputFiles, metric: str | None) -> Dataset:
        if not (columns := self.option_columns(files)):
            raise UserError(f"{files.first.name} shows no options. Name each with --choice.")
        tables = files.tables
        if listing := find_listing(tables.first, files.data):
            splits = {
                split: [with_option_columns(table, listing, columns) for table in parts]
                for split, parts in tables.splits.items()
            }
            tables = replace(tables, splits=splits)
        questions = with_one_label(Reshaped(tables, files.data), columns)
        return assemble(_with_options(questions, columns, listing, metric), metric)

    def check(self, settings: Settings, metric: Metric) -> None:
        if settings.folds.scheme not in ("auto", "group", "column"):
            raise UserError("A question's options must stay in one fold. Leave out --fold-scheme.")

    def describe_task(self, dataset: Dataset) -> str:
        return f"choosing one of {', '.join(_options(dataset.reading).marks)}"

    def own_columns(self, reading: Reading) -> Sequence[str]:
        options = _options(reading)
        return (*options.question, *([options.listing] if options.listing else options.columns))

    def as_frame(self, rows: Sequence[Any], reading: Reading) -> pd.DataFrame:
        """Options that were trained on as a list may come as one, or one after the other."""
        options = _options(reading)
        if options.listing is None:
            return super().as_frame(rows, reading)
        count, columns = len(options.question), list(self.own_columns(reading))
        for row in rows:
            if not isinstance(row, tuple | list | np.ndarray) or len(row) <= count:
                raise not_a_row(columns, row)
        lists = (row[count] if len(row) == count + 1 else row[count:] for row in rows)
        cells = [[*row[:count], own] for row, own in zip(rows, lists, strict=True)]
        return pd.DataFrame(cells, columns=columns, dtype=object)

    def fewest_cells(self, reading: Reading) -> int:
        return len(_options(reading).question) + 2

    def new_pairs(
        self, table: Table, reading: Reading, tables: Lookups, *, start: int, id_column: str | None
    ) -> Table:
        options = _options(reading)
        options = options.model_copy(update={"id": id_column or options.id})
        return option_rows.as_rows(table, options, start=start)

    def key_cells(
        self, pairs: Table, form: SubmissionForm, reading: Reading
    ) -> dict[str, np.ndarray]:
        return option_rows.submission_cells(pairs, form, reading.keys)

    def classes(self, form: SubmissionForm, task: Task, reading: Reading) -> tuple[str, ...]:
        return _options(reading).marks

    def titles(self, form: SubmissionForm, task: Task) -> tuple[str, ...]:
        return form.labels or ()

    def answers(
        self, form: SubmissionForm, task: Task, rows: pd.DataFrame, predictions: Floats
    ) -> Answers:
        """The probability of each option, and then of any tie."""
        check_predictions(task, rows, predictions)
        question = pd.factorize(rows["group"])[0]
        shares = np.zeros((question.max() + 1, len(form.labels or ())))
        shares[question, rows[OPTION].to_numpy()] = task.shares(predictions, question)
        if not task.has_threshold:
            shares[:, -1] = (1 - shares.sum(axis=1)).clip(min=0)
        return Answers(rows.iloc[np.unique(question, return_index=True)[1]], shares)

    def write_answers(
        self,
        form: SubmissionForm,
        task: Task,
        rows: pd.DataFrame,
        predictions: Floats,
        decisions: Floats | None,
        *,
        top_k: int | None = None,
        header: bool = True,
    ) -> bytes:
        pairs, (rows, shares) = rows, self.answers(form, task, rows, predictions)
        marks = np.tile(strings(form.labels or ()), (len(rows), 1))
        if form.by_text:
            marks[pd.factorize(pairs["group"])[0], pairs[OPTION]] = pairs["right"]
        if PLACE in rows:
            order = np.argsort(rows[PLACE].to_numpy(), kind="stable")
            rows, shares, marks = rows.iloc[order], shares[order], marks[order]
        columns = key_columns(form, rows) | {name: ["0"] * len(rows) for name in form.zeros}
        if len(form.outputs) > 1:
            by_option = zip(form.outputs, shares.T, strict=True)
            columns |= {name: spell_numbers(task, own) for name, own in by_option}
        else:
            best = np.argsort(-shares, axis=1, kind="stable")[:, : form.top_k or 1]
            columns[form.outputs[0]] = [
                " ".join(spelled[places[own[places] > 0]])
                for places, own, spelled in zip(best, shares, marks, strict=True)
            ]
        return write_columns(form, {name: columns[name] for name in form.header}, header=header)

    def read_answers(
        self, form: SubmissionForm, task: Task, rows: pd.DataFrame, answers: Table
    ) -> Floats:
        marks, option = list(form.labels or ()), rows[OPTION].to_numpy(np.int64)
        named = form.outputs if len(form.outputs) > 1 else marks
        if outputs := class_columns(answers, named) or class_columns(answers, marks):
            shares = finite_numbers(answers, outputs)
            refuse("a number below 0", (shares < 0).any(axis=1))
        else:
            column = single_output(answers, form)
            if form.by_text:
                answers = _with_marks(answers, column, rows, strings(marks)[option])
            shares = listed_marks(answers, column, marks)
        by_class = option_rows.pair_shares(rescaled(shares), option, may_tie=task.column_per_class)
        return task.from_probabilities(np.column_stack([by_class[name] for name in task.classes]))

    def score(self, files: ScoredFiles) -> dict[str, float] | None:
        if not files.are_pairs and (listing := find_listing(files.gold, files.given)):
            columns = listed_columns([files.gold], listing)
            gold = with_option_columns(files.gold, listing, columns)
            files = replace(
                files, gold=gold, given=files.given.model_copy(update={"choice": columns})
            )
        return None if files.targets or files.are_pairs else score_choices(files.with_one_label)


def _options(reading: Reading) -> Options:
    assert reading.options is not None
    return reading.options


def _with_marks(answers: Table, column: str, rows: pd.DataFrame, marks: Strings) -> Table:
    """With its mark in place of the text of a question's option. Each pair has one of `marks`."""
    quoted = quoted_options(answers[column], [rows["right"].to_numpy(object)]) >= 0
    chosen = dict(zip(rows["group"][quoted], marks[quoted], strict=True))
    cells = strings(map(chosen.get, rows["group"], answers[column]))
    return replace(answers, columns=answers.columns | {column: Column(cells)})


def _with_options(
    shape: Reshaped, columns: Sequence[str], listing: str | None, metric: str | None
) -> Reshaped:
    tables, data = shape.tables, shape.data
    if stray := [
        name for name in _NOT_FOR_OPTIONS if getattr(data, name) not in (None, NONE, False)
    ]:
        hint = " To keep questions together, use --fold-column." * (stray[0] == "group")
        raise UserError(
            f"{flag(stray[0])} does not go with options ({limits.some(columns)}). "
            f"Leave it out.{hint}"
        )
    if shape.targets:
        raise UserError(
            f"A question with options has one label, but {limits.some(shape.targets)} are not "
            "classes that sum to 1. Correct them, or name the right --label."
        )
    options, label = find_options(tables.first, tables.test, columns, data)
    answers = answers_of(tables.first, label, options)
    giveaways = giveaway_texts(tables.first, tables.test, options, answers, data)
    if giveaways:
        rest = {name: own for name, own in tables.first.columns.items() if name not in giveaways}
        train = replace(tables.first, columns=rest)
        options, label = find_options(train, tables.test, columns, data)
    options = options.model_copy(update={"listing": listing})
    files = tables.first, tables.test, tables.sample
    plan, keys = option_rows.plan_for(options, files, label, data, metric)
    splits = {}
    for split, parts in tables.splits.items():
        starts = [sum(map(len, parts[:number])) for number in range(len(parts))]
        splits[split] = [
            option_rows.as_rows(table, options, label if is_labelled(split) else None, start)
            for table, start in zip(parts, starts, strict=True)
        ]
    if "test" in splits:
        (test,) = splits["test"]
        cells = {name: own[option_rows.questions_of(test)] for name, own in plan.columns.items()}
        plan = replace(plan, columns=option_rows.submission_cells(test, plan.form, keys) | cells)
    by_place = _uses_places(options) and option_rows.order_matters(splits["train"])
    roles = option_rows.ROLES | {
        "label": option_rows.LABEL,
        "body": option_rows.BODY if options.question[1:] else NONE,
        "context": [*data.context, *[option_rows.MARK] * by_place],
        "extra": data.extra or [NONE],
        "symmetric": False,
    }
    reading = tables.reading.model_copy(update={"options": options, "keys": keys})
    shown: dict[str, Any] = {
        "left": list(options.question) or None,
        "choice": [listing] if listing else list(options.columns),
    }
    shown |= {"label": label, "id": options.id, "right": None, "group": None, "body": None}
    order = "The folds show that some places are right more often, so an option's place is used."
    return Reshaped(
        replace(tables, splits=splits, reading=reading),
        data.model_copy(update=roles),
        task=option_rows.task_of(options),
        made=option_rows.OURS,
        plan=plan,
        key_cells=lambda table: option_rows.submission_cells(table, plan.form, keys),
        metric=plan.metric,
        shown=shown | shape.shown,
        notes=(*shape.notes, order if by_place else "The order of the options does not matter."),
        giveaways=giveaways,
    )


def _uses_places(options: Options) -> bool:
    """Two responses that are swapped must swap their probabilities."""
    return len(options.columns) > 2
