"""Measures for fields of digits: codes, numbers and dates, and for the codes inside texts."""

import math
import re
from collections.abc import Sequence

import numpy as np

from ...competition.text.values import dates, quantity
from ..primitives.counting import ratio
from ..primitives.terms import squashed
from .field_values import Measured, Values

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_SHORTEST_CODE, _MOST_CODES, _LONGEST_CODE = 4, 20, 40


def code_measures(values: Values) -> Measured:
    from rapidfuzz import fuzz
    from rapidfuzz.distance import OSA, Postfix, Prefix

    codes = np.array([code.lstrip("0") or code for code in _whole(values)], object)
    return {
        "equal": codes[values.left] == codes[values.right],
        "edits": values.score(OSA.distance, spaces=False),
        "partial_ratio": values.score(fuzz.partial_ratio, spaces=False) / 100,
        "prefix": values.score(Prefix.normalized_similarity, spaces=False),
        "suffix": values.score(Postfix.normalized_similarity, spaces=False),
    }


def _whole(values: Values) -> list[str]:
    """One gap makes pandas write the code 112 as 112.0."""
    return [re.sub(r"(?<=\d)\.0$", "", code).replace(".", "") for code in values.squashed]


def number_measures(values: Values, decimal_commas: Sequence[bool]) -> Measured:
    """Units are converted. A number without one is taken to have the other side's."""
    sides = []
    for rows, commas in zip((values.left, values.right), decimal_commas, strict=True):
        read = [quantity(cell, decimal_commas=commas) for cell in values.distinct]
        sides.append([np.array([one[at] for one in read])[rows] for at in range(3)])
    (ours, our_kind, our_size), (theirs, their_kind, their_size) = sides
    stated = (our_kind.astype(str) != "") & (their_kind.astype(str) != "")
    ours = np.where(
        stated & (our_kind != their_kind), np.nan, np.where(stated, ours * our_size, ours)
    )
    theirs = np.where(stated, theirs * their_size, theirs)
    gap = np.abs(ours - theirs)
    relative = np.where(np.isnan(gap), np.nan, ratio(gap, np.maximum(abs(ours), abs(theirs))))
    return {
        "equal": np.where(np.isnan(gap), np.nan, relative < 1e-5),
        "log_gap": np.log1p(gap),
        "relative_gap": relative,
        "left_larger": np.where(np.isnan(gap), np.nan, (np.sign(ours - theirs) + 1) / 2),
    }


def date_measures(values: Values, days_first: Sequence[bool]) -> Measured:
    ours, theirs = (
        dates(values.distinct, days_first=first)[rows]
        for rows, first in zip((values.left, values.right), days_first, strict=True)
    )
    gap, same = np.abs(ours[:, 0] - theirs[:, 0]), ours[:, 1:] == theirs[:, 1:]
    found = {
        "equal": same.all(axis=1),
        "log_days": np.log1p(gap),
        "same_year": same[:, 0],
        "same_parts": same.sum(axis=1),
        "day_for_month": same[:, 0] & (ours[:, 2:] == theirs[:, :1:-1]).all(axis=1),
    }
    return {name: np.where(np.isnan(gap), np.nan, column) for name, column in found.items()}


def figures_in_texts(values: Values) -> Measured:
    """Numbers and model numbers tell near-identical texts apart, and words hardly do."""
    from rapidfuzz import fuzz

    numbers = [{float(n[:30]) for n in _NUMBER.findall(text)} for text in values.distinct]
    codes = [_codes(text) for text in values.distinct]

    def found_in(ours: int, theirs: int) -> tuple[float, ...]:
        if not codes[ours]:
            return (math.nan,) * 3
        other = values.squashed[theirs]
        lengths = [len(code) for code in codes[ours] if code in other]
        nearest = fuzz.partial_ratio(codes[ours][0], other) / 100
        return max(lengths, default=0), len(lengths) / len(codes[ours]), nearest

    def measure(left: int, right: int) -> tuple[float, ...]:
        ours, theirs = numbers[left], numbers[right]
        shared = len(ours & theirs) / len(ours | theirs) if ours and theirs else math.nan
        alike = (fuzz.ratio(one, other) / 100 for one in codes[left] for other in codes[right])
        return (
            *(shared, len(ours - theirs), len(theirs - ours), max(alike, default=math.nan)),
            *(*found_in(left, right), *found_in(right, left)),
        )

    sided = [
        f"{s}_{m}" for s in ("left", "right") for m in ("code_found", "codes_share", "code_ratio")
    ]
    names = "numbers_share", "left_numbers_unshared", "right_numbers_unshared", "closest_codes"
    return values.each_pair(measure, *names, *sided)


def _codes(text: str) -> list[str]:
    """The words with a digit, without their punctuation: the likeliest model number first."""
    found = {squashed(word).replace(".", "") for word in text.split() if _NUMBER.search(word)}
    codes = [code for code in found if _SHORTEST_CODE <= len(code) <= _LONGEST_CODE]
    return sorted(codes, key=lambda code: (code.isdecimal(), -len(code), code))[:_MOST_CODES]
