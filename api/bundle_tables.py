"""The user's tables and queries, which a bundle for records or retrieval reads beside its model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..competition.dataset.records import Lookup
from ..competition.new_rows import Part
from ..competition.readers.input_tables import read_beside
from ..competition.readers.records.joining import make_lookup
from ..competition.readers.retrieval.reading import later_queries
from ..competition.runtime.errors import UserError
from ..competition.settings.data import DataSettings
from ..stacking.bundle.scorer import Scorer
from .bundle_inputs import BundleInputs

if TYPE_CHECKING:
    from ..stacking.bundle.reranking import Reranker


def with_users_data(
    scorer: Scorer, folder: Path, known_queries: Sequence[Path | pd.DataFrame], asked: BundleInputs
) -> Scorer:
    """With all that it needs of that data, without which it would score worse."""
    about, finder, tables = scorer.about, scorer.finder, scorer.tables
    if flags := about.table_flags(scorer.lacking_tables):
        raise UserError(
            f"The bundle {folder} holds no tables of records, and its model needs them. "
            f"Name them with {' and '.join(flags)} (in Python, with_tables), or export the "
            "bundle with --with-data."
        )
    if finder is None or not finder.lacks_queries:
        return scorer
    known = [_read_queries(rows, asked.new_rows({}).data, scorer) for rows in known_queries]
    known += [tables["left"]] if "left" in tables else []
    finder = finder.with_queries(text for table in known for text in table.texts)
    if finder.lacks_queries:
        raise UserError(
            f"The model in {folder} compares a query with its training queries, which "
            "the bundle does not hold, and which are not all among those given. Name the file "
            "that held their texts in training with --known-queries (in Python, "
            "with_tables(known_queries=...)), or export the bundle with --with-data."
        )
    return replace(scorer, finder=finder)


def candidates_of(file: Path, data: DataSettings, reranker: "Reranker") -> Iterator[Part]:
    """For a file of queries. Their `total` counts candidates as if each query had all."""
    scorer, count = reranker.scorer, reranker.finder.count
    form = scorer.about.form
    queries = later_queries(file, data, scorer.about.reading, scorer.tables)
    parts = (
        reranker.rows(some, found, form) for _, some, found in reranker.candidates(queries, count)
    )
    if scorer.ensemble.is_collective:
        parts = (rows for rows in [pd.concat(parts, ignore_index=True)])
    return (Part(rows, form, count * len(queries)) for rows in parts)


def _read_queries(rows: Path | pd.DataFrame, data: DataSettings, scorer: Scorer) -> Lookup:
    """As in training, where the left table held their texts if there was one."""
    about = scorer.about
    if (layout := about.reading.records) and "left" in about.table_sides:
        return make_lookup(read_beside(rows, "The known queries", data.encoding), layout, "left")
    return later_queries(rows, data, about.reading, scorer.tables).table
