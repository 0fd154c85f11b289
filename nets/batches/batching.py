"""From rows to batches: no padding, each text once, similar lengths together, a token budget."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from ...competition.dataset.pairs import Level, Tokens
from ...competition.member import Inputs
from ...competition.runtime.arrays import Floats, Ints
from .spans import Ragged, Spans

_LONGEST_SPELLING = 20
_BATCHES_PER_BUCKET_POOL = 16


@dataclass(frozen=True)
class Minibatch:
    """Some rows, with each of their tokens and texts once. All of it stays on the host."""

    source: "Rows"
    tokens: Ints
    """The distinct tokens, as indices into `source.vocabulary`."""
    texts: Ragged
    """The distinct texts, as indices into `tokens`."""
    left_fields: tuple[Ints, ...]
    """Indices into `texts`, as is `right`. Only one, unless the net reads them apart."""
    right: Ints
    features: Floats | None
    swapped: "Minibatch | None" = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.left)

    @property
    def left(self) -> Ints:
        return self.left_fields[0]

    def spellings(self) -> Ragged:
        return spell_out([self.source.vocabulary[token] for token in self.tokens.tolist()])

    def spell(self, text: int) -> list[str]:
        return [self.source.vocabulary[token] for token in self.tokens[self.texts[text]]]


class Rows:
    """Rows as a net reads them: texts cut to `max_tokens`, and an empty text as one unknown token.

    A side's fields follow each other in one text. Without `join_fields`, those of the left side
    stay apart. `level` may be the texts in tokens of the net's own.
    """

    swapped: "Rows | None" = None
    """The same rows with their sides exchanged, where that is more than exchanging the texts."""

    def __init__(
        self, inputs: Inputs, level: Level | Tokens, max_tokens: int, *, join_fields: bool
    ) -> None:
        pairs = inputs.pairs
        tokens = level if isinstance(level, Tokens) else pairs.texts.at(level)
        self.vocabulary = [*tokens.vocabulary, ""]
        self.features = None if inputs.features is None else inputs.features.values
        first, *others = pairs.left_fields
        fields = [pairs.left_fields, pairs.right_fields]
        if not join_fields:
            fields = [(first,), pairs.right_fields, *((other,) for other in others)]
        parts, numbers = _distinct(fields, len(tokens))
        self.fields = numbers.reshape(len(fields), len(pairs))
        """(left, right, then the other left fields if apart; rows): indices into `texts`."""
        self.texts = _join(tokens, parts, max_tokens)

    def __len__(self) -> int:
        return int(self.fields.shape[1])

    @cached_property
    def lengths(self) -> Ints:
        """The number of tokens in each field of each row."""
        return self.texts.spans.lengths[self.fields]

    @cached_property
    def shared(self) -> Ints:
        """The texts by which rows are batched together, shaped as `fields`."""
        return self.fields

    def batch(self, rows: Ints) -> Minibatch:
        used, numbers = np.unique(self.fields[:, rows].ravel(), return_inverse=True)
        left, right, *others = numbers.reshape(-1, len(rows))
        texts = self.texts.take(used)
        tokens, values = np.unique(texts.values, return_inverse=True)
        features = None if self.features is None else self.features[rows]
        distinct = Ragged(values, texts.spans)
        swapped = None if self.swapped is None else self.swapped.batch(rows)
        return Minibatch(self, tokens, distinct, (left, *others), right, features, swapped=swapped)


def spell_out(words: list[str]) -> Ragged:
    """Each word's UTF-8 bytes, so that no character is unknown, between two that UTF-8 lacks."""
    marked = [b"\xfe%b\xff" % word.encode(errors="replace")[:_LONGEST_SPELLING] for word in words]
    letters = np.frombuffer(b"".join(marked), np.uint8).astype(np.int64)
    return Ragged(letters, Spans(np.fromiter(map(len, marked), np.int64, len(marked))))


