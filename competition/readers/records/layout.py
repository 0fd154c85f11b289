"""Working out whether the files hold records, and which field is compared with which."""

from collections.abc import Mapping, Sequence
from typing import cast, get_args

from ...dataset.records import RecordField, RecordLayout, RecordSide
from ...dataset.schema import SIDES, FieldKind, Side
from ...io import limits, names
from ...io.cells import spread
from ...io.table import Table
from ...runtime.errors import UserError, unknown
from ...settings.data import DataSettings, flag
from ...text.gaps import PLACEHOLDERS
from ..typed_columns import notation_of
from .id_columns import find_id_columns, find_keys
from .kinds import field_kind, infer_kind
from .pairing import TITLE, paired
from .twins import record_twins

_SAMPLE = 1000
_MOST_FIELDS = 100
_OF_ONE_TEXT = ("body", "right_body", "left_chars", "right_chars", "texts")

Sources = Mapping[Side, Table]


def find_layout(
    rows: Table, test: Table | None, sources: Sources, data: DataSettings, *, guess: bool
) -> RecordLayout | None:
    """None for pairs of plain texts. Without `guess`, only the settings make records."""
    named: dict[Side, list[str]] = {side: data.columns_of(side) for side in SIDES}
    of_one_text = [name for name in _OF_ONE_TEXT if getattr(data, name)]
    if not sources and max(map(len, named.values())) < 2:
        unasked = guess and not (of_one_text or any(named.values()))
        twins = record_twins(rows, test) if unasked else {}
        if not twins:
            if data.field_kind or data.missing:
                raise UserError(
                    "--field-kind and --missing are for records. Name several fields with --left "
                    "and --right, or give --left-table and --right-table."
                )
            return None
        named = {side: [pair[at] for pair in twins.values()] for at, side in enumerate(SIDES)}
    if of_one_text:
        raise UserError(
            f"{flag(of_one_text[0])} is for pairs of plain texts. Name a record's fields with "
            "--left and --right."
        )
    sources, keys = find_keys(sources, dict.fromkeys(sources, rows), data)
    named, given = fields_and_ids(rows, sources, keys, named)
    references = find_id_columns(rows, sources, keys, given) if sources else {}
    tables = {side: sources.get(side, rows) for side in SIDES}
    columns = {side: fields_of(side, tables[side], keys.get(side), named[side]) for side in SIDES}
    if not sources and (both := set(columns["left"]) & set(columns["right"])):
        raise UserError(
            f"--left and --right both name {min(both)}. If it is of the pair, make it --context."
        )
    return layout_of(tables, columns, data, named=named, references=references, keys=keys)


def fields_and_ids(
    rows: Table, sources: Sources, keys: Mapping[Side, str], named: Mapping[Side, list[str]]
) -> tuple[dict[Side, list[str]], dict[Side, str]]:
    """What `--left` and `--right` have `named`. Beside a table, a column of the rows is its ids."""
    fields, ids = dict(named), {}
    for side, source in sources.items():
        own = [n for n in named[side] if rows.find(n) and source.find(n) in (None, keys[side])]
        fields[side] = [name for name in named[side] if name not in own]
        if own:
            ids[side] = rows.require(own[-1], flag(side))
    return fields, ids


def layout_of(
    tables: Sources,
    columns: Mapping[Side, list[str]],
    data: DataSettings,
    *,
    named: Mapping[Side, Sequence[str]],
    references: Mapping[Side, str],
    keys: Mapping[Side, str],
) -> RecordLayout:
    """Where the user has `named` as many fields on each side, their order pairs them."""
    in_order = len(named["left"]) == len(named["right"]) > 0
    missing = tuple(sorted({cell.strip().casefold() for cell in data.missing} - {""}))
    tables = {side: table.read_as(data) for side, table in tables.items()}
    typed = data.typed is not False
    absent = {*missing, *([""] if typed else PLACEHOLDERS)}
    samples = {
        side: {
            name: [
                c for c in table[name][spread(len(table), _SAMPLE)] if c.casefold() not in absent
            ]
            for name in columns[side]
        }
        for side, table in tables.items()
    }
    groups = paired(samples["left"], samples["right"], in_order=in_order, by_values=typed)
    if typed and not (data.columns_of("left")[1:] or data.columns_of("right")[1:]):
        groups = _by_name(groups)
    asked = _kinds_asked(data.field_kind, groups)
    values = {n: [v for s, c in own.items() for v in samples[s][c]] for n, own in groups.items()}
    infer = field_kind if typed else infer_kind
    kinds = {name: asked.get(name) or infer(name, values[name]) for name in groups}

    def field(side: Side, name: str) -> RecordField:
        source, kind = groups[name][side], kinds[name]
        if notation := notation_of(tables[side], source, kind):
            notation = notation.of_field(kind, samples[side][source], values[name])
        return RecordField(source=source, name=name, kind=kind, notation=notation)

    order = _reading_order(groups, kinds, values)
    left, right = (
        RecordSide(
            fields=tuple(field(side, name) for name in order if side in groups[name]),
            reference=references.get(side),
            key=keys.get(side),
        )
        for side in SIDES
    )
    return RecordLayout(left=left, right=right, missing=missing)


