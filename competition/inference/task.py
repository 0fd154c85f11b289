"""Choosing the task from the labels: its kind, the order of grades and the positive class."""

import re
from collections import Counter
from collections.abc import Sequence

from ..io import names
from ..io.cells import is_number
from ..runtime.errors import UserError, unknown
from ..scoring.metrics.catalogue import built_in_metric
from ..scoring.metrics.metric import Metric
from ..scoring.tasks.binary import Binary
from ..scoring.tasks.catalogue import TASKS
from ..scoring.tasks.multiclass import Multiclass
from ..scoring.tasks.regression import MOST_GRADES, Regression
from ..scoring.tasks.task import Task
from ..text.values import number
from .grades import order_of
from .labels import MOST_CLASSES, meaning

_AFFIRMS = re.compile(
    r"[1ty]|pos(itive)?|good|(is )?dup(licate)?|match(ed|ing)?|similar|same|paraphrase|equivalent"
    r"|entail(s|ment|ed)?|relevant|related|correct|right|ja|oui|s[ií]|wahr|vrai|是|相似|相同|匹配|相关"
)
_DENIES = re.compile(r"[0fn]|(no|un|ir|in|dis|mis|neg|diff).*|bad|wrong|[不否无非].*")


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
    task = TASKS[kind] if kind else _likeliest(classes, column, positive, metric, numeric)
    if not task.has_classes:
        if not numeric and order is None:
            raise _unordered("A regression needs numbers", classes, column)
        return task(() if numeric else tuple(classes))
    if len(classes) > MOST_CLASSES:
        raise UserError(
            f"The column {column} has {len(classes):,} different values, too many for classes. "
            "Name the right --label or, for numbers, pass --task regression."
        )
    chosen = None if positive is None else _named_class(positive, classes, "--positive")
    if (
        order is None
        and not numeric
        and _needs_order(built_in_metric(metric), task, classes, chosen)
    ):
        raise _unordered(f"The metric {metric} needs grades in an order", classes, column)
    if not task.has_threshold:
        return task(tuple(classes), None if chosen is None else classes.index(chosen))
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
    return task((negative if negative in others else others[0], chosen), positive=1)


def needed_order(
    labels: Sequence[str], metric: str | None, positive: str | None, kind: str | None
) -> list[str] | None:
    """That of words on a common scale, where the metric or the task cannot do without one."""
    classes, known = sorted(set(labels)), built_in_metric(metric)
    is_needed = kind == Regression.kind or (known is not None and known.graded)
    if not is_needed or positive is not None or not 2 < len(classes) <= MOST_GRADES:
        return None
    return order_of(classes)


def task_for(metric: str | None) -> type[Task] | None:
    """Whether a metric needs values or classes, if it says."""
    known = built_in_metric(metric)
    if known and known.wants_values:
        return Regression
    return Multiclass if known and known.wants_classes else None


def _likeliest(
    classes: Sequence[str], column: str, positive: str | None, metric: str | None, numeric: bool
) -> type[Task]:
    known, needed = built_in_metric(metric), task_for(metric)
    # NDCG gains from the lower of the grades 1 and 2 as well, and a binary task would not.
    both_count = known is not None and known.ranks_by_grade and number(classes[0]) > 0
    by_value = numeric and (needed is Regression or both_count)
    if positive is not None or (len(classes) == 2 and not by_value):
        return Binary
    if needed or not numeric:
        return needed or Multiclass
    graded = column in names.GRADE or metric is not None or len(classes) > MOST_GRADES
    whole = all(number(label).is_integer() for label in classes)
    return Regression if graded or not whole else Multiclass


def _needs_order(
    metric: Metric | None, task: type[Task], classes: list[str], positive: str | None
) -> bool:
    """Whether the score would depend on an order that nothing gives to these words."""
    if metric is None or not metric.graded:
        return False
    if metric.wants_labels:  # agreement is the same on a scale and on its reverse
        return len(classes) > 2 and not task.has_threshold
    if positive is not None:
        return False
    return not task.has_threshold or len(set(map(_affirmation, classes))) == 1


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
