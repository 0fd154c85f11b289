"""Labels that take several columns: one for each class, or several targets."""

from collections.abc import Sequence

import numpy as np

from ..io import limits, names
from ..io.cells import numbers, spread
from ..io.table import Table, strings
from ..runtime.arrays import Floats
from ..runtime.errors import UserError
from .labels import meaning

SHARES_READ = 500
MANY_TARGETS = 5
"""So many columns on one scale are targets, though no other file says so."""
ROUNDING = 0.025
"""By how much the shares of a row's classes may miss the whole."""


def several_labels(
    table: Table, candidates: Sequence[str], lacking: Sequence[str], asked: Sequence[str]
) -> list[str]:
    """The columns of classes or targets, or none where one column is the label.

    Of the `candidates` for the label, the test file is `lacking` some, and the sample submission
    has `asked` for some.
    """
    named = [name for name in candidates if name in names.LABEL]
    wanted = [name for name in asked if name in lacking or not (lacking or named)]
    if len(wanted) == 1 or (named and len(wanted) < 2):
        return []
    pool = wanted or lacking or candidates
    classes = one_hot(table, pool)
    if classes and not any(name in names.OUTCOME for name in pool if name not in classes):
        return wanted if len(wanted) > len(classes) else classes
    suspects = (names.ANNOTATION, names.BOOKKEEPING, names.PLACE)
    pool = [name for name in pool if not any(name in kind for kind in (classes, *suspects))]
    # One column named like an outcome does not outrank others on its scale.
    outcomes = [name for name in pool if name in names.OUTCOME]
    alike = on_scale_of(table, (outcomes or pool)[0], pool) if pool else []
    if wanted or len(alike) >= (2 if lacking else MANY_TARGETS):
        return wanted or alike
    if len(alike) > 2:
        raise UserError(
            f"{table.name} may have several targets ({limits.some(alike)}). Name each column to "
            f"predict with --label, as in --label {alike[0]} --label {alike[1]}."
        )
    return []


def one_hot(table: Table, columns: Sequence[str]) -> list[str]:
    """Adjacent columns that add up to 1, or to 100, in nearly every row."""
    shares = {name: shares_of(table, name) for name in columns}
    # A column with a few bad cells stays, so that they are named and not passed over.
    kept = [name for name, values in shares.items() if np.mean(values >= 0) >= 0.9]
    for start in range(len(kept) - 1):
        sums = np.cumsum([shares[name] for name in kept[start:]], axis=0)
        for whole in (1, 100):
            full = np.flatnonzero((abs(sums - whole) <= ROUNDING * whole).mean(axis=1) >= 0.9)
            if len(full) and full[0] > 0 and sums[0].any():
                return kept[start : start + full[0] + 1]
    return []


def shares_of(table: Table, name: str) -> Floats:
    """Some of a column's rows as numbers: 0 where blank, and NaN for a word."""
    cells = table[name][spread(len(table), SHARES_READ)]
    return numbers(strings(meaning(cell or "0") for cell in cells))


def on_scale_of(table: Table, label: str, columns: Sequence[str]) -> list[str]:
    """The columns whose numbers, like the label's, go from 0 or more up to 1, or 2, … or 10."""

    def top(name: str) -> int | None:
        column = table.columns[name]
        if not column.is_numeric:
            return None
        values = numbers(strings(column.sample))
        low, high = np.nanmin(values), np.nanmax(values)
        return max(1, int(np.ceil(high))) if low >= 0 and high <= 10 else None

    scale = top(label)
    return [name for name in columns if scale is not None and top(name) == scale]
