"""Each family's state and tables, and token vectors, kept in the work folder."""

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..competition.dataset.pairs import Pairs, Texts, Tokens
from ..competition.dataset.records import Lookups
from ..competition.dataset.splits import Split
from ..competition.dataset.tokenising import load_texts, save_texts
from ..competition.member import Context, FeatureTable, Inputs, VectorSpec
from ..competition.runtime.arrays import Floats
from ..competition.runtime.digest import digest_file
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ..competition.runtime.mapped import release
from ..competition.runtime.parts import IN_PROCESS, PartRunner
from ..competition.runtime.plugins import plugin_digest
from ..competition.runtime.progress import for_step, progress
from ..competition.scoring.tasks.task import Task
from ..competition.settings.sections import Settings
from ..competition.work.folder import Artifact
from . import storage
from .embeddings import word_vectors
from .embeddings.unlabelled_text import distinct_lines, read_corpus, require_file
from .failures import naming_failures
from .families.catalogue import choose_families
from .family import Family, Layout, State, Training
from .pretrained.hub import fingerprint
from .pretrained.state_cache import StateCache
from .shared_encoder import SharedEncoder, cross_of, require_divisible
from .table_building import (
    Report,
    TableBuilder,
    check_names,
    fit_family,
    state_prefixes,
    with_leads,
)

Share = Callable[[Floats], Floats]
"""Gives an equal array that other processes can read without a copy."""

_SLOW_TO_HASH = 200_000_000
"""The hash of a file of more bytes is kept for as long as its size and time stay the same."""
_WORTH_LOADING_AGAIN = 50_000
"""Beside so many rows, a pretrained model's memory counts and the time to load it does not."""


