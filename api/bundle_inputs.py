"""What users hand to a bundle, as the rows that its model reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from ..competition.dataset.reading import FILE_FORMAT
from ..competition.io.typed import as_cell
from ..competition.new_rows import INPUTS, ROWS_PER_PART, NewRows
from ..competition.readers.input_tables import Rows, read_source
from ..competition.readers.records.free_pairs import FreePairs
from ..competition.readers.rows import keep_damage
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.overrides import explain
from ..competition.runtime.progress import log
from ..competition.settings.data import DataSettings
from ..stacking.bundle.scorer import Scorer

_DATA_KEYS = (*INPUTS, "id", "texts", *FILE_FORMAT)


class BundleInputs:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._shape = scorer, scorer.about.shape
        self._columns = self._shape.own_columns(scorer.about.reading)
        self._warn_once = cache(log.warning)

    def frames(self, pairs: Iterable[Any] | Rows, data: dict[str, Any]) -> Iterable[pd.DataFrame]:
        """The rows of whatever `predict` takes, or of a file, in parts."""
        if not isinstance(pairs, Rows):
            pairs = list(pairs)
            if pairs and all(isinstance(pair, Mapping) for pair in pairs):
                pairs = pd.DataFrame(pairs, dtype=object)
            elif self._columns:
                pairs = self._shape.as_frame(pairs, self._scorer.about.reading)
            elif data:
                raise UserError(f"{', '.join(data)} is for a DataFrame, and pairs have no columns.")
            else:
                return self._rows_of(pairs)
        if isinstance(pairs, pd.DataFrame) and not len(pairs):
            return ()
        rows = self.new_rows(data)
        if self._shape.source:
            table = keep_damage(read_source(pairs, "The DataFrame", rows.data, records=True))
            whole = self._free_pairs.of_table(table, data.get("left"), data.get("right"))
            return (whole[at : at + ROWS_PER_PART] for at in range(0, len(whole), ROWS_PER_PART))
        parts = (
            rows.of_frame(pairs) if isinstance(pairs, pd.DataFrame) else rows.of_file(Path(pairs))
        )
        return (part.rows for part in parts)

    def warn_if_alone(self, rows: pd.DataFrame) -> pd.DataFrame:
        scorer = self._scorer
        leans = any(family.within_groups for family, _ in scorer.families.values())
        has_none = leans and scorer.ensemble.lone is None and self._shape.has_lone_pairs
        if has_none and "group" in rows and rows["group"].is_unique:
            self._warn_once(
                "This bundle compares the rows of a group, and has no model for a pair that comes "
                "alone, so expect poor scores. Pass whole groups, or export it again."
            )
        return rows

    def check_bare_texts(self) -> None:
        if "left_chars" in self._scorer.about.reading.columns:
            raise UserError("This bundle reads columns of character ids too. Pass a DataFrame.")
        if not self._scorer.finder and (unknowns := ", ".join(self._scorer.beyond_texts())):
            self._warn_once(
                f"The model also learnt from {unknowns}, which bare texts lack. They count as "
                "unknown, so expect weaker scores than from rows with those columns."
            )

    def new_rows(self, data: dict[str, Any]) -> NewRows:
        about = self._scorer.about
        for key in data:
            if key not in _DATA_KEYS:
                raise unknown("setting", key, _DATA_KEYS)
        if isinstance(data.get("texts"), str | Path):
            data = data | {"texts": [data["texts"]]}
        try:
            settings = DataSettings.model_validate(about.reading.settings | data)
        except ValidationError as error:
            raise UserError(f"Bad setting: {explain(error)}") from None
        whole = self._scorer.ensemble.is_collective
        return NewRows(about.reading, about.form, settings, self._scorer.tables, whole=whole)

    @cached_property
    def _free_pairs(self) -> FreePairs:
        return FreePairs(self._scorer.about.reading, self._scorer.tables)

    def _rows_of(self, pairs: Iterable[Sequence[str]]) -> Iterator[pd.DataFrame]:
        about = self._scorer.about
        self.check_bare_texts()
        texts, scorer = [_sides_of(pair, about.layout.body) for pair in pairs], self._scorer
        together = "group" in about.reading.columns or scorer.ensemble.is_collective
        step = max(len(texts), 1) if together else ROWS_PER_PART
        parts = (texts[at : at + step] for at in range(0, len(texts), step))
        if self._shape.source:
            return map(self._free_pairs.of_list, parts)
        if about.reading.records:
            return (scorer.rows_of_records(part, scorer.tables) for part in parts)
        if any(isinstance(side, Mapping) for pair in texts for side in pair):
            raise UserError("This bundle reads plain texts, not records. Give each as a string.")
        return (scorer.rows_of([[*map(as_cell, pair)] for pair in part]) for part in parts)


def _sides_of(pair: Any, has_body: bool) -> Sequence[Any]:
    sizes = (2, 3) if has_body else (2,)
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) not in sizes:
        shape = "(subject, body, answer) or (question, answer)" if has_body else "(left, right)"
        raise UserError(f"predict takes a list of {shape}, but one item is {repr(pair)[:80]}.")
    return list(pair)
