"""How far two records agree, field by field, in a few numbers that are cheap to compute."""

import numpy as np

from ...competition.dataset.records import Lookup
from ...competition.io.cells import spread
from ...competition.runtime.arrays import Floats, Ints, Strings
from ...features.primitives.counting import with_values
from ...features.primitives.terms import COUNTERS, dots, fit_weights, unit_vectors, weighted
from .sources import LONGEST_FOR_CHARACTERS

WHOLE_COSINE = 0
"""The column that holds the cosine of the whole records' runs of characters."""

_TEXTS_FOR_WEIGHTS = 20_000


def agreement(left: Lookup, right: Lookup, ours: Ints, theirs: Ints) -> Floats:
    """A row for each pair of places in the two tables. No value depends on the other pairs."""
    fields = {name.partition(":")[2]: cells for name, cells in right.cells.items()}
    twins = [(cells, fields.get(name.partition(":")[2])) for name, cells in left.cells.items()]
    twins = twins[: 1 if len(twins) == len(fields) == 2 else None]  # the one field is the whole
    columns = [
        column
        for first, second in twins
        if second is not None
        for column in _measures(first, second, ours, theirs)
    ]
    return np.column_stack(columns).astype(np.float32)


def _measures(first: Strings, second: Strings, ours: Ints, theirs: Ints) -> list[Floats]:
    used, places = zip(
        *(np.unique(own, return_inverse=True) for own in (ours, theirs)), strict=True
    )
    texts = [
        [text[:LONGEST_FOR_CHARACTERS] for text in own]
        for own in (
            first[used[0]],
            second[used[1]],
            second[spread(len(second), _TEXTS_FOR_WEIGHTS)],
        )
    ]
    columns = []
    for term in ("gram", "word"):
        *counts, sample = map(COUNTERS[term], texts)
        weights = fit_weights(sample, term)
        vectors = [unit_vectors(own, weights, term) for own in counts]
        columns.append(dots(vectors[0], places[0], vectors[1], places[1]))
    rarities, present = weighted(counts[0], weights, "word"), counts[1]
    shared = dots(rarities, places[0], with_values(present, np.ones(present.nnz)), places[1])
    return [*columns, np.log1p(shared) / 3, (first[ours] != "") & (second[theirs] != "")]
