"""Known matches as a retriever reads them: the lower layers' states of a query and a document."""

from collections.abc import Callable

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.progress import progress
from ...features.pretrained.state_cache import PairStates
from .batching import Rows
from .spans import Ragged, Spans
from .state_rows import StateBatch

_QUERIES_PER_TOPIC, _MOST_TOPICS = 32, 512
_TEXTS_AT_ONCE = 256


class MatchRows(Rows):
    """`fields` holds the numbers of each row's two texts, whose states `read` gives.

    No text counts as longer than `tokens`.
    """

    def __init__(
        self,
        fields: Ints,
        read: Callable[[Ints], list[PairStates]],
        tokens: int,
        random: np.random.Generator,
    ) -> None:
        self.fields, self._read = fields, read
        texts = np.unique(fields)
        lengths, vectors = list[int](), list[Floats]()
        with progress("Reading the lower layers", len(texts)) as show:
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                states = read(texts[start : start + _TEXTS_AT_ONCE])
                lengths += [len(own.codes) for own in states]
                vectors.append(np.array([own.pooled for own in states]))
                show(len(lengths))
        places = np.searchsorted(texts, fields)
        self.lengths = np.array(lengths).clip(1, tokens)[places]
        self.shared = _topics(np.concatenate(vectors)[places[0]], random)[None]

    def batch(self, rows: Ints) -> StateBatch:
        used, numbers = np.unique(self.fields[:, rows].ravel(), return_inverse=True)
        (left, right), none = numbers.reshape(2, len(rows)), used[:0]
        texts = Ragged(none, Spans(none))
        return StateBatch(self, none, texts, (left,), right, None, self._read(used))


def _topics(queries: Floats, random: np.random.Generator) -> Ints:
    """For each query, the nearest among some that are drawn."""
    count = min(len(queries) // _QUERIES_PER_TOPIC + 1, _MOST_TOPICS)
    return np.asarray((queries @ random.choice(queries, count, replace=False).T).argmax(axis=1))
