"""Texts as mean or SIF-weighted vectors (Arora, Liang and Ma, 2017), and word alignment."""

from typing import Any, ClassVar

import numpy as np

from ...competition.dataset.pairs import Level
from ...competition.runtime.arrays import Floats, Ints
from ..batch import Batch, Columns
from ..comparison import Compare
from ..embeddings.distances import row_distances, token_distances, unit_rows
from ..embeddings.sif import embed, sif_vectors
from ..family import Layout, State, Training
from ..primitives.counting import entry_idf, fit_idf, ratio
from ..primitives.entries import Compared
from ..vector_family import VectorComparison, VectorMeasures, token_vectors


class Vectors(VectorComparison):
    """Similarity by meaning, from token vectors. In a mean, an unknown token counts as zeros."""

    measures: ClassVar = {
        "mean_cosine": "The cosine of the mean token vectors",
        "mean_euclidean": "Their Euclidean distance",
        "mean_manhattan": "Their Manhattan distance",
        "sif_cosine": "The cosine of SIF vectors: means that weigh frequent tokens less, "
        "without the direction that all texts share",
        "sif_euclidean": "Their Euclidean distance",
        "sif_manhattan": "Their Manhattan distance",
        "rest_cosine": "The cosine of the SIF vectors of what is left without the shared tokens",
        "rest_euclidean": "The distance of those two sums: how much meaning the texts do not share",
        "aligned_left": "Each left token's cosine with its best match on the right, IDF-weighted",
        "aligned_right": "The same for the right tokens",
        "worst_left": "The lowest of the left tokens' best cosines",
        "worst_right": "The same for the right tokens",
    }

    @classmethod
    def defaults(cls, layout: Layout) -> VectorMeasures:
        usual = ("mean_cosine", "sif_cosine", "rest_cosine", "aligned_left", "aligned_right")
        names = (
            usual
            if layout.several_fields
            else (*usual, "rest_euclidean", "worst_left", "worst_right")
        )
        return VectorMeasures(word=names, char=names if layout.rich_characters else ())

    def fit(self, training: Training) -> State:
        state: dict[str, Any] = {}
        for spec in self.vectors():
            level, documents = spec.level, training.documents(spec.level)
            vectors = token_vectors(training, spec, self.options.min_texts)
            known = vectors.any(axis=1, keepdims=True)
            centred = (vectors - vectors.sum(axis=0) / max(known.sum(), 1)) * known
            state |= fit_idf(documents, 1, level) | {
                f"{level}.mean": vectors,
                f"{level}.sif": sif_vectors(vectors, documents),
                f"{level}.units": unit_rows(centred),
            }
        return state

    def prepare(self, batch: Batch, level: Level, state: State) -> Compare:
        kinds = {name.partition("_")[0] for name in self.wanted[level]}
        counts = batch.counts(level)
        means = {
            kind: embed(counts.entries, state[f"{level}.{kind}"])
            for kind in kinds & {"mean", "sif"}
        }
        aligned = batch.counts(level, cut=True) if kinds & {"aligned", "worst"} else None
        weights = entry_idf(state, level, aligned or counts)

        def compare(left: Ints, right: Ints) -> Columns:
            found = {kind: row_distances(m, left, m, right) for kind, m in means.items()}
            if "rest" in kinds:
                found["rest"] = _rest(counts.compared(left, right), state[f"{level}.sif"])
            columns = {f"{kind}_{name}": v for kind in found for name, v in found[kind].items()}
            if aligned is not None:
                both = aligned.compared(left, right)
                columns |= _alignment(state[f"{level}.units"], weights, both)
            return columns

        return compare


def _rest(both: Compared, vectors: Floats) -> dict[str, Floats]:
    unshared = both.surplus(np.ones(len(both.left.data)), np.ones(len(both.right.data)))
    first, second = (embed(own, vectors, mean=False) for own in unshared)
    rows = np.arange(len(first))
    return row_distances(first, rows, second, rows)


def _alignment(units: Floats, weights: Floats, both: Compared) -> dict[str, Floats]:
    distances, columns = token_distances(units, both.left, both.right), dict[str, Floats]()
    for side, own, weight, nearest in (
        ("left", both.left, weights[both.places[0]], distances.nearest_to_first),
        ("right", both.right, weights[both.places[1]], distances.nearest_to_second),
    ):
        cosines = np.round(1 - nearest**2 / 2, 12)
        filled, worst = own.indptr[1:] > own.indptr[:-1], np.zeros(own.height)
        worst[filled] = np.minimum.reduceat(cosines, own.indptr[:-1][filled])
        mean = ratio(own.sums(weight * cosines), own.sums(weight))
        columns |= {f"aligned_{side}": mean, f"worst_{side}": worst}
    return columns
