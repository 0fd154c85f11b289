"""Trading predictions with teammates, as files that are matched by id."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ...competition.competition import Competition
from ...competition.dataset.form import SubmissionForm
from ...competition.dataset.schema import share_columns
from ...competition.dataset.splits import Split
from ...competition.folds.schemes import TRAIN_ONLY
from ...competition.imported import ImportedFile, text_hashes
from ...competition.io.cells import numbers
from ...competition.io.spreadsheet import as_text
from ...competition.io.table import Table
from ...competition.runtime.arrays import Bools, Floats, Ints
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import write_atomically
from ...competition.runtime.progress import log
from ...competition.scoring.tasks.task import Task
from ...competition.settings.sections import ImportSettings
from ...competition.submission.reading_back import outputs_in, own_columns
from .oof import Predictions

_FILE_NAMES = {"train": "oof", "valid": "valid", "test": "test"}


def prediction_file(folder: Path, member: str, split: str) -> Path:
    stem = re.sub(r"[^\w.-]", lambda unfit: f"%{ord(unfit[0]):02X}", member)
    return folder / f"{stem}.{_FILE_NAMES[split]}.csv"


def export_predictions(competition: Competition, member: Predictions, folder: Path) -> list[Path]:
    """`NAME.oof.csv`, `NAME.valid.csv` and `NAME.test.csv`."""
    written = []
    for split in competition.splits:
        if split.name not in member.values:
            continue
        values = member.values[split.name]
        ids = [as_text(id_) for id_ in split.rows["id"].tolist()]
        table = pd.DataFrame({"id": ids, "text_hash": text_hashes(split.rows)})
        if split is competition.train:
            table["fold"] = competition.folds.fold + 1
        table[own_columns(competition.task)] = values
        path = prediction_file(folder, member.name, split.name)
        text = table[~np.isnan(values[:, 0])].to_csv(index=False, lineterminator="\n")
        write_atomically(path, text.encode())
        written.append(path)
    return written


def import_predictions(competition: Competition, name: str, files: ImportSettings) -> Predictions:
    """Read and check a member made elsewhere."""
    if competition.test is not None and files.test is None:
        raise UserError(f"The imported member {name} has no test predictions. Name that file too.")
    paths = {"train": files.oof, "valid": files.valid, "test": files.test}
    values = {
        split.name: _imported(competition, name, path, split)
        for split in competition.splits
        if (path := paths[split.name]) is not None
    }
    if competition.valid is not None and files.valid is None:
        log.warning("%s has no valid predictions, so the blend's valid score lacks it.", name)
    folds = len(np.unique(competition.folds.fold[~np.isnan(values["train"][:, 0])]))
    return Predictions(name, values, folds, ("imported",))


def _imported(competition: Competition, name: str, path: Path, split: Split) -> Floats:
    """One file of an imported member. Out of fold, it is NaN in the rows that have none."""
    dataset, task = competition.dataset, competition.task
    called = f"the {_FILE_NAMES[split.name]} predictions of {name}"
    file = ImportedFile.read(path, called, competition.shape, dataset.form, task)
    values = np.full((len(split), task.width), np.nan, np.float32)
    rows, wanted = split.rows, np.ones(len(split), bool)
    if split is competition.train:  # training rows that this run left out are no mistake
        left_out = dataset.train[~dataset.train["id"].isin(rows["id"])]
        rows = pd.concat([rows.iloc[own := competition.folds.own], left_out], ignore_index=True)
        fold = np.pad(competition.folds.fold[own], (0, len(left_out)), constant_values=TRAIN_ONLY)
        wanted = fold != TRAIN_ONLY
    lined_up = file.line_up(rows)
    used = wanted & (lined_up.places >= 0)
    table = file.cells(lined_up, used)
    if split is competition.train and _has_our_folds(name, table, fold[used]):
        wanted &= np.isin(fold, fold[used])  # whole folds may be missing
    file.refuse_missing(lined_up, wanted & ~used)
    values[np.flatnonzero(used)] = file.values(rows, lined_up, used)
    if "label" in rows and (lined_up.is_own or dataset.form.is_plain):
        differs = _other_labels(table, rows[used], dataset.form, task)
        file.refuse_other_data(differs, lined_up.ids[used])
    return values


def _has_our_folds(name: str, table: Table, ours: Ints) -> bool:
    if "fold" in table.columns and len(ours):
        pairs = pd.DataFrame({"ours": ours, "theirs": table["fold"]})
        if len(pairs.drop_duplicates()) == pairs.nunique().min() == pairs.nunique().max():
            return True
    log.warning(
        "The folds of %s %s, so its score and the blend's may be too hopeful. "
        "`pairstack predictions` writes files that hold our folds.",
        name,
        "differ from ours" if "fold" in table.columns else "are unknown (no `fold` column)",
    )
    return False


def _other_labels(table: Table, rows: pd.DataFrame, form: SubmissionForm, task: Task) -> Bools:
    """The rows for which a column of labels, if the file has one, is not ours."""
    differs, ours = np.zeros(len(rows), bool), rows["label"].to_numpy(object)
    if task.has_targets or share_columns(rows.columns):
        return differs
    columns = {"label", "target"} & table.columns.keys()
    for column in columns - {*outputs_in(table, form, task)} if columns else ():
        given = numbers(table[column])
        as_number = (given == numbers(ours)) | (given == task.encode(ours.tolist()))
        differs |= ~(as_number | (table[column] == ours))
    return differs