class FeatureStore:
    """Computes on demand what is missing. Making one only checks the settings."""

    def __init__(
        self,
        settings: Settings,
        task: Task,
        train: Split,
        *,
        threads: int,
        device: str = "auto",
        tables: Lookups | None = None,
        runner: PartRunner = IN_PROCESS,
    ) -> None:
        self._settings, self._train, self._work = settings, train, train.work
        self._tables = tables or {}
        layout = layout_of(settings, train.rows, self._tables)
        self._symmetric = task.symmetric and not layout.several_fields
        self.families = choose_families(settings.features, layout)
        # Taken now, so that a later edit cannot give its key to what the classes above compute.
        self._digests = {name: plugin_digest(own) for name, own in settings.features.custom.items()}
        self._builder = TableBuilder(symmetric=self._symmetric, threads=threads, device=device)
        self.runner = self._builder.runner = runner
        self._task, self._threads, self.device = task, threads, device
        self._hashes: dict[Path, str] = {}
        self._inputs: dict[str, Inputs] = {}
        self._vectors: dict[VectorSpec, Floats] = {}
        self._depths: list[int | None] = []
        self._encoder: SharedEncoder | None = None
        self._cached: dict[str, Pairs] = {}
        self.layout = layout
        self.flags = [family.flag for family in self.families.values() if family.flag]

    def in_miniature(self, few: Split) -> "FeatureStore":
        """The same families on a few rows, without the corpus and the vector file, for timing."""
        text = self._settings.text.model_copy(update={"corpus": []})
        features = self._settings.features.model_copy(update={"vectors": None})
        settings = self._settings.model_copy(update={"text": text, "features": features})
        tables = {side: table.take(slice(len(few))) for side, table in self._tables.items()}
        return FeatureStore(
            settings, self._task, few, threads=self._threads, device=self.device, tables=tables
        )

    def artifacts(self, split: Split) -> list[Artifact]:
        """Each family's table for `split`, whether or not it exists yet."""
        return [self._table_artifact(name, split) for name in self.families]

    def inputs(self, split: Split, *, features: bool, share: Share = lambda array: array) -> Inputs:
        """A split as members read it. Its table stays in memory, and only once."""
        if not features:
            return Inputs(split.pairs)
        if split.name not in self._inputs:
            self._inputs[split.name] = with_leads(self._loaded(split), self._task)
        table, states = self._inputs[split.name].features, self._inputs[split.name].states
        assert table is not None
        table = FeatureTable(table.names, share(table.values))
        self._inputs[split.name] = Inputs(
            split.pairs, table, states if states is None else share(states)
        )
        return self._inputs[split.name]

    def _loaded(self, split: Split) -> Inputs:
        self.make_tables([split])
        folders, hidden = [one.path for one in self.artifacts(split)], state_prefixes(self.families)
        scratch = self._work.scratch if self._work.is_held else None
        features, states = (
            storage.load_tables(folders, len(split), wanted, scratch)
            for wanted in (lambda n: not n.startswith(hidden), lambda n: n.startswith(hidden))
        )
        return Inputs(split.pairs, features, states.values if states.names else None)

    def keep_states(self, depths: Sequence[int | None]) -> None:
        """Of the family `cross`, for the members that tune so many of its top layers."""
        if depths:
            require_divisible(cross_of(self.families))
        self._depths = list(dict.fromkeys(depths))

    def encoder(self, splits: Iterable[Split]) -> SharedEncoder:
        """With its cache filled for these splits."""
        if self._encoder is None:
            family, state = cross_of(self.families), self.state("cross")
            require_divisible(family)  # the hub may not have answered before
            self._encoder = SharedEncoder(family, state, self._state_cache(), self._symmetric)
        new = {one.name: one for one in splits if one.name not in self._cached}
        self._cached |= {name: split.pairs for name, split in new.items()}
        context = Context(0, self._threads, self.device)
        for split in new.values():
            encoder = replace(self._encoder, cache=self._state_cache(split))
            encoder.fill_cache(split.pairs, context, self._cached.values(), self.runner)
        return self._encoder

    def _state_cache(self, split: Split | None = None) -> StateCache:
        fitted = self._state_artifact("cross")
        assert fitted is not None
        path = self._work.root / "states" / fitted.path.name / "cache.db"
        return StateCache(self._depths, path, for_training=split is self._train)

    def models_to_read(self) -> list[str]:
        """The pretrained models of the families that are not fitted yet."""
        states = {name: self._state_artifact(name) for name in self.families}
        waiting = [name for name, state in states.items() if state and not state.path.exists()]
        return [model for name in waiting for model in self.families[name].downloads()]

    def release(self) -> None:
        """Free the families' models."""
        for family in self.families.values():
            family.release()

    def shared_vectors(self, spec: VectorSpec, share: Share) -> Floats:
        self._vectors[spec] = share(
            self._vectors[spec] if spec in self._vectors else self.vectors(spec)
        )
        return self._vectors[spec]

    def table(self, split: Split) -> FeatureTable:
        self.make_tables([split])
        return storage.load_tables([one.path for one in self.artifacts(split)], len(split))

    def make_tables(self, splits: Iterable[Split]) -> None:
        """Compute and store those that are missing."""
        with self.runner.session():
            for split in splits:
                self._make_tables(split)

    def _make_tables(self, split: Split) -> None:
        artifacts = dict(zip(self.families, self.artifacts(split), strict=True))
        missing = {name: artifact for name, artifact in artifacts.items() if not artifact.exists()}
        states = {name: self.state(name) for name in missing}
        # A pretrained model takes far longer than the rest, which would spoil a shared bar's time.
        slow = [name for name in missing if self.families[name].downloads()]
        rest = [name for name in missing if name not in slow]
        for names in filter(None, [rest, *([name] for name in slow)]):
            title = f"Features of {split.name}" + f" ({names[0]})" * (names is not rest)
            with progress(title, 1) as report:
                for done, name in enumerate(names):
                    self._compute(name, states[name], split, for_step(report, done, 1, len(names)))
                    if len(split) > _WORTH_LOADING_AGAIN:
                        self.release()
        if missing:
            self._builder.release()
            release(split.pairs.texts.char.ids)

    def table_of(self, name: str, split: Split) -> FeatureTable:
        """One family's columns, which must have been computed."""
        return storage.load_tables([self._table_artifact(name, split).path], len(split))

    def state(self, name: str) -> State:
        """What the family learnt from the training texts."""
        family, artifact = self.families[name], self._state_artifact(name)
        if artifact is None:
            return {}
        if not artifact.exists():
            vectors = {spec: self.vectors(spec) for spec in self._vector_specs(name)}
            corpus = self.corpus if "corpus" in family.reads else None
            training = Training(
                self._train.pairs,
                vectors.__getitem__,
                corpus,
                self._settings.seed,
                self._threads,
                self.device,
                self._tables,
            )
            with artifact.writing() as folder:
                _save_state(name, fit_family(name, family, training), folder)
        return storage.load_state(artifact.path)

    def vectors_artifact(self, spec: VectorSpec) -> Artifact:
        parents = [self._train.tokens]
        depends: object = [spec.size, self._settings.seed]
        if spec.method != "file":
            parents += self._corpus_artifacts
        else:
            depends = self._hash(word_vectors.file_of(spec))
        name, version = f"{spec.method}-{spec.level}", word_vectors.VERSIONS[spec.method]
        return self._work.artifact(
            "vectors", name, version=version, depends=depends, parents=parents
        )

    def vectors(self, spec: VectorSpec) -> Floats:
        """One row per known token, zeros where there is no vector."""
        artifact = self.vectors_artifact(spec)
        if not artifact.exists():
            tokens = self._train.pairs.texts.at(spec.level)
            corpus = None if spec.method == "file" else self.corpus
            more = None if corpus is None else corpus.at(spec.level)
            with artifact.writing() as folder:
                made = word_vectors.train_vectors(
                    tokens, spec, seed=self._settings.seed, corpus=more
                )
                write_arrays(folder / "vectors.safetensors", {"vectors": made})
        return read_arrays(artifact.path / "vectors.safetensors")["vectors"]

    @property
    def unlabelled_artifacts(self) -> list[Artifact]:
        """The parents of what is made from `unlabelled_texts`."""
        return [self._train.tokens, *self._corpus_artifacts]

    def unlabelled_texts(self) -> Pairs:
        """What vectors learn from, as typed and without tokens: each text paired with itself."""
        corpus = distinct_lines(self._settings.text.corpus)
        raw = list(dict.fromkeys([*self._train.pairs.texts.raw, *corpus]))
        none = Tokens(np.zeros(0, np.int32), np.zeros(len(raw) + 1, np.int64), [], 0)
        every = (np.arange(len(raw)),)
        return Pairs(Texts(raw, raw, none, none), every, every)

    def _compute(self, name: str, state: State, split: Split, report: Report) -> None:
        pairs, trained = split.pairs, self._table_artifact(name, self._train)
        artifact = self._table_artifact(name, split)
        parts = self._work.root / "checkpoints" / artifact.path.name
        self._builder.state_cache = self._state_cache(split) if self._depths else None
        with artifact.writing() as folder:
            tables = self._builder.parts(name, self.families[name], state, pairs, report, parts)
            storage.save_table(tables, folder)
            if trained.exists():
                check_names(
                    f"The family {name!r}", *map(storage.column_names, (folder, trained.path))
                )
        shutil.rmtree(parts, ignore_errors=True)

    def _vector_specs(self, name: str) -> tuple[VectorSpec, ...]:
        with naming_failures(name, type(self.families[name])):
            return tuple(self.families[name].vectors())

    def _state_artifact(self, name: str) -> Artifact | None:
        family = self.families[name]
        if type(family).fit is Family.fit:
            return None
        parents = [self._train.tokens, *map(self.vectors_artifact, self._vector_specs(name))]
        if "corpus" in family.reads:
            parents += self._corpus_artifacts
        seed = self._settings.seed if "seed" in family.reads else None
        depends = [self._identity(name, self._train), seed]
        return self._work.artifact(
            "fitted", name, version=family.version, depends=depends, parents=parents
        )

    def _table_artifact(self, name: str, split: Split) -> Artifact:
        state = self._state_artifact(name)
        return self._work.artifact(
            "features",
            f"{name}-{split.name}",
            version=self.families[name].version,
            depends=[self._identity(name, split), self._symmetric],
            parents=[split.tokens] if state is None else [split.tokens, state],
        )

    def _identity(self, name: str, split: Split) -> list[object]:
        family = self.families[name]
        return [
            family.options,
            self._digests.get(name),
            split.metadata_key if "metadata" in family.reads else None,
            *(part for model in family.downloads() for part in fingerprint(model, frozen=True)),
            *(table.digest for table in self._tables.values() if "tables" in family.reads),
        ]

    @cached_property
    def _corpus_artifacts(self) -> list[Artifact]:
        """The corpus's tokens, or nothing."""
        hashes = [self._hash(path) for path in self._settings.text.corpus]
        parents = [self._train.tokens]
        if not hashes:
            return []
        return [self._work.artifact("corpus", "tokens", version=1, depends=hashes, parents=parents)]

    @cached_property
    def corpus(self) -> Texts | None:
        if not self._corpus_artifacts:
            return None
        (artifact,), train = self._corpus_artifacts, self._train
        if not artifact.exists():
            with artifact.writing() as folder:
                paths = self._settings.text.corpus
                save_texts(read_corpus(paths, train.tokenizer, train.pairs.texts), folder)
        return load_texts(artifact.path)

    def _hash(self, path: Path) -> str:
        if path not in self._hashes:
            status = path.stat()
            if status.st_size < _SLOW_TO_HASH:
                self._hashes[path] = digest_file(path)
            else:
                stamp = [str(path.resolve()), status.st_size, status.st_mtime_ns]
                note = self._work.artifact("hashes", "file", version=1, depends=stamp)
                if self._work.is_held and not note.exists():
                    with note.writing() as folder:
                        write_json(folder / "hash.json", digest_file(path))
                stored = note.path / "hash.json"
                self._hashes[path] = read_json(stored) if note.exists() else digest_file(path)
        return self._hashes[path]


def layout_of(settings: Settings, rows: pd.DataFrame, tables: Lookups) -> Layout:
    """It checks that the files which the families will read are there."""
    for path in settings.text.corpus:
        require_file(path, "text.corpus")
    if vector_file := settings.features.vectors:
        require_file(vector_file, "features.vectors")
    return Layout.of(rows, str(vector_file) if vector_file else None, tables)


def _save_state(name: str, state: object, folder: Path) -> None:
    try:
        if not isinstance(state, Mapping):
            raise UserError(f"`fit` must return a dict, not {type(state).__name__}.")
        storage.save_state(state, folder)
    except UserError as error:
        raise UserError(f"The feature family {name!r} failed. {error}") from None
