"""Reading all files of a competition into a `Dataset`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.reading import LASTING, Outline, Reading
from ..runtime.errors import UserError, unknown
from ..runtime.progress import log
from ..scoring.tasks.task import Task
from ..settings.data import NONE, DataSettings
from ..text.respelling import respell
from .formats import semeval
from .formats.cells import Column, spread, token_text
from .formats.detection import read_table
from .formats.table import Table
from .formats.typed import read_frame
from .inference.guesses import guess_metric, is_symmetric
from .inference.label_checks import check_valid_labels, warn_of_words
from .inference.labels import Spelling, find_task
from .inference.language import name_language
from .inference.matching import align, outline_of
from .inference.positive import warn_if_inverted
from .inference.references import find_references, look_up
from .inference.roles import TEXTS, Roles, find_id, find_roles
from .inference.sample import default_plan, key_sources, sample_plan
from .rows import column_of, keep_damage, make_rows, with_labels, without_damage

_FRAMES = ("train", "valid", "test", "sample_submission", "texts")


def read_dataset(
    data: DataSettings,
    frames: Mapping[str, pd.DataFrame] | None = None,
    *,
    metric: str | None = None,
) -> Dataset:
    """Read the files that `data` names, and work out what it leaves open.

    `frames` gives "train", "valid", "test", "sample_submission" or "texts" in place of files.
    `metric`, if the user named one, decides whether labels such as 1 to 4 are classes or values.
    """
    tables, sample, reading = _read_tables(data, frames or {})
    first = tables["train"][0]
    test = tables["test"][0] if "test" in tables else None
    roles = find_roles(first, test, data, sample)
    if data.extra is None:
        every = list(chain(*tables.values()))
        absent = {n: f"not in {t.name}" for n in roles.extra for t in every if n not in t.columns}
        shared = [name for name in roles.extra if name not in absent]
        roles = replace(roles, extra=shared, unused=roles.unused | absent)
    test_roles = roles if test is None else with_own_id(roles, test, data, reading.outline)

    tables |= _labelled(tables, roles.columns["label"], data)
    numeric = {name for name in roles.extra if first.columns[name].is_numeric}
    rows = {
        split: make_rows(
            split, parts, test_roles if split == "test" else roles, numeric, data.scored
        )
        for split, parts in tables.items()
    }
    train = rows["train"]
    for name in (f"extra:{name}" for name in roles.extra if name not in numeric):
        for split in rows.keys() - {"train"}:
            rows[split][name] = respell(rows[split][name].to_numpy(object), train[name].unique())
    task = _find_task(train, roles, data, metric, is_semeval=first.is_semeval)
    if "valid" in rows:
        check_valid_labels(tables["valid"][0], rows["valid"], train, task)

    if sample is None:
        plan = default_plan(test or first, test_roles.columns, data)
    else:
        plan = sample_plan(sample, test, test_roles.columns, task, data.top_k)
    if test is not None:
        rows["test"] = rows["test"].assign(**plan.columns)

    guess = guess_metric(task, train, roles.columns["left"], plan.form, plan.wants)
    if metric is None and guess.startswith("ndcg"):  # it needs an order, though nobody named it
        _find_task(train, roles, data, guess, is_semeval=first.is_semeval)

    examples = train[["left", "right"]][spread(len(train), 500)].to_numpy(dtype=object).ravel()
    anonymised = Column(examples).is_token_ids if data.anonymised is None else data.anonymised
    if anonymised:
        rows = {split: with_spaced_tokens(part) for split, part in rows.items()}
    learnt = {
        "columns": test_roles.columns,
        "extra": {name: name in numeric for name in roles.extra},
        "anonymised": anonymised,
        "keys": {} if sample is None or test is None else key_sources(plan, test),
    }
    return Dataset(
        rows["train"],
        rows.get("valid"),
        rows.get("test"),
        task,
        guess,
        anonymised=anonymised,
        columns={**roles.columns, **({"extra": roles.extra} if roles.extra else {})},
        unused=tuple(name for name in first.columns if name in roles.unused),
        why_unused=roles.unused,
        language="anonymised token ids" if anonymised else name_language(examples.tolist()),
        file_format=_describe_format(first),
        form=plan.form,
        reading=reading.model_copy(update=learnt),
    )


def _read_tables(
    data: DataSettings, frames: Mapping[str, pd.DataFrame]
) -> tuple[dict[str, list[Table]], Table | None, Reading]:
    """Each split's tables under one set of column names, the sample, and how they were read."""
    for name in frames:
        if name not in _FRAMES:
            raise unknown("DataFrame", name, _FRAMES)

    # How the rows are written says little about the files beside them.
    beside = {"texts": DataSettings(encoding=data.encoding), "sample_submission": DataSettings()}

    def read(name: str, paths: Sequence[Path | None], known: Collection[str] = ()) -> list[Table]:
        if name in frames:
            return [read_frame(f"the {name} DataFrame", frames[name])]
        settings = beside.get(name, data)
        return [read_table(path, settings, known) for path in paths if path is not None]

    train = read("train", data.train[:1])
    if not train:
        raise UserError("There is no training file. Name one with --train, or name a recipe.")
    first = train[0]
    if "train" not in frames:
        train += read("train", data.train[1:], first.columns)
    given = {
        "train": train,
        "valid": read("valid", [data.valid], first.columns),
        "test": read("test", [data.test], first.columns),
    }
    sources = [without_damage(table) for table in read("texts", data.texts)]
    outline, references = outline_of(first), find_references(first, sources)
    tables: dict[str, list[Table]] = {}
    for split, parts in given.items():
        for table in parts:
            aligned = table if table is first else align(table, outline, labelled=split != "test")
            mend = keep_damage if split == "test" else without_damage
            tables.setdefault(split, []).append(mend(look_up(aligned, references, sources)))
    known = [*first.columns, *chain(*(table.columns for table in given["test"]))]
    sample = next(iter(read("sample_submission", [data.sample_submission], known)), None)
    stated = data.model_dump(include=set(LASTING), exclude_none=True)
    return tables, sample, Reading(outline=outline, references=references, settings=stated)


