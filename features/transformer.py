"""The families as one scikit-learn transformer over a DataFrame."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..competition.dataset.pairs import Pairs
from ..competition.dataset.rows import build_rows
from ..competition.dataset.schema import CONTEXT, METADATA, TEXT_COLUMNS, Schema
from ..competition.dataset.tokenising import encode_rows, vocabularies_of
from ..competition.member import FeatureTable, VectorSpec
from ..competition.runtime.arrays import Floats, Strings
from ..competition.runtime.cores import default_threads
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.overrides import explain
from ..competition.settings.sections import FeatureSettings, TextSettings
from ..competition.text.respelling import TRUTH
from ..competition.text.tokenizer import Tokenizer
from .embeddings.unlabelled_text import read_corpus
from .embeddings.word_vectors import train_vectors
from .families.catalogue import choose_families
from .family import Layout, Training
from .tables import TableBuilder, check_names, fit_family, side_by_side


class PairFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a DataFrame of text pairs into a float32 array of features. Labels are ignored.

    >>> pairs = pd.DataFrame({"q1": ["how old are you"], "q2": ["how are you"]})
    >>> PairFeatures("q1", "q2", families=["edit"]).fit(pairs).get_feature_names_out()[0]
    'edit.word_levenshtein_ratio'

    The arguments up to `extra` name the frame's columns. `families`, `add`, `without`, `options`,
    `custom` and `vectors` are the `[features]` settings; `text` is a dict of the `[text]` settings.
    `threads` defaults to OMP_NUM_THREADS, or else all cores.
    """

    def __init__(
        self,
        left: str = "left",
        right: str = "right",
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
        check_is_fitted(self)
        rows = self._rows(X, self.numeric_)
        table = self._table(encode_rows(rows, self.tokenizer_, self.vocabularies_))
        check_names("A family", table.names, self.names_)
        return table.values

    def fit_transform(self, X: pd.DataFrame, y: object = None) -> Floats:
        return self._table(self._fit(X)).values

    def get_feature_names_out(self, input_features: object = None) -> Strings:
        check_is_fitted(self)
        return np.array(self.names_, object)

    def _fit(self, frame: pd.DataFrame) -> Pairs:
        text, self.settings_ = self._settings()
        numeric = [n for n in self.extra if _column(frame, n).dtype.kind in "biuf"]
        rows = self._rows(frame, numeric)
        if rows.empty:
            raise UserError("The frame has no rows to fit on.")
        self.numeric_, self.tokenizer_ = numeric, Tokenizer(text)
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

    def _rows(self, frame: pd.DataFrame, numeric: list[str]) -> pd.DataFrame:
        """The frame under our own column names. A missing text or name is an empty one."""
        roles = (*TEXT_COLUMNS["left"], *TEXT_COLUMNS["right"], *METADATA)
        names = {role: name for role in roles if (name := getattr(self, role)) is not None}
        names |= {CONTEXT + name: name for name in self.extra}
        schema = Schema.with_columns(names, [CONTEXT + name for name in numeric])
        cells = {
            ours: (_numbers if dtype is float else _strings)(_column(frame, names[ours]))
            for ours, dtype in schema.dtypes.items()
        }
        rows = build_rows(schema, cells)
        if schema.grouped and (rows["group"] == "").any():
            raise UserError(f"The column {self.group!r} has gaps. Give every row a group.")
        return rows


def _column(frame: pd.DataFrame, name: str) -> "pd.Series[Any]":
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"PairFeatures needs a pandas DataFrame, not a {type(frame).__name__}.")
    if name not in frame:
        raise unknown("column", name, map(str, frame.columns))
    return frame[name].reset_index(drop=True)


def _strings(column: "pd.Series[Any]") -> list[str]:
    # One gap turns a column of integers into floats, and 7.0 must still be the person 7.
    values = (column.convert_dtypes() if column.dtype.kind == "f" else column).astype(object)
    return [*map(str, values.where(column.notna(), "").tolist())]


def _numbers(column: "pd.Series[Any]") -> Floats:
    if column.dtype.kind == "O":
        column = column.astype(object).map(lambda cell: TRUTH.get(str(cell).casefold(), cell))
    try:
        return np.asarray(pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise UserError(f"The column {column.name!r} must hold numbers: {error}.") from None
