"""An imported member in a bundle. It has no model, and is told its scores."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...competition.member import Context, Entry, Examples, Inputs, Member
from ...competition.runtime.arrays import Floats
from ...competition.runtime.errors import UserError

BASE = "imported"


@dataclass(frozen=True)
class ImportedOptions:
    name: str = ""


class ImportedMember(Member[ImportedOptions]):
    values: Floats | None = None
    """Of the rows that are being scored, or one row for all."""

    def fit(self, examples: Examples, context: Context) -> None:
        raise NotImplementedError

    def predict(self, inputs: Inputs, context: Context) -> Floats:
        if self.values is None:
            raise lacking_predictions(self.options.name)
        return np.broadcast_to(self.values, (len(inputs), self.task.width))

    def save(self, folder: Path) -> None:
        """There is nothing to store."""

    def load(self, folder: Path) -> None:
        """There is nothing to restore."""


def lacking_predictions(name: str) -> UserError:
    return UserError(
        f"This blend uses {name}, which is imported, so it scores only rows that {name} has "
        f"predicted. Give `predict` those predictions with --import {name}=FILE (in Python, "
        f"imported={{{name!r}: ...}}), or export the blend without it."
    )


IMPORTED = {BASE: Entry(ImportedMember, ImportedOptions())}
