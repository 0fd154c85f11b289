"""Labels that do not fit in with the others."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from ..io.cells import is_number
from ..io.table import Table
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.tasks.regression import MOST_GRADES
from ..scoring.tasks.task import Task
from ..text.gaps import is_gap
from .labels import Spelling, meaning


def warn_of_words(cells: Iterable[str], column: str, spelling: Spelling) -> None:
    """Among a few numeric classes a word may be a class or a slip, so say how it was taken."""
    # 'yes' and 'no' count as numbers only where that has cost a word its place.
    labels = spelling.spelled.keys() if spelling.numeric else spelling.spelled.values()
    if not 2 <= sum(map(is_number, labels)) <= MOST_GRADES:
        return
    counts: Counter[str] = Counter()
    for cell, count in Counter(cells).items():
        if (meant := meaning(cell)) in spelling.spelled and not (is_number(meant) or is_gap(meant)):
            counts[spelling.spelled[meant]] += count
    words = ", ".join(f"{word[:40]!r} ({count:,} rows)" for word, count in counts.most_common(5))
    if words and not spelling.numeric:
        log.warning(
            "The column %s holds numbers and also %s. Each word is taken as a class. "
            "If it means that there is no label, empty those cells.",
            *(column, words),
        )
    elif words and max(counts.values()) > 1:
        log.warning(
            "The column %s holds numbers and also %s, taken as no label. "
            "To keep a word as a class, list all classes in --label-order.",
            *(column, words),
        )


def check_valid_labels(table: Table, valid: pd.DataFrame, train: pd.DataFrame, task: Task) -> None:
    known = [*dict.fromkeys([*train["label"].unique(), *task.classes])]
    is_one_against_rest = task.has_threshold and len(known) > 2
    if not task.classes or is_one_against_rest or table.convention:
        return
    strangers = ~valid["label"].isin(known).to_numpy()
    if strangers.any():
        raise UserError(
            f"{table.name} has the label {valid['label'][strangers].iloc[0]!r} "
            f"({table.where(strangers)}), but the training labels are {', '.join(task.classes)}. "
            "Spell them alike, or remove those rows."
        )
