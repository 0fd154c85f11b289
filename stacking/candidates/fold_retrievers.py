"""A run's retrievers: one for each fold, which never sees that fold's matches, and one for all."""

import shutil
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from ...competition.dataset.retrieval import Matches
from ...competition.folds.schemes import TRAIN_ONLY
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.files import read_arrays, write_arrays
from ...competition.runtime.progress import progress
from ...competition.setup import Setup
from ...competition.work.folder import Artifact
from ...features.pretrained.hub import fingerprint
from ...features.pretrained.state_cache import StateCache
from ...nets.architectures.retriever_options import RetrieverOptions
from .corpus_index import DOCUMENTS_PER_PART
from .embedding import Embedder
from .sources import TUNED
from .stored_vectors import stored_vectors
from .tuned_embedding import LowerLayers, RetrieverFit, TunedEmbedder, Weights

VERSION = 2

_FILE = "arrays.safetensors"


class FoldRetrievers:
    """Each is trained when it is first needed. The fold None stands for the one on all matches."""

    def __init__(
        self, setup: Setup, embedder: Embedder, options: RetrieverOptions, fold: Ints
    ) -> None:
        assert setup.dataset.retrieval is not None
        self._retrieval, self._work = setup.dataset.retrieval, setup.work
        self._embedder, self._options, self._seed = embedder, options, setup.settings.seed
        self._train, self._fold = self._retrieval.queries["train"], fold
        self._queries: dict[tuple[int | None, str], Floats] = {}

    def artifacts(self, fold: int | None) -> list[Artifact]:
        """The model, then the parts of the corpus as it encodes them."""
        options, matches = self._embedder.options, self._matches(fold)
        base = [options.model, options.layers, options.max_tokens, options.precision]
        depends = [self._fingerprint, base, self._options, self._seed, self._retrieval.digest]
        model = self._work.artifact(
            "candidates", TUNED, version=VERSION, depends=[depends, matches]
        )
        parts = [
            self._work.artifact(
                "candidates", f"{TUNED}-vectors", version=VERSION, depends=start, parents=[model]
            )
            for start in range(0, len(self._retrieval.corpus.ids), DOCUMENTS_PER_PART)
        ]
        return [model, *parts]

    def weights(self, fold: int | None) -> Weights:
        artifact = self.artifacts(fold)[0]
        if not artifact.exists():
            checkpoints = self._work.root / "checkpoints" / artifact.path.name
            depth = self._embedder.model.transformer.config.num_hidden_layers
            lower = LowerLayers(self._embedder, self._options.layers_of(depth), self._cache)
            given = self._train, self._retrieval.corpus.texts, self._matches(fold), self._seed
            fit = RetrieverFit(lower, self._options, *given)
            with artifact.writing() as folder, progress(_title(fold), 1) as show:
                write_arrays(folder / _FILE, fit.run(show, checkpoints / _FILE))
            shutil.rmtree(checkpoints, ignore_errors=True)
        return read_arrays(artifact.path / _FILE)

    def documents(self, fold: int | None) -> Floats:
        texts, step = self._retrieval.corpus.texts, DOCUMENTS_PER_PART
        parts = [
            (texts[at * step : (at + 1) * step].tolist(), artifact)
            for at, artifact in enumerate(self.artifacts(fold)[1:])
        ]
        encode = partial(map, self._tuned(fold).documents)
        return stored_vectors(parts, encode, "Encoding the corpus with the retriever")

    def queries(self, texts: Sequence[str], fold: int | None) -> Floats:
        """A fold's queries are searched for several times, so their vectors are kept."""
        if fold is None:
            return self._tuned(fold).queries(texts)
        if lacking := [text for text in dict.fromkeys(texts) if (fold, text) not in self._queries]:
            vectors = self._tuned(fold).queries(lacking)
            self._queries.update(zip([(fold, text) for text in lacking], vectors, strict=True))
        return np.array([self._queries[fold, text] for text in texts])

    def release(self) -> None:
        self._queries.clear()
        vars(self).pop("_cache", None)

    def _tuned(self, fold: int | None) -> TunedEmbedder:
        return TunedEmbedder(self._embedder, self.weights(fold), self._cache)

    def _matches(self, hidden: int | None) -> Matches:
        matches = self._train.matches
        assert matches is not None
        return matches.take(self._fold[matches.queries] != hidden)

    @cached_property
    def _cache(self) -> StateCache:
        return StateCache([self._options.layers])

    @cached_property
    def _fingerprint(self) -> object:
        return fingerprint(self._embedder.options.model, frozen=True)


def _title(fold: int | None) -> str:
    if fold is None or fold == TRAIN_ONLY:
        return "Tuning the retriever on all folds"
    return f"Tuning the retriever for fold {fold + 1}"
