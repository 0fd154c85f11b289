"""Topics: LDA (Blei, Ng and Jordan, 2003) and LSI, each with deterministic inference."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from ...competition.dataset.pairs import Level
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.compiled import compiled_sums
from ..batch import Batch, Columns
from ..comparison import Compare, Comparison, Measures
from ..embeddings.distances import row_distances
from ..embeddings.sif import embed
from ..family import Layout, State, Training
from ..primitives.counting import RARE, Counts, Sparse, count, fit_idf, idf, texts_with, tfidf

ITERATIONS, TOLERANCE = 50, 1e-3
"""When inference for a text stops. Both are gensim's defaults."""

_LDA_TEXTS = 20_000
_LSI_TEXTS = 100_000
_TERMS = 30_000


@dataclass(frozen=True)
class TopicMeasures(Measures):
    lda_topics: PositiveInt = 20
    lsi_topics: PositiveInt = 100


class Topics(Comparison[TopicMeasures]):
    """Similarity by topic. A text without a known token has no topics, and a cosine of 0."""

    reads = ("corpus", "seed")
    measures: ClassVar = {
        "lda_cosine": "The cosine of the texts' LDA topic shares",
        "lda_hellinger": "Their Hellinger distance",
        "lsi_cosine": "The cosine of the TF-IDF vectors, reduced by SVD",
        "lsi_euclidean": "Their Euclidean distance",
    }

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return False

    @classmethod
    def defaults(cls, layout: Layout) -> TopicMeasures:
        names = ("lda_cosine", "lda_hellinger", "lsi_cosine")
        return TopicMeasures(word=names, char=("lsi_cosine",) if layout.rich_characters else ())

    def fit(self, training: Training) -> State:
        state: dict[str, Any] = {}
        for level in self.wanted:
            documents = training.documents(level)
            counts = count(documents, known_only=True)
            terms = np.flatnonzero(texts_with(counts) > RARE)[:_TERMS]
            if "lda" in self._models(level):
                sample = counts.matrix[:: len(documents) // _LDA_TEXTS + 1][:, terms]
                lda = _fit_lda(sample, self.options.lda_topics, training.seed)
                state[f"{level}.lda"] = _by_token(lda, terms)
            if "lsi" in self._models(level):
                state |= fit_idf(documents, 1, level)
                sample = _weighted(counts, state, level)[:: len(documents) // _LSI_TEXTS + 1]
                lsi = _fit_lsi(sample[:, terms], self.options.lsi_topics, training.seed)
                state[f"{level}.lsi"] = _by_token(lsi, terms)
        return state

    def prepare(self, batch: Batch, level: Level, state: State) -> Compare:
        counts, points = batch.counts(level), dict[str, Floats]()
        if "lda" in self._models(level):
            shares = batch.map(
                lambda texts: {"lda": infer_topics(counts.matrix[texts], state[f"{level}.lda"])},
                level,
                np.arange(len(batch.texts)),
            )["lda"]
            points |= {"lda": shares, "roots": np.sqrt(shares / 2)}
        if "lsi" in self._models(level):
            weighted = _weighted(counts, state, level)
            points["lsi"] = embed(weighted, state[f"{level}.lsi"], mean=False)

        def compare(left: Ints, right: Ints) -> Columns:
            columns = {
                f"{model}_{name}": values
                for model, matrix in points.items()
                for name, values in row_distances(matrix, left, matrix, right).items()
            }
            if "lda" in points:
                columns["lda_hellinger"] = columns["roots_euclidean"]
            return columns

        return compare

    def _models(self, level: Level) -> set[str]:
        return {name.partition("_")[0] for name in self.wanted[level]}


def infer_topics(counts: Sparse, terms: Floats) -> Floats:
    """Each text's topic shares. `terms` is exp E[log beta], with a row per token."""
    gammas = np.zeros((counts.shape[0], terms.shape[1]), np.float32)
    ids, offsets = counts.indices.astype(np.int32), counts.indptr.astype(np.int32)
    _infer(terms, np.minimum(ids, len(terms) - 1), counts.data, offsets, gammas)
    return np.asarray(gammas / np.maximum(gammas.sum(axis=1, keepdims=True), 1))


def _weighted(counts: Counts, state: State, level: Level) -> Sparse:
    return tfidf(counts, idf(state, level, counts))


def _by_token(topics: Floats, terms: Ints) -> Floats:
    """A row per token id up to the last term, then one row of zeros for all others."""
    table = np.zeros((terms.max(initial=-1) + 2, len(topics)), np.float32)
    table[terms] = topics.T
    return table


def _fit_lda(counts: Sparse, topics: int, seed: int) -> Floats:
    from sklearn.decomposition import LatentDirichletAllocation

    if not counts.nnz:
        return np.zeros((topics, counts.shape[1]))
    model = LatentDirichletAllocation(
        topics,
        learning_method="online",
        learning_offset=2,
        batch_size=1000,
        max_iter=int(np.clip(_LDA_TEXTS // counts.shape[0], 2, 5)),
        max_doc_update_iter=ITERATIONS,
        random_state=seed,
    )
    return np.asarray(model.fit(counts).exp_dirichlet_component_)


def _fit_lsi(weighted: Sparse, topics: int, seed: int) -> Floats:
    from sklearn.utils.extmath import randomized_svd

    if not weighted.nnz:
        return np.zeros((1, weighted.shape[1]))
    rank = min(topics, *weighted.shape)
    found = randomized_svd(weighted.astype(np.float32), rank, n_iter=3, random_state=seed)
    return np.asarray(found[2])


@compiled_sums
def _infer(terms: Floats, ids: Ints, counts: Floats, offsets: Ints, gammas: Floats) -> None:
    """The variational E-step (Hoffman, Blei and Bach, 2010), started at 1 and not at random."""
    topics = terms.shape[1]
    gamma, theta, evidence = np.empty(topics), np.empty(topics), np.empty(topics)
    prior = 1 / topics
    for text in range(len(offsets) - 1):
        for k in range(topics):
            gamma[k] = 1.0
        for _ in range(ITERATIONS):
            for k in range(topics):
                # exp digamma(x), by its series at x + 3 and digamma(x + 1) = digamma(x) + 1 / x
                x = gamma[k]
                y = 1 / (x + 2.5)
                series = x + 2.5 + y * (1 / 24 - y * y * (37 / 5760 - y * y * 10313 / 2903040))
                theta[k] = series * np.exp(-(3 * x * x + 6 * x + 2) / (x * (x + 1) * (x + 2)))
                evidence[k] = 0.0
            known = False
            for at in range(offsets[text], offsets[text + 1]):
                total = 0.0
                for k in range(topics):
                    total += theta[k] * terms[ids[at], k]
                if total > 1e-300:
                    known, share = True, counts[at] / total
                    for k in range(topics):
                        evidence[k] += share * terms[ids[at], k]
            change = 0.0
            for k in range(topics):
                updated = prior + theta[k] * evidence[k]
                change += abs(updated - gamma[k])
                gamma[k] = updated
            if change < TOLERANCE * topics:
                break
        for k in range(topics):
            gammas[text, k] = gamma[k] * known
