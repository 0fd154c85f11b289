"""Which field of the left records is compared with which of the right ones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from ...dataset.schema import Side
from ...io import names
from .kinds import field_kind, infer_kind
from .twins import twins_among

TITLE = names.Names(r"(\w+_)?(title|name)")
_SAME_THING = (
    TITLE,
    names.Names(r"(\w+_)?(description|desc|details?)"),
    names.Names(r"brand|manufacturer|maker"),
    names.Names(r"(\w+_)?(price|cost)"),
)
_FOR_THE_NAME = 0.3
"""What two columns' names count, beside a likeness of their values from 0 to 1."""
_PLAINLY_ALIKE = 0.6
_CHARACTERS_READ = 60

Samples = Mapping[str, list[str]]
"""Some values of each column."""


def has_partner(name: str, others: Sequence[str]) -> bool:
    """Whether one of the other side's columns is called the same, or as `cost` is to `price`."""
    return any(names.key(o) == names.key(name) or _name_one_thing(name, o) for o in others)


def paired(
    left: Samples, right: Samples, *, in_order: bool, by_values: bool
) -> dict[str, dict[Side, str]]:
    """For each field's name, its column on one side or both.

    With `in_order`, the user has listed the fields, and those that no name pairs go by that order.
    """
    twins = {pair: stem for stem, pair in twins_among([*left, *right]).items()}
    pairs = {a: (b, a) for a in left for b in right if names.key(a) == names.key(b)}
    pairs = {a: (b, stem) for (a, b), stem in twins.items() if a in left and b in right} | pairs
    taken = {other for other, _ in pairs.values()}
    ours = {a: cells for a, cells in left.items() if a not in pairs}
    theirs = {b: cells for b, cells in right.items() if b not in taken}
    if in_order:
        guessed = dict(zip(ours, theirs, strict=False))
    else:
        guessed = (_by_values if by_values else _by_order)(ours, theirs)
    pairs |= {a: (b, f"{a}~{b}") for a, b in guessed.items()}
    groups: dict[str, dict[Side, str]] = {}
    for a in left:
        name = pairs[a][1] if a in pairs else a
        own: dict[Side, str] = {"left": a, "right": pairs[a][0]} if a in pairs else {"left": a}
        groups[a if name in groups else name] = own
    alone = [b for b in theirs if b not in guessed.values()]
    return groups | {f"right {b}" if b in groups else b: {"right": b} for b in alone}


def _name_one_thing(one: str, other: str) -> bool:
    return any(one in thing and other in thing for thing in _SAME_THING)


def _by_values(left: Samples, right: Samples) -> dict[str, str]:
    """The pairing whose columns hold the most alike values, whatever the columns' order."""
    if not (left and right):
        return {}
    from scipy.optimize import linear_sum_assignment

    ours, theirs = sorted(left), sorted(right)
    profiles = [{name: _profile(cells) for name, cells in side.items()} for side in (left, right)]
    kinds = [
        {name: field_kind(name, cells).replace("name", "text") for name, cells in side.items()}
        for side in (left, right)
    ]
    merits = np.zeros((len(ours), len(theirs)))
    for (row, a), (column, b) in product(enumerate(ours), enumerate(theirs)):
        likeness = sum(share * profiles[1][b].get(n, 0) for n, share in profiles[0][a].items())
        if _name_one_thing(a, b):
            merits[row, column] = likeness + _FOR_THE_NAME
        elif kinds[0][a] == kinds[1][b] and len(ours) == len(theirs):
            merits[row, column] = likeness + 1e-9
        elif kinds[0][a] == kinds[1][b] and likeness > _PLAINLY_ALIKE:
            merits[row, column] = likeness
    best = zip(*linear_sum_assignment(merits, maximize=True), strict=True)
    return {ours[row]: theirs[column] for row, column in best if merits[row, column]}


def _profile(cells: list[str]) -> dict[str | int, float]:
    """A unit vector of a column's words, its trigrams and the lengths of its values."""
    texts = [cell[:_CHARACTERS_READ].casefold() for cell in cells]
    parts: list[tuple[float, Counter[str] | Counter[int]]] = [
        (0.6, Counter(f"word {word}" for text in texts for word in text.split())),
        (0.3, Counter(text[at : at + 3] for text in texts for at in range(len(text) - 2))),
        (0.1, Counter(int(4 * np.log2(len(cell))) for cell in cells if cell)),
    ]
    profile: dict[str | int, float] = {}
    for weight, counts in parts:
        total = counts.total()
        profile |= {term: (weight * count / total) ** 0.5 for term, count in counts.items()}
    return profile


def _by_order(left: Samples, right: Samples) -> dict[str, str]:
    """Where values are not read, the first of a thing goes with the first, and so do the rest."""
    ours, theirs, pairs = list(left), list(right), {}
    for thing in _SAME_THING:
        a, b = (next((name for name in side if name in thing), None) for side in (ours, theirs))
        if a is not None and b is not None:
            pairs[ours.pop(ours.index(a))] = theirs.pop(theirs.index(b))
    rest = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ()
    return pairs | {a: b for a, b in rest if infer_kind(a, left[a]) == infer_kind(b, right[b])}
