"""Fields: how alike two records are, field by field."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...competition.dataset.schema import SIDES, Side, record_field
from ...competition.runtime.arrays import Ints, Strings
from ...competition.runtime.digest import digest
from ...competition.text.notation import Notation, clues_of
from ..batch import Batch, Columns
from ..family import Family, Layout, NoOptions, State, Training
from ..primitives.counting import RARE
from ..primitives.terms import COUNTERS, fit_weights, words
from ..records.contacts import email_measures, phone_measures
from ..records.field_values import MISSING, Measured, Values
from ..records.figures import code_measures, date_measures, figures_in_texts, number_measures
from ..records.wording import category_measures, covered, name_measures, text_measures

WHOLE = "(record)"
"""Stands for a field's name in the columns about all fields together."""

_COMMON_CATEGORIES = 8


class Fields(Family[NoOptions]):
    """Each field of a record against its twin, by its kind, and against the whole other record.

    A column is -1 where either side lacks the value or it cannot be read, so two gaps never agree.
    See [records](records.md).
    """

    reads = ("metadata",)

    @classmethod
    def lacks(cls, layout: Layout) -> str | None:
        return None if layout.records else "records: several fields a side"

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {
            "FIELD:missing": "On how many sides the value is missing",
            "FIELD:SIDE_anywhere": (
                "The share of one side's words, by IDF, that the other record has in any field"
            ),
            "FIELD:word_cosine, gram_cosine": (
                "Texts and names: TF-IDF cosines of words, and of 3 and 4 characters without "
                "spaces and punctuation"
            ),
            "FIELD:ratio, partial_ratio, token_set_ratio": "RapidFuzz's ratios, from 0 to 1",
            "FIELD:SIDE_covered, SIDE_unshared, SIDE_rarest_unshared": (
                "The share of one side's words that the other has, by IDF; how many it lacks; "
                "the highest IDF among those"
            ),
            "FIELD:numbers_share, SIDE_numbers_unshared": "Texts: the same for the numbers in them",
            "FIELD:SIDE_code_found, SIDE_codes_share, SIDE_code_ratio, closest_codes": (
                "Texts: the length of the longest model number that is found in the other side, "
                "the share that is found, and how nearly"
            ),
            "FIELD:jaro_winkler, best_words_min, best_words_max, last_word, acronym": (
                "Names: Jaro-Winkler of the whole, and of each word with its best partner, where "
                "an initial counts 0.9"
            ),
            "FIELD:equal": "All but texts and names: whether the two values mean the same",
            "FIELD:edits, prefix, suffix": (
                "Codes, phones and e-mail addresses: the edit distance, the shared start and end"
            ),
            "FIELD:same_user, same_domain": "E-mail addresses: before the @, and after it",
            "FIELD:log_gap, relative_gap, left_larger": "Numbers: their difference, in one unit",
            "FIELD:log_days, same_year, same_parts, day_for_month": "Dates: how they differ",
            "FIELD:SIDE=CATEGORY": "Categories: whether a side holds that frequent one",
            f"{WHOLE}:MEASURE": "The measures of texts, for all fields joined",
        }

    def fit(self, training: Training) -> State:
        pairs, texts = training.pairs, list(training.pairs.texts.raw)
        state: dict[str, Any] = {"habits": {}}
        for name, count in COUNTERS.items():
            state |= fit_weights(count(texts), name)
        for name, (kind, sides) in _by_field(pairs.record).items():
            learn = _HABITS.get(kind)
            state["habits"][name] = learn and [learn(sides.get(side, ())) for side in SIDES]
            if kind == "category":
                usual = _usual_categories(sides, {"left": pairs.left, "right": pairs.right})
                state["habits"][name] = [
                    [c for c in o if c in usual] for o in state["habits"][name]
                ]
        return state

    def without_data(self, state: State) -> State:
        habits = {
            name: own and [[*map(digest, one)] if isinstance(one, list) else one for one in own]
            for name, own in state["habits"].items()
        }
        return {**state, "habits": habits, "digests": True}

    def transform(self, batch: Batch, state: State) -> Columns:
        pairs, raw = batch.pairs, np.array(list(batch.texts.raw), object)
        whole, swapped = (
            {"left": raw[batch.left], "right": raw[batch.right]},
            batch.left != pairs.left,
        )
        found: dict[str, Any] = {}
        for name, (kind, sides) in _by_field(pairs.record).items():
            measured: dict[str, Any] = {}
            if len(sides) == 2:
                ours, theirs = sides["left"], sides["right"]
                sides = {
                    "left": np.where(swapped, theirs, ours),
                    "right": np.where(swapped, ours, theirs),
                }
                values = Values(sides["left"], sides["right"])
                measured |= _where_both(values, _measures(kind, values, state, name))
                absent = ~values.present
                measured["missing"] = absent[values.left].astype(int) + absent[values.right]
            for side, other in zip(SIDES, reversed(SIDES), strict=True):
                if side in sides:
                    measured[f"{side}_anywhere"] = _anywhere(
                        Values(sides[side], whole[other]), state
                    )
            found |= {f"{name}:{measure}": column for measure, column in measured.items()}
        values = Values(whole["left"], whole["right"])
        measured = _where_both(values, _measures("text", values, state, WHOLE))
        found |= {f"{WHOLE}:{measure}": column for measure, column in measured.items()}
        return {name: np.where(column < np.inf, column, MISSING) for name, column in found.items()}


