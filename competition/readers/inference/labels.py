"""What the labels mean: their spelling, the task, the order of grades and the positive class."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ...runtime.arrays import Bools, Strings
from ...runtime.errors import UserError, unknown
from ...scoring.tasks.binary import Binary
from ...scoring.tasks.multiclass import Multiclass
from ...scoring.tasks.regression import Regression
from ...scoring.tasks.task import Task
from ..formats import names
from ..formats.cells import PLACEHOLDERS, is_gap, is_number, is_spreadsheet_error, number
from ..formats.table import strings

Wanted = Literal["labels", "numbers"]
"""What a sample submission holds."""

_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_AFFIRMS = re.compile(
    r"[1ty]|pos(itive)?|good|(is )?dup(licate)?|match(ed|ing)?|similar|same|paraphrase|equivalent"
    r"|entail(s|ment|ed)?|relevant|related|correct|right|ja|oui|s[ií]|wahr|vrai|是|相似|相同|匹配|相关"
)
_DENIES = re.compile(r"[0fn]|(no|un|ir|in|dis|mis|neg|diff).*|bad|wrong|[不否无非].*")
_NUMBER_METRICS = ("rmse", "pearson", "spearman")
_CLASS_METRICS = ("accuracy", "f1", "macro-f1", "logloss", "auc", "map", "mrr", "semeval-map")
_MOST_CLASSES = 1000
MOST_GRADES = 20


def meaning(label: str) -> str:
    """Equal for '1', '1.0', 'True' and 'yes', and for 'Good' and 'good'."""
    if not math.isnan(value := number(label)):
        return repr(value + 0.0).removesuffix(".0")
    folded = unicodedata.normalize("NFKC", label).casefold()
    return _TRUTH.get(folded, folded)


@dataclass(frozen=True)
class Spelling:
    """The training file's labels."""

    spelled: dict[str, str]
    """For the meaning of each class, its commonest spelling."""
    numeric: bool
    absent: frozenset[str]
    """The meanings that stand for no label."""

    @classmethod
    def learn(cls, cells: Iterable[str], classes: Iterable[str] = ()) -> "Spelling":
        """`classes` are labels that the user has named, and so are no stray words."""
        spelled: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for cell, count in Counter(cells).most_common(10 * _MOST_CLASSES):
            if (meant := meaning(cell)) not in PLACEHOLDERS and not is_spreadsheet_error(meant):
                spelled.setdefault(meant, _with_point(cell))
                counts[meant] += count
        named = {meant for meant in map(meaning, classes) if meant in counts}
        numeric = all(map(is_number, named)) and _words_are_stray(counts)
        # A rare -1 beside 0, 1, … marks rows on which the annotators did not agree.
        lone = [meant for meant in counts if meant.startswith("-")] in ([], ["-1"])
        unlabelled = lone and {"0", "1"} <= set(counts) and counts["-1"] < 0.05 * counts.total()
        return cls(spelled, numeric, PLACEHOLDERS | ({"-1"} - named if unlabelled else set()))

    def apply(self, cells: Strings) -> tuple[Strings, Bools]:
        """The labels in the training file's spelling, and which rows have one."""
        codes, distinct = pd.factorize(cells)
        meanings = [meaning(cell) for cell in distinct]
        labels = strings(map(self.spelled.get, meanings, meanings if self.numeric else distinct))
        usable = [
            m not in self.absent and (is_number(m) if self.numeric else not is_spreadsheet_error(m))
            for m in meanings
        ]
        return labels[codes], np.array(usable, dtype=bool)[codes]


def _words_are_stray(counts: Counter[str]) -> bool:
    """Whether the labels are numbers, so that a word among them is no class."""
    values = [number(meant) for meant in counts if is_number(meant)]
    words = [n for meant, n in counts.items() if not is_number(meant) and not is_gap(meant)]
    numbers = sum(n for meant, n in counts.items() if is_number(meant))
    if len(values) > MOST_GRADES or not all(value.is_integer() for value in values):
        return numbers > sum(words) or len(values) > _MOST_CLASSES
    if len(values) < 2:  # 'yes' and 'TBD' are two classes
        return numbers > 0.95 * counts.total()
    share = sum(words) / (sum(words) + numbers)
    return share < 0.05 or (share <= 0.2 and len(words) > 1 and max(words) == 1)


def _with_point(label: str) -> str:
    if not is_number(label):
        return label
    return label.replace(",", ".") if re.fullmatch(r"[0-9.,+-]+", label) else meaning(label)


