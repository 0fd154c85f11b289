"""The way back from a net's outputs to predictions."""

from dataclasses import dataclass

import numpy as np

from ...competition.runtime.arrays import Floats
from ...competition.scoring.tasks.task import Task


@dataclass(frozen=True)
class Calibration:
    """`outputs * scale + shift` are the task's margins."""

    scale: float | list[float]
    shift: list[float]

    def predictions(self, outputs: Floats, task: Task) -> Floats:
        margins = outputs.astype(np.float64) * self.scale + self.shift
        return task.from_margins(margins).astype(np.float32)