def _labelled(
    tables: dict[str, list[Table]], label: str, data: DataSettings
) -> dict[str, list[Table]]:
    """The tables of train and valid, with only the rows that have a label."""
    for test in tables.get("test", ()):
        if label in test.columns and not test.columns[label].is_blank:
            log.info("%s has labels. They are dropped, and nothing is fitted on them.", test.name)
    cells = list(chain(*(column_of(table, label, "label") for table in tables["train"])))
    named = [*(data.label_order or ()), *filter(None, [data.positive])]
    spelling = Spelling.learn(cells, named)
    if data.label_order is None:
        warn_of_words(cells, label, spelling)
    return {
        split: [with_labels(table, label, spelling) for table in parts]
        for split, parts in tables.items()
        if split != "test"
    }


def with_spaced_tokens(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{name: rows[name].map(token_text) for name in TEXTS if name in rows})


def with_own_id(roles: Roles, test: Table, data: DataSettings, trained: Outline) -> Roles:
    """A test file often has an id where the training file has none, or calls it otherwise."""
    columns = {role: name for role, name in roles.columns.items() if role != "id"}
    if data.id == NONE:
        return roles
    own = next(filter(None, (test.find(n) for n in (roles.columns.get("id"), data.id) if n)), None)
    free = [name for name in test.columns if name not in (*columns.values(), *roles.extra)]
    # In a few rows any column may be unique by chance.
    free = [
        name for name in free if trained.kinds.get(name, "serial") == "serial" or len(test) > 20
    ]
    own = own or find_id(test, free)
    return replace(roles, columns=columns if own is None else {**columns, "id": own})


def _find_task(
    train: pd.DataFrame, roles: Roles, data: DataSettings, metric: str | None, *, is_semeval: bool
) -> Task:
    labels = train["label"].tolist()
    official = is_semeval and semeval.POSITIVE in labels and data.label_order is None
    task = find_task(
        labels,
        column=roles.columns["label"],
        kind=data.task,
        positive=semeval.POSITIVE if official and data.positive is None else data.positive,
        metric=metric,
        negative=semeval.NEGATIVE if official else None,
        order=data.label_order,
    )
    if metric == "qwk" and task.kind == "regression" and task.classes:
        raise UserError("Under qwk, named grades are predicted as classes. Pass --task multiclass.")
    if len(set(labels)) == 2:
        warn_if_inverted(train, task)
    symmetric = (
        is_symmetric(task, train, roles.columns) if data.symmetric is None else data.symmetric
    )
    return replace(task, symmetric=symmetric)


def _describe_format(table: Table) -> str:
    encoding = None if table.encoding == "utf-8" else table.encoding
    return ", ".join(filter(None, [table.format, encoding, None if table.header else "no header"]))
