"""The candidates stage of retrieval, cached part by part so that it resumes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...competition.dataset.dataset import Dataset
from ...competition.dataset.retrieval import Candidates, Matches, Queries
from ...competition.folds.schemes import TRAIN_ONLY
from ...competition.io.cells import spread
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.digest import digest_strings
from ...competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ...competition.runtime.progress import log, progress
from ...competition.setup import Setup
from ...competition.work.folder import Artifact
from ...features.families.sentence import Sentence
from ...features.family import Family
from ...features.pretrained.hub import fingerprint
from ..selection.encoder_choice import EncoderChoice
from .completing import complete_labels
from .corpus_index import DOCUMENTS_PER_PART, CorpusIndex
from .embedding import Embedder
from .finder import QUERIES_PER_PART, RETRIEVER, Finder, known_matches
from .fold_retrievers import FoldRetrievers
from .fusion import FusionPlan, Trials
from .pair_source import PairSource
from .pool import Proposals
from .searching import Searching, SearchPart
from .source_choice import choose_sources, retriever_options
from .sources import TUNED, Encoding
from .stored_vectors import stored_vectors
from .strangers import fit_strangers

VERSION = 1

_TRIAL_QUERIES = 2000
_QUERIES_AT_ONCE = 4096
_FEWEST_CANDIDATES = 5
_ENOUGH_TO_RANK, _ENOUGH_TO_DECIDE = 0.025, 0.005
"""The recall that may be given up for fewer candidates. A late one seldom reaches the top."""
_FILE = "arrays.safetensors"
_NO_RERANKER = (
    "The cross-encoder is left out: reading all candidates would take too long. "
    "--with-features cross adds it."
)


class RetrievalSource(PairSource):
    def __init__(
        self,
        setup: Setup,
        families: Mapping[str, Family[Any]],
        encoders: EncoderChoice,
        threads: int,
    ) -> None:
        super().__init__(setup, families, encoders, threads)
        retrieval, folds = setup.dataset.retrieval, setup.own_folds
        assert retrieval is not None and folds is not None
        self._retrieval, self._train, self._fold = retrieval, retrieval.queries["train"], folds.fold
        self._further: list[Artifact] = []
        self._embedder = None
        if isinstance(family := families.get("sentence"), Sentence):
            self._embedder = Embedder(family, family.packed_model, encoders.device, threads)
        self.sources, self.notes = choose_sources(setup, self._embedder, encoders)
        self._tuned: FoldRetrievers | None = None
        if TUNED in self.sources and self._embedder:
            options = retriever_options(setup, encoders)
            self._tuned = FoldRetrievers(setup, self._embedder, options, self._fold)
        if "sentence" in families and "cross" not in families and not encoders.affords_reranking:
            self.notes.append(_NO_RERANKER)

    @property
    def digest(self) -> str:
        return self._retrieval.digest

    def artifacts(self) -> list[Artifact]:
        """The candidates' parts, whether or not they exist yet."""
        queries = self._retrieval.queries
        parts = [part for split, own in queries.items() for *_, part in self._parts(split, own)]
        if self._tuned and self._plan.exists() and TUNED in self.plan.sources:
            parts += self._tuned.artifacts(None)
        return [*parts, *self._further]

    def candidates(self) -> dict[str, Candidates]:
        return {split: self._found(split, own) for split, own in self._retrieval.queries.items()}

    def find(self) -> tuple[Dataset, list[str]]:
        """The candidates, with what the labels lack to be learnt from."""
        with self.runner.session():
            inputs = self._retrieval, self.candidates(), self._fold, self._search_further
            completed = complete_labels(*inputs, decides=self._setup.metric.wants_labels)
        dataset = self._setup.dataset.with_candidates(completed.found)
        if self._tuned and TUNED in self.plan.sources:
            self._tuned.documents(None)  # a bundle needs them, even if no query did
        self._release()
        lines = [self.plan.describe(), *completed.notes]
        return replace(dataset, no_score=completed.no_score), lines

    def summary(self) -> dict[str, Any]:
        return {"candidates": self.plan.model_dump(include={"sources", "count", "recall"})}

    @cached_property
    def plan(self) -> FusionPlan:
        if not self._plan.exists():
            with self._plan.writing() as folder:
                write_json(folder / "plan.json", self._new_plan().model_dump())
        return FusionPlan.model_validate(read_json(self._plan.path / "plan.json"))

    def export(self, folder: Path, index: Path, *, with_data: bool) -> None:
        plan, corpus, learnt = self.plan, self._retrieval.corpus.texts, dict[str, Any]()
        if "map" in plan.sources:
            learnt["map"] = self._searching.searcher(["map"], None).map
        if not self._setup.metric.wants_labels:
            learnt |= fit_strangers(self._found("train", self._train), self._matches)
        if "neighbours" in plan.sources:
            learnt |= known_matches(
                self._train.table.texts.tolist(), self._encoded, self._matches, corpus
            )
        tuned = self._tuned if TUNED in plan.sources else None
        if tuned:
            learnt |= {RETRIEVER + name: own for name, own in tuned.weights(None).items()}
        english = self._setup.dataset.is_english
        finder = Finder(plan.sources, plan.weights, plan.count, english, learnt)
        (finder if with_data else finder.without_data()).save(folder)
        if with_data:
            own = self._index.with_vectors(TUNED, tuned.documents(None)) if tuned else self._index
            own.save(index)

    def _release(self) -> None:
        for name in ("_index", "_encoded", "_searching"):
            vars(self).pop(name, None)
        if self._embedder:
            self._embedder.release()
        if self._tuned:
            self._tuned.release()

    def _search_further(
        self, split: str, queries: Queries, among: Ints, hidden: Matches | None
    ) -> Candidates:
        self._further += [part for *_, part in self._parts(split, queries, among, hidden)]
        return self._found(split, queries, among, hidden)

    def _found(
        self, split: str, queries: Queries, among: Ints | None = None, hidden: Matches | None = None
    ) -> Candidates:
        """For all queries; or for those `among` them, each without its `hidden` documents."""
        parts, plan = list(self._parts(split, queries, among, hidden)), self.plan
        missing = [part for part in parts if not part[2].exists()]
        with progress(f"Candidates of {split}", len(missing)) as show:
            asked = [(rows, fold) for rows, fold, _ in missing]
            results = self._propose(queries, asked, plan.sources, plan.count, hidden)
            for done, (part, proposed) in enumerate(zip(missing, results, strict=True), 1):
                (rows, fold, artifact), weights = part, plan.weights
                if fold is not None and fold != TRAIN_ONLY:
                    weights = plan.fold_weights[fold]
                found = proposed.best(weights, plan.count)
                pairs = {"query": rows[found.queries], "document": found.documents}
                with artifact.writing() as folder:
                    write_arrays(folder / _FILE, pairs | dict(found.signals))
                show(done)
        arrays = [read_arrays(artifact.path / _FILE) for *_, artifact in parts]
        order = np.argsort(np.concatenate([part["query"] for part in arrays]), kind="stable")
        columns = {
            name: np.concatenate([part[name] for part in arrays])[order]
            for name in sorted(arrays[0])
        }
        return Candidates(columns.pop("query"), columns.pop("document"), columns)

    def _parts(
        self, split: str, queries: Queries, among: Ints | None = None, hidden: Matches | None = None
    ) -> Iterator[tuple[Ints, int | None, Artifact]]:
        """The queries of each, and the fold whose matches it must not know."""
        among = np.arange(len(queries)) if among is None else among
        folds: dict[int | None, Ints] = {None: among}
        if split == "train":
            fold_of = self._fold[among]
            folds = {fold: among[fold_of == fold] for fold in np.unique(fold_of).tolist()}
        for fold, own in folds.items():
            for rows in np.split(own, range(QUERIES_PER_PART, len(own), QUERIES_PER_PART)):
                own_rows = [fold, rows, queries.table.texts[rows], queries.itself[rows]]
                depends = [*own_rows, *([hidden] if hidden else [])]
                yield rows, fold, self._artifact(split, depends, [self._plan])

    def _new_plan(self) -> FusionPlan:
        setup, matches = self._setup, self._matches
        settings, metric = setup.settings.retrieval, setup.metric
        fewest = max(setup.dataset.form.top_k or 0, metric.cut or 0, _FEWEST_CANDIDATES)
        asking = np.unique(matches.queries)
        asking = asking[self._fold[asking] != TRAIN_ONLY]
        asking, count = asking[spread(len(asking), _TRIAL_QUERIES)], int(self._fold.max()) + 1
        places = {
            fold: np.flatnonzero(self._fold[asking] == fold)
            for fold in np.unique(self._fold[asking]).tolist()
        }
        depth, parts = settings.candidates or fewest, []
        if self._tuned:  # each has a bar of its own, and would spoil the forecast of this one
            for fold in places:
                self._tuned.documents(fold)
        with progress("Trying the sources", len(places)) as show:
            asked = [(asking[own], fold) for fold, own in places.items()]
            for proposed in self._propose(self._train, asked, self.sources, depth):
                parts.append(proposed)
                show(len(parts))
        tried = matches.take(np.isin(matches.queries, asking))
        tried = Matches(np.searchsorted(asking, tried.queries), tried.documents, tried.grades)
        trials = Trials(
            Proposals.joined(parts, list(places.values())), tried, self._fold[asking], count
        )
        enough = _ENOUGH_TO_DECIDE if metric.wants_labels else _ENOUGH_TO_RANK
        return trials.plan(
            forced=bool(settings.sources), fewest=fewest, count=settings.candidates, enough=enough
        )

    def _propose(
        self,
        queries: Queries,
        parts: Sequence[tuple[Ints, int | None]],
        sources: Sequence[str],
        count: int,
        hidden: Matches | None = None,
    ) -> Iterator[Proposals]:
        """For each part's queries, without knowing the matches of its fold."""
        if not parts:
            return iter(())
        encoded: Iterator[Mapping[str, Encoding]]
        if queries is self._train:
            encoded = ({n: own[rows] for n, own in self._encoded.items()} for rows, _ in parts)
        else:
            encoded = self._encode([queries.table.texts[rows].tolist() for rows, _ in parts])
        documents = {}
        if (tuned := self._tuned) and TUNED in sources:
            documents = {fold: tuned.documents(fold) for fold in dict.fromkeys(f for _, f in parts)}
            more = [tuned.queries(queries.table.texts[rows].tolist(), fold) for rows, fold in parts]
            encoded = ({**own, TUNED: ours} for own, ours in zip(encoded, more, strict=True))
        asked = (
            SearchPart(
                own,
                queries.itself[rows],
                fold,
                sources,
                count,
                hidden and hidden.of_queries(rows),
                documents.get(fold),
            )
            for (rows, fold), own in zip(parts, encoded, strict=True)
        )
        return self.runner.map(self._searching, asked, self._threads, "cpu")

    def _encode(self, parts: Sequence[list[str]]) -> Iterator[dict[str, Encoding]]:
        """The model reads all parts now, so that it needs no worker once the searches begin."""
        sources = self._index.sources
        vectors = self._query_vectors(parts) if "vectors" in sources else []
        return (
            {n: vectors[at] if n == "vectors" else own.encode(texts) for n, own in sources.items()}
            for at, texts in enumerate(parts)
        )

    def _query_vectors(self, parts: Sequence[list[str]]) -> list[Floats]:
        assert self._embedder is not None
        return list(self._embedder.in_parts(parts, "query", self.runner))

    @cached_property
    def _searching(self) -> Searching:
        return Searching(self._index, self._encoded, self._matches, self._fold)

    @property
    def _matches(self) -> Matches:
        assert self._train.matches is not None
        return self._train.matches

    @cached_property
    def _index(self) -> CorpusIndex:
        texts, english = self._retrieval.corpus.texts.tolist(), self._setup.dataset.is_english
        vectors = {"vectors": self._vectors()} if "vectors" in self.sources else {}
        embedders = {"vectors": self._embedder} if self._embedder else {}
        if len(texts) > 100_000:
            log.info("Indexing %s documents.", f"{len(texts):,}")
        return CorpusIndex.of(
            texts, self.sources, english=english, embedders=embedders, vectors=vectors
        )

    @cached_property
    def _encoded(self) -> dict[str, Encoding]:
        texts = self._train.table.texts.tolist()
        parts = [texts[at : at + _QUERIES_AT_ONCE] for at in range(0, len(texts), _QUERIES_AT_ONCE)]
        return {
            n: np.concatenate(self._query_vectors(parts)) if n == "vectors" else own.encode(texts)
            for n, own in self._index.sources.items()
        }

    def _vectors(self) -> Floats:
        assert self._embedder is not None
        encode = partial(self._embedder.in_parts, role="document", runner=self.runner)
        return stored_vectors(self._vector_parts, encode, "Encoding the corpus")

    @cached_property
    def _vector_parts(self) -> list[tuple[list[str], Artifact]]:
        if "vectors" not in self.sources or self._embedder is None:
            return []
        options, texts = self._embedder.options, self._retrieval.corpus.texts.tolist()
        model = [
            fingerprint(options.model, frozen=True),
            options.model,
            options.layers,
            options.max_tokens,
            options.precision,
        ]
        parts = (
            texts[at : at + DOCUMENTS_PER_PART] for at in range(0, len(texts), DOCUMENTS_PER_PART)
        )
        return [(part, self._artifact("vectors", [model, digest_strings(part)])) for part in parts]

    @cached_property
    def _plan(self) -> Artifact:
        setup = self._setup
        wanted = [
            setup.dataset.form.top_k,
            setup.metric.cut,
            setup.metric.wants_labels,
        ]
        depends = [
            self._retrieval.digest,
            self._fold,
            self.sources,
            setup.settings.retrieval.model_dump(mode="json", exclude={TUNED}),
            wanted,
        ]
        parents = [artifact for _, artifact in self._vector_parts]
        if self._tuned:
            folds = np.unique(self._fold).tolist()
            parents += [one for fold in folds for one in self._tuned.artifacts(fold)]
        return self._artifact("plan", depends, parents)

    def _artifact(self, name: str, depends: object, parents: Sequence[Artifact] = ()) -> Artifact:
        return self._work.artifact(
            "candidates", name, version=VERSION, depends=depends, parents=parents
        )
