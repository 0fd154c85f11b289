"""Sentence: what a frozen pretrained encoder makes of each text alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ...competition.runtime.arrays import Floats
from ...competition.runtime.digest import NEUTRAL
from ..batch import Batch, Columns
from ..embeddings.distances import unit_rows
from ..embeddings.late_interaction import NAMES, TokenStates, late_interaction, token_states
from ..embeddings.sif import principal_axes
from ..family import Layout, State, Training
from ..frozen_family import RANK_MEANINGS, FrozenFamily, FrozenOptions
from ..pretrained.hub import ENGLISH_SMALL, MULTILINGUAL_SMALL
from ..vector_family import axis_columns

if TYPE_CHECKING:
    from ..pretrained.frozen import FrozenModel, Outputs

_TEXTS_FOR_AXES = 2000
_BYTES_HELD = 700_000_000
"""Of texts that later rows need again. Beyond it, those needed last are encoded anew."""
_CHARACTERS_AT_ONCE, _PIECES_AT_ONCE = 500_000, 4096
_RANKED = ("cosine", "last_left_mean")
_BYTES_PER_TOKEN, _MANY_LONG = 4, 0.05
_HAS_PIECES = "has_pieces"


@dataclass(frozen=True, kw_only=True)
class SentenceOptions(FrozenOptions):
    model: str = ENGLISH_SMALL
    layers: PositiveInt | None = None
    left: NonNegativeInt = 32
    right: NonNegativeInt = 32
    gap: NonNegativeInt = 32
    product: NonNegativeInt = 0
    late_interaction: bool = field(default=False, metadata=NEUTRAL)


class Encoded(NamedTuple):
    vector: Floats
    tokens: TokenStates | None
    pieces: Floats
    """The vector of each piece that the text was read in."""

    @property
    def size(self) -> int:
        return self.pieces.nbytes + (0 if self.tokens is None else self.tokens.nbytes)


class Sentence(FrozenFamily[SentenceOptions]):
    """A pretrained encoder's vectors, at length 1, on the principal axes of the training texts.

    See [pretrained models](encoders.md).
    """

    reads_pairs = False

    @classmethod
    def defaults(cls, layout: Layout) -> SentenceOptions:
        model = MULTILINGUAL_SMALL if layout.rich_characters else ENGLISH_SMALL
        if layout.groups:
            return SentenceOptions(model=model, left=16, right=128, gap=0)
        return SentenceOptions(model=model)

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {
            "cosine": "The cosine of the right text and the left text with its body",
            "subject_cosine": "With a body: the same for the left text alone",
            "centred_cosine": "`cosine`, after subtracting the training texts' mean from both",
            "piece_cosine": (
                "Where many texts are long: the highest cosine between a piece of each side"
            ),
            "left_N": "The left text, with its body, on axis N",
            "right_N": "The right text on axis N",
            "gap_N": "How far apart the two are on axis N",
            "product_N": "Their product on axis N",
            "LAYER_SIDE_mean": (
                "With `late_interaction`: the mean, over one side's tokens, of each one's best "
                "cosine on the other side, in the `first`, `middle` or `last` layer"
            ),
            "LAYER_SIDE_min": "The lowest of those cosines",
            "LAYER_SIDE_unmatched": "How many of them are under 0.5",
            **RANK_MEANINGS,
        }

    def packed_model(self) -> dict[str, Any]:
        from ..pretrained.packing import pack

        return pack(self.options.model, self.options.layers)

    def fit(self, training: Training) -> State:
        state = self.packed_model()
        texts = [training.pairs.texts.raw[at] for at in np.unique(training.pairs.right)]
        sample = texts[:: -(-len(texts) // _TEXTS_FOR_AXES)]
        model = self.model(state, training.device)
        if model.reads_whole:
            sizes = np.array(
                [len(text.encode(errors="replace")) for text in training.pairs.texts.raw]
            )
            longest = np.max([sizes[field] for field in training.pairs.fields], axis=0)
            is_long = longest > _BYTES_PER_TOKEN * self.options.max_tokens
            state[_HAS_PIECES] = bool(is_long.mean() > _MANY_LONG)
        prompt = self._prompts(model)[1]
        starts = [own[0] for own in model.pieces(sample, prompt)]  # they span the same space
        encoded = encode(model, starts, prompt, training.threads, tokens=False)
        points = unit_rows(np.array([one.vector for one in encoded]))
        state["mean"] = points.mean(axis=0)
        state["axes"] = np.ascontiguousarray(principal_axes(points - state["mean"]))
        return state

    def transform(self, batch: Batch, state: State) -> Columns:
        model, late = self.model(state, batch.device), self.options.late_interaction
        prompts, count = self._prompts(model), len(batch.texts)
        # A text that the two sides read with different prompts counts as two.
        apart = count if prompts[0] != prompts[1] else 0
        sides = np.stack([batch.whole_left, batch.right + apart, batch.left])
        # A long text is costly to hold, so its rows come together.
        lengths = np.tile(batch.texts.char.lengths, 2) * model.reads_whole
        longer = np.where(lengths[sides[0]] > lengths[sides[1]], sides[0], sides[1])
        longer[lengths[longer] <= _BYTES_PER_TOKEN * self.options.max_tokens] = -1
        order = np.argsort(longer, kind="stable")
        sides, longer = sides[:, order], longer[order]
        shorter = lengths[sides[:2]].min(axis=0)
        shorter[shorter <= _BYTES_PER_TOKEN * self.options.max_tokens] = 0
        fresh = np.cumsum(np.where(np.diff(longer, prepend=-1) > 0, lengths[longer], 0) + shorter)
        last_use, held = np.zeros(2 * count, np.int64), dict[int, Encoded]()
        np.maximum.at(last_use, sides.ravel(), np.tile(np.arange(len(batch)), len(sides)))

        def compute(rows: slice) -> dict[str, Floats]:
            cuts = np.flatnonzero(np.diff(fresh[rows] // _CHARACTERS_AT_ONCE)) + 1 + rows.start
            parts = [compare(slice(*ends)) for ends in pairwise([rows.start, *cuts, rows.stop])]
            return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

        def compare(rows: slice) -> dict[str, Floats]:
            new = np.setdiff1d(sides[:, rows], list(held))
            for prompt, some in zip(prompts, (new[new < count], new[new >= count]), strict=True):
                texts = [batch.texts.raw[at] for at in some % count]
                encoded = encode(model, texts, prompt, batch.threads, tokens=late)
                held.update(zip(some.tolist(), encoded, strict=True))
            left, right, first = ([held[at] for at in side] for side in sides[:, rows].tolist())
            columns = self._compare(
                left, right, first if len(batch.left_fields) > 1 else None, state
            )
            size = 0
            for text in sorted(held, key=last_use.__getitem__):
                size += held[text].size if last_use[text] >= rows.stop else 0
                if last_use[text] < rows.stop or size > _BYTES_HELD:
                    del held[text]
            return columns

        columns, places = self.in_parts(batch, len(batch), compute), np.argsort(order)
        columns = {name: values[places] for name, values in columns.items()}
        ranked = {name: columns[name] for name in _RANKED if name in columns}
        none = self._compare([], [], [] if len(batch.left_fields) > 1 else None, state)
        return {name: columns[name] for name in none} | self.among_rivals(batch, ranked)

    def _prompts(self, model: "FrozenModel") -> tuple[str, str]:
        """Of the left and the right side. Rivals for one question are documents for a query."""
        if self.layout.groups:
            return model.prompt("query"), model.prompt("document")
        return model.prompt(None), model.prompt(None)

    def _compare(
        self,
        left: list[Encoded],
        right: list[Encoded],
        first: list[Encoded] | None,
        state: State,
    ) -> dict[str, Floats]:
        vectors, rows = _vectors([*left, *right], state), np.arange(len(left))
        centred, others = unit_rows(vectors - state["mean"]), rows + len(left)
        columns = {
            "cosine": _dots(vectors[rows], vectors[others]),
            "centred_cosine": _dots(centred[rows], centred[others]),
        }
        if first is not None:
            columns["subject_cosine"] = _dots(_vectors(first, state), vectors[others])
        if state.get(_HAS_PIECES):
            both = zip(left, right, strict=True)
            columns["piece_cosine"] = np.array([(a.pieces @ b.pieces.T).max() for a, b in both])
        axes = {kind: getattr(self.options, kind) for kind in ("left", "right", "gap", "product")}
        points = (vectors - state["mean"]) @ state["axes"][:, : max(axes.values())].astype(float)
        columns |= axis_columns(points, rows, others, axes)
        if self.options.late_interaction:
            both, most = zip(left, right, strict=True), self.options.max_tokens
            values = [late_interaction(a.tokens, b.tokens, most) for a, b in both]
            columns |= zip(NAMES, np.reshape(values, (len(left), len(NAMES))).T, strict=True)
        return columns


def encode(
    model: "FrozenModel", texts: Sequence[str], prompt: str, threads: int, *, tokens: bool
) -> list[Encoded]:
    """A long text's vector is the mean of its pieces', by their numbers of tokens."""

    def read(outputs: "Outputs") -> list[tuple[Floats, TokenStates | None, int]]:
        vectors, layers = (
            outputs["sentence_embedding"].float().cpu().numpy(),
            outputs["all_layer_embeddings"],
        )
        states = [own.copy() for own in token_states(layers)] if tokens else [None] * len(vectors)
        return [(a.copy(), b, layers[0].shape[1]) for a, b in zip(vectors, states, strict=True)]

    pieces, encoded = model.pieces(texts, prompt), []
    every = [*chain(*pieces)]
    found = chain.from_iterable(
        model.run(every[start : start + _PIECES_AT_ONCE], read, prompt=prompt, threads=threads)
        for start in range(0, len(every), _PIECES_AT_ONCE)
    )
    nothing = np.zeros(model.vector_size, np.float32), None, 1
    for own in pieces:
        vectors, states, sizes = zip(
            *[*filter(None, islice(found, len(own)))] or [nothing], strict=True
        )
        units = unit_rows(np.array(vectors)).astype(np.float32)
        if len(vectors) == 1:
            encoded.append(Encoded(vectors[0], states[0], units))
        else:
            joined = np.concatenate(states, axis=1) if tokens else None
            encoded.append(Encoded(np.average(units, axis=0, weights=sizes), joined, units))
    return encoded


def _vectors(encoded: list[Encoded], state: State) -> Floats:
    vectors = np.array([one.vector for one in encoded], np.float32)
    return unit_rows(vectors.reshape(len(encoded), len(state["mean"])))


def _dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", first, second, dtype=np.float64))
