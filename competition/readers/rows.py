"""From tables to the rows of a split. Whatever is dropped or mended is counted and named."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from ..dataset.dataset import OUTSIDE, is_labelled
from ..dataset.rows import build_rows, group_names
from ..dataset.schema import CONTEXT, SIDES, Schema, share_columns
from ..inference.labels import Spelling
from ..inference.roles import FILE_ORDER, TEXTS, Roles
from ..io import limits
from ..io.cells import Column, numbers
from ..io.table import Table, strings
from ..runtime.arrays import Bools, Floats, Strings
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..settings.data import flag
from ..text.gaps import means_no_value
from ..text.notation import untyped
from ..text.respelling import TRUTH, composed, respell, unify_ids
from .typed_columns import notation_of, plain_numbers, plain_texts

_MOST_UNLABELLED = 0.2


def _check_damage(table: Table) -> None:
    if table.broken and limits.is_widespread(len(table.broken), len(table)):
        hint = " or set --delimiter, --quoting or --no-quoting" if table.delimiter else ""
        raise UserError(f"{_damage(table)}, which is too many. Correct the file{hint}.")


def without_damage(table: Table) -> Table:
    _check_damage(table)
    if table.broken:
        log.warning("%s. Left out.", _damage(table))
    return table.take(~np.isin(table.lines, list(table.broken)))


def keep_damage(table: Table, fate: str = "Predicted from what could be read") -> Table:
    """For a test file, whose every row needs a prediction."""
    _check_damage(table)
    if table.broken:
        log.warning("%s. %s.", _damage(table), fate)
    if not table.hollow or not all(column.is_wordy for column in table.columns.values()):
        return table
    # With no id to show for it, a pair of empty texts looks just like a blank row.
    where = limits.listed(table.unit, table.hollow)
    log.warning("%s has only a separator in %s. Read as two empty texts.", table.name, where)
    at = np.searchsorted(table.lines, table.hollow)
    columns = {name: Column(np.insert(table[name], at, "")) for name in table.columns}
    return replace(table, columns=columns, lines=np.insert(table.lines, at, table.hollow))


def _damage(table: Table) -> str:
    lines = sorted(table.broken)
    return (
        f"{table.name} has {limits.counted(len(lines), 'broken row')} of {len(table):,} "
        f"({limits.listed(table.unit, lines)}; the first: {table.broken[lines[0]]})"
    )


def column_of(table: Table, name: str, role: str) -> Strings:
    if name not in table.columns:
        optional = "" if role in ("left", "right", "label") else f", or pass {flag(role)} none"
        raise UserError(
            f"{table.name} lacks the column {name!r}, which is {flag(role)} in the training file. "
            f"It has: {', '.join(list(table.columns)[:20])}. Rename or add the column{optional}."
        )
    return table[name]


def with_labels(table: Table, column: str, spelling: Spelling) -> Table:
    """The rows that have a label, each spelled as in training."""
    cells = table[column]
    labels, usable = spelling.apply(cells)
    table = replace(table, columns={**table.columns, column: Column(labels)})
    if usable.all():
        return table
    lost = int((~usable).sum())
    problem = (
        f"{table.name} has {limits.counted(lost, 'row')} of {len(table):,} without a label in the "
        f"column {column} ({table.where(~usable)}; the first: {cells[~usable][0][:40]!r})."
    )
    if lost > max(3, _MOST_UNLABELLED * len(table)) or lost == len(table):
        raise UserError(
            f"{problem} Remove them, give them as --test, or name the right --label. "
            "If that value is a class, rename it."
        )
    log.warning("%s Left out.", problem)
    return table.take(usable)


def with_notations(roles: Roles, train: Table, numeric: set[str]) -> Roles:
    """So that a later file of a few rows is read as the training file was."""
    named = [n for n in train.columns if n in numeric or n == roles.columns.get("position")]
    found = {name: own for name in named if (own := notation_of(train, name, "number"))}
    return replace(roles, notations=found)


def make_rows(
    split: str, tables: Sequence[Table], roles: Roles, numeric: set[str], scored: str | None
) -> pd.DataFrame:
    """The columns that `Dataset` describes. `numeric` names the extra columns of numbers."""
    parts = [_part(split, table, roles, numeric, scored) for table in tables]
    _spell_alike(parts, [CONTEXT + name for name in roles.extra if name not in numeric])
    if "group" in roles.columns:
        _separate_groups(parts)
    cells = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    schema = Schema.with_columns(cells, [CONTEXT + name for name in numeric])
    rows = build_rows(schema, cells, compact=True)
    more = ("fold", "scored", *share_columns(cells).values())
    rows = rows.assign(**{name: cells[name] for name in more if name in cells})
    if roles.columns.get("position") == FILE_ORDER:
        if not schema.grouped:
            raise UserError(f"--position {FILE_ORDER} counts within groups. Name --group too.")
        rows["position"] = rows.groupby("group").cumcount() + 1.0
    rows.insert(0, "id", _ids(split, tables, roles.columns.get("id")))
    if "scored" in rows and not rows["scored"].any():
        raise UserError(f"No {split} row matches --scored {scored}. Correct the pattern.")
    return rows.drop(columns="scored") if "scored" in rows and rows["scored"].all() else rows


def _part(
    split: str, table: Table, roles: Roles, numeric: set[str], scored: str | None
) -> dict[str, np.ndarray]:
    columns = roles.columns
    part: dict[str, np.ndarray] = {
        role: strings(map(composed, _cells(table, columns[role], role)))
        for role in (*TEXTS, "group", "author", "asker")
        if role in columns
    }
    part |= {name: table[name] for name in roles.record}
    if "right_body" in part:
        part["right"] = strings(map(str.strip, part["right"] + "\n" + part.pop("right_body")))
    schema = Schema.with_columns(part)
    for side in SIDES:
        if len(table) > 1 and not any(any(part[field.column]) for field in schema.side(side)):
            log.warning("%s has no text at all in the column %s.", table.name, columns[side])
    if "group" in part:
        unnamed = (part["group"] == "") | (columns["group"] == columns["left"])
        part["group"][unnamed] = group_names([part[field.column][unnamed] for field in schema.left])
    if columns.get("position", FILE_ORDER) != FILE_ORDER:
        part["position"] = _numbers(table, columns["position"], "position", roles)
    for name in roles.extra:
        if name in numeric:
            part[CONTEXT + name] = _numbers(table, name, "extra", roles)
        else:
            codes, distinct = pd.factorize(column_of(table, name, "extra"))
            part[CONTEXT + name] = strings(map(untyped if table.notation else str, distinct))[codes]
    if split == "train" and "fold_column" in columns:
        part["fold"] = column_of(table, columns["fold_column"], "fold_column")
        _refuse(table, part["fold"] == "", f"no fold in the column {columns['fold_column']}")
    if split in ("train", *OUTSIDE) and "weight" in columns:
        part["weight"] = _numbers(table, columns["weight"], "weight", roles)
        _refuse(table, ~(part["weight"] >= 0), "a weight that is missing or below 0")
        if not part["weight"].any():
            raise UserError(f"Every weight in {table.name} is 0. Name the right --weight.")
    if is_labelled(split):
        part["label"] = table[columns["label"]]
        part |= {name: numbers(table[name]) for name in share_columns(table.columns).values()}
        if scored is not None and split not in OUTSIDE:
            part["scored"] = _scored(table, scored)
    return part


def _cells(table: Table, name: str, role: str) -> Strings:
    cells = column_of(table, name, role)
    return plain_texts(table, name) if role in TEXTS else cells


def _spell_alike(parts: list[dict[str, np.ndarray]], categorical: list[str]) -> None:
    """One gap makes pandas write a column's 7 as 7.0, and each file has its own way with True."""
    for roles in (("group",), ("author", "asker")):
        if places := [(part, role) for part in parts for role in roles if role in part]:
            unified = unify_ids([part[role] for part, role in places])
            for (part, role), cells in zip(places, unified, strict=True):
                part[role] = cells
    for name in categorical:
        for part in parts[1:]:
            part[name] = respell(part[name], parts[0][name])


