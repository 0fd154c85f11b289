"""Coordinates: what the texts are about, where the other families say how alike they are."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeInt

from ...competition.dataset.pairs import Level
from ...competition.member import VectorSpec
from ..batch import Batch, Columns
from ..embeddings.distances import unit_rows
from ..embeddings.sif import embed, principal_axes, sample_means, sif_vectors
from ..family import Family, Layout, State, Training
from ..vector_family import VectorOptions, axis_columns, token_vectors


@dataclass(frozen=True)
class CoordinateOptions(VectorOptions):
    level: Level = "word"
    left: NonNegativeInt = 16
    """How many axes of the whole left side become columns."""
    right: NonNegativeInt = 16
    gap: NonNegativeInt = 0


class Coordinates(Family[CoordinateOptions]):
    """Each text's SIF vector, at length 1, on the principal axes of the training texts."""

    reads = ("corpus",)

    @classmethod
    def defaults(cls, layout: Layout) -> CoordinateOptions:
        level: Level = "char" if layout.rich_characters else "word"
        if layout.groups:  # the question is the same for all its answers, and cannot rank them
            return CoordinateOptions(level=level, left=4, right=24)
        return CoordinateOptions(level=level)

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {
            "left_N": "The left text, with its body, on axis N",
            "right_N": "The right text on axis N",
            "gap_N": "How far apart the two are on axis N",
        }

    def vectors(self) -> tuple[VectorSpec, ...]:
        return (self.options.spec(self.options.level, self.layout),)

    def fit(self, training: Training) -> State:
        documents = training.documents(self.options.level)
        vectors = token_vectors(training, self.vectors()[0], self.options.min_texts)
        vectors = sif_vectors(vectors, documents)
        axes = principal_axes(unit_rows(sample_means(documents, vectors)))
        return {"vectors": (vectors @ axes).astype(np.float32)}

    def transform(self, batch: Batch, state: State) -> Columns:
        axes = {kind: getattr(self.options, kind) for kind in ("left", "right", "gap")}
        points = unit_rows(embed(batch.counts(self.options.level).entries, state["vectors"]))
        return axis_columns(points[:, : max(axes.values())], batch.whole_left, batch.right, axes)
