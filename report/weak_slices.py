"""The slices of rows on which the blend errs more than on the rest, beyond chance."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..competition.runtime.arrays import Bools, Floats, Ints

FALSE_ALARMS = 0.05
"""The chance that any slice is listed where none is weak."""
_FEWEST_UNITS = 30


@dataclass(frozen=True)
class WeakSlice:
    name: str
    rows: int
    error: float
    elsewhere: float
    margin: float
    """Half of the interval of the difference, widened for the number of slices that were tried."""


def weak_slices(slices: Mapping[str, Bools], errors: Floats, units: Ints) -> list[WeakSlice]:
    """The costliest first. Rows of one unit depend on each other, and count as one draw."""
    units = np.unique(units, return_inverse=True)[1]
    tried = {
        name: rows
        for name, rows in slices.items()
        if min(len(np.unique(units[part])) for part in (rows, ~rows)) >= _FEWEST_UNITS
    }
    found, z = [], NormalDist().inv_cdf(1 - FALSE_ALARMS / max(len(tried), 1))
    for name, rows in tried.items():
        inside, outside = float(errors[rows].mean()), float(errors[~rows].mean())
        pulls = np.where(rows, (errors - inside) / rows.sum(), (outside - errors) / (~rows).sum())
        margin = z * float(np.linalg.norm(np.bincount(units, pulls)))
        if inside - outside > margin:
            found.append(WeakSlice(name, int(rows.sum()), inside, outside, margin))
    return sorted(found, key=lambda one: -one.rows * (one.error - one.elsewhere))
