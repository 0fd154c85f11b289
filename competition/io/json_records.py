"""JSON and JSON Lines: a record for each row, or a question with a list of its answers."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from ..runtime.errors import UserError
from ..settings.data import DataSettings
from ..text.lists import Joined, join_items
from ..text.values import Exact
from . import limits, names
from .grid import tables_from_rows
from .option_objects import lists_options, with_option_texts
from .table import Table, make_table
from .typed import as_cell

JSON = "JSON"
JSON_LINES = "JSON Lines"


class _Number(str):
    """A number as the file spells it, like those of a CSV file."""

    __slots__ = ()


def _fraction(text: str) -> str:
    return Exact(text) if text[-4:-3] == "." else _Number(text)


_DECODER = json.JSONDecoder(
    parse_int=_Number, parse_float=_fraction, parse_constant=lambda _: None, strict=False
)
_REMARK = re.compile(r"^(```|//).*", re.MULTILINE)
_BEIR = {"_id", "title", "text", "metadata"}
_STRINGS = frozenset({str, _Number, Exact})


def looks_like_json(text: str) -> bool:
    """A delimited file may start with a bracket too, as in '[Help] my card'."""
    head = _REMARK.sub("", text[:10_000])
    return (
        re.match(r'\s*(\{\s*["}]|\[\s*(\{|\[\s*["\[\d]|\]\s*$|["\d][^\n]*"[^\n]*\] *\n))', head)
        is not None
    )


def holds_json_lines(head: str) -> bool:
    """Whether a file that starts with `head` has an object on each line."""
    records = list(islice(_lines(_split(head)), 2))
    return len(records) == 2 and all(isinstance(record, dict) for _, record in records)


def read_json(
    name: str, text: str, settings: DataSettings, expected: Collection[str], *, whole: bool = False
) -> Table:
    """With `whole`, an object is one row even if it holds a list of objects, such as authors."""
    try:
        records, format, unit = _parse(name, text, expected)
        first = list(islice(records, 1))
        rest: Iterator[tuple[int, Any]] = chain(first, records)
        if first and isinstance(first[0][1], list):
            rows = ((line, [spell(cell) for cell in _as_list(row)]) for line, row in rest)
            header = settings.header
            return next(
                tables_from_rows(name, format, rows, header=header, expected=expected, unit=unit)
            )
        if whole:
            joined = ((line, _with_joined_lists(record)) for line, record in rest)
            return _table_from_objects(name, format, joined, unit)
        if first and lists_options(first[0][1], expected):
            rest = _with_listed_options(rest)
        return _table_from_objects(name, format, rest, unit)
    except RecursionError:
        raise _too_deep(name) from None


def json_lines_pieces(
    name: str, lines: Iterable[str], expected: Collection[str], size: int
) -> Iterator[Table]:
    records = _lines(line if not _REMARK.match(line) else "" for line in lines)
    try:
        for first in records:
            some: Iterator[tuple[int, Any]] = chain([first], islice(records, size - 1))
            if lists_options(first[1], expected):
                some = _with_listed_options(some)
            yield _table_from_objects(name, JSON_LINES, some, "line")
    except RecursionError:
        raise _too_deep(name) from None


def spell(value: Any) -> str:
    """A JSON value as a cell. A list of tokens becomes a text."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return join_items([*map(spell, value)])
    return "" if value is None else json.dumps(value)


def _with_listed_options(records: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    return ((line, with_option_texts(record)) for line, record in records)


def _with_joined_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_joined_lists(inner) for key, inner in value.items()}
    return as_cell(value) if _is_list_of_objects(value) else value


def _as_list(row: Any) -> list[Any]:
    return row if isinstance(row, list) else [str(row)]


def _too_deep(name: str) -> UserError:
    return UserError(f"{name} nests more than {limits.DEPTH} deep, which is the limit. Flatten it.")


def _parse(
    name: str, text: str, expected: Collection[str]
) -> tuple[Iterator[tuple[int, Any]], str, str]:
    if any(text.startswith(mark) or f"\n{mark}" in text for mark in ("```", "//")):
        text = _REMARK.sub("", text)
    if comma := re.search(r",(\s*\]\s*)\Z", text[-100:]):  # left when the last record was cut
        text = text[: -len(comma[0])] + comma[1]
    start = len(text) - len(text.lstrip())
    try:
        document, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        second = text[start:].split("\n", 2)[1:2]
        if text[start] == "{" and second and second[0].startswith("{"):
            return _lines(_split(text)), JSON_LINES, "line"
        raise UserError(
            f"{name}, line {error.lineno}: not valid JSON ({error.msg}). "
            "Correct it, or download the file again."
        ) from None
    if text[end : end + 1000].strip():
        one_per_line = "\n" not in text[start:end] and re.match(r",?\s*\n", text[end : end + 100])
        records = _lines(_split(text)) if one_per_line else _run_together(name, text)
        return records, JSON_LINES, "line"
    return enumerate(_records(document, expected), 1), JSON, "record"


def _split(text: str) -> Iterator[str]:
    """Line by line, because `split` would copy the whole text."""
    return (found[1] for found in re.finditer(r"(.*)\n?", text))


