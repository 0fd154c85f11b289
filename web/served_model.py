"""A bundle as the server uses it, and which requests it may score in one call."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..api.bundle import Bundle
from ..api.search import Index
from ..competition.dataset.schema import SIDES, Side
from ..competition.readers.records.given import cells_of
from ..competition.runtime.arrays import Floats
from ..competition.runtime.compiled import FEW_ROWS
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.progress import log, muted

_NO_CORPUS = "This server has no corpus to search. Start it as pairstack serve BUNDLE CORPUS."


class ServedModel:
    """Documents are ranked by the label `positive`."""

    def __init__(self, bundle: Bundle, positive: str | None = None) -> None:
        about, ensemble = bundle._scorer.about, bundle._scorer.ensemble
        self._bundle, self._label, self.classes = bundle, positive, list(bundle.classes)
        self._index: Index | None = None
        self._has_right_table = "right" in about.table_sides
        self._holds_tables = about.with_data
        self._task, self._layout = about.task, about.reading.records
        if positive is not None and positive not in self._task.classes:
            raise unknown("label", positive, self._task.classes)
        self._positive = self._task.classes.index(positive) if positive else self._task.positive
        # A retrieval model compares a pair with its own candidates, and not with the call's rows.
        self._compares_rows = bool(
            (about.reading.input_schema().grouped and not about.shape.source)
            or about.shape.own_columns(about.reading)
            or ensemble.is_collective
        )

    def add_data(
        self,
        corpus: Path | None,
        left: Path | None = None,
        right: Path | None = None,
        known_queries: Sequence[Path] = (),
        column: str | None = None,
        encoding: str | None = None,
    ) -> None:
        """A corpus stands in for a right table that the model lacks, and the other way round."""
        self._bundle = self._bundle.with_tables(left, right, known_queries=known_queries)
        if corpus is None:
            self._bundle.predict(pd.DataFrame())  # it names any table that it lacks
        if corpus or (self._has_right_table and self._no_ranking() is None):
            self._index = self._bundle.index(
                corpus, column=column, encoding=encoding, positive=self._label
            )
        if corpus and self._has_right_table and not (right or self._holds_tables):
            try:
                self._bundle = self._bundle.with_tables(right=corpus, encoding=encoding)
            except UserError:
                log.warning(
                    "%s is not laid out as the right table was in training, so only /search will "
                    "answer. For /predict and /rerank, add --right-table.",
                    corpus,
                )

    def warm_up(self) -> None:
        """The libraries load on first use, and the model's warnings about plain pairs show."""
        with suppress(UserError):  # some bundles take no plain pair
            self._bundle.predict([])
            with muted():
                texts = (f"a first text {number}" for number in range(FEW_ROWS + 1))
                self.predict([[self._as_record(text, side) for side in SIDES] for text in texts])

    def predict(self, pairs: list[Any]) -> Floats:
        if len({type(pair) for pair in pairs}) > 1:
            raise UserError("pairs has both lists and objects. Give all in one form.")
        sides = (side for pair in pairs if isinstance(pair, list) for side in pair)
        if self._layout is None and not all(isinstance(side, str) for side in sides):
            raise UserError("This bundle reads plain texts. Give each side of a pair as a string.")
        return self._bundle.predict(pairs)

    def may_share_a_call(self, pairs: list[Any]) -> bool:
        """Not if the model compares a call's rows, nor for rows of a file, which share columns."""
        return bool(pairs) and not self._compares_rows and all(type(p) is list for p in pairs)

    def reads_alike(self, requests: Sequence[list[Any]]) -> bool:
        """Whether these requests' records are read together as they are apart.

        One call is one table, so its 13/01/2020 would decide what another's 02/01/2020 means.
        """
        if (layout := self._layout) is None:
            return True
        for at, side in enumerate(SIDES):
            bare_too = layout.side(side).fields[0].kind in ("number", "date")
            records = [
                [pair[at] for pair in pairs if bare_too or isinstance(pair[at], dict)]
                for pairs in requests
            ]
            if not (records := [own for own in records if own]):
                continue
            apart = [cells_of(own, layout, side) for own in records]
            together = cells_of([record for own in records for record in own], layout, side)
            for name, cells in together.items():
                if not np.array_equal(cells, np.concatenate([own[name] for own in apart])):
                    return False
        return True

    def pairs_to_rank(self, query: Any, documents: list[Any]) -> list[Any]:
        if cause := self._no_ranking():
            raise UserError(cause)
        if not (query.strip() if isinstance(query, str) else query):
            raise UserError("The query is empty. Give a text to rank the documents by.")
        left = self._as_record(query, "left")
        return [[left, self._as_record(document, "right")] for document in documents]

    def relevance(self, scores: Floats) -> Floats:
        """From the predictions for `pairs_to_rank`."""
        if not self._task.has_classes:
            return scores
        return self._task.probabilities(scores.reshape(-1, self._task.width))[:, self._positive]

    def search(self, query: Any, top: int) -> pd.DataFrame:
        if self._index is None:
            raise UserError(_NO_CORPUS)
        if self._layout is None and not isinstance(query, str):
            raise UserError("This bundle reads plain texts. Give the query as a string.")
        return self._index.search(query, top=top)

    def _no_ranking(self) -> str | None:
        if self._task.has_targets or self._task.picks_one:
            return "This bundle has no one score for a pair to rank by. Use /predict."
        if self._task.has_classes and self._positive is None:
            return f"Which of {', '.join(self.classes)} is a match? Name it with serve --positive."
        return None

    def _as_record(self, given: Any, side: Side) -> Any:
        """A text is a record's main field, and never an id. Clients may send {"text": …} for it."""
        fields = self._layout.side(side).fields if self._layout else ()
        is_wrapped = isinstance(given, dict) and "text" in given and (not fields or len(given) == 1)
        if is_wrapped and all(field.source.lower() != "text" for field in fields):
            given = given["text"]
        return {fields[0].source: given} if fields and not isinstance(given, dict) else given
