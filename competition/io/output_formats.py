"""The formats that the name of an output file can ask for. Equal tables give equal bytes."""

import bz2
import gzip
import io
import json
import lzma
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pandas as pd

from ..runtime.errors import UserError
from .spreadsheet import as_text

TABLES = (".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
LIST_START, LIST_END = b"[\n", b"\n]\n"
_ARCHIVES = (".gz", ".bz2", ".xz", ".zip")
_NOT_WRITTEN = re.compile(
    r"\.(xls[bm]?|ods|numbers|feather|arrow|pq|orc|avro|pkl|pickle|joblib|np[yz]|pt|safetensors"
    r"|h5|hdf5?|db|sqlite3?|rds|sav|dta|mat|xml|html?|pdf|docx?|ya?ml|toml"
    r"|tar|tgz|7z|rar|zstd?|lz4|gzip|gz|bz2|xz|zip)"
)
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_576, 32_767
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def ending_of(out: Path) -> str:
    """`.csv` for `a.csv` and for `a.CSV.gz`."""
    return (out.with_suffix("") if out.suffix.lower() in _ARCHIVES else out).suffix.lower()


def check_ending(out: Path) -> None:
    if _NOT_WRITTEN.fullmatch(ending := ending_of(out)):
        raise UserError(
            f"{out} is named as a {ending} file, which pairstack does not write. End the name in "
            f".csv, .txt, {', '.join(TABLES)}; to pack it, add one of {', '.join(_ARCHIVES)}."
        )


def check_length(out: Path, rows: int) -> None:
    if ending_of(out) == ".xlsx" and rows >= _SHEET_ROWS:
        raise UserError(
            f"{out} cannot hold {rows:,} rows, as a sheet ends at {_SHEET_ROWS:,}. "
            "Name a .csv or .parquet file."
        )


def table_bytes(table: pd.DataFrame, out: Path, *, header: bool = True) -> bytes:
    """`table` in the one of `TABLES` that `out` names."""
    ending = ending_of(out)
    if ending == ".tsv":
        return table.to_csv(sep="\t", header=header, index=False, lineterminator="\n").encode()
    if ending == ".parquet":
        return table.to_parquet(index=False)
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    if ending == ".xlsx":
        check_length(out, len(rows))
        return _workbook([list(table.columns), *rows] if header else rows, out)
    records = (dict(zip(table, row, strict=True)) for row in rows)
    return json_bytes(records, as_list=ending == ".json")


def write_texts(table: pd.DataFrame, out: Path, sink: IO[bytes]) -> None:
    """A table of users' texts, in the format that `out` names.

    Delimited text cannot say that a cell is text, so there an apostrophe guards formulas.
    """
    if (ending := ending_of(out)) in TABLES and ending != ".tsv":
        content = table_bytes(table, out)
    else:
        texts = table.select_dtypes(exclude="number").columns
        safe = table.assign(**{n: table[n].map(as_text, na_action="ignore") for n in texts})
        options: dict[str, Any] = {"sep": "\t" if ending == ".tsv" else ",", "lineterminator": "\n"}
        content = safe.rename(columns=as_text).to_csv(index=False, **options).encode("utf-8-sig")
    with packing(sink, out) as file:
        file.write(content)


def json_bytes(records: Iterable[dict[Any, Any]], *, as_list: bool) -> bytes:
    """A record on each line, in a JSON list or as JSON Lines."""
    lines = [json.dumps(record, ensure_ascii=False).encode() for record in records]
    if as_list:
        return LIST_START + b",\n".join(lines) + LIST_END
    return b"".join(line + b"\n" for line in lines)


@contextmanager
def packing(sink: IO[bytes], out: Path, suffix: str = ".csv") -> Iterator[IO[bytes] | io.IOBase]:
    """Compresses into `sink` if `out` says so. The file in `a.zip` is `a` with `suffix`."""
    archive = out.suffix.lower()
    if archive == ".zip":
        member = _undated(out.stem if ending_of(out) else out.stem + suffix)
        with ZipFile(sink, "w") as zipped, zipped.open(member, "w", force_zip64=True) as file:
            yield file
    elif archive == ".gz":
        with gzip.GzipFile("", "wb", fileobj=sink, mtime=0) as gzipped:
            yield gzipped
    elif archive in _ARCHIVES:
        with bz2.open(sink, "wb") if archive == ".bz2" else lzma.open(sink, "wb") as packed:
            yield packed
    else:
        yield sink


def _workbook(rows: list[list[Any]], out: Path) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.writer.excel import ExcelWriter

    escaped = [[_escaped(value, out, at) for value in row] for at, row in enumerate(rows, 1)]
    book = Workbook(write_only=True)
    book.properties.created = book.properties.modified = datetime(1980, 1, 1)
    sheet = book.create_sheet()

    def cells(row: Iterable[Any]) -> Iterator[Any]:
        for value in row:
            cell = WriteOnlyCell(sheet, value)
            if isinstance(value, str):
                cell.data_type = "s"  # or =1+1 would be a formula, and #N/A an error
            yield cell

    for row in escaped:
        sheet.append(cells(row))
    dated, undated = io.BytesIO(), io.BytesIO()
    ExcelWriter(book, ZipFile(dated, "w")).save()  # `book.save` would note the time
    with ZipFile(dated) as source, ZipFile(undated, "w") as target:
        for name in source.namelist():
            target.writestr(_undated(name), source.read(name))
    return undated.getvalue()


def _escaped(value: Any, out: Path, row: int) -> Any:
    """Excel's spelling of what XML cannot hold. openpyxl would cut a long text without a word."""
    if not isinstance(value, str):
        return value
    text = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    if len(text) > _CELL_CHARACTERS:
        raise UserError(
            f"Row {row} of {out} has a text of {len(text):,} characters, and a cell holds "
            f"{_CELL_CHARACTERS:,}. Name a .csv or .parquet file."
        )
    return text


def _undated(name: str) -> ZipInfo:
    member = ZipInfo(name)
    member.compress_type, member.external_attr = ZIP_DEFLATED, 0o644 << 16
    return member
