"""From tables of labelled pairs to a `Dataset`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ..dataset.dataset import OUTSIDE, TRAINING_ONLY, Dataset, is_labelled
from ..dataset.form import KEY
from ..dataset.schema import CONTEXT, SIDES, share_columns, shares_of_rows
from ..inference.guesses import guess_metric, is_symmetric
from ..inference.label_checks import check_valid_labels, warn_of_words
from ..inference.labels import Spelling
from ..inference.language import name_language
from ..inference.positive import warn_if_inverted
from ..inference.roles import FILE_ORDER, TEXTS, Roles, find_roles, with_own_id
from ..inference.sample import SubmissionPlan, default_plan, key_sources, sample_plan
from ..inference.task import find_task, needed_order
from ..io.cells import Column, numbers, spread, token_text
from ..io.table import Table, row_numbers
from ..runtime.arrays import Strings
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.metrics.catalogue import built_in_metric, get_metric
from ..scoring.tasks.regression import Regression
from ..scoring.tasks.targets import Targets
from ..scoring.tasks.task import Task
from ..settings.data import DataSettings
from ..text.respelling import respell
from .input_tables import Tables
from .reshaping import Reshaped
from .rows import column_of, make_rows, with_labels, with_notations
from .soft_labels import are_probabilities, shared_classes, with_binary_shares
from .typed_columns import notation_of, plain_numbers


def assemble(shape: Reshaped, metric: str | None) -> Dataset:
    """Work out the roles, the task and the submission's form that the settings leave open."""
    layout = shape.tables.reading.records
    tables, data = shape.tables, shape.data
    first, test, sample = tables.first, tables.test, tables.sample
    roles = _shared_roles(tables, data)
    numeric = {name for name in roles.extra if first.columns[name].is_numeric}
    roles = with_notations(roles, first, numeric)
    test_roles = roles if test is None else with_own_id(roles, test, data, tables.reading.outline)

    label = roles.columns["label"]
    splits = tables.splits | _labelled(tables, label, data, bool(shape.targets), metric)
    for split in splits.keys() & OUTSIDE:
        splits[split] = [_with_all_columns(table, first, roles) for table in splits[split]]
    rows = _rows(splits, roles, test_roles, numeric, data.scored)
    train, notes = rows["train"], shape.notes
    if share_columns(train.columns) and not share_columns(first.columns):
        notes += ("Labels: the chances of the class 1, which are learnt as they are.",)
    if shape.task is not None:
        task = shape.task
    elif shape.targets:
        alike = is_symmetric(Regression(), train, roles.columns)
        symmetric = alike if data.symmetric is None else data.symmetric
        task = Targets.of(shape.targets, train["label"].tolist(), symmetric=symmetric)
    else:
        task = _find_task(train, first, roles, data, metric)
        if "valid" in rows:
            check_valid_labels(splits["valid"][0], rows["valid"], train, task)
        for table in splits.get(TRAINING_ONLY, ()):
            check_valid_labels(table, pd.DataFrame({"label": table[label]}), train, task)

    if shape.plan is not None:
        plan = shape.plan
    elif sample is None:
        plan = default_plan(test or first, test_roles.columns, data, shape.targets)
    else:
        plan = sample_plan(sample, test, test_roles.columns, task, data.top_k)
    if test is not None:
        rows["test"] = rows["test"].assign(**plan.columns)
    if shape.key_cells or shape.plan is None:
        key_cells = shape.key_cells or _key_cells(plan, test or first, test_roles, first)
        for split in rows.keys() - {"test"}:
            parts = [*map(key_cells, splits[split])]
            cells = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            rows[split] = rows[split].assign(**cells)

    guess = shape.metric or guess_metric(task, train, roles.columns["left"], plan)
    is_soft = any((own % 1).any() for own in shares_of_rows(train).values())
    if is_soft and task.has_classes and sample is None and plan.form.is_plain:
        guess = task.loss_metric
    if metric is None and get_metric(guess).ranks_by_grade and task.classes and not shape.metric:
        ordered = _find_task(train, first, roles, data, guess)  # refuses grades without an order
        task = replace(task, classes=ordered.classes) if task.column_per_class else task

    examples = train[["left", "right"]][spread(len(train), 500)].to_numpy(dtype=object).ravel()
    anonymised = Column(examples).is_token_ids if data.anonymised is None else data.anonymised
    if anonymised:
        rows = {split: with_spaced_tokens(part) for split, part in rows.items()}
    learnt: dict[str, Any] = {
        "columns": test_roles.columns,
        "extra": {name: name in numeric for name in roles.extra},
        "notations": roles.notations if first.notation else None,
        "anonymised": anonymised,
    }
    if sample is not None and test is not None and shape.plan is None:
        learnt["keys"] = key_sources(plan, test)
    shown: dict[str, Any] = roles.columns | ({s: layout.named(s) for s in SIDES} if layout else {})
    shown |= shape.shown | {"extra": [name for name in roles.extra if name not in shape.made]}
    unused = {n: why for n, why in roles.unused.items() if n not in (*shape.made, *shown.values())}
    return Dataset(
        rows["train"],
        rows.get("valid"),
        rows.get("test"),
        task,
        guess,
        anonymised=anonymised,
        columns={role: named for role, named in shown.items() if named},
        unused=tuple(name for name in first.columns if name in unused),
        why_unused={**unused, **tables.unused},
        language="anonymised token ids" if anonymised else name_language(examples.tolist()),
        file_format=_describe_format(first),
        form=plan.form,
        reading=tables.reading.model_copy(update=learnt),
        tables=tables.lookups,
        notes=notes,
        giveaways=shape.giveaways,
        outside={split: rows[split] for split in OUTSIDE if split in rows},
        places={
            split: parts[0].lines - 1
            for split, parts in splits.items()
            if len(parts) == 1 and (np.diff(parts[0].lines) > 0).all()
        },
    )


