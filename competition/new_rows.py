"""Rows that come after training, read as the test file was: in parts, whole groups at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from .dataset.form import KEY, SubmissionForm
from .dataset.reading import Reading
from .dataset.records import Lookups
from .dataset.schema import METADATA, SIDES, Side
from .inference.matching import renamed, shared_names
from .inference.references import joined, look_up
from .inference.roles import FILE_ORDER, TEXTS, Roles, with_own_id
from .inference.sample import default_plan
from .io.cells import Column
from .io.detection import read_pieces, read_table
from .io.table import Table, end_to_end, row_numbers, strings
from .io.typed import read_frame
from .readers.assemble import with_spaced_tokens
from .readers.records.joining import field_columns
from .readers.rows import keep_damage, make_rows, without_damage
from .readers.typed_columns import column_clues
from .runtime.errors import UserError
from .runtime.progress import log, muted
from .settings.data import NONE, DataSettings, flag
from .shapes.catalogue import shape_of
from .text.respelling import plain_ids

ROWS_PER_PART = 20_000
INPUTS = (*TEXTS, *METADATA)
"""The roles that a model may read."""

Clues = defaultdict[tuple[Side | None, str], Counter[str]]
"""For a side's field, or for a column of the rows."""


@dataclass(frozen=True)
class Part:
    rows: pd.DataFrame
    """As a `Dataset` holds its test rows."""
    form: SubmissionForm
    total: int
    """The rows of all parts."""


