"""Which column is which: by the user's word, by names, by values and by what the test lacks."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pandas as pd

from ..dataset.reading import Outline
from ..io import names
from ..io.cells import Column
from ..io.table import Table
from ..runtime.errors import UserError
from ..scoring.tasks.catalogue import TASKS
from ..settings.data import NONE, DataSettings, flag
from ..text.notation import Notation
from .extras import is_identifier, lacks, reasons_against
from .label_columns import several_labels
from .text_columns import could_be_text, find_texts

FILE_ORDER = "file-order"
TEXTS = ("left", "body", "right", "right_body", "left_chars", "right_chars")
_ROLES = (*TEXTS, "label", "id", "group", "position", "author", "asker", "fold_column", "weight")
_ROWS_PER_GROUP = 2.5
_LONGEST_CATEGORY = 25


@dataclass(frozen=True)
class Roles:
    columns: dict[str, str]
    """For each role that is filled, named as its setting is, the column."""
    extra: list[str] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    """The training file's other columns, each with the reason."""
    record: Sequence[str] = ()
    """The columns of the records' fields."""
    taken: Sequence[str] = ()
    """Those, and the columns that they were made of."""
    notations: Mapping[str, Notation] = field(default_factory=dict)
    """How the training file writes its columns of numbers."""


def find_roles(
    train: Table,
    test: Table | None,
    settings: DataSettings,
    sample: Table | None,
    taken: Sequence[str] = (),
) -> Roles:
    """The `sample` submission often names the label's column. `taken` ones have a use already."""
    given = _given(train, test, settings)
    defaults = train.convention.roles if train.convention else {}
    roles: dict[str, str | None] = {**defaults, **given}
    asked = [name for name in settings.extra or [] if name != NONE]
    extra = [train.require(name, "--extra") for name in asked]
    for column in (train.require(name, "--context") for name in settings.context):
        # A text is read by every model, as a second field of the left side.
        cells = train.columns[column]
        if cells.length > _LONGEST_CATEGORY and cells.is_wordy and "body" not in given:
            given["body"] = roles["body"] = column
        elif column not in extra:
            extra.append(column)

    def free() -> list[str]:
        return [name for name in train.columns if name not in (*roles.values(), *extra, *taken)]

    unused: dict[str, str] = {}
    if train.convention is None:
        roles |= find_texts(train, test, free(), given)
        if "label" not in roles:
            roles["label"] = _find_label(train, test, free(), settings, sample)
        if "id" not in roles:
            roles["id"] = find_id(train, free())
        shared = [name for name in free() if test is None or name in test.columns]
        if "group" not in roles:
            roles["group"] = _find_group(train, shared, str(roles["left"]), str(roles["right"]))
        for role, pattern in (("author", names.AUTHOR), ("asker", names.ASKER)):
            if roles["group"] and role not in roles:
                roles[role] = next((name for name in shared if name in pattern), None)
        if settings.extra is None:
            unused = reasons_against(train, test, str(roles["label"]), free())
            extra += [name for name in free() if name not in unused]
    columns = {role: name for role in _ROLES if (name := roles.get(role)) is not None}
    _check_distinct(columns, extra)
    return Roles(
        columns, extra, unused or dict.fromkeys(free(), "not named by --extra"), taken=taken
    )


def find_label_columns(
    train: Table,
    test: Table | None,
    settings: DataSettings,
    sample: Table | None,
    taken: Sequence[str] = (),
) -> list[str]:
    """Where the label takes several columns, those."""
    if isinstance(settings.label, list):
        return list(dict.fromkeys(train.require(name, "--label") for name in settings.label))
    if settings.label or train.convention or train.header is None:
        return []
    used = [*_given(train, test, settings).values(), *taken]
    used += map(train.find, [*(settings.extra or ()), *settings.context])
    candidates = [
        name
        for name, column in train.columns.items()
        if name not in used and _could_be_label(name, column) and not could_be_text(train, name)
    ]
    lacking = [name for name in candidates if test is not None and lacks(test, name)]
    asked = [n for n in candidates if sample is not None and sample.header and sample.find(n)]
    return several_labels(train, candidates, lacking, asked)


def find_gold_roles(table: Table, settings: DataSettings) -> dict[str, str]:
    """Of a file that is only scored against, and so need not hold the texts."""
    roles = _given(table, None, settings)
    with suppress(UserError):
        roles |= find_texts(table, None, [n for n in table.columns if n != roles.get("label")], {})

    def free() -> list[str]:
        return [name for name in table.columns if name not in roles.values()]

    roles["label"] = roles.get("label") or _find_label(table, None, free(), settings, None)
    roles["id"] = find_id(table, free())
    if "left" in roles:
        roles["group"] = _find_group(table, free(), str(roles["left"]), str(roles["right"]))
    else:
        roles["group"] = next((name for name in free() if name in names.GROUP), None)
    return {role: name for role, name in roles.items() if name is not None}


def with_own_id(roles: Roles, test: Table, data: DataSettings, trained: Outline) -> Roles:
    """A test file often has an id where the training file has none, or calls it otherwise."""
    columns = {role: name for role, name in roles.columns.items() if role != "id"}
    if data.id == NONE:
        return roles
    own = next(filter(None, (test.find(n) for n in (roles.columns.get("id"), data.id) if n)), None)
    used = (*columns.values(), *roles.extra, *roles.taken)
    free = [name for name in test.columns if name not in used]
    # In a few rows any column may be unique by chance.
    free = [
        name for name in free if trained.kinds.get(name, "serial") == "serial" or len(test) > 20
    ]
    own = own or find_id(test, free)
    return replace(roles, columns=columns if own is None else {**columns, "id": own})