def find_task(
    labels: Sequence[str],
    *,
    column: str,
    kind: str | None,
    positive: str | None,
    metric: str | None,
    negative: str | None = None,
    order: Sequence[str] | None = None,
) -> Task:
    """`negative` names the rest where one label stands against several.

    `order` lists every label, from the lowest grade to the highest.
    """
    counts = Counter(labels)
    if len(counts) < 2:
        raise UserError(
            f"Every training row has the label {next(iter(counts))!r} in the column {column}, so "
            "there is nothing to learn. Add rows of another class, or name the right --label."
        )
    numeric = all(map(is_number, counts))
    classes = sorted(counts, key=number) if numeric else sorted(counts)
    if order is not None:
        ordered = _in_order(order, classes, column)
        numeric, classes = numeric and ordered == classes, ordered
    kind = kind or _find_kind(classes, column, positive, metric, numeric)
    if kind == "regression":
        if not numeric and order is None:
            raise _unordered("A regression needs numbers", classes, column)
        return Regression(() if numeric else tuple(classes))
    if len(classes) > _MOST_CLASSES:
        raise UserError(
            f"The column {column} has {len(classes):,} different values, too many for classes. "
            "Name the right --label or, for numbers, pass --task regression."
        )
    chosen = None if positive is None else _named_class(positive, classes, "--positive")
    if order is None and not numeric and _needs_order(metric, kind, classes, chosen):
        raise _unordered(f"The metric {metric} needs grades in an order", classes, column)
    if kind == "multiclass":
        return Multiclass(tuple(classes), None if chosen is None else classes.index(chosen))
    if chosen is None and len(classes) > 2:
        raise UserError(
            f"A binary task has two labels, but the column {column} has {len(classes)}. "
            "Name the one that stands against the rest with --positive."
        )
    if order is not None and chosen == classes[0]:
        raise UserError(
            f"--positive {chosen} is the lowest grade of --label-order, which goes from lowest to "
            "highest. Reverse the order, or name another --positive."
        )
    if chosen is None and (numeric or order is not None):
        chosen = classes[1]
    chosen = chosen or max(classes, key=lambda label: (_affirmation(label), -counts[label]))
    others = [label for label, _ in counts.most_common() if label != chosen]
    return Binary((negative if negative in others else others[0], chosen), positive=1)


def kind_for(metric: str | None) -> str | None:
    """Whether a metric needs values or classes, as far as its name tells."""
    if metric in _NUMBER_METRICS:
        return "regression"
    return "multiclass" if metric in _CLASS_METRICS else None


def _find_kind(
    classes: Sequence[str], column: str, positive: str | None, metric: str | None, numeric: bool
) -> str:
    # NDCG gains from the lower of the grades 1 and 2 as well, and a binary task would not.
    by_value = numeric and (
        metric in _NUMBER_METRICS or (_is_ndcg(metric) and number(classes[0]) > 0)
    )
    if positive is not None or (len(classes) == 2 and not by_value):
        return "binary"
    if metric in _NUMBER_METRICS:
        return "regression"
    if not numeric or metric in _CLASS_METRICS:
        return "multiclass"
    graded = column in names.GRADE or metric is not None or len(classes) > MOST_GRADES
    whole = all(number(label).is_integer() for label in classes)
    return "regression" if graded or not whole else "multiclass"


def _is_ndcg(metric: str | None) -> bool:
    return metric is not None and metric.partition("@")[0] == "ndcg"


def _needs_order(metric: str | None, kind: str, classes: list[str], positive: str | None) -> bool:
    """Whether the score would depend on an order that nothing gives to these words."""
    if metric == "qwk":  # which is the same for a scale and its reverse
        return kind == "multiclass" and len(classes) > 2
    if positive is not None or not (_is_ndcg(metric) or metric in _NUMBER_METRICS):
        return False
    return kind == "multiclass" or len(set(map(_affirmation, classes))) == 1


def _unordered(need: str, classes: list[str], column: str) -> UserError:
    words = [label for label in classes if not is_number(label)]
    shown = ", ".join(repr(word[:40]) for word in words[:MOST_GRADES])
    return UserError(
        f"{need}, but the column {column} holds words: {shown}. List all its labels from lowest "
        "to highest, as in --label-order bad,fair,good, or change --label, --task or --metric."
    )


def _in_order(order: Sequence[str], classes: list[str], column: str) -> list[str]:
    ordered = [_named_class(name, classes, "--label-order") for name in order]
    if repeated := [label for label, count in Counter(ordered).items() if count > 1]:
        raise UserError(
            f"--label-order names {repeated[0]!r} more than once. Name each grade once."
        )
    if missing := [label for label in classes if label not in ordered]:
        raise UserError(
            f"--label-order lacks {', '.join(map(repr, missing[:MOST_GRADES]))}, which the column "
            f"{column} holds. List every label, from lowest to highest."
        )
    return ordered


def _named_class(name: str, classes: list[str], flag: str) -> str:
    for label in classes:
        if meaning(label) == meaning(name):
            return label
    raise unknown(f"label for {flag}:", name, classes[:20])


def _affirmation(label: str) -> tuple[bool, bool]:
    """Greatest for a word that affirms, and least for one that denies."""
    words = names.plain(meaning(label)).replace("_", " ")
    return bool(_AFFIRMS.fullmatch(words)), not _DENIES.fullmatch(words)