def _lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(map(str.strip, lines), 1):
        if line:
            try:
                line = line.removesuffix(",")
                yield number, _DECODER.decode(line[:-2] + "}" if line.endswith(",}") else line)
            except json.JSONDecodeError as error:
                yield number, error


def _run_together(name: str, text: str) -> Iterator[tuple[int, Any]]:
    """Records that are indented over several lines, or that share one."""
    line, counted, at = 1, 0, 0
    next_value = re.compile(r"[^\s,]")
    while found := next_value.search(text, at):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            record, at = _DECODER.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            raise UserError(
                f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Correct it."
            ) from None
        yield line, record


def _records(document: Any, expected: Collection[str]) -> list[Any]:
    """The rows of a list, of a wrapper such as {"data": […]}, or of what pandas writes."""
    if isinstance(document, list):
        return document
    if _is_one_record(document, expected):
        return [document]
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [
            dict(zip(map(spell, document["columns"]), _as_list(row), strict=False))
            for row in document["data"]
        ]
    tables = [value for value in values if _is_list_of_objects(value)]
    if len(tables) == 1:
        return list(tables[0])
    if len(values) > 1 and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        if all(row.isdecimal() for row in values[0]):
            return [{name: document[name].get(row) for name in document} for row in values[0]]
        return (
            _records(values[0], expected)
            if len(values) == 1
            else [{"id": key, **record} for key, record in document.items()]
        )
    return [document]


def _is_one_record(document: dict[str, Any], expected: Collection[str]) -> bool:
    """A question with its list of answers looks much like a wrapper around a list of rows."""
    if lists_options(document, expected) and with_option_texts(document) != document:
        return True
    nested = {names.key(name.partition(".")[0]) for name in expected if "." in name}
    if any(names.key(key) in nested and _holds_objects(value) for key, value in document.items()):
        return True
    lists = [value for value in document.values() if _is_list_of_objects(value)]
    if len(lists) != 1:
        return False
    inner, known = lists[0][0], {names.key(name) for name in expected}
    texts = [key for key, value in document.items() if type(value) is str and key not in inner]
    if known.intersection(map(names.key, texts)):
        return True
    # A wrapper may say where its rows are from.
    asks = any(key in names.QUESTION and names.key(key) not in ("source", "src") for key in texts)
    return asks and not any(key in names.QUESTION for key in inner) and not _has_sides(inner)


def _holds_objects(value: Any) -> bool:
    """Not a column that pandas wrote, whose keys are the rows' numbers."""
    is_object = isinstance(value, dict) and not all(map(str.isdecimal, value))
    return is_object or _is_list_of_objects(value)


def _has_sides(record: dict[str, Any]) -> bool:
    return sum(names.side(key) is not None for key in record) > 1


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _table_from_objects(
    name: str, format: str, records: Iterator[tuple[int, Any]], unit: str
) -> Table:
    columns: dict[str, list[str]] = {}
    lines: list[int] = []
    broken: dict[int, str] = {}
    for line, record in records:
        if not isinstance(record, dict):
            invalid = isinstance(record, json.JSONDecodeError)
            broken[line] = f"not valid JSON ({record.msg})" if invalid else "not a JSON object"
            record = {}
        if record.keys() <= _BEIR and "_id" in record:  # BEIR's metadata may hold the answers
            record = {key: value for key, value in record.items() if key != "metadata"}
        for row in _flatten(name, record, 1):
            if row.keys() != columns.keys():
                for key in row:
                    if key not in columns:
                        columns[key] = [""] * len(lines)
                        limits.check_width(name, len(columns))
            for key, cells in columns.items():
                cells.append(row.get(key, ""))
            lines.append(line)
    table = make_table(name, format, list(columns), list(columns.values()), lines, unit)
    unquoted = tuple(key for key, cells in columns.items() if type(cells[0]) not in (str, Joined))
    return replace(table, broken=broken, unquoted=unquoted)


def _flatten(name: str, record: dict[str, Any], depth: int) -> list[dict[str, str]]:
    """Nested keys are joined by dots, and a record's only list of objects gives a row for each."""
    if depth > limits.DEPTH:
        raise _too_deep(name)
    if _STRINGS.issuperset(map(type, record.values())):
        return [record]
    row: dict[str, str] = {}
    lists: list[list[dict[str, str]]] = []
    for key, value in record.items():
        if isinstance(value, str) or not (isinstance(value, dict) or _is_list_of_objects(value)):
            row[key] = spell(value)
            continue
        inner = [
            {f"{key}.{inner_key}": cell for inner_key, cell in flat.items()}
            for item in (value if isinstance(value, list) else [value])
            for flat in _flatten(name, item, depth + 1)
        ]
        if len(inner) == 1:
            row |= inner[0]
        else:
            lists.append(inner)
    if len(lists) > 1:
        raise UserError(
            f"{name} has records with several lists of objects, so its rows cannot be told. "
            "Save it with one record for each pair of texts."
        )
    return [row | inner for inner in lists[0]] if lists else [row]
