"""The predictions of several members for the same rows."""

from dataclasses import dataclass, replace

import numpy as np

from ...competition.member import FeatureTable, Inputs
from ...competition.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class PredictionTable:
    names: tuple[str, ...]
    values: Floats
    """(members, rows, task.width), NaN where a member did not run on a row's fold."""
    inputs: Inputs
    models: tuple[int, ...]
    """How many fold models stand behind each member."""
    around: FeatureTable | None = None
    """What the second pass found out about each row."""

    def __len__(self) -> int:
        return int(self.values.shape[1])

    @property
    def present(self) -> Bools:
        """(members, rows)."""
        return np.asarray(~np.isnan(self.values[:, :, 0]))

    def take(self, rows: Ints) -> "PredictionTable":
        around = None if self.around is None else self.around.take(rows)
        return replace(
            self, values=self.values[:, rows], inputs=self.inputs.take(rows), around=around
        )