def field_of(column: str) -> str:
    """The field that a column of the table is about; empty for those of other families."""
    return column.removeprefix("fields.").rpartition(":")[0] if column.startswith("fields.") else ""


def _usual_categories(cells: Mapping[Side, Strings], records: Mapping[Side, Ints]) -> set[str]:
    """Those of more than a few records, however many rows each record stands in."""
    held = {pair for side, own in cells.items() for pair in zip(records[side], own, strict=True)}
    counts = Counter(" ".join(words(cell)) for _, cell in held)
    return {category for category, count in counts.items() if count > RARE}


def _common_categories(cells: Any) -> list[str]:
    counts = Counter(" ".join(words(cell)) for cell in cells)
    return sorted(filter(None, counts), key=lambda one: (-counts[one], one))[:_COMMON_CATEGORIES]


_HABITS: dict[str, Any] = {
    "number": lambda cells: Notation().given(clues_of([*{*cells}], "number")).decimal == ",",
    "date": lambda cells: bool(Notation().given(clues_of([*{*cells}], "date")).days_first),
    "category": _common_categories,
}
"""By kind, what is learnt about each side's column. Only `--no-typed` leaves notations open."""


def _by_field(record: Mapping[str, Strings]) -> dict[str, tuple[str, dict[Side, Strings]]]:
    fields: dict[str, tuple[str, dict[Side, Strings]]] = {}
    for column, cells in record.items():
        side, kind, name = record_field(column)
        fields.setdefault(name, (kind, {}))[1][side] = cells
    return fields


def _measures(kind: str, values: Values, state: State, name: str) -> Measured:
    if kind == "text":
        return {**text_measures(values, state), **figures_in_texts(values)}
    if kind == "name":
        return {**text_measures(values, state), **name_measures(values)}
    if by_value := {"code": code_measures, "phone": phone_measures, "email": email_measures}.get(
        kind
    ):
        return by_value(values)
    if kind == "category":
        return category_measures(values, state["habits"][name], digests="digests" in state)
    return {"number": number_measures, "date": date_measures}[kind](values, state["habits"][name])


def _where_both(values: Values, measured: Measured) -> dict[str, Any]:
    both = values.present[values.left] & values.present[values.right]
    if both.all():
        return dict(measured)
    return {name: np.where(both, column, np.nan) for name, column in measured.items()}


def _anywhere(values: Values, state: State) -> Any:
    """Dirty data has values in the wrong column. `values` holds a field, and the other record."""
    return _where_both(values, {"": covered(values, state)})[""]
