"""A submission in the format that its file's name asks for."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import pandas as pd

from ..dataset.form import SubmissionForm
from ..io.output_formats import TABLES, check_ending, ending_of, packing, table_bytes
from ..io.trec import RUN_ENDINGS
from ..runtime.errors import UserError
from .rendering import joined

_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e[+-][0-9]+)?"
_ENDINGS = {"json": (".json",), "jsonl": (".jsonl", ".ndjson"), "delimited": ()}


class SubmissionFile:
    """Refuses a name that the form cannot honour. With `scores`, plain numbers may be rendered."""

    def __init__(self, out: Path, form: SubmissionForm, *, scores: bool = False) -> None:
        self._out, self._own, ending = out, form, ending_of(out)
        # A sample's own ending promises what the sample holds, such as JSON Lines in a `.json`.
        endings = (form.suffix.lower(), *_ENDINGS[form.file_format])
        is_own = not scores and ending in ((".tsv",) if form.needs_decisions else endings)
        if not is_own:
            check_ending(out)
        self._converts = ending in TABLES and not is_own
        self._header = scores or form.has_header
        needs_names = not self._header and ending not in (".tsv", ".xlsx")
        if self._converts and (needs_names or (form.needs_decisions and not scores)):
            raise UserError(
                f"{out} is named as a {ending} file, but the submission must be plain lines: "
                f"{form.describe()}. End the name in .txt or .tsv."
            )
        as_csv = {"file_format": "delimited", "delimiter": ",", "has_header": True}
        self.form = form.model_copy(update=as_csv) if self._converts else form
        """What to render the predictions in."""
        if ending in RUN_ENDINGS and form.has_lists and not scores:
            self.form = form.model_copy(update={"file_format": "trec"})

    def write(self, parts: Iterable[bytes], sink: IO[bytes]) -> None:
        """`parts` are the renderings of successive rows."""
        with packing(sink, self._out, self._own.suffix) as file:
            file.writelines([self._converted(parts)] if self._converts else joined(parts))

    def _converted(self, parts: Iterable[bytes]) -> bytes:
        """Ids stay texts, unless a JSON sample has them as numbers."""
        form, content = self._own, io.BytesIO(b"".join(parts))
        cells = pd.read_csv(content, header=None, dtype=str, na_filter=False)
        table = cells[1:].set_axis(cells.iloc[0].tolist(), axis=1)
        ids = {"id", *form.id_columns} - {*form.unquoted}
        for name in () if ending_of(self._out) == ".tsv" else table.columns:
            if name not in ids and table[name].str.fullmatch(_NUMBER).all():
                is_whole = not table[name].str.contains("[.e]").any()
                table[name] = table[name].astype("int64" if is_whole else "float64")
        return table_bytes(table, self._out, header=self._header)
