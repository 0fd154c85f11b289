"""An estimator's X, y, groups and weights as one table, with the settings that read it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from ..competition.dataset.schema import SIDES
from ..competition.inference.task import find_task, needed_order
from ..competition.io import names
from ..competition.io.typed import read_frame
from ..competition.readers.options.finding import find_option_columns
from ..competition.readers.options.listed import find_listing
from ..competition.readers.records.twins import twins_among
from ..competition.runtime.arrays import Ints
from ..competition.runtime.errors import UserError
from ..competition.scoring.metrics.catalogue import built_in_metric
from ..competition.settings.data import NONE, DataSettings
from ..competition.settings.loading import with_fold_table
from ..competition.settings.sections import FoldSettings

GROUP, _FOLD, _WEIGHT = "the group", "the fold", "the weight"

_SAMPLE = 200
_TEXTS = {2: ["text_1", "text_2"], 3: ["subject", "body", "answer"]}


def as_frame(X: Any, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """`columns` are those that were fitted on. Columns without names are taken for them."""
    if not isinstance(X, pd.DataFrame):
        rows = X.tolist() if isinstance(X, np.ndarray | pd.Series) else X
        if not isinstance(rows, Sequence) or not all(
            isinstance(row, tuple | list | np.ndarray | Mapping) for row in rows
        ):
            raise ValueError("X must be a DataFrame, or a list of pairs such as [(left, right)].")
        X = pd.DataFrame(
            [_cells(row) for row in rows], columns=None if rows else [*(columns or ())]
        )
    if all(isinstance(name, str) for name in X.columns):
        return pd.DataFrame(X.reset_index(drop=True))
    titles = columns or _TEXTS.get(X.shape[1], _TEXTS[2])
    if X.shape[1] != len(titles):
        raise ValueError(
            f"X has {X.shape[1]} features, but the estimator is expecting {len(titles)} features "
            "as input. For more than the texts, pass a DataFrame with named columns."
        )
    return pd.DataFrame(X.set_axis(list(titles), axis=1).reset_index(drop=True))


def _cells(row: Any) -> Any:
    """A pair of records becomes twin columns."""
    if isinstance(row, Mapping) or len(row) != 2 or not all(isinstance(r, Mapping) for r in row):
        return row
    sides = zip(("left", "right"), row, strict=True)
    return {f"{side}_{name}": value for side, record in sides for name, value in record.items()}


def label_roles(
    frame: pd.DataFrame, classes: Sequence[str], places: Ints, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """The positive class and the order that `Run` finds among the labels, as their places."""
    labels, metric = [classes[place] for place in places], settings["metric"]
    metric, order = metric if isinstance(metric, str) else None, settings.get("label_order")
    positive = None if settings.get("positive") is None else str(settings["positive"])
    if order is not None:
        order = [*map(str, order.split(",") if isinstance(order, str) else order)]
    for label in (positive, *(order or ())):
        if label is not None and label not in classes:
            raise UserError(f"y has no label {label!r}. It has: {', '.join(classes[:20])}.")
    has_sides = any(settings.get(name) for name in ("right", "left_table", "right_table"))
    if not has_sides and _has_options(frame):
        return {}  # y names the right option
    order = order or needed_order(labels, metric, positive, settings["task"])
    task = find_task(
        labels, column="y", kind=settings["task"], positive=positive, metric=metric, order=order
    )
    found = [str(classes.index(label)) for label in task.classes]
    roles: dict[str, Any] = {}
    if task.positive is not None and (positive or found != ["0", "1"]):
        roles["positive"] = found[task.positive]
    if order or (task.column_per_class and list(task.classes) != list(classes)):
        roles["label_order"] = found
    return roles


def _has_options(frame: pd.DataFrame) -> bool:
    return _lists_options(frame) or bool(
        find_option_columns(read_frame("X", frame), DataSettings())
    )


def _lists_options(frame: pd.DataFrame) -> bool:
    return find_listing(read_frame("X", frame[:_SAMPLE]), DataSettings()) is not None


def with_roles(
    frame: pd.DataFrame,
    labels: Mapping[str, Any],
    groups: Any,
    weights: Any,
    settings: Mapping[str, Any],
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """All of X is known when predicting, and a row is scored alone unless ranking is asked for."""
    named = {f"the {name}": values for name, values in labels.items()}
    roles: dict[str, Any] = {"label": list(named)}
    metric, columns = settings.get("metric"), list(frame.columns)
    known = built_in_metric(metric) if isinstance(metric, str) else None
    has_tables = "left_table" in settings or "right_table" in settings
    if columns == _TEXTS[3]:
        roles |= dict(zip(("left", "body", "right"), columns, strict=True))
    elif len(columns) == 2 and not (has_tables or _lists_options(frame)):
        roles |= dict(zip(("left", "right"), columns, strict=True))
    elif not has_tables:
        given = [value for value in settings.values() if isinstance(value, str)]
        given += [name for pair in twins_among(columns).values() for name in pair]
        given += [name for side in SIDES for name in settings.get(side) or ()]
        roles["context"] = [
            name
            for name, column in read_frame("X", frame).columns.items()
            if name in frame and column.is_numeric
            if not (
                name in names.ANY_ID or name in names.OUTCOME or names.side(name) or name in given
            )
        ]
    if weights is not None:
        if {*settings, *settings.get("data", {})} & {"weight"}:
            raise UserError("Weights are given both as sample_weight and as weight. Leave one out.")
        roles["weight"], named[_WEIGHT] = _WEIGHT, column_or_1d(weights, dtype=np.float64)
    if not (known and known.per_group):
        roles["group"] = NONE
    elif groups is not None:
        roles["group"], named[GROUP] = GROUP, np.asarray(groups)
    if groups is not None and GROUP not in named:
        count = FoldSettings.model_validate(with_fold_table(settings).get("folds", {})).count
        units = pd.factorize(np.asarray(groups))[0]
        fold = np.random.default_rng(settings["seed"]).permutation(units.max() + 1)[units] % count
        roles["fold_column"], named[_FOLD] = _FOLD, fold
    stated = {*settings, *settings.get("data", {})}
    return frame.assign(**named), {k: v for k, v in roles.items() if k not in stated} | dict(
        settings
    )