def with_spaced_tokens(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{name: rows[name].map(token_text) for name in TEXTS if name in rows})


def _key_cells(
    plan: SubmissionPlan, asked: Table, roles: Roles, first: Table
) -> Callable[[Table], Mapping[str, np.ndarray]]:
    """For labelled rows, the submission's ids that are not simply their id or their group."""
    form, sources, wanted = plan.form, key_sources(plan, asked), dict[str, str | int]()
    for name in form.id_columns:
        source, is_key = sources.get(name), name in form.keys
        named = first.find(name) if is_key and form.copied else None
        column = source if source in first.columns else named
        role = "group" if form.has_lists and is_key else "id"
        if column and (len(form.keys) > 1 or column != roles.columns.get(role)):
            wanted[KEY + name] = column
        elif source == 1 and "id" not in roles.columns:
            wanted[KEY + name] = source

    def cells(table: Table, source: str | int) -> Strings:
        if isinstance(source, int):
            return row_numbers(source, len(table))
        return table[source] if source in table.columns else np.full(len(table), "", object)

    return lambda table: {name: cells(table, source) for name, source in wanted.items()}


def _shared_roles(tables: Tables, data: DataSettings) -> Roles:
    """An extra column that the user did not ask for must be in every file."""
    layout = tables.reading.records
    taken = [*layout.columns, *layout.sources] if layout else []
    taken += share_columns(tables.first.columns).values()
    roles = find_roles(tables.first, tables.test, data, tables.sample, taken)
    roles = replace(roles, record=layout.columns if layout else ())
    if data.extra is not None:
        return roles
    every = [t for split, parts in tables.splits.items() if split not in OUTSIDE for t in parts]
    unasked = [name for name in roles.extra if name not in map(tables.first.find, data.context)]
    absent = {n: f"not in {t.name}" for n in unasked for t in every if n not in t.columns}
    shared = [name for name in roles.extra if name not in absent]
    return replace(roles, extra=shared, unused=roles.unused | absent)


