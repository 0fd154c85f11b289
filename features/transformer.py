"""The families as one scikit-learn transformer over a DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..competition.dataset.pairs import Pairs
from ..competition.dataset.records import RecordLayout
from ..competition.dataset.schema import METADATA, SIDES, Side
from ..competition.dataset.tokenising import encode_rows, vocabularies_of
from ..competition.inference.roles import TEXTS, Roles
from ..competition.io.cells import Column
from ..competition.io.table import Table, trimmed
from ..competition.io.typed import as_cell
from ..competition.member import FeatureTable, VectorSpec
from ..competition.readers.records.joining import TEXT, with_records
from ..competition.readers.records.layout import find_layout
from ..competition.readers.rows import make_rows, with_notations
from ..competition.runtime.arrays import Floats, Strings
from ..competition.runtime.cores import default_threads
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.overrides import explain
from ..competition.settings.data import DataSettings
from ..competition.settings.sections import FeatureSettings, TextSettings
from ..competition.text.notation import Notation
from ..competition.text.tokenizer import Tokenizer
from .embeddings.unlabelled_text import read_corpus
from .embeddings.word_vectors import train_vectors
from .families.catalogue import choose_families
from .family import Layout, Training
from .table_building import TableBuilder, check_names, fit_family, side_by_side


class PairFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a DataFrame of text pairs into a float32 array of features. Labels are ignored.

    >>> pairs = pd.DataFrame({"q1": ["how old are you"], "q2": ["how are you"]})
    >>> PairFeatures("q1", "q2", families=["edit"]).fit(pairs).get_feature_names_out()[0]
    'edit.word_levenshtein_ratio'

    The arguments up to `extra` name the frame's columns. `families`, `add`, `without`, `options`,
    `custom` and `vectors` are the `[features]` settings; `text` is a dict of the `[text]` settings.
    `threads` defaults to OMP_NUM_THREADS, or else all cores. Lists as `left` and `right` name the
    fields of records.
    """

    records_: RecordLayout | None = None
    notations_: Mapping[str, Notation] | None = None
    """A pickle without them reads its texts untrimmed, and a comma as a decimal mark."""

    def __init__(
        self,
        left: str | Sequence[str] = "left",
        right: str | Sequence[str] = "right",
        *,
        body: str | None = None,
        group: str | None = None,
        position: str | None = None,
        author: str | None = None,
        asker: str | None = None,
        extra: Sequence[str] = (),
        symmetric: bool = False,
        families: Sequence[str] | None = None,
        add: Sequence[str] = (),
        without: Sequence[str] = (),
        options: Mapping[str, Mapping[str, Any]] | None = None,
        custom: Mapping[str, str] | None = None,
        vectors: str | Path | None = None,
        text: Mapping[str, Any] | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.left = left
        self.right = right
        self.body = body
        self.group = group
        self.position = position
        self.author = author
        self.asker = asker
        self.extra = extra
        self.symmetric = symmetric
        self.families = families
        self.add = add
        self.without = without
        self.options = options
        self.custom = custom
        self.vectors = vectors
        self.text = text
        self.seed = seed
        self.threads = threads

    def fit(self, X: pd.DataFrame, y: object = None) -> "PairFeatures":
        self._fit(X)
        return self

    def transform(self, X: pd.DataFrame) -> Floats:
        check_is_fitted(self, "names_")
        rows = self._rows(X, self._read(X))
        table = self._table(encode_rows(rows, self.tokenizer_, self.vocabularies_))
        check_names("A family", table.names, self.names_)
        return table.values

    def fit_transform(self, X: pd.DataFrame, y: object = None) -> Floats:
        return self._table(self._fit(X)).values

    def get_feature_names_out(self, input_features: object = None) -> Strings:
        check_is_fitted(self, "names_")
        return np.array(self.names_, object)

    def _fit(self, frame: pd.DataFrame) -> Pairs:
        text, self.settings_ = self._settings()
        table = self._read(frame)
        if not len(table):
            raise UserError("The frame has no rows to fit on.")
        sides = {side: self._sides(side) for side in SIDES}
        if max(map(len, sides.values())) > 1:
            data = DataSettings(left=sides["left"], right=sides["right"])
            self.records_ = find_layout(table, None, {}, data, guess=False)
        else:
            self.records_ = None
        self.numeric_ = [name for name in self.extra if _holds_numbers(frame[name], table, name)]
        roles = with_notations(Roles(self._roles()), table, set(self.numeric_))
        self.notations_, self.tokenizer_ = roles.notations, Tokenizer(text)
        rows = self._rows(frame, table)
        self.layout_ = Layout.of(rows, str(self.vectors) if self.vectors else None)
        families = choose_families(self.settings_, self.layout_)
        pairs = encode_rows(rows, self.tokenizer_)
        corpus = read_corpus(text.corpus, self.tokenizer_, pairs.texts) if text.corpus else None

        @cache
        def vectors(spec: VectorSpec) -> Floats:
            more = None if corpus is None else corpus.at(spec.level)
            return train_vectors(pairs.texts.at(spec.level), spec, seed=self.seed, corpus=more)

        training = Training(pairs, vectors, corpus, self.seed)
        self.states_ = {
            name: fit_family(name, family, training) for name, family in families.items()
        }
        self.vocabularies_ = vocabularies_of(pairs.texts)
        self.names_ = self._table(pairs.take(np.arange(1))).names
        self.feature_names_in_ = np.array(frame.columns, object)
        self.n_features_in_ = frame.shape[1]
        return pairs

    def _table(self, pairs: Pairs) -> FeatureTable:
        # The families are made afresh, because a class from the user's file cannot be pickled.
        families = choose_families(self.settings_, self.layout_)
        threads = self.threads or default_threads()
        builder = TableBuilder(symmetric=self.symmetric, threads=threads)
        return side_by_side(
            [builder.table(name, f, self.states_[name], pairs) for name, f in families.items()]
        )

    def _settings(self) -> tuple[TextSettings, FeatureSettings]:
        given = {name: getattr(self, name) for name in FeatureSettings.model_fields}
        try:
            return TextSettings(**self.text or {}), FeatureSettings(
                **{name: value for name, value in given.items() if value is not None}
            )
        except ValidationError as error:
            raise UserError(f"Bad argument of PairFeatures: {explain(error)}") from None

    def _read(self, frame: pd.DataFrame) -> Table:
        """The columns that the arguments name, as any other entry point reads them."""
        if not isinstance(frame, pd.DataFrame):
            raise UserError(f"PairFeatures needs a pandas DataFrame, not a {type(frame).__name__}.")
        named = [*self._sides("left"), *self._sides("right"), *self._roles().values(), *self.extra]
        for name in named:
            if name not in frame:
                raise unknown("column", name, map(str, frame.columns))
        columns = {name: Column(trimmed(map(as_cell, frame[name].tolist()))) for name in named}
        return Table("The frame", "DataFrame", columns, np.arange(1, len(frame) + 1), "row")

    def _sides(self, side: Side) -> list[str]:
        named = getattr(self, side)
        return list(named) if isinstance(named, list | tuple) else [named]

    def _roles(self) -> dict[str, str]:
        roles = {role: getattr(self, role) for role in ("body", *METADATA)}
        roles |= {side: self._sides(side)[0] for side in SIDES}
        return {role: name for role, name in roles.items() if name is not None}

    def _rows(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        """The frame under our own column names. A missing text or name is an empty one."""
        if self.group is not None and (table[self.group] == "").any():
            raise UserError(f"The column {self.group!r} has gaps. Give every row a group.")
        roles = Roles(self._roles(), list(self.extra), notations=self.notations_ or {})
        if self.records_:
            table = with_records(table, self.records_, {})
            columns = roles.columns | {str(side): TEXT[side] for side in SIDES}
            roles = replace(roles, columns=columns, record=self.records_.columns)
        if self.notations_ is not None:
            return make_rows("test", [table], roles, set(self.numeric_), None)
        rows = make_rows("test", [replace(table, notation=None)], roles, set(self.numeric_), None)
        texts = {role: name for role, name in roles.columns.items() if role in TEXTS}
        return rows.assign(**{r: [*map(as_cell, frame[name])] for r, name in texts.items()})


def _holds_numbers(values: "pd.Series[Any]", table: Table, name: str) -> bool:
    """pandas' type `category` keeps numbers as categories."""
    is_numeric = values.dtype.kind in "biuf" or table.columns[name].is_numeric
    return is_numeric and not isinstance(values.dtype, pd.CategoricalDtype)
