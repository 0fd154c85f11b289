"""The sources of candidates that need no labels: BM25, runs of characters and sentence vectors."""

import logging
import os
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.cores import has_clashing_openmp
from ...competition.runtime.packed import pack, unpack
from ...features.primitives.counting import Sparse, spread, with_values
from ...features.primitives.nearest import NarrowIndex, Nearest, SparseIndex
from ...features.primitives.terms import count_grams, dots, fit_weights, unit_vectors, words

Arrays = Mapping[str, Any]
Encoding = Any
"""A row for each query: a sparse or a dense array."""

TUNED = "tuned"
"""The source whose vectors come from a fine-tuned model."""
LONGEST_FOR_CHARACTERS = 2000
_EXACT_UP_TO = 50_000
"""Beyond so many vectors, only the clusters nearest to a query are searched."""
_PROBES = 48
_PAIRS_AT_ONCE = 50_000
_K1, _B = 1.5, 0.75
_NEW_TERMS = 2**20
"""BM25's columns for the terms that the corpus lacks, which only later documents have."""


class Source(ABC):
    """`arrays` holds all that it knows of the corpus."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @abstractmethod
    def encode(self, queries: Sequence[str]) -> Encoding: ...

    @abstractmethod
    def search(self, queries: Encoding, count: int, threads: int) -> Nearest: ...

    @abstractmethod
    def scores(self, queries: Encoding, asking: Ints, documents: Ints) -> Floats: ...

    def vectors_of(self, documents: Ints) -> Floats:
        """Only a source of sentence vectors has them."""
        return np.asarray(self.arrays["vectors"][documents])


class SparseSource(Source):
    @cached_property
    def documents(self) -> Sparse:
        from scipy.sparse import csr_array

        parts = tuple(self.arrays[name] for name in ("data", "indices", "indptr"))
        return csr_array(parts, (int(self.arrays["shape"][0]), self.width))

    @cached_property
    def index(self) -> SparseIndex:
        return SparseIndex(self.documents)

    @property
    def width(self) -> int:
        return int(self.arrays["shape"][1])

    def weighted(self, texts: Sequence[str]) -> Sparse:
        """Further documents, by the statistics of the corpus."""
        return self.encode(texts)

    def search(self, queries: Encoding, count: int, threads: int) -> Nearest:
        return self.index.search(queries, count, threads)

    def scores(self, queries: Encoding, asking: Ints, documents: Ints) -> Floats:
        return dots(queries, asking, self.documents, documents)


class Bm25(SparseSource):
    """English is stemmed, and goes without its commonest words."""

    @classmethod
    def of(cls, texts: Sequence[str], *, english: bool) -> "Bm25":
        import bm25s
        from scipy.sparse import csc_array

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # its import sets DEBUG
        numbers: defaultdict[str, int] = defaultdict()
        numbers.default_factory = numbers.__len__
        terms = _terms_of(english)
        documents = [[numbers[term] for term in terms(text) or [""]] for text in texts]
        model = bm25s.BM25(k1=_K1, b=_B)
        model.index((documents, dict(numbers)), create_empty_token=False, show_progress=False)
        parts = tuple(model.scores[name] for name in ("data", "indices", "indptr"))
        arrays = _parts(csc_array(parts, (len(texts), len(numbers))).tocsr())
        arrays["terms.bytes"], arrays["terms.offsets"] = pack(list(numbers))
        arrays["length"] = np.array([np.mean([*map(len, documents)])], np.float32)
        return cls(arrays | {"english": np.array([english], np.uint8)})

    @classmethod
    def stored(cls, arrays: Arrays, texts: Sequence[str]) -> "Bm25":
        """If the `arrays` do not say how long the texts are, a sample tells."""
        if "length" in arrays:
            return cls(arrays)
        terms, sample = _terms_of(bool(arrays["english"][0])), texts[:: len(texts) // 2000 + 1]
        length = np.mean([len(terms(text)) or 1 for text in sample])
        return cls({**arrays, "length": np.array([length], np.float32)})

    @property
    def width(self) -> int:
        return super().width + _NEW_TERMS

    def encode(self, queries: Sequence[str]) -> Encoding:
        from scipy.sparse import csr_array

        lists = list(map(_terms_of(bool(self.arrays["english"][0])), queries))
        terms = pd.Index([term for own in lists for term in own], dtype=object)
        columns = self._terms.get_indexer(terms)
        new = [zlib.crc32(term.encode()) % _NEW_TERMS for term in terms[columns < 0]]
        columns[columns < 0] = len(self._terms) + np.array(new, np.int64)
        places = np.repeat(np.arange(len(lists)), [*map(len, lists)]), columns
        return csr_array((np.ones(len(terms), np.float32), places), (len(lists), self.width))

    def weighted(self, texts: Sequence[str]) -> Sparse:
        counts, size = self.encode(texts), self.documents.shape[0]
        having = self.index.postings[counts.indices].clip(min=1)
        lengths = spread(counts, counts.sum(axis=1)) / self.arrays["length"][0]
        shares = counts.data / (counts.data + _K1 * (1 - _B + _B * lengths))
        weights = np.log1p((size - having + 0.5) / (having + 0.5)) * shares
        return with_values(counts, weights.astype(np.float32))

    @cached_property
    def _terms(self) -> Any:
        return pd.Index(
            [*unpack(self.arrays["terms.bytes"], self.arrays["terms.offsets"])], dtype=object
        )


class Characters(SparseSource):
    """TF-IDF cosines over runs of characters, which find misspelt words and model numbers."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Characters":
        counts = _grams(texts)
        weights = fit_weights(counts, "grams")
        return cls(_parts(unit_vectors(counts, weights, "grams")) | weights)

    def encode(self, queries: Sequence[str]) -> Encoding:
        return unit_vectors(_grams(queries), self.arrays, "grams")