def _given(train: Table, test: Table | None, settings: DataSettings) -> dict[str, str | None]:
    given: dict[str, str | None] = {}
    for role in _ROLES:
        name = getattr(settings, role)
        if isinstance(name, list):
            continue
        if name is None:
            continue
        if name == NONE and role not in ("left", "right", "label"):
            given[role] = None
        elif role == "position" and name == FILE_ORDER:
            given[role] = FILE_ORDER
        elif role == "id" and test is not None and test.find(name) and not train.find(name):
            continue
        else:
            given[role] = train.require(name, flag(role))
    return given


def _check_distinct(columns: dict[str, str], extra: list[str]) -> None:
    inputs = {role: name for role, name in columns.items() if role != "label"}
    for role, name in [*inputs.items(), *(("extra", name) for name in extra)]:
        if name == columns["label"]:
            raise UserError(f"The column {name} is the label, so it cannot be {flag(role)} too.")
    if columns["left"] == columns["right"]:
        raise UserError(f"--left and --right are both {columns['left']}. Name two columns.")


def _find_label(
    train: Table, test: Table | None, free: list[str], settings: DataSettings, sample: Table | None
) -> str:
    candidates = [name for name in free if _could_be_label(name, train.columns[name])]
    lacking = [name for name in candidates if test is not None and lacks(test, name)]
    if sample is not None:
        hint = names.key(list(sample.columns)[-1])
        candidates = [name for name in candidates if names.key(name) == hint] or candidates
        lacking = [name for name in lacking if name in candidates]
    named = {name for name in candidates if name in names.LABEL}
    if not named or named.intersection(lacking):  # a labelled test file may lack another column
        _check_lacking(train, test, candidates, lacking)
        candidates = lacking or candidates
    for preference in (
        lambda name: name not in names.ANNOTATION and name not in names.BOOKKEEPING,
        lambda name: _suits(train.columns[name], settings),
        lambda name: name in names.LABEL,
        lambda name: name in names.OUTCOME,
        lambda name: test is not None and _is_all_zero(test, name),
        lambda name: name not in names.PLACE,
        lambda name: train.columns[name].distinct > 1,
        lambda name: not train.columns[name].is_like_ids,
    ):
        candidates = list(filter(preference, candidates)) or candidates
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        choices = " or ".join(f"--label {name}" for name in candidates[:6])
        raise UserError(
            f"{train.name} has more than one possible label. Pass {choices}, or name each of "
            "several targets."
        )
    raise UserError(
        f"{train.name} has no column of labels among: {', '.join(train.header or train.columns)}. "
        "Name it with --label. A file without labels can only be predicted, as --test."
    )


def _check_lacking(
    train: Table, test: Table | None, candidates: list[str], lacking: list[str]
) -> None:
    """A test file with `relevance` but no `origin` may have labels, or be asking for the origin."""
    if test is None or any(name in names.OUTCOME or name in test.columns for name in lacking):
        return
    rivals = [name for name in candidates if name in names.OUTCOME and "_" not in names.plain(name)]
    if lacking and rivals:
        raise UserError(
            f"{train.name} has more than one possible label: {rivals[0]} is named like one, but "
            f"{test.name} lacks {lacking[0]}. Pass --label {rivals[0]} or --label {lacking[0]}."
        )


def _could_be_label(name: str, column: Column) -> bool:
    if name in names.LABEL:
        return bool(column.sample) and (column.distinct <= 50 or not column.is_text)
    if column.is_blank or (name not in names.OUTCOME and is_identifier(name, column)):
        return False
    return column.is_numeric or column.is_category or name in names.OUTCOME or column.distinct < 4


def _is_all_zero(test: Table, name: str) -> bool:
    return len(test) > 20 and name in test.columns and set(test.columns[name].sample) == {"0"}


def _suits(column: Column, settings: DataSettings) -> bool:
    if settings.positive is not None:
        return settings.positive.casefold() in {cell.casefold() for cell in column.sample}
    if settings.task is None:
        return False
    if TASKS[settings.task].has_classes:
        return column.is_whole or not column.is_numeric
    return column.is_numeric


def find_id(table: Table, free: list[str]) -> str | None:
    """An index that pandas or R wrote without a name is no id: saving again would change it."""
    for name in free:
        if name in names.ROW_ID and table.columns[name].distinct > 0.9 * len(table):
            return name
    for at, name in enumerate(table.columns):
        column = table.columns[name]
        if name not in free or name.lower().startswith("unnamed"):
            continue
        if name in names.ANY_ID or name in names.ROW_NUMBER:
            if column.is_unique and not names.side(name):  # qid1 names a text
                return name
        elif at == 0 and name not in names.OUTCOME and column.is_serial:
            return name
    return None


def _find_group(train: Table, shared: list[str], left: str, right: str) -> str | None:
    """A column named for groups, or else a question that recurs with different answers."""
    for name in shared:
        if name in names.GROUP and 1 < train.columns[name].distinct <= len(train) / 1.5:
            lefts = pd.Series(train[left], dtype=object).groupby(train[name]).nunique()
            if (lefts == 1).mean() > 0.9:
                return name
    questions, answers = train.columns[left], train.columns[right]
    if not 1 < questions.distinct <= min(len(train) / _ROWS_PER_GROUP, answers.distinct / 1.5):
        return None
    # In a set of duplicates, too, texts recur, but on both sides.
    asked = set(questions.cells)
    return left if len(asked.intersection(answers.cells)) < 0.1 * len(asked) else None
