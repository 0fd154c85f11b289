"""The user's own numeric and categorical columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from ...competition.runtime.arrays import Strings
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import log
from ...competition.text.respelling import respell
from ..batch import Batch, Columns
from ..family import Family, Layout, State, Training

_LARGEST = 1e30


@dataclass(frozen=True)
class ColumnOptions:
    categories: NonNegativeInt = 12
    """How many of a column's most frequent categories get a column of their own."""


class UserColumns(Family[ColumnOptions]):
    """The extra columns of the data, made finite."""

    reads = ("metadata",)

    @classmethod
    def defaults(cls, layout: Layout) -> ColumnOptions:
        return ColumnOptions()

    @classmethod
    def lacks(cls, layout: Layout) -> str | None:
        return None if layout.extra else "extra columns in the data"

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {
            "NAME": "A numeric column; the training median where it is empty or not finite",
            "NAME:missing": "Whether it was, if that happens in the training rows",
            "NAME=CATEGORY": "Whether a categorical column holds that frequent category",
            "NAME:frequency": "The category's training rows; 1 for an unseen category too",
        }

    def fit(self, training: Training) -> State:
        columns: list[dict[str, Any]] = []
        for name, values in sorted(training.pairs.extra.items()):
            if values.dtype == object:
                counts = sorted(Counter(values.tolist()).items(), key=lambda c: (-c[1], c[0]))
                recurring = {category: n for category, n in counts if n > 1}
                once = [category for category, n in counts if n == 1]
                columns.append({"name": name, "counts": recurring, "once": once})
            else:
                finite = values[np.isfinite(values)]
                median = float(np.median(finite)) if len(finite) else 0.0
                columns.append({"name": name, "median": median, "gaps": len(finite) < len(values)})
        return {"columns": columns}

    def transform(self, batch: Batch, state: State) -> Columns:
        found: dict[str, Any] = {}
        for column in state["columns"]:
            name, categorical = column["name"], "counts" in column
            values = batch.pairs.extra.get(name)
            if values is None or (values.dtype == object) != categorical:
                kind = "categories" if categorical else "numbers"
                raise UserError(f"The rows need a column {name!r} of {kind}, as in training.")
            if categorical:
                counts, values = column["counts"], _as_in_training(values.astype(object), column)
                found[f"{name}:frequency"] = pd.Series(values).map(counts).fillna(1).to_numpy(float)
                for category in list(counts)[: self.options.categories]:
                    found[f"{name}={category}"] = values == category
            else:
                finite = np.isfinite(values)
                found[name] = np.where(finite, values, column["median"]).clip(-_LARGEST, _LARGEST)
                if column["gaps"]:
                    found[f"{name}:missing"] = ~finite
        return found


def _as_in_training(values: Strings, column: Mapping[str, Any]) -> Strings:
    """In the training rows' spelling. A state of format 1 lacks the categories seen only once."""
    known = {*column["counts"], *column.get("once", ())}
    values = respell(values, known)
    unseen = Counter(value for value in values.tolist() if value not in known)
    if unseen and any(values):  # bare pairs of texts have no columns, and a warning of their own
        log.warning(
            "In %s of %s rows, the column %s has a value %s in training (%s). Each counts as a "
            "rare category. If it means a known one, spell it as the training rows do.",
            *(f"{unseen.total():,}", f"{len(values):,}", column["name"]),
            "never seen" if "once" in column else "never seen, or only once,",
            ", ".join(f"{value[:40]!r}: {count:,}" for value, count in unseen.most_common(5)),
        )
    return values
