"""Predictions made elsewhere, in our own form or in the submission's, lined up with the pairs."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .dataset.form import SubmissionForm, key_cells
from .inference.matching import renamed
from .io.cells import Column
from .io.spreadsheet import as_typed
from .io.table import Table, row_numbers, strings
from .io.typed import read_frame
from .runtime.arrays import Bools, Floats, Ints, Strings
from .runtime.errors import UserError
from .scoring.tasks.task import Task
from .shapes.shape import Shape
from .submission.gold_file import read_scored_table
from .submission.reading_back import NOT_PREDICTIONS, BadPredictionsError, read_submission
from .text.respelling import unify_ids

ImportSource = str | Path | pd.DataFrame | ArrayLike
"""A file or a table with ids, or else numbers in the order of the rows."""

_HASH = "text_hash"
_BETWEEN_KEYS = " "


class LinedUp(NamedTuple):
    places: Ints
    """For each pair, its row of the file, or -1."""
    ids: Strings
    """For each pair, what that row is called."""
    keys: list[str]
    """The file's columns of those ids."""
    listed: Strings
    """The id of each row of the file."""
    is_own: bool
    """Whether the file goes by our pairs' ids, and not by the submission's."""


@dataclass(frozen=True)
class ImportedFile:
    table: Table
    called: str
    """For messages, as in "the test predictions of bert"."""
    shape: Shape
    form: SubmissionForm
    task: Task
    by_order: bool = False

    @classmethod
    def read(
        cls, source: ImportSource, called: str, shape: Shape, form: SubmissionForm, task: Task
    ) -> "ImportedFile":
        if isinstance(source, str | Path):
            table = read_scored_table(Path(source), {*form.header, "id", *NOT_PREDICTIONS})
        elif isinstance(source, pd.DataFrame):
            table = read_frame("The DataFrame", source)
        else:
            values, titles = np.asarray(source), shape.titles(form, task)
            if not values.ndim or values.size != len(values) * len(titles):
                raise UserError(
                    f"Give {called} as predict returns them, not in the shape {values.shape}."
                )
            frame = pd.DataFrame(values.reshape(len(values), -1), columns=list(titles))
            return cls(read_frame("The array", frame), called, shape, form, task, by_order=True)
        if table.header is None and len(table.columns) == len(form.header):
            table = renamed(table, dict(zip(table.columns, form.header, strict=True)))
        by_order = not form.keys and len(table.columns) == len(form.header)
        return cls(table, called, shape, form, task, by_order)

    def for_all(self, rows: pd.DataFrame) -> Floats:
        """The predictions of these pairs, which the file must be of, whole."""
        lined_up = self.line_up(rows)
        self.refuse_missing(lined_up, lined_up.places < 0)
        return self.values(rows, lined_up, np.ones(len(rows), bool))

    def line_up(self, rows: pd.DataFrame) -> LinedUp:
        """By the ids that fit more of the file's rows. One that fits no pair is refused."""
        best = max(self._ways(rows), key=lambda way: len(np.unique(way.places[way.places >= 0])))
        if (extra := ~np.isin(np.arange(len(self.table)), best.places)).any():
            example = best.listed[extra][0]
            if (best.listed == example).sum() > 1:
                raise self.error(f"has the id {example!r} twice")
            raise self.error(f"has {extra.sum():,} ids that the data lacks, such as {example!r}")
        return best

    def refuse_missing(self, lined_up: LinedUp, missing: Bools) -> None:
        if len(ids := pd.unique(lined_up.ids[missing])):
            raise self.error(f"lacks {len(ids):,} of the data's ids, such as {ids[0]!r}")

    def cells(self, lined_up: LinedUp, used: Bools) -> Table:
        """A row for each used pair, without the ids."""
        table, places = self.table, lined_up.places[used]
        rest = {name: Column(table[name][places]) for name in table.columns}
        if not self.form.needs_decisions or len(rest) < 3:  # an official line is known whole
            rest = {name: own for name, own in rest.items() if name not in lined_up.keys}
        return replace(table, columns=rest, lines=table.lines[places])

    def values(self, rows: pd.DataFrame, lined_up: LinedUp, used: Bools) -> Floats:
        """Of the used pairs."""
        table, rows, ids = self.cells(lined_up, used), rows[used], lined_up.ids[used]
        if _HASH in table.columns:
            self.refuse_other_data(table[_HASH] != strings(text_hashes(rows)), ids)
        try:
            if not lined_up.is_own:
                return self.shape.read_answers(self.form, self.task, rows, table)
            is_alike = self.form.is_plain and _HASH not in table.columns and not self.by_order
            return read_submission(
                self.form if is_alike else SubmissionForm(), self.task, rows, table
            )
        except BadPredictionsError as bad:
            where = "" if bad.rows is None else f" for the id {ids[bad.rows][0]!r}"
            raise self.error(f"{bad}{where}") from None

    def refuse_other_data(self, differs: Bools, ids: Strings) -> None:
        if differs.any():
            raise self.error(
                f"was made from other data: {differs.sum():,} rows have other texts or labels, "
                f"such as the id {ids[differs][0]!r}"
            )

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.table.name}, {self.called}, {problem}. Correct it.")

    def _ways(self, rows: pd.DataFrame) -> list[LinedUp]:
        """The first wins a tie."""
        table, form, pairs = self.table, self.form, np.arange(len(rows))
        by_group = self.task.picks_one or (form.has_lists and not self.by_order)
        answer = pd.factorize(rows["group"])[0] if by_group else pairs
        if self.by_order:
            listed, ids = row_numbers(0, len(table)), strings(map(str, answer))
            return [LinedUp(_places(ids, answer, listed), ids, [], listed, not by_group)]
        if len(table.columns) < 2:
            raise self.error("needs a header, with a column of ids and one of predictions")
        own_key = [table.find("id") or next(iter(table.columns))]
        ways = [self._by(own_key, [rows["id"].tolist()], pairs, is_own=True)]
        keys = [found for name in form.keys if (found := table.find(name))]
        keys = keys if len(keys) == len(form.keys) else own_key
        if len(keys) == len(form.keys) and _HASH not in table.columns:
            cells = [key_cells(rows, name, "group" if by_group else "id") for name in form.keys]
            ways.insert(0, self._by(keys, cells, answer, is_own=False))
        return ways

    def _by(
        self, keys: list[str], cells: list[list[str]], answer: Ints, *, is_own: bool
    ) -> LinedUp:
        ours, theirs = [], []
        for name, own in zip(keys, cells, strict=True):
            wanted, given = unify_ids([strings(own), _as_typed(self.table[name], own)])
            ours.append(wanted)
            theirs.append(given)
        ids, listed = (
            strings(map(_BETWEEN_KEYS.join, zip(*c, strict=True))) for c in (ours, theirs)
        )
        return LinedUp(_places(ids, answer, listed), ids, keys, listed, is_own)


def text_hashes(rows: pd.DataFrame) -> list[str]:
    """Starts with a letter, so that no spreadsheet or reader takes it for a number."""
    pairs = zip(rows["left"].tolist(), rows["right"].tolist(), strict=True)
    return [f"h{zlib.crc32(chr(0).join(pair).encode(errors='replace')):08x}" for pair in pairs]


def _places(ids: Strings, answer: Ints, listed: Strings) -> Ints:
    """The pairs of one `answer` share a row. Where answers share an id, the nth gets the nth."""
    asked = ids[np.unique(answer, return_index=True)[1]]
    ours, theirs = (
        pd.MultiIndex.from_arrays([own, pd.Series(own).groupby(own, sort=False).cumcount()])
        for own in np.split(pd.factorize(np.append(asked, listed))[0], [len(asked)])
    )
    return np.asarray(theirs.get_indexer(ours))[answer]


def _as_typed(given: Strings, ours: list[str]) -> Strings:
    """Without the apostrophes that our export adds, unless the data's own ids have them."""
    if not any(cell.startswith("'") for cell in given):
        return given
    known = set(ours)
    return max((given, strings(map(as_typed, given))), key=lambda ids: len(known.intersection(ids)))
