"""Files of gold labels: SemEval's XML and text files, labelled rows, or just ids and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..readers.formats import semeval
from ..readers.formats.cells import is_number, number, numbers
from ..readers.formats.detection import read_table
from ..readers.formats.table import SEMEVAL_2015, SEMEVAL_2016, Table, make_table
from ..readers.inference.ids import without_float_ids
from ..readers.inference.labels import Spelling, kind_for, meaning
from ..readers.inference.roles import find_gold_roles
from ..runtime.arrays import Bools, Floats, Strings
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..settings.data import DataSettings

RUN_COLUMNS = ("thread", "id", "rank", "score", "label")
"""Of SemEval 2016/17's predictions and of its .relevancy files."""

_TREC_RUN = ("qid", "iteration_id", "docid", "rank", "score", "run_id")
_TREC_QRELS = ("qid", "iteration_id", "docid", "relevance")


@dataclass(frozen=True)
class Gold:
    table: Table
    columns: dict[str, str]
    """The columns of the label and, if there are such, the id and the group."""
    spelling: Spelling
    labels: Strings
    usable: Bools
    """Which rows have a label. The others need a prediction too, but are not scored."""
    positive: str | None
    metric: str | None
    edition: str | None
    """Which of SemEval's scorers applies."""
    order: Sequence[str] | None
    """The grades from lowest to highest, if the user gave them."""

    @property
    def labelled(self) -> "Gold":
        rows = self.usable
        return replace(
            self, table=self.table.take(rows), labels=self.labels[rows], usable=rows[rows]
        )

    @property
    def groups(self) -> Strings | None:
        return self.table[self.columns["group"]] if "group" in self.columns else None

    @property
    def general(self) -> Bools | None:
        """In SemEval 2015's XML, the comments on GENERAL questions."""
        return self.table["type"] == "GENERAL" if self.table.format == SEMEVAL_2015 else None

    @property
    def is_numeric(self) -> bool:
        return all(map(is_number, set(self.labels[self.usable])))

    @property
    def is_graded(self) -> bool:
        return self.order is not None or self.is_numeric

    @property
    def grades(self) -> Floats:
        """Each label's place in the order, from 0, or else its value."""
        if self.order is None:
            return numbers(self.labels)
        places = {meaning(label): place for place, label in enumerate(self.order)}
        return np.array([places[meaning(label)] for label in self.labels], dtype=np.float64)


def read_gold(path: Path, run: Table, given: DataSettings, metric: str | None) -> Gold:
    """The predictions in `run` may tell which of two columns is the label."""
    table = read_scored_table(path)
    edition = table.format if table.is_semeval else None
    if tuple(table.columns) == RUN_COLUMNS:
        edition, columns = SEMEVAL_2016, {"label": "label", "id": "id", "group": "thread"}
    elif table.header is None and len(table.columns) == 2 and _has_2015_labels(table):
        edition, columns = SEMEVAL_2015, {"label": "2", "id": "1"}
    else:
        settings = given.model_copy(update={"task": kind_for(metric)})
        try:
            columns = find_gold_roles(table, settings)
        except UserError:
            columns = find_gold_roles(table, settings.model_copy(update={"task": _kind_of(run)}))
    if given.group is not None:
        columns = columns | {"group": table.require(given.group, "--group")}
    cells, positive = table[columns["label"]], given.positive
    spelling = Spelling.learn(cells, [*(given.label_order or ()), *filter(None, [positive])])
    labels, usable = spelling.apply(cells)
    if not usable.any():
        raise UserError(f"{path} has no labels. Give the gold file first, then the predictions.")
    if len(set(labels[usable])) == 1:
        raise UserError(
            f"Every row of {path} has the label {labels[usable][0]!r} in the column "
            f"{columns['label']}. Add the rows of the other labels, or name the right --label."
        )
    if edition is not None and positive is None and semeval.POSITIVE in set(labels):
        positive = semeval.POSITIVE
    if not usable.all():
        log.warning("%s has no label in %s. Not scored.", path, table.where(~usable))
    order = given.label_order or None
    if (
        order and len(order) > 1 and (np.diff([*map(number, order)]) > 0).all()
    ):  # numbers keep their values
        order = None
    return Gold(table, columns, spelling, labels, usable, positive, metric, edition, order)


def read_scored_table(path: Path) -> Table:
    """A sound table. SemEval's and TREC's scorers split lines at any white space, as this does."""
    table = read_table(path, DataSettings())
    if table.header is None:
        rows = [" ".join(r).split() for r in zip(*(table[c] for c in table.columns), strict=True)]
        if all(len(row) == len(RUN_COLUMNS) and row[-1] in ("true", "false") for row in rows):
            columns = list(zip(*rows, strict=True))
            if all(map(is_number, columns[2])):
                return make_table(table.name, table.format, RUN_COLUMNS, columns, [*table.lines])
        if header := _trec_header(rows):
            columns = list(zip(*rows, strict=True))
            trec = make_table(table.name, table.format, header, columns, [*table.lines])
            return replace(trec, columns={n: trec.columns[n] for n in header if "_id" not in n})
    if table.broken:
        line = min(table.broken)
        raise UserError(f"{path}, {table.unit} {line}: {table.broken[line]}. Correct that row.")
    return without_float_ids(table)


def _trec_header(rows: list[list[str]]) -> tuple[str, ...] | None:
    """The second field of a run or of qrels is always Q0 or 0."""
    for header in (_TREC_RUN, _TREC_QRELS):
        if all(
            len(row) == len(header) and row[1] in ("Q0", "0") and all(map(is_number, row[3:5]))
            for row in rows
        ):
            return header
    return None


def _kind_of(run: Table) -> str | None:
    *others, last = run.columns.values()
    if not last.is_numeric or sum(c.is_numeric and not c.is_whole for c in others) > 1:
        return "multiclass"
    return "regression" if not last.is_whole and np.nanmax(numbers(last.cells)) > 1 else None


def _has_2015_labels(table: Table) -> bool:
    labels = set(table["2"]) if "2" in table.columns else set()
    return semeval.POSITIVE in labels and labels <= set(semeval.LABELS_2015)
