"""Telling a file's format by its content, whatever its extension."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from ..runtime.errors import UserError
from ..settings.data import DataSettings
from . import semeval
from .decoding import DecodedLines, decode
from .delimited import read_delimited
from .json_records import holds_json_lines, json_lines_pieces, looks_like_json, read_json
from .table import Table
from .typed import parquet_pieces, read_parquet
from .unpacking import is_packed, is_workbook, read_blocks, read_bytes
from .workbook import read_workbook

_OFFICIAL_READERS = {semeval.XML: semeval.read_semeval}
"""Competitions' own formats, by how a file starts. Their tables carry a `Convention`."""
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old Excel file. Save it as xlsx or CSV",
    rb"%PDF-": "a PDF document. Give the data file",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "a 7z, rar or tar archive. Unpack it first",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded. Save it as Parquet or CSV",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the data with `git lfs pull`",
    rb"(?i:\s*<(!doctype html|html))": "a web page. Sign in and download the data again",
}


def read_table(
    path: Path, settings: DataSettings, expected: Collection[str] = (), *, records: bool = False
) -> Table:
    """`expected` holds the column names of a sister file, which help to recognise a header.

    In a table of `records`, each of JSON's objects is one row.
    """
    name, content = str(path), read_bytes(path)
    if content.startswith(b"PAR1"):
        return read_parquet(name, content)
    if is_workbook(content):
        return read_workbook(name, content, settings, expected)
    _refuse_others(name, content)
    text, encoding = decode(name, content, settings.encoding)
    del content  # each stage holds the whole file, so only two are alive at a time
    if read := _official_reader(text, settings):
        table = read(name, text)
    elif looks_like_json(text):
        table = read_json(name, text, settings, expected, whole=records)
    else:
        lines = text.split("\n")
        del text
        (table,) = read_delimited(name, lines, settings, expected, keep_spaces=records)
    return replace(table, encoding=encoding)


def read_pieces(
    path: Path, settings: DataSettings, expected: Collection[str], size: int
) -> Iterator[Table] | None:
    """What `read_table` gives, `size` records at a time. None if it can only be read whole."""
    name = str(path)
    if path.exists() and not path.is_file():  # a pipe can be read only once
        return None
    start = next(read_blocks(path), b"")
    if start.startswith(b"PAR1"):
        with path.open("rb") if path.is_file() else BytesIO() as file:
            return parquet_pieces(path, size) if file.read(4) == b"PAR1" else None
    if is_packed(start):
        return None
    _refuse_others(name, start)
    lines = DecodedLines(name, lambda: read_blocks(path), settings.encoding)
    head = start.decode(lines.encoding, errors="replace").lstrip("\ufeff")
    if _official_reader(head, settings):
        return None
    if looks_like_json(head):
        return json_lines_pieces(name, lines, expected, size) if holds_json_lines(head) else None
    return read_delimited(name, lines, settings, expected, size)


def _official_reader(text: str, settings: DataSettings) -> Callable[[str, str], Table] | None:
    if settings.delimiter:
        return None
    return next((read for start, read in _OFFICIAL_READERS.items() if start.match(text)), None)


def _refuse_others(name: str, content: bytes) -> None:
    for start, problem in _REFUSED.items():
        if re.match(start, content):
            raise UserError(f"{name} is {problem}.")
