"""A corpus as its sources know it, which can be saved and mapped back into memory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.files import write_arrays
from ...competition.runtime.mapped import map_arrays
from ...competition.runtime.progress import progress
from .later_documents import WithGuests, WithLater
from .sources import Bm25, Characters, Encoding, SentenceVectors, Source, SparseSource

DOCUMENTS_PER_PART = 2048


class Embeds(Protocol):
    def queries(self, texts: Sequence[str]) -> Floats: ...

    def documents(self, texts: Sequence[str]) -> Floats: ...


Embedders = Mapping[str, Embeds]
"""By the name of a source of vectors."""


@dataclass(frozen=True)
class CorpusIndex:
    sources: Mapping[str, Source]
    size: int
    embedders: Embedders = field(default_factory=dict)
    removed: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        names: Collection[str],
        *,
        english: bool,
        embedders: Embedders,
        vectors: Mapping[str, Floats],
    ) -> "CorpusIndex":
        """`vectors` are those of the texts, for the sources that know them already."""
        sources: dict[str, Source] = {}
        if "bm25" in names:
            sources["bm25"] = Bm25.of(texts, english=english)
        if "characters" in names:
            sources["characters"] = Characters.of(texts)
        for name, embedder in embedders.items():
            if name in names:
                own = vectors[name] if name in vectors else _embedded(texts, embedder)
                sources[name] = SentenceVectors({"vectors": own}, embedder.queries)
        return cls(sources, len(texts), embedders)

    def with_vectors(self, name: str, vectors: Floats) -> "CorpusIndex":
        """With one more source, whose queries come encoded."""
        source = SentenceVectors({"vectors": vectors}, np.asarray)
        return replace(self, sources={**self.sources, name: source})

    def encode(self, queries: Sequence[str]) -> dict[str, Encoding]:
        return {name: source.encode(queries) for name, source in self.sources.items()}

    def encode_documents(self, texts: Sequence[str]) -> dict[str, Encoding]:
        """By the statistics of the corpus."""
        encoded = {}
        for name, source in self.sources.items():
            source = source.source if isinstance(source, WithLater) else source
            if isinstance(source, SparseSource):
                encoded[name] = source.weighted(texts)
            elif texts:
                encoded[name] = self.embedders[name].documents(texts)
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
        return CorpusIndex(sources, self.size + len(texts), self.embedders, removed)

    def first_documents(self, count: int) -> Ints:
        first = np.arange(min(count + len(self.removed), self.size))
        return np.setdiff1d(first, self.removed)[:count]

    def vectors(self) -> dict[str, Floats]:
        """Of all documents, by source."""
        vectors = {}
        for name in self.embedders.keys() & self.sources.keys():
            source = self.sources[name]
            later = [source.encoded] if isinstance(source, WithLater) else []
            vectors[name] = np.concatenate([source.arrays["vectors"], *later])
        return vectors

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
    def load(cls, folder: Path, texts: Sequence[str], embedders: Embedders) -> "CorpusIndex":
        arrays = {path.stem: map_arrays(path) for path in sorted(folder.glob("*.safetensors"))}
        sources: dict[str, Source] = {}
        if "bm25" in arrays:
            sources["bm25"] = Bm25.stored(arrays["bm25"], texts)
        if "characters" in arrays:
            sources["characters"] = Characters(arrays["characters"])
        for name, embedder in embedders.items():
            if name in arrays:
                sources[name] = SentenceVectors(arrays[name], embedder.queries)
        return cls(sources, len(texts), embedders)


def _embedded(texts: Sequence[str], embedder: Embeds) -> Floats:
    parts = []
    with progress("Encoding the corpus", len(texts)) as show:
        for start in range(0, len(texts), DOCUMENTS_PER_PART):
            parts.append(embedder.documents(texts[start : start + DOCUMENTS_PER_PART]))
            show(start + DOCUMENTS_PER_PART)
    return np.concatenate(parts)
