"""A question's options as a group of pairs, and the way back to one answer for the question."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...dataset.form import KEY, OPTION, SubmissionForm
from ...dataset.reading import Options
from ...dataset.schema import share_columns
from ...inference.labels import Spelling, meaning
from ...inference.roles import find_id
from ...inference.sample import SubmissionPlan, default_plan, key_sources, sample_plan
from ...io import limits
from ...io.cells import Column
from ...io.table import Table, row_numbers, strings
from ...runtime.arrays import Bools, Floats, Ints
from ...runtime.errors import UserError
from ...scoring.metrics.catalogue import get_metric
from ...scoring.tasks.choice import LOST, TIED, WON, Choice, Preference
from ...scoring.tasks.multiclass import Multiclass
from ...scoring.tasks.task import Task
from ...settings.data import DataSettings
from ...text.gaps import PLACEHOLDERS
from ..rows import with_labels
from ..soft_labels import shares_in, with_shares
from ..typed_columns import plain_texts
from .finding import answers_of, beside, soft_answers
from .listed import with_option_columns

ROLES = {"left": "the question", "right": "the option", "group": "the row", "id": "the pair"}
BODY, LABEL, MARK = "the question's body", "the option's label", "the option's place"
_ID, _NUMBER = "the question's id", "the option's number"
OURS = (*ROLES.values(), BODY, LABEL, MARK, _ID, _NUMBER)
"""The columns that `as_rows` makes."""

_PARTS, _STANDARD_ERRORS = 5, 3


def task_of(options: Options) -> Task:
    return Preference() if options.may_tie else Choice()


def as_rows(table: Table, options: Options, label: str | None = None, start: int = 0) -> Table:
    """A row for each option, in the order of their texts so that their columns cannot matter.

    `start` is the number of the first question.
    """
    if options.listing and options.columns[0] not in table.columns:
        table = with_option_columns(table, options.listing, options.columns)
    if lacking := [n for n in (*options.columns, *options.question) if n not in table.columns]:
        raise UserError(
            f"{table.name} lacks columns of the training file's questions: {limits.some(lacking)}. "
            f"It has: {limits.some(list(table.columns))}. Add each, empty where there is none."
        )
    if label is not None:
        absent = PLACEHOLDERS - {*map(meaning, options.marks)}
        if options.by_text:
            absent -= {cell.casefold() for name in options.columns for cell in table[name] if cell}
        table = with_labels(table, label, Spelling({}, False, frozenset(absent)))
    texts = np.stack([plain_texts(table, name) for name in options.columns], axis=1)
    offered = (texts != "") | options.may_tie
    offered[:, 0] |= ~offered.any(axis=1)
    order = np.argsort(texts, axis=1, kind="stable")
    row, place = np.nonzero(np.take_along_axis(offered, order, axis=1))
    option, numbers = order[row, place], row_numbers(start, len(table))

    used = {*options.columns, *options.question, *beside(table, options.columns), label}
    used |= {*share_columns(table.columns).values()}
    rest = [name for name in table.columns if name not in used]
    own_id = options.id if options.id in rest else find_id(table, rest) if len(table) > 1 else None
    ids = table[own_id] if own_id else numbers
    marks = strings(options.marks)[option]
    columns = {name: table[name][row] for name in rest}
    columns |= {ROLES["right"]: texts[row, option], ROLES["group"]: numbers[row], _ID: ids[row]}
    columns |= {ROLES["id"]: ids[row] + " " + marks, MARK: "option " + marks}
    columns[_NUMBER] = strings(map(str, option))
    if options.question:
        columns[ROLES["left"]] = table[options.question[0]][row]
    else:  # the options are all that there is to compare one with
        others = (sorted(np.delete(texts[r], o)) for r, o in zip(row, option, strict=True))
        columns[ROLES["left"]] = strings(map(" ".join, others))
    if more := [plain_texts(table, name) for name in options.question[1:]]:
        columns[BODY] = strings(map("\n".join, zip(*more, strict=True)))[row]
    if label is not None:
        answers = answers_of(table, label, options)
        is_tie = answers == len(options.columns)
        if (empty := ~is_tie & ~offered[np.arange(len(table)), answers * ~is_tie]).any():
            raise UserError(
                f"{table.name} has the label {table[label][empty][0]!r}, which names no option: "
                f"that cell is empty ({table.where(empty)}). Correct it."
            )
        words = strings((LOST, WON, TIED) if options.may_tie else "01")
        columns[LABEL] = words[(answers[row] == option) + 2 * is_tie[row]]
    cells = {name: Column(own) for name, own in columns.items()}
    pairs = replace(table, columns=cells, lines=table.lines[row])
    if label is None or (shares := soft_answers(table, options)) is None:
        return pairs
    _refuse_empty_shares(table, shares, offered)
    return with_shares(pairs, pair_shares(shares[row], option, may_tie=options.may_tie))


def pair_shares(shares: Floats, option: Ints, *, may_tie: bool) -> dict[str, Floats]:
    """By the pairs' classes. For each pair, `shares` has those of its question's marks."""
    pairs = np.arange(len(option))
    own = shares[pairs, option]
    if may_tie:
        return {LOST: shares[pairs, 1 - option], TIED: shares[:, -1], WON: own}
    return {"0": 1 - own, "1": own}


def _refuse_empty_shares(table: Table, shares: Floats, offered: Bools) -> None:
    if (empty := np.asarray((shares[:, : offered.shape[1]] * ~offered).any(axis=1))).any():
        raise UserError(
            f"{table.name} gives a share to an option whose cell is empty ({table.where(empty)}). "
            "Correct it."
        )


def order_matters(tables: Sequence[Table]) -> bool:
    """Whether how often each place is right, counted on the other folds, predicts the answers."""
    question, option, right = (
        np.concatenate([table[name] for table in tables]).astype(np.int64)
        for name in (ROLES["group"], _NUMBER, LABEL)
    )
    question = np.unique(question, return_inverse=True)[1]
    chance, odds = 1 / np.bincount(question)[question], np.ones(len(option))
    for part in range(_PARTS):
        known = question % _PARTS != part
        seen, expected = (np.bincount(option, own * known) + 1 for own in (right, chance))
        odds[~known] = (seen / expected)[option[~known]]
    gains = np.log(odds / np.bincount(question, odds)[question] / chance)[right == 1]
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5 + 1e-9)


def plan_for(
    options: Options,
    files: tuple[Table, Table | None, Table | None],
    label: str,
    data: DataSettings,
    metric: str | None,
) -> tuple[SubmissionPlan, dict[str, str | int]]:
    """From train, test and the sample, a row a question. With where its ids come from."""
    train, test, sample = files
    asked, marks = test or train, options.marks
    own_id = options.id if options.id in asked.columns else find_id(asked, list(asked.columns))
    roles = {"label": label} | ({"id": own_id} if own_id else {})
    listed, by_text = data.top_k, options.by_text
    if sample is None:
        plan = default_plan(asked, roles, data.model_copy(update={"top_k": None}))
    else:
        plan = sample_plan(sample, test, roles, Multiclass(marks), None)
        shown = sample[list(sample.columns)[plan.form.header.index(plan.form.outputs[0])]]
        by_text = by_text and not set() < {*" ".join(shown).split()} <= {*marks}
        listed = listed or (1 if by_text else max(len(cell.split()) for cell in shown))
    is_soft = sample is None and any((own % 1).any() for own in shares_in(train).values())
    submitted = "numbers" if is_soft else plan.wants
    guess = task_of(options).default_metric([], ranked=True, submitted=submitted)
    guess = f"map@{listed}" if (listed or 1) > 1 and not options.may_tie else guess
    measure, form = get_metric(metric or guess), plan.form
    if sample is None and measure.wants_probabilities:
        form = form.model_copy(update={"header": (*form.keys, *marks), "outputs": marks})
    elif measure.wants_probabilities and len(form.outputs) == 1:
        raise UserError(
            f"{measure.name} needs a probability for each of {', '.join(marks)}, but the sample "
            "submission has one column to predict. Give each a column, or change --metric."
        )
    if measure.per_group is not None and not data.top_k:
        listed = measure.cut or len(marks)
    if (listed or 1) > 1 and any(len(mark.split()) > 1 for mark in marks):
        raise UserError(f"Options such as {marks[0]!r} cannot go in a list split by spaces.")
    changes = {"kind": "choice", "labels": marks, "top_k": listed, "complement": False}
    changes["by_text"] = by_text and (listed or 1) == 1
    sources = key_sources(plan, test) if test is not None else {}
    return replace(plan, form=form.model_copy(update=changes), metric=guess), sources


def submission_cells(
    table: Table, form: SubmissionForm, sources: dict[str, str | int]
) -> dict[str, np.ndarray]:
    """What the rows of `as_rows` must carry to be written in that form."""
    columns: dict[str, np.ndarray] = {OPTION: table[_NUMBER].astype(np.int64)}
    for name in form.keys:
        source = sources.get(name)
        if isinstance(source, int):
            columns[KEY + name] = strings(map(str, questions_of(table) + source))
        else:
            columns[KEY + name] = table[table.find(source or name) or _ID]
    return columns


def questions_of(table: Table) -> np.ndarray:
    """For the rows of `as_rows`, each question's number."""
    return table[ROLES["group"]].astype(np.int64)