class SentenceVectors(Source):
    """`embed` gives the vectors of queries. All have the length 1."""

    def __init__(self, arrays: Arrays, embed: Callable[[Sequence[str]], Floats]) -> None:
        super().__init__(arrays)
        self.vectors, self._embed = arrays["vectors"], embed

    def encode(self, queries: Sequence[str]) -> Encoding:
        return self._embed(queries)

    def search(self, queries: Encoding, count: int, threads: int) -> Nearest:
        if has_clashing_openmp():
            os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
        import faiss  # before its threads can be limited

        with threadpool_limits(1 if has_clashing_openmp() else threads):
            if len(self.vectors) <= _EXACT_UP_TO:
                scores, documents = faiss.knn(
                    queries, self.vectors, count, faiss.METRIC_INNER_PRODUCT
                )
            else:
                scores, documents = self._clustered.search(queries, count)
        return Nearest(np.asarray(documents), np.where(documents >= 0, scores, 0))

    def scores(self, queries: Encoding, asking: Ints, documents: Ints) -> Floats:
        cuts = range(_PAIRS_AT_ONCE, len(asking), _PAIRS_AT_ONCE)
        parts = zip(np.split(asking, cuts), np.split(documents, cuts), strict=True)
        return np.concatenate(
            [np.einsum("ij,ij->i", queries[a], self.vectors[b]) for a, b in parts]
        )

    @cached_property
    def _clustered(self) -> Any:
        import faiss

        count, size = self.vectors.shape
        index: Any = faiss.index_factory(
            size, f"IVF{int(2 * count**0.5)},Flat", faiss.METRIC_INNER_PRODUCT
        )
        index.cp.max_points_per_centroid, index.nprobe = 40, _PROBES
        index.train(self.vectors)
        index.add(self.vectors)
        return index


class _FewDocuments(Characters):
    @cached_property
    def index(self) -> SparseIndex:
        return NarrowIndex(self.documents)


def holding(documents: Encoding) -> Source:
    """A source that can search these encoded documents, but encodes nothing."""
    if isinstance(documents, np.ndarray):
        return SentenceVectors({"vectors": documents}, np.asarray)
    return _FewDocuments(_parts(documents))


def _terms_of(english: bool) -> Callable[[str], list[str]]:
    if not english:
        return words
    from bm25s.stopwords import STOPWORDS_EN
    from Stemmer import Stemmer

    stem, common = Stemmer("english").stemWords, frozenset(STOPWORDS_EN)
    return lambda text: list(stem([word for word in words(text) if word not in common]))


def _grams(texts: Sequence[str]) -> Sparse:
    return count_grams([text[:LONGEST_FOR_CHARACTERS] for text in texts])


def _parts(matrix: Sparse) -> dict[str, Any]:
    places = {
        name: getattr(matrix, name).astype(np.int32, copy=False) for name in ("indices", "indptr")
    }
    return places | {
        "data": matrix.data.astype(np.float32, copy=False),
        "shape": np.array(matrix.shape, np.int64),
    }
