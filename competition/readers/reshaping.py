"""The steps by which a shape makes its tables into pairs with one label."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..dataset.dataset import is_labelled
from ..dataset.schema import SIDES, Side
from ..inference.roles import find_label_columns
from ..inference.sample import SubmissionPlan
from ..io.table import Table
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.metrics.catalogue import built_in_metric
from ..scoring.tasks.task import Task
from ..settings.data import NONE, DataSettings
from .input_tables import Tables
from .merged_labels import LabelColumns
from .records.joining import TEXT, make_lookup, with_records
from .records.layout import find_layout, unused_columns


@dataclass(frozen=True)
class Reshaped:
    """Tables with a row for each pair and one label, and the settings that name their roles."""

    tables: Tables
    data: DataSettings
    task: Task | None = None
    """Where the shape fixes it."""
    made: tuple[str, ...] = ()
    """The columns that the shape has made, which no message should name."""
    targets: tuple[str, ...] = ()
    """Where there are several, their names."""
    plan: SubmissionPlan | None = None
    """Where the shape fixes the submission's form."""
    key_cells: Callable[[Table], Mapping[str, np.ndarray]] | None = None
    """With a `plan`: what labelled pairs must carry, so that a file in that form can name them."""
    metric: str | None = None
    """Where it suggests one."""
    shown: dict[str, Any] = field(default_factory=dict)
    """For each role, the file's own columns. None hides the role."""
    notes: tuple[str, ...] = ()
    giveaways: dict[str, str] = field(default_factory=dict)
    """The columns that were left out since they give the answer, each with how."""


def with_record_fields(
    shape: Reshaped, records: Mapping[Side, Table], metric: str | None
) -> Reshaped:
    """If the sides are records. `records` holds the tables that the rows refer to."""
    tables, data = shape.tables, shape.data
    layout = find_layout(tables.first, tables.test, records, data, guess=data.twins is not False)
    if layout is None:
        return shape
    lookups = {side: make_lookup(table, layout, side) for side, table in records.items()}
    splits = {
        s: [with_records(t, layout, lookups) for t in own] for s, own in tables.splits.items()
    }
    reading = tables.reading.model_copy(update={"records": layout})
    tables = Tables(splits, tables.sample, reading, lookups, unused_columns(records, layout))
    return replace(shape, tables=tables, data=_for_records(data, tables, metric))


def with_one_label(shape: Reshaped, others: Sequence[str] = ()) -> Reshaped:
    """If there are several columns of labels. The columns `others` are none of them."""
    tables, data, layout = shape.tables, shape.data, shape.tables.reading.records
    taken = [*others, *([*layout.columns, *layout.sources] if layout else [])]
    columns = find_label_columns(tables.first, tables.test, data, tables.sample, taken)
    if len(columns) < 2:
        return replace(shape, data=data.model_copy(update={"label": [*columns, data.label][0]}))
    labels = LabelColumns.of(tables.first, columns, data.task)
    if data.soft_labels is not False:
        labels = labels.as_soft_as(
            t for s, own in tables.splits.items() if is_labelled(s) for t in own
        )
    if (test := tables.test) and any(
        not test.columns[n].is_blank for n in columns if n in test.columns
    ):
        log.info("%s has labels. They are dropped, and nothing is fitted on them.", test.name)
    splits = {
        split: [labels.merged(table, labelled=is_labelled(split)) for table in parts]
        for split, parts in tables.splits.items()
    }
    return Reshaped(
        replace(tables, splits=splits),
        data.model_copy(update={"label": labels.name}),
        targets=() if labels.are_classes else labels.columns,
        shown={"label": columns},
        notes=(labels.describe(),),
    )


def _for_records(data: DataSettings, tables: Tables, metric: str | None) -> DataSettings:
    """A record stands in many rows, but they are a group only where they are to be ranked."""
    layout, known = tables.reading.records, built_in_metric(metric)
    assert layout is not None
    ranked = data.top_k is not None or (known is not None and known.per_group is not None)
    group = data.group or ((layout.left.reference or TEXT["left"]) if ranked else NONE)
    sides = [[(f.name, f.kind) for f in layout.side(side).fields] for side in SIDES]
    alike = sides[0] == sides[1] and len({table.digest for table in tables.lookups.values()}) < 2
    if data.symmetric and sides[0] != sides[1]:
        raise UserError("--symmetric needs the same fields on both sides. Leave it out.")
    changes = {"group": group, "symmetric": data.symmetric if alike else bool(data.symmetric)}
    return data.model_copy(
        update={
            "left": TEXT["left"],
            "right": TEXT["right"],
            **changes,
            "anonymised": bool(data.anonymised),
        }
    )
