"""A corpus as its sources know it, which can be saved and mapped back into memory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.files import write_arrays
from ...competition.runtime.mapped import map_arrays
from ...competition.runtime.progress import progress
from .embedding import Embedder
from .later_documents import WithGuests, WithLater
from .sources import Bm25, Characters, Encoding, SentenceVectors, Source, SparseSource

DOCUMENTS_PER_PART = 2048


@dataclass(frozen=True)
class CorpusIndex:
    sources: Mapping[str, Source]
    size: int
    embedder: Embedder | None = None
    removed: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        names: Collection[str],
        *,
        english: bool,
        embedder: Embedder | None = None,
        vectors: Floats | None = None,
    ) -> "CorpusIndex":
        """`vectors` are those of the texts, if they are known already."""
        sources: dict[str, Source] = {}
        if "bm25" in names:
            sources["bm25"] = Bm25.of(texts, english=english)
        if "characters" in names:
            sources["characters"] = Characters.of(texts)
        if "vectors" in names and embedder is not None:
            vectors = _embedded(texts, embedder) if vectors is None else vectors
            sources["vectors"] = SentenceVectors({"vectors": vectors}, embedder.queries)
        return cls(sources, len(texts), embedder)

    def encode(self, queries: Sequence[str]) -> dict[str, Encoding]:
        return {name: source.encode(queries) for name, source in self.sources.items()}

    def encode_documents(self, texts: Sequence[str]) -> dict[str, Encoding]:
        """By the statistics of the corpus."""
        encoded = {}
        for name, source in self.sources.items():
            source = source.source if isinstance(source, WithLater) else source
            if isinstance(source, SparseSource):
                encoded[name] = source.weighted(texts)
            elif texts and self.embedder is not None:
                encoded[name] = self.embedder.documents(texts)
            else:
                encoded[name] = source.arrays["vectors"][:0]
        return encoded

    def changed(self, texts: Sequence[str], gone: Ints) -> "CorpusIndex":
        """With further documents, which are numbered on, and without some."""
        removed = np.append(self.removed, gone)
        sources = {
            name: WithLater.of(self.sources[name], self.size, own, removed)
            for name, own in self.encode_documents(texts).items()
        }
        return CorpusIndex(sources, self.size + len(texts), self.embedder, removed)

    def first_documents(self, count: int) -> Ints:
        first = np.arange(min(count + len(self.removed), self.size))
        return np.setdiff1d(first, self.removed)[:count]

    def vectors(self) -> Floats | None:
        """Of all documents, if it has any."""
        if (source := self.sources.get("vectors")) is None:
            return None
        later = [source.encoded] if isinstance(source, WithLater) else []
        return np.concatenate([source.arrays["vectors"], *later])

    def with_guests(self, texts: Sequence[str], hosts: Ints) -> "CorpusIndex":
        """With further documents, each of which only the query in `hosts` can find."""
        if not len(hosts):
            return self
        sources = {
            name: WithGuests(self.sources[name], self.size, own, hosts)
            for name, own in self.encode_documents(texts).items()
        }
        return replace(self, sources=sources)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, source in self.sources.items():
            write_arrays(folder / f"{name}.safetensors", source.arrays)

    @classmethod
    def load(cls, folder: Path, texts: Sequence[str], embedder: Embedder | None) -> "CorpusIndex":
        arrays = {path.stem: map_arrays(path) for path in sorted(folder.glob("*.safetensors"))}
        sources: dict[str, Source] = {}
        if "bm25" in arrays:
            sources["bm25"] = Bm25.stored(arrays["bm25"], texts)
        if "characters" in arrays:
            sources["characters"] = Characters(arrays["characters"])
        if "vectors" in arrays and embedder is not None:
            sources["vectors"] = SentenceVectors(arrays["vectors"], embedder.queries)
        return cls(sources, len(texts), embedder)


def _embedded(texts: Sequence[str], embedder: Embedder) -> Floats:
    parts = []
    with progress("Encoding the corpus", len(texts)) as show:
        for start in range(0, len(texts), DOCUMENTS_PER_PART):
            parts.append(embedder.documents(texts[start : start + DOCUMENTS_PER_PART]))
            show(start + DOCUMENTS_PER_PART)
    return np.concatenate(parts)
