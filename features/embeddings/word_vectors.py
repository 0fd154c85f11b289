"""Token vectors: trained by word2vec or GloVe, or read from a file."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ...competition.dataset.pairs import Tokens
from ...competition.member import VectorSpec
from ...competition.runtime.arrays import Floats
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import progress
from ..primitives.ragged import concatenate
from .glove import train_glove
from .vector_files import read_vectors

VERSIONS = {"word2vec": 1, "glove": 1, "file": 1}

TOKENS_TO_READ = 3_000_000
"""Small collections are read more often, until word2vec has seen about this many tokens."""


def train_vectors(
    tokens: Tokens, spec: VectorSpec, *, seed: int, corpus: Tokens | None = None
) -> Floats:
    """One float32 row per known token, zeros where there is no vector. Repeatable.

    `corpus` is further text, numbered by the vocabulary of `tokens`.
    """
    if spec.method == "file":
        return read_vectors(file_of(spec), tokens.vocabulary[: tokens.known])
    if not tokens.known:
        return np.zeros((0, spec.size), np.float32)
    texts = tokens if corpus is None else concatenate(tokens, corpus)
    train = train_glove if spec.method == "glove" else _train_word2vec
    with progress(f"Training {spec.level} vectors ({spec.method})", 1) as report:
        return train(texts, spec.size, seed, report)


def file_of(spec: VectorSpec) -> Path:
    if spec.file is None:
        raise UserError('Vectors of the method "file" need the path of a file. Name one.')
    if not Path(spec.file).is_file():
        raise UserError(f"There is no file {spec.file}. Check the path of the word vectors.")
    return Path(spec.file)


def _train_word2vec(
    tokens: Tokens, size: int, seed: int, report: Callable[[float], None]
) -> Floats:
    """Skip-gram, on one thread: with more, gensim's result differs from run to run."""
    from gensim.models import Word2Vec

    epochs = int(np.clip(TOKENS_TO_READ // len(tokens.ids), 2, 30))
    counts = np.bincount(tokens.ids, minlength=len(tokens.vocabulary)).tolist()
    model = Word2Vec(vector_size=size, sg=1, min_count=1, seed=seed, workers=1)
    model.build_vocab_from_freq(dict(zip(tokens.vocabulary, counts, strict=True)))
    model.train(_Sentences(tokens, epochs, report), total_examples=len(tokens), epochs=epochs)
    rows = [model.wv.key_to_index.get(token, -1) for token in tokens.vocabulary[: tokens.known]]
    return np.vstack([model.wv.vectors, np.zeros((1, size), np.float32)])[rows]


class _Sentences:
    """The texts as lists of strings, made as gensim reads them, once per epoch."""

    def __init__(self, tokens: Tokens, epochs: int, report: Callable[[float], None]) -> None:
        self._tokens, self._report = tokens, report
        self._read, self._total = 0, epochs * len(tokens)

    def __iter__(self) -> Iterator[list[str]]:
        for text in range(len(self._tokens)):
            yield self._tokens.spell(text)
            self._read += 1
            if self._read % 5000 == 0:
                self._report(self._read / self._total)
