"""The file that holds a person's answers. It is whole on the disk after each of them."""

import os
from pathlib import Path

import pandas as pd

from ..competition.io.output_formats import check_ending, write_texts
from ..competition.io.spreadsheet import as_typed
from ..competition.readers.entity_labels import PAIR
from ..competition.readers.input_tables import read_beside
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import drafting

COLUMNS = (*PAIR, "label")


class LabelFile:
    """Rows and columns that it already has are kept."""

    def __init__(self, path: Path) -> None:
        check_ending(path)
        self.path, self.rows = path, _read(path)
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
        if rows.empty:
            self.path.unlink()
        else:
            with drafting(self.path.resolve()) as draft, draft.open("wb") as sink:
                write_texts(rows, self.path, sink)
                sink.flush()
                os.fsync(sink.fileno())
        self.rows, self._stamp = rows, self._stamp_now()

    def _stamp_now(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_mtime_ns, status.st_size)


def _read(path: Path) -> pd.DataFrame:
    if not path.exists() or (path.is_file() and len(path.read_bytes().split()) < 2):
        return pd.DataFrame(columns=list(COLUMNS), dtype=object)
    table = read_beside(path, "")
    ours = {table.find(name): name for name in COLUMNS}
    if None in ours or table.broken:
        raise UserError(
            f"{path} is not a whole table of {', '.join(COLUMNS)}, so answers cannot be added to "
            "it. Give it with --train, and name a new file with --labels."
        )
    cells = {ours.get(name, name): [*map(as_typed, table[name])] for name in table.columns}
    return pd.DataFrame(cells, dtype=object)
