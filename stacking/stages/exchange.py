"""Trading predictions with teammates, as plain CSV matched by id."""

import csv
import io
import re
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from ...competition.competition import Competition
from ...competition.dataset.splits import Split
from ...competition.io.spreadsheet import as_text, as_typed
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import write_atomically
from ...competition.runtime.progress import log
from ...competition.scoring.tasks.task import Task
from ...competition.settings.sections import ImportSettings
from .oof import Predictions

_NOT_PREDICTIONS = ("fold", "label", "target", "text_hash")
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
        table = pd.DataFrame({"id": ids, "text_hash": _text_hashes(split.rows)})
        if split is competition.train:
            table["fold"] = competition.folds.fold + 1
        table[_columns(competition.task)] = values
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
        split.name: _Import(competition, name, path, split).values()
        for split in competition.splits
        if (path := paths[split.name]) is not None
    }
    if competition.valid is not None and files.valid is None:
        log.warning("%s has no valid predictions, so the blend's valid score lacks it.", name)
    folds = len(np.unique(competition.folds.fold[~np.isnan(values["train"][:, 0])]))
    return Predictions(name, values, folds, ("imported",))


class _Import:
    """One file of an imported member."""

    def __init__(self, competition: Competition, name: str, path: Path, split: Split) -> None:
        self.competition, self.name, self.path, self.split = competition, name, path, split
        self.is_oof = split is competition.train
        self.wanted = competition.folds.scored if self.is_oof else np.ones(len(split), bool)

    def values(self) -> Floats:
        table = self._read()
        id_column = next((c for c in table.columns if c.lower() == "id"), table.columns[0])
        ids = self._as_typed(table.pop(id_column))
        if ids.duplicated().any():
            raise self._error(f"has the id {ids[ids.duplicated()].iloc[0]!r} twice")
        rows = pd.Index(self.split.rows["id"]).get_indexer(pd.Index(ids))
        extra = rows < 0
        if self.is_oof:  # training rows that this run left out are no mistake
            extra &= ~ids.isin(self.competition.dataset.train["id"]).to_numpy()
        if extra.any():
            example = ids[extra].iloc[0]
            raise self._error(f"has {extra.sum():,} ids that the data lacks, such as {example!r}")
        used = (rows >= 0) & self.wanted[rows]
        table, rows = table[used].set_axis(ids[used]), rows[used]
        self._check_complete(table, rows)
        self._check_same_data(table, rows)
        values = np.full((len(self.split), self.competition.task.width), np.nan, np.float32)
        values[rows] = self._numbers(table)
        return values

    def _as_typed(self, ids: "pd.Series[str]") -> "pd.Series[str]":
        """Without the apostrophes that our export adds, unless the data's own ids have them."""
        if not ids.str.startswith("'").any():
            return ids
        typed, ours = ids.map(as_typed), self.split.rows["id"]
        return typed if typed.isin(ours).sum() > ids.isin(ours).sum() else ids

    def _read(self) -> pd.DataFrame:
        try:
            lines = csv.reader(io.StringIO(self.path.read_bytes().decode("utf-8-sig"), newline=""))
            header, *records = [line for line in lines if line] or [[]]
        except (OSError, UnicodeDecodeError, csv.Error) as error:
            raise self._error(f"cannot be read as UTF-8 CSV ({error})") from None
        header = [name.strip() for name in header]
        if len(set(header)) < max(len(header), 2):
            raise self._error("needs a header of distinct names: an id and a prediction column")
        for number, record in enumerate(records, start=2):
            if len(record) != len(header):
                raise self._error(f"has {len(record)} fields in row {number}, not {len(header)}")
        return pd.DataFrame(records, columns=header, dtype=str)

    def _check_complete(self, table: pd.DataFrame, rows: Ints) -> None:
        """Only whole folds may be missing, and only from a file that shows it has our folds."""
        ours, same_folds = self.competition.folds.fold, False
        if self.is_oof and "fold" in table:
            pairs = pd.DataFrame({"ours": ours[rows], "theirs": table["fold"].to_numpy()})
            same_folds = (
                len(pairs.drop_duplicates()) == pairs.nunique().min() == pairs.nunique().max()
            )
        missing = self.wanted & ~np.isin(np.arange(len(self.split)), rows)
        if same_folds and len(rows):
            missing &= np.isin(ours, ours[rows])
        if missing.any():
            example = self.split.rows["id"][missing].iloc[0]
            raise self._error(f"lacks {missing.sum():,} of the data's ids, such as {example!r}")
        if self.is_oof and not same_folds:
            log.warning(
                "The folds of %s %s, so its score and the blend's may be too hopeful. "
                "`pairstack predictions` writes files that hold our folds.",
                self.name,
                "differ from ours" if "fold" in table else "are unknown (no `fold` column)",
            )

    def _check_same_data(self, table: pd.DataFrame, rows: Ints) -> None:
        ours, task = self.split.rows.iloc[rows], self.competition.task
        differs = np.zeros(len(rows), dtype=bool)
        if "text_hash" in table:
            differs |= table["text_hash"].to_numpy() != np.array(_text_hashes(ours))
        for column in (
            {"label", "target"} & set(table) if "label" in ours and not task.has_targets else ()
        ):
            numbers = pd.to_numeric(table[column], errors="coerce").to_numpy()
            as_spelled = table[column].to_numpy() == ours["label"].to_numpy()
            as_number = numbers == pd.to_numeric(ours["label"], errors="coerce").to_numpy()
            differs |= ~(as_spelled | as_number | (numbers == task.encode(ours["label"].tolist())))
        if differs.any():
            raise self._error(
                f"was made from other data: {differs.sum():,} rows have other texts or labels, "
                f"such as the id {table.index[differs][0]!r}"
            )

    def _numbers(self, table: pd.DataFrame) -> Floats:
        task = self.competition.task
        rest = [name for name in table.columns if name not in _NOT_PREDICTIONS]
        layouts = [
            _columns(task),
            list(task.titles if task.width > 1 else task.classes[-1:]),
            rest if task.width == 1 else [],
        ]
        names = next((n for n in layouts if len(n) == task.width and set(n) <= set(table)), None)
        if names is None:
            raise self._error(f"needs the columns {', '.join(_columns(task))}")
        numbers = table[names].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=np.float64)
        checks = {"no finite number": ~np.isfinite(numbers).all(axis=1)}
        if task.has_classes:
            checks["a number outside 0 to 1"] = ((numbers < 0) | (numbers > 1)).any(axis=1)
        if task.column_per_class:
            checks["probabilities that do not add up to 1"] = abs(numbers.sum(axis=1) - 1) > 0.02
        for problem, bad in checks.items():
            if bad.any():
                raise self._error(f"has {problem} for the id {table.index[bad][0]!r}")
        return np.asarray(numbers)

    def _error(self, problem: str) -> UserError:
        return UserError(
            f"{self.path}, the {_FILE_NAMES[self.split.name]} predictions of {self.name}, "
            f"{problem}. Correct the file, or leave the member out."
        )


def _columns(task: Task) -> list[str]:
    return ["prediction"] if task.width == 1 else [f"prediction_{name}" for name in task.titles]


def _text_hashes(rows: pd.DataFrame) -> list[str]:
    """Starts with a letter, so that no spreadsheet or reader takes it for a number."""
    pairs = zip(rows["left"].tolist(), rows["right"].tolist(), strict=True)
    return [f"h{zlib.crc32(chr(0).join(pair).encode(errors='replace')):08x}" for pair in pairs]