def _with_all_columns(table: Table, train: Table, roles: Roles) -> Table:
    """Data from elsewhere needs only the texts and a label. Its rows then weigh the mean."""
    optional = ("body", "right_body", "group", "position", "author", "asker")
    cells = dict.fromkeys([*roles.extra, *filter(None, map(roles.columns.get, optional))], "")
    if weight := roles.columns.get("weight"):
        cells[weight] = f"{np.nanmean(numbers(plain_numbers(train, weight))):.6e}"
    needed = {roles.columns["left"], roles.columns["right"], FILE_ORDER}
    lacking = [name for name in cells if name not in table.columns and name not in needed]
    filled = {name: Column(np.full(len(table), cells[name], object)) for name in lacking}
    return replace(table, columns=table.columns | filled)


def _labelled(
    tables: Tables, label: str, data: DataSettings, are_lists: bool, metric: str | None
) -> dict[str, list[Table]]:
    """The tables of the labelled splits, with only the rows that have a label."""
    test = tables.test
    if test is not None and label in test.columns and not test.columns[label].is_blank:
        log.info("%s has labels. They are dropped, and nothing is fitted on them.", test.name)
    trained = None if are_lists else notation_of(tables.first, label, "number")

    def plain(table: Table) -> Table:
        cells = column_of(table, label, "label")
        cells = cells if are_lists else plain_numbers(table, label, trained)
        return replace(table, columns=table.columns | {label: Column(cells)})

    splits = {s: [*map(plain, parts)] for s, parts in tables.splits.items() if is_labelled(s)}
    own = np.concatenate([table[label] for table in splits["train"]])
    others = [table[label] for split in splits.keys() - {"train"} for table in splits[split]]
    is_one_column = not (are_lists or share_columns(tables.first.columns))
    if is_one_column and are_probabilities(own, others, data, metric):
        splits = {s: [with_binary_shares(t, label) for t in parts] for s, parts in splits.items()}
    cells = list(chain(*(table[label] for table in splits["train"])))
    named = [*(data.label_order or ()), *filter(None, [data.positive])]
    spelling = Spelling({}, False, frozenset([""])) if are_lists else Spelling.learn(cells, named)
    if data.label_order is None and not are_lists:
        warn_of_words(cells, label, spelling)
    return {s: [with_labels(t, label, spelling) for t in parts] for s, parts in splits.items()}


def _rows(
    splits: dict[str, list[Table]],
    roles: Roles,
    test_roles: Roles,
    numeric: set[str],
    scored: str | None,
) -> dict[str, pd.DataFrame]:
    """Each split's rows, with categories spelled as in training."""
    rows = {
        split: make_rows(split, parts, test_roles if split == "test" else roles, numeric, scored)
        for split, parts in splits.items()
    }
    for name in (CONTEXT + name for name in roles.extra if name not in numeric):
        known = rows["train"][name].unique()
        for split in rows.keys() - {"train"}:
            rows[split][name] = respell(rows[split][name].to_numpy(object), known)
    return rows


def _find_task(
    train: pd.DataFrame, table: Table, roles: Roles, data: DataSettings, metric: str | None
) -> Task:
    """The format of `table` may fix the positive and the negative label."""
    labels = [*train["label"].tolist(), *shared_classes(shares_of_rows(train))]
    fixed, positive, negative = table.convention, data.positive, None
    if fixed and fixed.positive in labels and data.label_order is None:
        positive, negative = fixed.positive if positive is None else positive, fixed.negative
    order = data.label_order or needed_order(labels, metric, positive, data.task)
    task = find_task(
        labels,
        column=roles.columns["label"],
        kind=data.task,
        positive=positive,
        metric=metric,
        negative=negative,
        order=order,
    )
    known = built_in_metric(metric)
    if known and known.graded and known.wants_labels and task.classes and not task.has_classes:
        raise UserError(
            f"Under {metric}, named grades are predicted as classes. Pass --task multiclass."
        )
    if len(set(labels)) == 2:
        warn_if_inverted(train, task)
    symmetric = (
        is_symmetric(task, train, roles.columns) if data.symmetric is None else data.symmetric
    )
    return replace(task, symmetric=symmetric)


def _describe_format(table: Table) -> str:
    encoding = None if table.encoding == "utf-8" else table.encoding
    return ", ".join(filter(None, [table.format, encoding, None if table.header else "no header"]))
