"""Fields of records that come from the labelling, such as a cluster's id.

A barcode tells matches apart just as well. The difference is that the records to predict have it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.records import Lookup, RecordField, RecordLayout
from ..dataset.schema import SIDES, Side
from ..io import names
from ..io.cells import spread
from ..runtime.arrays import Bools, Floats, Strings
from ..settings.data import DataSettings
from ..text.gaps import PLACEHOLDERS

_SAMPLE = 5000
_FEWEST_ROWS = 10
_FEWEST_RECORDS = 3
_TELLING, _PERFECT = 0.25, 0.95
"""Shares of the labels' variance."""
_MUCH_RARER = 0.25
_COMMON_VALUE = 0.05
_NUMBERED = re.compile(r"(\D*)(\d{1,9})(?:\.0)?")
_HASH = re.compile(r"(?=.*[a-f])[0-9a-f-]{16,}", re.IGNORECASE)
_NUMBERS_PER_RECORD = 20

_LABELLED_ONLY = "gives the label away, and the records to predict lack it"
_UNPROVEN = "alone gives the label, and no row to predict shows that it is known before the label"

Cells = Mapping[str, Strings]
"""Records of one side: their joined text under the side's name, and their fields' columns."""


@dataclass(frozen=True)
class _Evidence:
    pairs: Mapping[Side, Cells]
    """Labelled ones."""
    labels: Floats
    """(pairs, task.width)."""
    new: Mapping[Side, Cells]
    """The distinct records that are to be predicted and have no label."""
    dataset: Dataset


def giveaway_fields(dataset: Dataset, data: DataSettings) -> dict[tuple[Side, str], str]:
    """By side and the user's column, why each is to be left out. What the user named stays."""
    layout = dataset.reading.records
    if (
        layout is None
        or dataset.train.empty
        or max(len(layout.side(side).fields) for side in SIDES) < 2
    ):
        return {}
    fields = {s: dict(zip(layout.columns_of(s), layout.side(s).fields, strict=True)) for s in SIDES}
    evidence = _evidence(dataset, layout)
    reasons = {fields[side][column].name: why for side, column, why in _suspects(evidence, layout)}
    for side in SIDES:
        for field in fields[side].values():
            if _is_named(field, side, layout, data):
                reasons.pop(field.name, None)
    for own in fields.values():
        if all(field.name in reasons for field in own.values()):
            del reasons[next(iter(own.values())).name]
    return {
        (side, field.source): reasons[field.name]
        for side in SIDES
        for field in fields[side].values()
        if field.name in reasons
    }


def _is_named(field: RecordField, side: Side, layout: RecordLayout, data: DataSettings) -> bool:
    """Columns that are given for a side, beside that of its ids, are all of its fields."""
    kinds = {names.key(assignment.rpartition("=")[0]) for assignment in data.field_kind}
    given = data.columns_of(side)
    return bool(
        {names.key(field.source), names.key(field.name)} & kinds
        or names.key(field.source) in map(names.key, given)
        or len(given) > (layout.side(side).reference is not None)
    )


def _suspects(evidence: _Evidence, layout: RecordLayout) -> Iterator[tuple[Side, str, str]]:
    columns = {side: layout.columns_of(side) for side in SIDES}
    values = {column: evidence.pairs[s][column] for s in SIDES for column in columns[s]}
    lacking = {c for side in SIDES for c in columns[side] if _is_lacking(evidence, side, c)}
    for side in SIDES:
        for column in lacking.intersection(columns[side]):
            if _explained(_common_values(values[column]), evidence.labels) > _TELLING:
                yield side, column, _LABELLED_ONLY
    codes = pd.factorize(np.concatenate([[""], *values.values()]))[0][1:].reshape(len(values), -1)
    numbers = dict(zip(values, codes, strict=True))
    for left, right in product(*columns.values()):
        filled, equal = (numbers[left] > 0) & (numbers[right] > 0), numbers[left] == numbers[right]
        told = _explained(equal[filled], evidence.labels[filled])
        if told <= _TELLING:
            continue
        agreeing = _agreeing_among_new(evidence, left, right)
        # A corpus may lack a field for its other documents, and have it for all that are asked for.
        found_anyway = evidence.dataset.retrieval and agreeing > _MUCH_RARER
        for side, column in zip(SIDES, (left, right), strict=True):
            if column in lacking and not found_anyway:
                yield side, column, _LABELLED_ONLY
        if told < _PERFECT or agreeing or {left, right} <= lacking:
            continue
        if _are_made_up(evidence.dataset, values[left][filled]):
            yield from (("left", left, _UNPROVEN), ("right", right, _UNPROVEN))
        elif right == columns["right"][0] and left != columns["left"][0]:
            yield "left", left, _UNPROVEN  # the partner's name, copied in


def _explained(kinds: np.ndarray, labels: Floats) -> float:
    """The share of the labels' variance that a row's kind explains, for the best-told column."""
    if len(labels) < _FEWEST_ROWS:
        return 0.0
    kind = pd.factorize(kinds)[0]
    sizes, shares = np.bincount(kind), [0.0]
    for column in labels.T[labels.var(axis=0) > 0]:
        left_over = column - (np.bincount(kind, column) / sizes)[kind]
        freedom = (len(kind) - 1) / max(len(kind) - len(sizes), 1)
        shares.append(1 - freedom * left_over.var() / column.var())
    return max(shares)


def _common_values(values: Strings) -> np.ndarray:
    """The values, with all rare ones made one."""
    codes = pd.factorize(values)[0]
    counts = np.bincount(codes)[codes]
    return np.where(counts >= max(_FEWEST_RECORDS, _COMMON_VALUE * len(codes)), codes, -1)


