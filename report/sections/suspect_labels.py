"""The labels that are most likely wrong."""

from collections.abc import Iterator

from ..blocks import Block, Cell, Remark, TableBlock, number
from ..report_data import ReportData
from ..suspects import FILE, suspects
from ..text import shortened

_SHOWN, _LONGEST = 15, 160


def labels(data: ReportData) -> Iterator[Block]:
    found = suspects(data)
    if found.empty:
        yield Remark("The blend doubts no training label.")
        return
    rows = [
        [
            number(cell) if name == "doubt" else Cell(shortened(cell, _LONGEST))
            for name, cell in row.items()
        ]
        for row in found[:_SHOWN].to_dict("records")
    ]
    yield TableBlock(
        "Most likely wrong",
        "Training rows whose label the blend contradicts without having seen it. Hard rows look "
        f"the same, so read before you change any. {FILE} in the work folder lists {len(found):,}.",
        list(found.columns),
        rows,
        wide=True,
    )
