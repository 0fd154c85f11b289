"""Rows in a pretrained model's own tokens, each text cut to what the model can read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...competition.dataset.pairs import Pairs, Tokens
from ...competition.member import Inputs
from ...competition.runtime.arrays import Ints
from ...features.pretrained.passages import Passages
from ...features.pretrained.subwords import Subwords
from .batching import Rows
from .template import SIBLINGS, Cells, Template, side_of, swapped


@dataclass(frozen=True)
class SubwordReader:
    subwords: Subwords
    longest: int
    """Of the model's whole input."""
    max_tokens: int
    left_tokens: int | None
    reads_whole: bool
    """Whether a long text gives its best passages, and not its start."""
    together: bool
    """Whether both texts are one input."""

    def plain(self, inputs: Inputs) -> Rows:
        raw, pairs = inputs.pairs.texts.raw, inputs.pairs
        if self.reads_whole:
            raw, pairs = self._excerpts(pairs)
        return self._rows(replace(inputs, pairs=pairs), raw, self.max_tokens)

    def templated(self, inputs: Inputs, template: Template, *, symmetric: bool) -> Rows:
        """Each cell is cut on its own, so that the template's words are always read."""
        pairs, (literal,) = inputs.pairs, self.subwords.whole([template.literal])
        count = len(template.texts) if self.together else 1
        # A token is spared for each cell, which may be split otherwise among its neighbours.
        free = count * (self.subwords.room(count, self.longest) - 1) - len(literal)
        room = max(min(self.max_tokens, free // len(template.names) - 1), 1)
        cells = template.cells(pairs, room)
        cells = {name: self._fitted(name, cells, room) for name in cells}
        rows = self._filled(inputs, template.fill(cells))
        rows.shared = np.stack([pairs.left, pairs.right])
        if symmetric:
            rows.swapped = self._filled(inputs, template.fill(swapped(cells)))
        return rows

    def _fitted(self, name: str, cells: Cells, room: int) -> list[str]:
        side = None if name == SIBLINGS else side_of(name)
        room = min(self.left_tokens or room, room) if side == "left" else room
        if side is None or not self.reads_whole:
            return self.subwords.starts(cells[name], room)
        other = cells["right" if side == "left" else "left"]
        return Passages(self.subwords.whole, room).nearest(cells[name], other)

    def _filled(self, inputs: Inputs, texts: list[list[str]]) -> Rows:
        places: dict[str, int] = {}
        left, right, *_ = (_numbered(own, places) for own in (*texts, [""] * len(inputs)))
        pairs = replace(inputs.pairs, left_fields=(left,), right_fields=(right,))
        return self._rows(replace(inputs, pairs=pairs), list(places), self.longest)

    def _rows(self, inputs: Inputs, raw: Sequence[str], limit: int) -> Rows:
        """The fields of the `inputs` index `raw`."""
        used = np.unique(np.concatenate(inputs.pairs.fields))
        ids = self.subwords.split([raw[text] for text in used], limit)
        lengths = np.zeros(len(raw) + 1, np.int64)
        lengths[used + 1] = [len(each) for each in ids]
        flat, vocabulary = np.concatenate([np.zeros(0, np.int32), *ids]), self.subwords.vocabulary
        tokens = Tokens(flat, np.cumsum(lengths), vocabulary, len(vocabulary))
        return Rows(inputs, tokens, limit, join_fields=True)

    def _excerpts(self, pairs: Pairs) -> tuple[list[str], Pairs]:
        """Texts that fit, and the rows as indices into those."""
        raw, places = pairs.texts.raw, dict[str, int]()
        room = min(self.max_tokens, self.subwords.room(1 + self.together, self.longest))

        def fitted(field: Ints, others: Ints, room: int) -> Ints:
            sides = ([raw[text] for text in own.tolist()] for own in (field, others))
            return _numbered(Passages(self.subwords.whole, room).nearest(*sides), places)

        left_room = min(self.left_tokens or room, room)
        left = tuple(fitted(field, pairs.right, left_room) for field in pairs.left_fields)
        right = tuple(fitted(field, pairs.left, room) for field in pairs.right_fields)
        return list(places), replace(pairs, left_fields=left, right_fields=right)


def _numbered(texts: Sequence[str], places: dict[str, int]) -> Ints:
    return np.array([places.setdefault(text, len(places)) for text in texts], np.int64)