class NewRows:
    """`data` holds the settings that lasted from training, and the user's for this file."""

    def __init__(
        self,
        reading: Reading,
        form: SubmissionForm,
        data: DataSettings,
        lookups: Lookups,
        *,
        whole: bool = False,
    ) -> None:
        """With `whole`, all rows are one part."""
        self._reading, self._form, self.data = reading, form, data
        self._lookups, self._whole, self._shape = lookups, whole, shape_of(reading)
        beside = DataSettings(encoding=data.encoding)
        self._sources = joined([without_damage(read_table(path, beside)) for path in data.texts])

    def of_file(self, path: Path) -> Iterator[Part]:
        def pieces() -> Iterator[Table] | None:
            return read_pieces(path, self.data, self._reading.outline.kinds, ROWS_PER_PART)

        with muted():
            only_whole = pieces() is None
        if only_whole:
            table = read_table(path, self.data, self._reading.outline.kinds)
            return self._parts(lambda: [table])
        return self._parts(lambda: pieces() or ())

    def of_frame(self, frame: pd.DataFrame) -> Iterator[Part]:
        table = read_frame("The DataFrame", frame)
        return self._parts(lambda: [table])

    def _parts(self, pieces: Callable[[], Iterable[Table]]) -> Iterator[Part]:
        """A first pass finds where no group is cut, and stops at a bad file before any work."""
        clues: Clues = defaultdict(Counter)
        with muted():
            stops = self._stops(*self._matched(pieces(), self._reading, clues))
        roles, tables = self._matched(pieces(), _with_clues(self._reading, clues), None)
        done = 0
        for table in _cut_at(tables, stops, on_purpose=self._whole):
            rows = self._rows(table, roles)
            if "id" not in roles.columns:
                rows["id"] = row_numbers(done, len(rows))
            form, keys = self._keys(table, roles, done)
            yield Part(rows.assign(**keys), form, stops[-1])
            done += len(rows)

    def _matched(
        self, pieces: Iterable[Table], reading: Reading, clues: Clues | None
    ) -> tuple[Roles, Iterator[Table]]:
        """The pieces under the training file's column names, all with the same columns.

        What each piece tells of its columns' notations is added to `clues`.
        """
        rest, data, notations = iter(pieces), self.data, reading.notations or {}
        if reading.notations is None:
            rest = (replace(table, notation=None) for table in rest)
        rest = (self._shape.unfolded(table, reading) for table in rest)
        if (first := next(rest, None)) is None:
            raise UserError("The file has no rows. Check that it is the right file, and complete.")
        named, layout = self._named_columns(first), reading.records
        if layout and named.keys() & {"left", "right"}:
            raise UserError(
                "This model reads records, so --left and --right cannot name its columns. Call "
                f"them as in training: {', '.join(layout.sources)}."
            )
        by_hand = "left" in named and "right" in named
        names = shared_names(
            first,
            reading.outline,
            labelled=False,
            guess=not by_hand and not (layout and first.header),
        )
        references = [] if by_hand else reading.references
        if any(number >= len(self._sources) for _, number in references):
            raise UserError(
                "The training rows held ids of texts. Name the files of texts with --texts, in "
                "the same order, or the columns of texts with --left and --right."
            )

        own, done, id_column = self._shape.own_columns(reading), 0, None
        if data.id not in (None, NONE, reading.settings.get("id")):
            id_column = names[first.require(str(data.id), "--id")]
        if own and any(getattr(data, role) for role in named):
            raise UserError(
                f"This model makes its own pairs from {self._shape.counted.lower()}. Call their "
                f"columns as in training: {', '.join(own)}."
            )

        def matched(table: Table) -> Table:
            nonlocal done
            blank = Column(np.full(len(table), "", object))
            same = replace(table, columns={n: table.columns.get(n, blank) for n in first.columns})
            read = keep_damage(look_up(renamed(same, names), references, self._sources))
            if lacking := [name for name in own if name not in read.columns]:
                raise _lacks(read, lacking, list(first.columns), "Add each, named as in training")
            done += len(read)
            if clues is not None:
                _add_clues(read, reading, clues)
            start = done - len(read)
            return self._shape.new_pairs(
                read, reading, self._lookups, start=start, id_column=id_column
            )

        head = matched(first)
        moved = {reading.columns[r]: names[name] for r, name in named.items() if not own}
        columns = {role: moved.get(name, name) for role, name in reading.columns.items()}
        _require(head, columns, list(reading.extra), list(first.columns))
        if own:
            roles = Roles(columns, list(reading.extra), notations=notations)
            return roles, chain([head], map(matched, rest))
        if id_column:
            columns["id"] = id_column
        elif data.id == NONE:
            columns.pop("id", None)
        roles = Roles(columns, list(reading.extra), notations=notations)
        if layout:
            roles = replace(roles, record=layout.columns, taken=[*layout.columns, *layout.sources])
        roles = with_own_id(roles, head, data, reading.outline)
        return roles, chain([head], map(matched, rest))

    def _named_columns(self, table: Table) -> dict[str, str]:
        """The columns that the user names, or that are called as their roles are."""
        named = {}
        for role in INPUTS:
            if getattr(self.data, role) and role not in self._reading.columns:
                log.warning("This model reads no %s, so that column is ignored.", flag(role))
        for role, trained in self._reading.columns.items():
            if role in INPUTS and (given := getattr(self.data, role)):
                named[role] = table.require(given, flag(role))
            elif role in INPUTS and role in table.columns and not table.find(trained):
                named[role] = role
        return named

    def _rows(self, table: Table, roles: Roles) -> pd.DataFrame:
        rows = make_rows("test", [table], roles, self._reading.numeric, None)
        return with_spaced_tokens(rows) if self._reading.anonymised else rows

    def _stops(self, roles: Roles, tables: Iterator[Table]) -> list[int]:
        """After how many rows each part ends."""
        if self._whole:
            return [sum(map(len, tables))]
        if "group" not in roles.columns:
            total = sum(map(len, tables))
            return [*range(ROWS_PER_PART, total, ROWS_PER_PART), total]
        return _stops_between_groups(self._rows(table, roles)["group"] for table in tables)

    def _keys(
        self, table: Table, roles: Roles, done: int
    ) -> tuple[SubmissionForm, dict[str, np.ndarray]]:
        """The form to write, and the cells that identify these rows in it."""
        form = self._form
        if (cells := self._shape.key_cells(table, form, self._reading)) is not None:
            return form, cells
        if not form.copied:
            targets = form.outputs if len(form.outputs) > 1 else ()
            plan = default_plan(table, roles.columns, self.data, targets)
            return plan.form, dict(plan.columns)
        keys = {}
        for name in form.id_columns:
            source = self._reading.keys.get(name)
            if column := source if source in table.columns else table.find(name):
                keys[KEY + name] = table[str(column)]
            elif isinstance(source, int):
                keys[KEY + name] = row_numbers(source + done, len(table))
        return form, keys


