"""A text as one vector: the mean of its tokens' vectors, plain or by smooth inverse frequency."""

from itertools import pairwise

import numpy as np

from ...competition.dataset.pairs import Tokens
from ...competition.runtime.arrays import Floats
from ..primitives.counting import Sparse, count, row_sums
from ..primitives.entries import Entries

_SMOOTHING = 1e-3
_SAMPLE = 50_000
_FEW_TEXTS = 32


def embed(counts: Sparse | Entries, vectors: Floats, *, mean: bool = True) -> Floats:
    """The mean or sum of each text's vectors. Tokens beyond `vectors` take its last row."""
    columns, height = np.minimum(counts.indices, len(vectors) - 1), len(counts.indptr) - 1
    weights = counts.data.astype(np.float32)
    if height <= _FEW_TEXTS and vectors.shape[1] > 1:  # the same sums, in the same order
        terms = np.ascontiguousarray(vectors[columns]) * weights[:, None]
        sums = np.empty((height, vectors.shape[1]), terms.dtype)
        for row, (start, end) in enumerate(pairwise(counts.indptr.tolist())):
            np.add.reduce(terms[start:end], out=sums[row])
    else:
        from scipy.sparse import csr_array

        parts = weights, columns, counts.indptr.astype(columns.dtype, copy=False)
        sums = csr_array(parts, shape=(height, len(vectors))) @ vectors
    if mean:
        sums /= np.maximum(row_sums(counts), 1).astype(np.float32)[:, None]
    return np.asarray(sums)


def sif_vectors(vectors: Floats, documents: Tokens) -> Floats:
    """Token vectors whose plain mean is the SIF vector of Arora, Liang and Ma (2017).

    Weighting a token and removing the common direction are both linear, so they are done once per
    token here and not once per text.
    """
    frequency = np.bincount(documents.ids, minlength=len(vectors))[: len(vectors)]
    weights = _SMOOTHING / (_SMOOTHING + frequency / max(len(documents.ids), 1))
    weighted = (vectors * weights[:, None]).astype(np.float32)
    common = principal_axes(sample_means(documents, weighted))[:, :1]
    return np.asarray(weighted - weighted @ common @ common.T, np.float32)


def sample_means(documents: Tokens, vectors: Floats) -> Floats:
    """The mean vectors of evenly spaced texts."""
    return embed(count(documents).matrix[:: len(documents) // _SAMPLE + 1], vectors)


def principal_axes(points: Floats) -> Floats:
    """One axis per column, the strongest first, each with its largest entry positive."""
    points = points.astype(np.float64)
    axes = np.linalg.eigh(points.T @ points)[1][:, ::-1]
    return np.asarray(axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))]))