def training_batches(
    rows: Rows,
    chosen: Ints,
    random: np.random.Generator,
    *,
    size: int,
    token_budget: int,
    share: int,
) -> list[Ints]:
    """One epoch in random order. Up to `share` rows with a text in common stay together."""
    order, runs = _shared_runs(rows.shared[:, chosen], random, share)
    order = chosen[order]
    longest = np.maximum.reduceat(rows.lengths[:, order].max(axis=0), runs.starts)
    shuffled = random.permutation(len(runs))
    pool = Spans(runs.lengths[shuffled]).starts // (size * _BATCHES_PER_BUCKET_POOL)
    # Pools rise and fall by turns, so that a batch across two of them has even lengths too.
    rank = longest[shuffled] * np.where(pool % 2, -1, 1)
    _, items = runs.take(shuffled[np.lexsort((rank, pool))])
    batches = list(cut_into_batches(rows, order[items], size, token_budget))
    return [batches[number] for number in random.permutation(len(batches))]


def prediction_batches(rows: Rows, chosen: Ints, *, token_budget: int) -> list[Ints]:
    """The rows by length, with those that share a left text together."""
    left_length, right_length = rows.lengths[:2, chosen]
    order = chosen[np.lexsort((right_length, rows.fields[0, chosen], left_length))]
    return list(cut_into_batches(rows, order, len(rows), token_budget))


def _shared_runs(fields: Ints, random: np.random.Generator, share: int) -> tuple[Ints, Spans]:
    """An order of the rows, cut into runs of up to `share` that have a text in common.

    A row goes with its last left field if those are apart, and otherwise with one of its two
    texts, drawn anew each epoch in favour of the one that recurs more.
    """
    anchors = fields[-1]
    if len(fields) == 2:
        pull = (np.bincount(fields.ravel()) - 1) * random.random(int(fields.max()) + 1)
        left, right = fields
        anchors = np.where(pull[left] >= pull[right], left, right)
    order = np.lexsort((random.random(len(anchors)), anchors))
    alike = Spans(np.unique(anchors, return_counts=True)[1])
    starts = np.flatnonzero(alike.positions % share == 0)
    return order, Spans(np.diff(starts, append=len(anchors)))


def cut_into_batches(rows: Rows, order: Ints, size: int, token_budget: int) -> Iterator[Ints]:
    """Runs of up to `size` rows which, even if padded, would stay within the budget."""
    lengths = rows.lengths[:, order]
    edges = [0]
    while (start := edges[-1]) < len(order):
        ahead = lengths[:, start : start + min(size, token_budget)]
        widths = np.maximum.accumulate(ahead, axis=1).sum(axis=0)
        fitting = np.count_nonzero(widths * np.arange(1, len(widths) + 1) <= token_budget)
        edges.append(start + max(int(fitting), 1))
    return (order[start:end] for start, end in pairwise(edges))


def _distinct(fields: list[tuple[Ints, ...]], empty: int) -> tuple[Ints, Ints]:
    """The distinct texts as rows of their parts, padded with `empty`, and which one each text is.

    It is `np.unique(axis=0)`, which is many times slower.
    """
    rows = len(fields[0][0])
    parts = np.full((max(2, *map(len, fields)), len(fields) * rows), empty, np.int64)
    for place, own in enumerate(fields):
        parts[: len(own), place * rows : (place + 1) * rows] = own
    numbers = parts[0]
    for part in parts[1:]:
        keys, numbers = np.unique(numbers * (empty + 1) + part, return_inverse=True)
    one_of_each = np.empty(len(keys), np.int64)
    one_of_each[numbers] = np.arange(len(numbers))
    return parts.T[one_of_each], numbers


def _join(tokens: Tokens, parts: Ints, max_tokens: int) -> Ragged:
    """For each row of `parts`, the first tokens of each of its texts. No result is empty."""
    # Nothing here may copy the `tokens`, which are a whole split's even for a few rows.
    starts, ends = tokens.offsets[parts], tokens.offsets[np.minimum(parts + 1, len(tokens))]
    lengths = np.minimum(ends - starts, max_tokens).astype(np.int64)
    empty = lengths.sum(axis=1) == 0
    lengths[empty, 0], starts[empty, 0] = 1, len(tokens.ids)
    spans = Spans(lengths.ravel())
    items = np.repeat(starts.ravel(), spans.lengths) + spans.positions
    values, real = np.full(len(items), len(tokens.vocabulary), np.int64), items < len(tokens.ids)
    values[real] = tokens.ids[items[real]]
    return Ragged(values, Spans(lengths.sum(axis=1)))
