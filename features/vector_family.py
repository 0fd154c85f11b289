"""What the families built on vectors share: options, token vectors, and columns for axes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from ..competition.dataset.pairs import Level
from ..competition.member import VectorSpec
from ..competition.runtime.arrays import Floats, Ints
from .comparison import Comparison, Measures
from .family import Layout, Training
from .primitives.counting import count, texts_with


@dataclass(frozen=True)
class VectorOptions:
    method: Literal["word2vec", "glove"] = "word2vec"
    size: PositiveInt = 100
    min_texts: int = 3
    """A token in fewer training texts counts as unknown, so that they resemble new texts."""

    def spec(self, level: Level, layout: Layout) -> VectorSpec:
        if level == "word" and layout.vector_file:
            return VectorSpec(level, method="file", file=layout.vector_file)
        return VectorSpec(level, self.size, self.method)


@dataclass(frozen=True)
class VectorMeasures(VectorOptions, Measures):
    pass


class VectorComparison(Comparison[VectorMeasures]):
    reads = ("corpus",)

    def vectors(self) -> tuple[VectorSpec, ...]:
        return tuple(self.options.spec(level, self.layout) for level in self.wanted)


def token_vectors(training: Training, spec: VectorSpec, min_texts: int) -> Floats:
    """The vectors of the frequent tokens, then one row of zeros that stands for all others."""
    vectors = training.vectors(spec)
    frequent = texts_with(count(training.documents(spec.level)))[: len(vectors)] >= min_texts
    end = np.flatnonzero(frequent).max(initial=-1) + 1
    kept = vectors[:end] * frequent[:end, None]
    return np.vstack([kept, np.zeros((1, vectors.shape[1]), np.float32)])


def axis_columns(
    points: Floats, left: Ints, right: Ints, axes: Mapping[str, int]
) -> dict[str, Floats]:
    """The columns KIND_N of texts at `points`. `axes` says how many of each kind are wanted."""
    first, second = points[left].T, points[right].T
    kinds = {"left": first, "right": second, "gap": np.abs(first - second)}
    if axes.get("product"):
        kinds["product"] = first * second
    return {
        f"{kind}_{axis}": values
        for kind, columns in kinds.items()
        for axis, values in enumerate(columns[: axes[kind]], 1)
    }
