"""Sentence: what a frozen pretrained encoder makes of the texts."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ...competition.runtime.arrays import Floats
from ...competition.runtime.progress import progress
from ..batch import Batch, Columns
from ..embeddings.distances import unit_rows
from ..embeddings.sif import principal_axes
from ..family import Family, Layout, State, Training
from ..pretrained.hub import ENGLISH_SMALL, MULTILINGUAL_SMALL
from ..vector_family import axis_columns

if TYPE_CHECKING:
    from ..pretrained.frozen_encoder import FrozenEncoder

_TEXTS_FOR_AXES = 2000
_TEXTS_WORTH_A_BAR = 500
_WEIGHT = "weight/"


@dataclass(frozen=True)
class SentenceOptions:
    model: str = ENGLISH_SMALL
    layers: PositiveInt | None = None
    max_tokens: PositiveInt = 128
    left: NonNegativeInt = 32
    right: NonNegativeInt = 32
    gap: NonNegativeInt = 32
    product: NonNegativeInt = 0


class Sentence(Family[SentenceOptions]):
    """A pretrained encoder's vectors, at length 1, on the principal axes of the training texts.

    See [pretrained encoders](encoders.md).
    """

    reads = ()
    _loaded: "tuple[State, FrozenEncoder] | None" = None

    @classmethod
    def defaults(cls, layout: Layout) -> SentenceOptions:
        model = MULTILINGUAL_SMALL if layout.rich_characters else ENGLISH_SMALL
        if layout.groups:
            return SentenceOptions(model, left=16, right=128, gap=0)
        return SentenceOptions(model)

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return False

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {
            "cosine": "The cosine of the right text and the left text with its body",
            "subject_cosine": "With a body: the same for the left text alone",
            "centred_cosine": "`cosine`, after subtracting the training texts' mean from both",
            "left_N": "The left text, with its body, on axis N",
            "right_N": "The right text on axis N",
            "gap_N": "How far apart the two are on axis N",
            "product_N": "Their product on axis N",
        }

    def downloads(self) -> tuple[str, ...]:
        return (self.options.model,)

    def fit(self, training: Training) -> State:
        from ..pretrained.loading import read_pretrained

        spec, weights = read_pretrained(self.options.model, self.options.layers)
        state: dict[str, Any] = {"blueprint": asdict(spec)}
        state |= {_WEIGHT + name: tensor.numpy() for name, tensor in weights.items()}
        texts = [training.pairs.texts.raw[at] for at in np.unique(training.pairs.right)]
        sample = texts[:: -(-len(texts) // _TEXTS_FOR_AXES)]
        points = self._embed(state, sample, training.device, training.threads)
        state["mean"] = points.mean(axis=0)
        state["axes"] = np.ascontiguousarray(principal_axes(points - state["mean"]))
        return state

    def transform(self, batch: Batch, state: State) -> Columns:
        sides = [batch.right, batch.whole_left, batch.left]
        used, places = np.unique(np.concatenate(sides), return_inverse=True)
        texts = [batch.texts.raw[text] for text in used]
        vectors = self._embed(state, texts, batch.device, batch.threads)
        right, left, first_field = places.reshape(len(sides), len(batch))
        centred = unit_rows(vectors - state["mean"])
        columns = {
            "cosine": _dots(vectors[left], vectors[right]),
            "centred_cosine": _dots(centred[left], centred[right]),
        }
        if len(batch.left_fields) > 1:
            columns["subject_cosine"] = _dots(vectors[first_field], vectors[right])
        axes = {kind: getattr(self.options, kind) for kind in ("left", "right", "gap", "product")}
        points = (vectors - state["mean"]) @ state["axes"][:, : max(axes.values())]
        return columns | axis_columns(points, left, right, axes)

    def _embed(self, state: State, texts: Sequence[str], device: str, threads: int) -> Floats:
        encoder, longest = self._encoder(state), self.options.max_tokens
        many = len(texts) >= _TEXTS_WORTH_A_BAR
        with progress("Encoding", 1) if many else nullcontext(lambda done: None) as show:
            vectors = encoder.embed(texts, longest, device=device, threads=threads, report=show)
        return unit_rows(vectors)

    def _encoder(self, state: State) -> "FrozenEncoder":
        """Built once for a state, since scoring one pair takes far less time than that."""
        import torch

        from ..pretrained.frozen_encoder import FrozenEncoder
        from ..pretrained.loading import EncoderSpec

        if self._loaded is None or self._loaded[0] is not state:
            weights = {
                name.removeprefix(_WEIGHT): torch.tensor(array)
                for name, array in state.items()
                if name.startswith(_WEIGHT)
            }
            self._loaded = state, FrozenEncoder(EncoderSpec(**state["blueprint"]), weights)
        return self._loaded[1]


def _dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", first, second, dtype=np.float64))
