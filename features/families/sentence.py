"""Sentence: what a frozen pretrained encoder makes of each text alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, tee
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.digest import NEUTRAL
from ..batch import Batch, Columns
from ..embeddings.distances import unit_rows
from ..embeddings.late_interaction import LAYERS, NAMES, TokenStates, late_interaction, token_states
from ..embeddings.sif import principal_axes
from ..family import Layout, State, Training
from ..frozen_family import RANK_MEANINGS, FrozenFamily, FrozenOptions, ModelWork
from ..pretrained.hub import ENGLISH_SMALL, MULTILINGUAL_SMALL
from ..pretrained.passages import MOST_PIECES
from ..vector_family import axis_columns

if TYPE_CHECKING:
    from ..pretrained.frozen import FrozenModel, Outputs

_TEXTS_FOR_AXES = 2000
_BYTES_HELD = 700_000_000
"""Roughly, of texts that later rows need again. Beyond it, those needed last are encoded anew."""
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


class TextPart(NamedTuple):
    texts: Sequence[tuple[str, Sequence[str]]]
    """Prompts, each with the texts that follow it."""
    tokens: bool


class TextReading(ModelWork[TextPart, list[Encoded]]):
    def do(self, part: TextPart, threads: int, device: str) -> list[Encoded]:
        model = self.family.model(self.state, device)
        return [
            one
            for prompt, texts in part.texts
            for one in encode(model, texts, prompt, threads, tokens=part.tokens)
        ]


class _Step(NamedTuple):
    rows: slice
    new: Ints
    """The texts to encode before these rows are compared."""
    dropped: list[int]
    """Those to forget afterwards."""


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

        def cut(rows: slice) -> list[slice]:
            cuts = np.flatnonzero(np.diff(fresh[rows] // _CHARACTERS_AT_ONCE)) + 1 + rows.start
            return [slice(*ends) for ends in pairwise([rows.start, *cuts, rows.stop])]

        def texts_of(step: _Step) -> TextPart:
            both = step.new[step.new < count], step.new[step.new >= count]
            texts = ([batch.texts.raw[at] for at in some % count] for some in both)
            return TextPart([*zip(prompts, texts, strict=True)], late)

        def compute(parts: list[slice]) -> Iterator[dict[str, Floats]]:
            slices, held, found = [*map(cut, parts)], dict[int, Encoded](), []
            ours, sent = tee(self._steps(batch, sides, [*chain(*slices)], model))
            work, asked = TextReading(self, state), map(texts_of, sent)
            results = batch.runner.map(work, asked, batch.threads, batch.device)
            ends, has_body = {rows.stop for rows in parts}, len(batch.left_fields) > 1
            for (rows, new, dropped), encoded in zip(ours, results, strict=True):
                held.update(zip(new.tolist(), encoded, strict=True))
                left, right, first = ([held[at] for at in side] for side in sides[:, rows].tolist())
                found.append(self._compare(left, right, first if has_body else None, state))
                for text in dropped:
                    del held[text]
                del left, right, first
                encoded.clear()  # before the next part is read
                if rows.stop in ends:
                    yield {name: np.concatenate([one[name] for one in found]) for name in found[0]}
                    found = []

        columns, places = self.in_parts(batch, len(batch), compute), np.argsort(order)
        columns = {name: values[places] for name, values in columns.items()}
        ranked = {name: columns[name] for name in _RANKED if name in columns}
        none = self._compare([], [], [] if len(batch.left_fields) > 1 else None, state)
        return {name: columns[name] for name in none} | self.among_rivals(batch, ranked)

    def _steps(
        self, batch: Batch, sides: Ints, slices: list[slice], model: "FrozenModel"
    ) -> Iterator[_Step]:
        """Planned without any text's encoding, so that many steps' texts can be read at once."""
        count, sizes = len(batch.texts), dict[int, int]()
        last_use = np.zeros(2 * count, np.int64)
        np.maximum.at(last_use, sides.ravel(), np.tile(np.arange(len(batch)), len(sides)))
        for rows in slices:
            new = np.setdiff1d(sides[:, rows], list(sizes))
            for text in new.tolist():
                is_needed = last_use[text] >= rows.stop
                sizes[text] = self._size(batch, text % count, model) if is_needed else 0
            size, dropped = 0, []
            for text in sorted(sizes, key=last_use.__getitem__):
                size += sizes[text] if last_use[text] >= rows.stop else 0
                if last_use[text] < rows.stop or size > _BYTES_HELD:
                    dropped.append(text)
                    del sizes[text]
            yield _Step(rows, new, dropped)

    def _size(self, batch: Batch, text: int, model: "FrozenModel") -> int:
        """Roughly the bytes of a text's encoding."""
        by_bytes = len(batch.texts.raw[text].encode(errors="replace")) // _BYTES_PER_TOKEN
        tokens, most = max(by_bytes, int(batch.texts.word.lengths[text])), self.options.max_tokens
        tokens = min(tokens, most * (MOST_PIECES if model.reads_whole else 1))
        states = len(LAYERS) * tokens * self.options.late_interaction
        return (states + 4 * (2 + tokens // most)) * model.vector_size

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
