"""The file that holds a person's answers. It is whole on the disk after each of them."""

import os
import re
import shutil
from pathlib import Path

import pandas as pd

from ..competition.io.output_formats import check_ending, write_texts
from ..competition.io.spreadsheet import as_typed
from ..competition.readers.entity_labels import PAIR
from ..competition.readers.input_tables import read_beside
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import drafting

COLUMNS = (*PAIR, "label")

_NO_ROWS = re.compile(rb'(\xef\xbb\xbf|[\s,;"]|left_id|right_id|label)*+')


class LabelFile:
    """Rows and columns that it already has are kept."""

    def __init__(self, path: Path) -> None:
        check_ending(path)
        self.path, self.rows = path, _read(path)
        if path.suffix.lower() == ".xlsx" and len(self.rows) and _count_sheets(path) > 1:
            raise _cannot_continue(path, "has several sheets, and saving would keep only one")
        self._stamp = self._stamp_now()

    def add(self, answers: list[tuple[str, str, str]]) -> None:
        more = pd.DataFrame(answers, columns=list(COLUMNS), dtype=object)
        self._write(pd.concat([self.rows, more], ignore_index=True).fillna(""))

    def remove_last(self, count: int) -> None:
        self._write(self.rows[:-count])

    def _write(self, rows: pd.DataFrame) -> None:
        if self._stamp_now() != self._stamp:
            raise UserError(
                f"Something else has changed {self.path}, so this answer is not saved. Start the "
                "page again, and it goes on from that file."
            )
        try:
            self._replace(rows)
        except OSError as error:
            raise UserError(
                f"{self.path} cannot be written ({error.strerror}), so this answer is not saved. "
                "Close it in other programs, or make room on the disk, and answer again."
            ) from None
        self.rows, self._stamp = rows, self._stamp_now()

    def _replace(self, rows: pd.DataFrame) -> None:
        target = self.path.resolve()
        if rows.empty:  # a table without rows would be refused by --train
            target.unlink()
            return
        with drafting(target) as draft, draft.open("wb") as sink:
            if target.exists():
                shutil.copymode(target, draft)
            write_texts(rows, self.path, sink)
            sink.flush()
            os.fsync(sink.fileno())

    def _stamp_now(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_mtime_ns, status.st_size)


def is_blank(path: Path) -> bool:
    """Whether it is missing, is empty, or has only the header."""
    return not path.exists() or (path.is_file() and bool(_NO_ROWS.fullmatch(path.read_bytes())))


def holds_only_questions(path: Path) -> bool:
    try:
        return not any(_read(path)["label"])
    except UserError:
        return False


def _read(path: Path) -> pd.DataFrame:
    if is_blank(path):
        return pd.DataFrame(columns=list(COLUMNS), dtype=object)
    table = read_beside(path, "")
    ours = {table.find(name): name for name in COLUMNS}
    if None in ours:
        raise _cannot_continue(path, f"is not a table of {', '.join(COLUMNS)}")
    cells = {ours.get(name, name): [*map(as_typed, table[name])] for name in table.columns}
    return pd.DataFrame(cells, dtype=object)


def _count_sheets(path: Path) -> int:
    from openpyxl import load_workbook

    return len(load_workbook(path).sheetnames)


def _cannot_continue(path: Path, cause: str) -> UserError:
    return UserError(
        f"Answers cannot be added to {path}, because it {cause}. If it holds labels, give it with "
        "--train. Name a new file with --labels."
    )
