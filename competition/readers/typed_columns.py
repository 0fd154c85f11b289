"""A column's values. Its notation is decided once, from all of its cells in that file."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..io.table import Table, strings
from ..io.typed import unlisted
from ..runtime.arrays import Strings
from ..runtime.progress import log
from ..text.notation import Notation, canonical, clues_of, is_open, is_rounded, untyped
from ..text.respelling import composed
from ..text.values import AMBIGUOUS, is_date, quantity

_FORMATTED = re.compile(r"\d[.,' \xa0\u202f]\d{3}(?!\d)|[$€£¥]")
_MOST_CLASSES = 20
_FIXES = {"number": "--decimal", "date": "--days-first or --no-days-first"}


def column_clues(table: Table, name: str, kind: str) -> Counter[str]:
    return clues_of(pd.unique(table[name]).tolist(), kind) if kind in _FIXES else Counter()


def notation_of(
    table: Table, name: str, kind: str, trained: Notation | None = None
) -> Notation | None:
    """What the column tells; else what training did; else what the rest of the file suggests."""
    if (prior := trained or table.notation) is None:
        return None
    clues = column_clues(table, name, kind)
    found = prior.given(clues)
    if found.decimal is None and clues["ambiguous ,"] and table.delimiter == ";":
        return found.model_copy(update={"decimal": ","})
    if found.days_first is None and clues["either"]:
        dated = [n for n, column in table.columns.items() if any(map(is_date, column.sample[:20]))]
        pooled = sum((column_clues(table, other, kind) for other in dated), Counter[str]())
        return found.model_copy(update={"days_first": found.given(pooled).days_first})
    return found


def field_cells(
    table: Table, name: str, kind: str, trained: Notation | None, missing: Collection[str]
) -> Strings:
    """As a model gets them. Without a notation from training, that is as they were typed."""
    codes, distinct = pd.factorize(table[name])
    cells = [composed(cell if trained is None else unlisted(cell)) for cell in distinct]
    if missing:
        plain = map(untyped, cells) if trained else cells
        cells = [
            "" if cell.casefold() in missing or other.casefold() in missing else cell
            for cell, other in zip(cells, plain, strict=True)
        ]
    if trained is not None and (notation := notation_of(table, name, kind, trained)):
        _warn_if_open(table, name, cells, codes, kind, notation)
        if kind in ("code", "phone") and any(rounded := [*map(is_rounded, map(untyped, cells))]):
            log.warning(
                "%s has codes that a spreadsheet rounded in its column %s (%s). They count as "
                "missing. To use them, export that column as text.",
                *(table.name, name, table.where(np.array(rounded)[codes])),
            )
        cells = canonical(cells, kind, notation)
    return strings(cells)[codes]


def plain_texts(table: Table, name: str) -> Strings:
    """The cells, with a list as its texts."""
    return table[name] if table.notation is None else strings(map(unlisted, table[name]))


def plain_numbers(table: Table, name: str, trained: Notation | None = None) -> Strings:
    """The cells, with '1,200' as '1200' or '1.2'. Other numbers, and words, keep their spelling."""
    if table.notation is None:
        return table[name]
    codes, distinct = pd.factorize(table[name])
    cells = distinct.tolist()
    if not _FORMATTED.search("\n".join(cells)):
        return table[name]
    notation = notation_of(table, name, "number", trained) or table.notation
    _warn_if_open(table, name, cells, codes, "number", notation)
    units = ("", *"$€£¥") if len(cells) > _MOST_CLASSES else ("",)

    def plain(cell: str) -> str:
        is_fraction = notation.decimal != "," and re.fullmatch(r"-?\d+\.\d+", cell)
        if is_fraction or not _FORMATTED.search(cell):
            return cell
        found = quantity(cell, decimal_commas=notation.decimal == ",")
        return cell if np.isnan(found.number) or found.unit not in units else f"{found.number:.15g}"

    return strings(map(plain, cells))[codes]


def _warn_if_open(
    table: Table, name: str, cells: list[str], codes: np.ndarray, kind: str, notation: Notation
) -> None:
    if kind not in _FIXES or (kind == "number" and not AMBIGUOUS.search("\n".join(cells))):
        return
    if (at := next((n for n, c in enumerate(cells) if is_open(c, kind, notation)), -1)) >= 0:
        log.warning(
            "%s has %r in its column %s (%s), which can be read in two ways, and no other cell "
            "tells which. It is read as %s. Say which is meant with %s when training.",
            *(table.name, cells[at], name, table.where(codes == at)),
            *(canonical([cells[at]], kind, notation)[0], _FIXES[kind]),
        )
