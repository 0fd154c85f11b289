"""Handing a bundle the predictions of its imported members."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ...competition.imported import ImportedFile, ImportSource
from ...competition.io.table import row_numbers
from ...competition.runtime.arrays import Floats
from ...competition.runtime.progress import log
from .fold_models import FoldModels
from .imported_member import ImportedMember, ImportedOptions, lacking_predictions
from .scorer import Scorer


def imported_names(scorer: Scorer) -> list[str]:
    return [name for name, own in scorer.members.items() if isinstance(own[0], ImportedMember)]


def read_imported(
    scorer: Scorer, given: Mapping[str, ImportSource] | None
) -> dict[str, ImportedFile]:
    """One for each imported member. Any other may be of one that the blend gave no weight."""
    names, given, about = imported_names(scorer), given or {}, scorer.about
    if lacking := [name for name in names if name not in given]:
        raise lacking_predictions(lacking[0])
    for name in given.keys() - names:
        log.warning("This blend does not use the predictions of %s.", name)
    how = about.shape, about.form, about.task
    return {n: ImportedFile.read(given[n], f"the predictions of {n}", *how) for n in names}


def as_one(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """A file of predictions is matched with all rows at once. Bare pairs count from 0."""
    rows = pd.concat(parts, ignore_index=True)
    return rows if "id" in rows else rows.assign(id=row_numbers(0, len(rows)))


def with_imported(scorer: Scorer, files: Mapping[str, ImportedFile], rows: pd.DataFrame) -> Scorer:
    """For these rows alone."""
    return _told(scorer, {name: file.for_all(rows) for name, file in files.items()})


def with_stand_ins(scorer: Scorer) -> Scorer:
    """For checking the rest of a bundle: its imported members say the same of every row."""
    task = scorer.about.task
    undecided = task.from_margins(np.zeros((1, task.width)))
    return _told(scorer, dict.fromkeys(imported_names(scorer), undecided))


def _told(scorer: Scorer, values: Mapping[str, Floats]) -> Scorer:
    members = dict(scorer.members)
    for name, own in values.items():
        member = ImportedMember(ImportedOptions(name), scorer.about.task)
        member.values, members[name] = own, FoldModels([member])
    return replace(scorer, members=members) if values else scorer