def unused_columns(sources: Sources, layout: RecordLayout) -> dict[str, str]:
    """The tables' columns that are neither the key nor a field, each with the reason."""
    unused = {}
    for side, table in sources.items():
        own = layout.side(side)
        used = {own.key, *(field.source for field in own.fields)}
        for name in [name for name in table.columns if name not in used]:
            if not any(table[name]):
                unused[name] = "empty"
            elif name in names.ROW_NUMBER or name in names.ANY_ID:
                unused[name] = "an id"
            else:
                unused[name] = f"not among the fields; --{side} names them"
    return unused


def fields_of(side: Side, table: Table, key: str | None, named: Sequence[str]) -> list[str]:
    if not named and key is None:
        raise UserError(
            f"Name the {side} side too: a table with --{side}-table, or columns with --{side}."
        )
    fields = list(dict.fromkeys(table.require(name, flag(side)) for name in named)) or [
        name
        for name, column in table.columns.items()
        if name != key and any(column.cells) and not (name in names.ROW_NUMBER and column.is_serial)
    ]
    if not fields:
        raise UserError(f"{table.name} has only ids, in its column {key}. Add the records' fields.")
    if len(fields) > _MOST_FIELDS:
        raise UserError(
            f"{table.name} has {limits.counted(len(fields), 'field')}, and the limit is "
            f"{_MOST_FIELDS}. Name those to compare with --{side}."
        )
    return fields


def _kinds_asked(
    assignments: Sequence[str], groups: Mapping[str, Mapping[Side, str]]
) -> dict[str, FieldKind]:
    spelled = {
        names.key(one): name for name, own in groups.items() for one in (name, *own.values())
    }
    kinds = {}
    for assignment in assignments:
        field, equals, kind = (part.strip() for part in assignment.rpartition("="))
        if not equals:
            raise UserError(f"--field-kind takes FIELD=KIND, as in zip=code, not {assignment!r}.")
        if kind not in get_args(FieldKind):
            raise unknown("kind of field", kind, get_args(FieldKind))
        if names.key(field) not in spelled:
            raise unknown("field for --field-kind:", field, groups)
        kinds[spelled[names.key(field)]] = cast(FieldKind, kind)
    return kinds


def _by_name(groups: dict[str, dict[Side, str]]) -> dict[str, dict[Side, str]]:
    """In an order that the files' own does not change, with titles first and bodies last."""

    def place(name: str) -> tuple[bool, bool, bool, str]:
        sources = groups[name].values()
        is_bare = any(names.key(source) in ("name", "title") for source in sources)
        is_title = any(source in TITLE or source in names.TEXT for source in sources)
        return not is_bare, not is_title, name in names.BODY, names.key(name)

    return {name: groups[name] for name in sorted(groups, key=place)}


def _reading_order(
    groups: Mapping[str, Mapping[Side, str]],
    kinds: Mapping[str, FieldKind],
    values: Mapping[str, list[str]],
) -> list[str]:
    """The main field first, and then the short ones, since a model reads only a text's start."""
    main = max(groups, key=lambda n: (kinds[n] in ("text", "name"), len(groups[n]), n in TITLE))
    is_long = {name: sum(map(len, own)) > 60 * len(own) for name, own in values.items()}
    return sorted(groups, key=lambda name: (name != main, is_long[name]))
