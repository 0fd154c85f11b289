"""Making several files one competition: the same names for the same columns."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher

from ..dataset.reading import Outline
from ..io.cells import Column
from ..io.table import Table
from ..runtime.errors import UserError
from ..runtime.progress import log
from .text_columns import find_texts

_TEXTS = ("left", "right", "text")


def outline_of(table: Table) -> Outline:
    kinds = _kinds(table)
    wordless = kinds and not any(kind in _TEXTS for kind in kinds.values())
    return Outline(
        has_header=table.header is not None,
        kinds=kinds,
        texts=tuple(name for name, column in table.columns.items() if column.is_text),
        plainest=min(kinds, key=lambda n: table.columns[n].distinct) if wordless else None,
    )


def align(table: Table, reference: Outline, *, labelled: bool) -> Table:
    return renamed(table, shared_names(table, reference, labelled=labelled))


def shared_names(
    table: Table, reference: Outline, *, labelled: bool, guess: bool = True
) -> dict[str, str]:
    """Each column's name in `reference`: by name, else guessed by order and kind of value."""
    found = {own: name for name in reference.kinds if (own := table.find(name))}
    if guess and (table.header is None or not reference.has_header):
        found = _match_by_kind(table, reference, labelled=labelled)
    elif guess and reference.texts and not set(reference.texts) & set(found.values()):
        found = _match_by_kind(table, reference, labelled=False) | found
        guesses = ", ".join(f"{old} as {new}" for old, new in found.items() if old != new)
        if guesses:
            log.warning("%s names its columns differently. Reading %s.", table.name, guesses)
    return {
        name: found.get(name, f"its column {name}" if name in reference.kinds else name)
        for name in table.columns
    }


def renamed(table: Table, new_names: Mapping[str, str]) -> Table:
    columns = {new_names.get(name, name): column for name, column in table.columns.items()}
    return replace(table, columns=columns)


def _match_by_kind(table: Table, reference: Outline, *, labelled: bool) -> dict[str, str]:
    ours, theirs = _kinds(table), reference.kinds
    kinds = list(ours.values()), list(theirs.values())
    shapes = [[kind if kind in _TEXTS else "" for kind in side] for side in kinds]
    if shapes[0] == shapes[1] and (
        labelled or kinds[0].count("serial") <= kinds[1].count("serial")
    ):
        return dict(zip(ours, theirs, strict=True))
    if len(ours) == 2 and "right" in kinds[1] and table.header is None:
        return dict(zip(ours, (n for n in theirs if theirs[n] in ("left", "right")), strict=True))
    if not any(shapes[1]) and len(ours) == len(theirs) - 1:  # ids of texts, without the label
        return dict(zip(ours, (n for n in theirs if n != reference.plainest), strict=True))
    blocks = SequenceMatcher(None, *kinds, autojunk=False).get_matching_blocks()
    matched = {[*ours][a + n]: [*theirs][b + n] for a, b, size in blocks for n in range(size)}
    for name, kind in ours.items():  # a label or a text may have changed sides
        free = [
            other for other in theirs if theirs[other] == kind and other not in matched.values()
        ]
        if name not in matched and len(free) == 1:
            matched[name] = free[0]
    return matched


def _kinds(table: Table) -> dict[str, str]:
    kinds = {name: _kind(column) for name, column in table.columns.items()}
    with suppress(UserError):
        texts = find_texts(table, None, list(table.columns), {})
        kinds |= {str(texts[side]): side for side in ("left", "right")}
    return kinds


def _kind(column: Column) -> str:
    if column.is_text:
        return "text"
    if column.is_serial and not column.is_blank:
        return "serial"
    return "value" if column.is_numeric or column.is_wordy or column.is_blank else "code"
