"""The user's own numeric and categorical columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from ...competition.runtime.arrays import Floats, Strings
from ...competition.runtime.digest import digest
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import log
from ...competition.text.respelling import respell, respell_by, spellings
from ..batch import Batch, Columns
from ..family import Family, Layout, State, Training
from ..primitives.counting import RARE

_LARGEST = 1e30
_MANY_CATEGORIES = 12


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
            "NAME:frequency": "The category's training rows; 1 for a rare or unseen category",
        }

    def fit(self, training: Training) -> State:
        columns: list[dict[str, Any]] = []
        for name, values in sorted(training.pairs.extra.items()):
            if values.dtype == object:
                counts = sorted(Counter(values.tolist()).items(), key=lambda c: (-c[1], c[0]))
                # Among many values, that of two rows may be one person's name or number.
                rare = RARE if len(counts) > _MANY_CATEGORIES else 1
                recurring = {category: n for category, n in counts if n > rare}
                once = [category for category, n in counts if n <= rare]
                columns.append({"name": name, "counts": recurring, "once": once})
            else:
                finite = values[np.isfinite(values)]
                median = _rounded_median(finite.astype(float)) if len(finite) else 0.0
                columns.append({"name": name, "median": median, "gaps": len(finite) < len(values)})
        return {"columns": columns}

    def without_data(self, state: State) -> State:
        return {"columns": [_as_digests(c) if "counts" in c else c for c in state["columns"]]}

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


def _rounded_median(values: Floats) -> float:
    """To a hundredth of the spread or finer, so that it is not one row's long number."""
    low, median, high = np.percentile(values, [25, 50, 75]).tolist()
    return float(round(median, 2 - int(np.floor(np.log10(high - low)))) if high > low else median)


def _digests(category: str) -> list[str]:
    return [*map(digest, spellings(category))]


def _as_digests(column: Mapping[str, Any]) -> dict[str, Any]:
    """A rare category is left out, unless it would pass for a frequent one's spelling."""
    counts = column["counts"]
    taken = {form for category in counts for form in spellings(category)}
    alike = [category for category in column.get("once", ()) if taken & {*spellings(category)}]
    return {
        "name": column["name"],
        "counts": {digest(category): count for category, count in counts.items()},
        "digests": [*map(_digests, [*counts, *alike])],
    }


def _as_in_training(values: Strings, column: Mapping[str, Any]) -> Strings:
    """In the training rows' spelling. A state of format 1 lacks the categories seen only once."""
    given = values
    if "digests" in column:
        known = {forms[0] for forms in column["digests"]}
        values = respell_by(values, column["digests"], _digests)
    else:
        known = {*column["counts"], *column.get("once", ())}
        values = respell(values, known)
    unseen = Counter(value for value in values.tolist() if value not in known)
    if unseen and any(given):  # bare pairs of texts have no columns, and a warning of their own
        log.warning(
            "In %s of %s rows, the column %s has a value %s in training (%s). Each counts as a "
            "rare category. If it means a known one, spell it as the training rows do.",
            *(f"{unseen.total():,}", f"{len(values):,}", column["name"]),
            "never seen" if "once" in column else "never seen, or only once,",
            ", ".join(f"{value[:40]!r}: {count:,}" for value, count in unseen.most_common(5)),
        )
    return values