def _refuse(table: Table, wrong: Bools, problem: str) -> None:
    if wrong.any():
        raise UserError(f"{table.name} has {problem} ({table.where(wrong)}). Correct it.")


def _numbers(table: Table, name: str, role: str, roles: Roles) -> Floats:
    column_of(table, name, role)
    cells = plain_numbers(table, name, roles.notations.get(name))
    values = numbers(cells)
    if role == "extra":
        gaps = np.isnan(values)
        values[gaps] = [float(TRUTH.get(cell.casefold(), "nan")) for cell in cells[gaps]]
    unread = np.isnan(values)
    unread[unread] = [not means_no_value(cell, "number") for cell in cells[unread]]
    if unread.any():
        problem = f"{table.name} has no number in the column {name} ({table.where(unread)})."
        if limits.is_widespread(int(unread.sum()), len(table)):
            raise UserError(f"{problem} Correct it, or name another {flag(role)}.")
        log.warning("%s Read as missing.", problem)
    return values


def _scored(table: Table, rule: str) -> Bools:
    name, equals, pattern = rule.partition("=")
    if not equals:
        raise UserError(f"--scored {rule} lacks a pattern. Write COLUMN=PATTERN, as in year=2016.")
    codes, distinct = pd.factorize(table[table.require(name.strip(), "--scored")])
    return np.array([fnmatchcase(cell, pattern.strip()) for cell in distinct], dtype=bool)[codes]


def _separate_groups(parts: list[dict[str, np.ndarray]]) -> None:
    """Two files may give one name to different questions."""
    if len(parts) < 2:
        return
    questions: dict[str, str] = {}
    for file, part in enumerate(parts, 1):
        own = dict(zip(part["group"], part["left"], strict=True))
        taken = {name for name, left in own.items() if questions.setdefault(name, left) != left}
        part["group"] = strings(f"{n}#{file}" if n in taken else n for n in part["group"])


def _ids(split: str, tables: Sequence[Table], column: str | None) -> Strings:
    """The file's ids, a repeat marked as in '7#2', or else the rows' numbers from 0."""
    if column is None or any(column not in table.columns for table in tables):
        return strings(map(str, range(sum(map(len, tables)))))
    for table in tables:
        if split == "test" and not table.columns[column].is_unique:
            repeats = pd.Series(table[column], dtype=object).duplicated().to_numpy()
            log.warning("%s repeats ids (%s). All are kept.", table.name, table.where(repeats))
    ids = np.concatenate([table[column] for table in tables])
    repeats = pd.Series(ids, dtype=object).duplicated().to_numpy()
    taken = set(ids) if repeats.any() else set()
    seen: Counter[str] = Counter()
    for row in np.flatnonzero(repeats):
        given = ids[row]
        while ids[row] in taken:
            seen[given] += 1
            ids[row] = f"{given}#{seen[given] + 1}"
        taken.add(ids[row])
    return ids