def _is_lacking(evidence: _Evidence, side: Side, column: str) -> bool:
    """Whether the new records are far more often empty, or all hold one filler such as 0."""
    new, known = evidence.new[side][column], evidence.pairs[side][column]
    if len(new) < _FEWEST_RECORDS:
        return False
    blank = _blank_values(new)
    expected = np.mean(~_among(known, blank)) * len(new)
    return bool(
        expected >= _FEWEST_RECORDS and (~_among(new, blank)).sum() < _MUCH_RARER * expected
    )


def _blank_values(values: Strings) -> set[str]:
    counts = pd.Series(values, dtype=object).value_counts()
    filler = counts.index[counts >= max(len(values) / 2, _FEWEST_RECORDS)]
    return {"", *filler, *(value for value in counts.index if value.casefold() in PLACEHOLDERS)}


def _among(values: Strings, wanted: set[str]) -> Bools:
    return pd.Series(values, dtype=object).isin(wanted).to_numpy()


def _agreeing_among_new(evidence: _Evidence, left: str, right: str) -> float:
    """The share of the pairs to predict that agree, or of the new records that agree with any."""
    dataset, new = evidence.dataset, evidence.new["left"]
    blank = _blank_values(new[left])
    if dataset.test is not None and not dataset.retrieval:
        test = dataset.test
        asked = test[
            test["left"].isin(new["left"]) | test["right"].isin(evidence.new["right"]["right"])
        ]
        if len(asked):
            return float(((asked[left] == asked[right]) & ~asked[left].isin(blank)).mean())
    if "right" not in dataset.tables or not len(new[left]):
        return 0.0
    table = dataset.tables["right"]
    offered = pd.Series(table.cells[right], dtype=object).value_counts()
    counts = offered.reindex(new[left], fill_value=0).to_numpy()
    is_itself = _among(new["left"], set(table.texts)) & _is_one_table(dataset)
    return float(np.mean((counts > is_itself) & ~_among(new[left], blank)))


def _is_one_table(dataset: Dataset) -> bool:
    return len(dataset.tables) == 2 and len({one.digest for one in dataset.tables.values()}) == 1


def _are_made_up(dataset: Dataset, values: Strings) -> bool:
    """Whether the values are hashes or number things, as 17 and Q2296 do and no barcode does."""
    if all(map(_HASH.fullmatch, values)):
        return True
    numbered = [found for value in values if (found := _NUMBERED.fullmatch(value))]
    if len(numbered) < len(values) or len({found[1] for found in numbered}) > 1:
        return False
    records = max(len(dataset.train), sum(len(table.ids) for table in dataset.tables.values()))
    numbers = [int(found[2]) for found in numbered]
    are_dense = max(numbers) - min(numbers) <= _NUMBERS_PER_RECORD * records
    return are_dense or numbered[0][1].rstrip("-_ ").isalpha()


def _evidence(dataset: Dataset, layout: RecordLayout) -> _Evidence:
    def cells(rows: pd.DataFrame, side: Side) -> Cells:
        return {name: rows[name].to_numpy(object) for name in (side, *layout.columns_of(side))}

    labelled: dict[Side, list[Cells]] = {side: [] for side in SIDES}
    asked: dict[Side, list[Cells]] = {side: [] for side in SIDES}
    if retrieval := dataset.retrieval:
        for queries in retrieval.queries.values():
            (labelled if queries.matches else asked)["left"].append(queries.table.cells)
            if queries.matches:
                labelled["right"].append(retrieval.corpus.take(queries.matches.documents).cells)
        pairs, labels = _matches_and_strangers(dataset)
    else:
        for (split, rows), side in product(dataset.splits.items(), SIDES):
            (asked if split == "test" else labelled)[side].append(cells(rows, side))
        sample = dataset.train[spread(len(dataset.train), _SAMPLE)]
        pairs = {side: cells(sample, side) for side in SIDES}
        labels = dataset.task.ideal(dataset.task.encode(sample["label"].tolist()))
    new = {}
    for side in SIDES:
        sides = SIDES if _is_one_table(dataset) else (side,)
        known = {text for one in sides for part in labelled[one] for text in part[one]}
        table: Lookup | None = dataset.tables.get(side)
        sources = [*asked[side], *([table.cells] if table else []), labelled[side][0]]
        unseen = [_without(source, side, known) for source in sources]
        new[side] = next((one for one in unseen if len(one[side]) >= _FEWEST_RECORDS), unseen[-1])
    return _Evidence(pairs, labels, new, dataset)


def _without(records: Cells, side: Side, known: set[str]) -> Cells:
    texts = pd.Series(records[side], dtype=object)
    rows = np.flatnonzero(~texts.isin(known) & ~texts.duplicated())
    return {name: cells[rows[spread(len(rows), _SAMPLE)]] for name, cells in records.items()}


def _matches_and_strangers(dataset: Dataset) -> tuple[dict[Side, Cells], Floats]:
    """Known matches, and as many pairs of their queries with a document drawn by chance."""
    assert dataset.retrieval is not None
    queries, corpus = dataset.retrieval.queries["train"], dataset.retrieval.corpus
    assert queries.matches is not None
    matches = queries.matches.take(spread(len(queries.matches.queries), _SAMPLE // 2))
    drawn = np.random.default_rng(0).integers(len(corpus.ids), size=len(matches.queries))
    wrong = queries.matches.places_among(matches.queries, drawn) < 0
    wrong &= queries.itself[matches.queries] != drawn
    pairs: dict[Side, Cells] = {
        "left": queries.table.take(np.append(matches.queries, matches.queries[wrong])).cells,
        "right": corpus.take(np.append(matches.documents, drawn[wrong])).cells,
    }
    return pairs, np.append(np.ones(len(drawn)), np.zeros(wrong.sum()))[:, None]