def _add_clues(table: Table, reading: Reading, clues: Clues) -> None:
    for name in table.columns.keys() & (reading.notations or {}):
        clues[None, name] += column_clues(table, name, "number")
    if (layout := reading.records) is None:
        return
    for side in SIDES:
        own = layout.side(side)
        columns = field_columns(table, layout, side, twins=own.reference is not None)
        for field, column in zip(own.fields, columns, strict=True):
            if column and field.notation:
                clues[side, field.name] += column_clues(table, column, field.kind)


def _with_clues(reading: Reading, clues: Clues) -> Reading:
    """So that a piece which does not tell is read as the rest of its file is."""
    found: dict[str, object] = {}
    if reading.notations:
        found["notations"] = {n: own.given(clues[None, n]) for n, own in reading.notations.items()}
    if reading.records:
        found["records"] = reading.records.given(clues)
    return reading.model_copy(update=found)


def _require(table: Table, columns: dict[str, str], extra: list[str], spelled: list[str]) -> None:
    """`spelled` holds the table's columns as the file names them."""
    needed = [name for role, name in columns.items() if role in INPUTS and name != FILE_ORDER]
    if lacking := [name for name in dict.fromkeys(needed + extra) if name not in table.columns]:
        fix = "Add each, empty where it is unknown"
        if columns["left"] in lacking or columns["right"] in lacking:
            fix = "Name the columns of the two texts with --left and --right"
        raise _lacks(table, lacking, spelled, fix)


def _lacks(table: Table, lacking: list[str], spelled: list[str], fix: str) -> UserError:
    return UserError(
        f"{table.name} lacks columns that the model learnt from: {', '.join(lacking)}. "
        f"It has: {', '.join(spelled[:20])}. {fix}."
    )


def _stops_between_groups(pieces: Iterable["pd.Series[str]"]) -> list[int]:
    """Keeps a hash and a row number for each run of rows of one group, and no more."""
    names, ends, total = [], [], 0
    for groups in pieces:
        hashes = pd.util.hash_array(strings(plain_ids(groups)))
        last = np.flatnonzero(np.append(hashes[1:] != hashes[:-1], True))
        names.append(hashes[last])
        ends.append(total + last + 1)
        total += len(groups)
    runs = pd.Series(np.concatenate(ends))
    reach = runs.groupby(np.concatenate(names)).transform("max").cummax()
    safe, stops = runs[runs == reach].to_numpy(), [0]
    while stops[-1] < total:
        stops.append(int(safe[np.searchsorted(safe, min(stops[-1] + ROWS_PER_PART, total))]))
    return stops[1:]


def _cut_at(tables: Iterator[Table], stops: Sequence[int], *, on_purpose: bool) -> Iterator[Table]:
    held: list[Table] = []
    for size in np.diff(stops, prepend=0).tolist():
        if size > 5 * ROWS_PER_PART and not on_purpose:
            log.warning(
                "%s rows are scored at once, because their groups are long or lie mixed. "
                "Sorted by group, the file would need less memory.",
                f"{size:,}",
            )
        while sum(map(len, held)) < size:
            if (table := next(tables, None)) is None:
                raise UserError("The file changed while it was read. Run the command again.")
            held.append(table)
        whole = end_to_end(held)
        inside = np.arange(len(whole)) < size
        held = [whole.take(~inside)]
        yield whole.take(inside)
    for _ in tables:  # a reader gives its last warnings at the end
        pass
