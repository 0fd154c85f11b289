"""Working out whether the files hold records, and which field is compared with which."""

from collections.abc import Mapping, Sequence
from typing import cast, get_args

from ...dataset.records import RecordField, RecordLayout, RecordSide
from ...dataset.schema import SIDES, FieldKind, Side
from ...runtime.errors import UserError, unknown
from ...settings.data import DataSettings, flag
from ..formats import limits, names
from ..formats.cells import PLACEHOLDERS, spread
from ..formats.table import Table
from .id_columns import find_id_columns, find_key
from .kinds import infer_kind
from .twins import record_twins, twins_among

_SAMPLE = 1000
_MOST_FIELDS = 100
_OF_ONE_TEXT = ("body", "right_body", "left_chars", "right_chars", "texts")
_SAME_THING = (
    names.Names(r"(\w+_)?(title|name)"),
    names.Names(r"(\w+_)?(description|desc|details?)"),
    names.Names(r"brand|manufacturer|maker"),
    names.Names(r"(\w+_)?(price|cost)"),
)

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
    keys, given = {side: find_key(sources[side], rows) for side in sources}, {}
    for side, source in sources.items():  # a column of the rows can only be the ids
        for name in [
            n for n in named[side] if rows.find(n) and source.find(n) in (None, keys[side])
        ]:
            given[side] = rows.require(name, flag(side))
            named[side].remove(name)
    references = find_id_columns(rows, sources, keys, given) if sources else {}
    tables = {side: sources.get(side, rows) for side in SIDES}
    columns = {side: _fields_of(side, tables[side], keys.get(side), named[side]) for side in SIDES}
    if not sources and (both := set(columns["left"]) & set(columns["right"])):
        raise UserError(
            f"--left and --right both name {min(both)}. If it is of the pair, make it --context."
        )
    in_order = all(named.values()) and len(named["left"]) == len(named["right"])
    return layout_of(tables, columns, data, in_order=in_order, references=references, keys=keys)


def layout_of(
    tables: Sources,
    columns: Mapping[Side, list[str]],
    data: DataSettings,
    *,
    in_order: bool,
    references: Mapping[Side, str],
    keys: Mapping[Side, str],
) -> RecordLayout:
    """With `in_order`, the fields that no name pairs are paired by their order."""
    missing = tuple(sorted({cell.strip().casefold() for cell in data.missing} - {""}))
    absent = {*missing, *PLACEHOLDERS}
    samples = {
        side: {
            name: [
                c for c in table[name][spread(len(table), _SAMPLE)] if c.casefold() not in absent
            ]
            for name in columns[side]
        }
        for side, table in tables.items()
    }
    groups = _paired(samples["left"], samples["right"], in_order=in_order)
    asked = _kinds_asked(data.field_kind, groups)
    values = {n: [v for s, c in own.items() for v in samples[s][c]] for n, own in groups.items()}
    kinds = {name: asked.get(name) or infer_kind(name, values[name]) for name in groups}
    order = _reading_order(groups, kinds, values)
    left, right = (
        RecordSide(
            fields=tuple(
                RecordField(source=groups[name][side], name=name, kind=kinds[name])
                for name in order
                if side in groups[name]
            ),
            reference=references.get(side),
            key=keys.get(side),
        )
        for side in SIDES
    )
    return RecordLayout(left=left, right=right, missing=missing)


def has_partner(name: str, others: Sequence[str]) -> bool:
    """Whether one of the other side's columns is called the same, or as `cost` is to `price`."""
    things = [thing for thing in _SAME_THING if name in thing]
    return any(names.key(o) == names.key(name) or any(o in t for t in things) for o in others)


def _fields_of(side: Side, table: Table, key: str | None, named: Sequence[str]) -> list[str]:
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


def _paired(
    left: Mapping[str, list[str]], right: Mapping[str, list[str]], *, in_order: bool
) -> dict[str, dict[Side, str]]:
    """For each field's name, its column on one side or both. The arguments hold samples."""
    twins = {pair: stem for stem, pair in twins_among([*left, *right]).items()}
    pairs = {a: (b, a) for a in left for b in right if names.key(a) == names.key(b)}
    pairs = {a: (b, stem) for (a, b), stem in twins.items() if a in left and b in right} | pairs

    def unpaired() -> tuple[list[str], list[str]]:
        taken = {other for other, _ in pairs.values()}
        return [a for a in left if a not in pairs], [b for b in right if b not in taken]

    for thing in () if in_order else _SAME_THING:
        ours, theirs = ([name for name in side if name in thing] for side in unpaired())
        if ours and theirs:
            pairs[ours[0]] = theirs[0], f"{ours[0]}~{theirs[0]}"
    ours, theirs = unpaired()
    if len(ours) == len(theirs):
        for a, b in zip(ours, theirs, strict=True):
            if in_order or infer_kind(a, left[a]) == infer_kind(b, right[b]):
                pairs[a] = b, f"{a}~{b}"
    groups: dict[str, dict[Side, str]] = {}
    for a in left:
        name = pairs[a][1] if a in pairs else a
        own: dict[Side, str] = {"left": a, "right": pairs[a][0]} if a in pairs else {"left": a}
        groups[a if name in groups else name] = own
    return groups | {f"right {b}" if b in groups else b: {"right": b} for b in unpaired()[1]}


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


def _reading_order(
    groups: Mapping[str, Mapping[Side, str]],
    kinds: Mapping[str, FieldKind],
    values: Mapping[str, list[str]],
) -> list[str]:
    """The main field first, and then the short ones, since a model reads only a text's start."""
    main = max(
        groups, key=lambda n: (kinds[n] in ("text", "name"), len(groups[n]), n in _SAME_THING[0])
    )
    is_long = {name: sum(map(len, own)) > 60 * len(own) for name, own in values.items()}
    return sorted(groups, key=lambda name: (name != main, is_long[name]))
