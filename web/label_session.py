"""A person's round of labelling: the next pair at once, while the model refits behind it."""

import threading
from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ..api.entities import describe_estimate
from ..competition.dataset.entities import FoundEntities
from ..competition.readers.entity_tables import read_labels
from ..competition.runtime.arrays import Ints
from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import log
from ..stacking.entities.asking import FEWEST_RANDOM, RandomSample
from ..stacking.entities.blocking import pair_codes
from ..stacking.entities.entity_source import EntitySource
from ..stacking.entities.inspecting import clusters_to_inspect
from .differences import marked
from .label_file import LabelFile

Pair = tuple[int, int]

_WAITING, _CLUSTERS, _ROWS_SHOWN, _MOST_PARTED = 40, 8, 40, 400
_LATELY, _SETTLED = 20, 0.005
"""More labels stop helping once so many have changed no more than this share of the matches."""


@dataclass(frozen=True)
class _View:
    """What one fit found."""

    answers: int
    questions: list[Pair]
    found: FoundEntities
    joined: Ints
    summary: str
    estimate: str
    contradictions: list[str]


class LabelSession:
    def __init__(self, source: EntitySource, file: LabelFile) -> None:
        self._source, self._file, self._given = copy(source), file, source.entities.verdicts
        self._ids, self._lock, self._changed = (
            source.entities.ids,
            threading.RLock(),
            threading.Event(),
        )
        self._steps: list[list[Pair]] = []
        self._current: Pair | None = None
        self._views, self._fault, self._is_open = [self._refit()], "", True
        self._thread = threading.Thread(target=self._keep_fitting, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_open = False
        self._changed.set()
        self._thread.join()

    def state(self) -> dict[str, Any]:
        """The pair stays the same until it is answered, whatever the model learns meanwhile."""
        with self._lock:
            view, labels = self._views[-1], self._file.rows["label"]
            answered = {pair for step in self._steps for pair in step}
            if self._current is None:
                self._current = next((one for one in view.questions if one not in answered), None)
            return {
                "pair": self._current and self._shown(self._current),
                "file": self._file.path.name,
                "answers": int((labels != "").sum()),
                "matches": int((labels == "1").sum()),
                "can_undo": bool(self._steps),
                "fitting": view.answers != len(labels) and not self._fault,
                "has_clusters": len(self._source.entities.tables) == 1,
                "summary": view.summary,
                "estimate": view.estimate,
                "advice": self._fault or self._advice(),
                "contradictions": view.contradictions[:10],
            }

    def answer(self, pair: Pair, label: str) -> None:
        with self._lock:
            if pair != self._current:
                raise UserError("That pair has been answered, perhaps in another window.")
            self._save([pair], label)

    def undo(self) -> None:
        with self._lock:
            if self._steps:
                self._file.remove_last(len(self._steps[-1]))
                pairs = self._steps.pop()
                self._current = pairs[0] if len(pairs) == 1 else self._current
                self._changed.set()

    def clusters(self) -> dict[str, Any]:
        (table,) = self._source.entities.originals[:1]
        rows = self._source.records.rows
        chosen = clusters_to_inspect(self._views[-1].found, rows[rows < len(table)], _CLUSTERS)
        filled = [name for name in table if any(table[name][:1000])]

        def shown(members: Ints) -> dict[str, Any]:
            some = members[:_ROWS_SHOWN]
            cells = [[cell[:200] for cell in row] for row in table[filled].to_numpy()[some]]
            return {"size": len(members), "records": some.tolist(), "cells": cells}

        return {"columns": filled, "groups": {n: [*map(shown, own)] for n, own in chosen.items()}}

    def split(self, leaving: list[int], staying: list[int]) -> None:
        """Each of the first records is judged not to match the others."""
        known = set(self._source.records.rows.tolist())
        if not (leaving and staying) or set(leaving) & set(staying) or {*leaving, *staying} - known:
            raise UserError("Tick some rows of the cluster, but not all.")
        pairs = [(min(one), max(one)) for one in product(leaving, staying)]
        with self._lock:
            self._save(pairs[:: len(pairs) // _MOST_PARTED + 1], "0")

    def _save(self, pairs: list[Pair], label: str) -> None:
        self._file.add([(self._ids[first], self._ids[second], label) for first, second in pairs])
        self._steps.append(pairs)
        self._current = None if self._current in pairs else self._current
        self._changed.set()

    def _keep_fitting(self) -> None:
        while self._changed.wait() and self._is_open:
            self._changed.clear()
            try:
                view = self._refit()
            except Exception as error:  # the answers are saved, and the waiting pairs still serve
                log.warning("The model could not be refitted: %r.", error)
                self._fault = f"The model could not be refitted: {error!r}."
                continue
            with self._lock:
                earlier = [one for one in self._views if one.answers < view.answers]
                old = [one for one in earlier if one.answers <= view.answers - _LATELY]
                self._views, self._fault = [*earlier[max(len(old) - 1, 0) :], view], ""

    def _refit(self) -> _View:
        source, rows = self._source, self._file.rows
        source.set_verdicts(self._given + read_labels(rows, source.entities))
        fit, outcome, records = source.fit, source.outcome, source.records.rows
        asked, resolved = source.matching.questions(fit, outcome, _WAITING), source.resolve(None)
        ends = (records[own[asked]].tolist() for own in (fit.graph.first, fit.graph.second))
        return _View(
            len(rows),
            list(zip(*ends, strict=True)),
            resolved.found,
            pair_codes(resolved.found.first, resolved.found.second),
            resolved.answer.lines[0],
            describe_estimate(source, outcome) if outcome.estimate else _progress(fit.sample),
            fit.contradictions,
        )

    def _advice(self) -> str:
        old, new = self._views[0], self._views[-1]
        if (answers := new.answers - old.answers) < _LATELY:
            return ""
        share = len(np.setxor1d(old.joined, new.joined)) / max(len(new.joined), 1)
        verdict = "More will hardly help." if share <= _SETTLED else "More will still help."
        return f"Your last {answers} answers changed {share:.1%} of the matches. {verdict}"

    def _shown(self, pair: Pair) -> dict[str, Any]:
        entities, layout = self._source.entities, self._source.reading.records
        assert layout is not None
        places = pair[0], pair[1] - entities.right_start
        tables, values = (entities.originals[0], entities.originals[-1]), dict[str, list[str]]()
        for at, side in enumerate((layout.left, layout.right)):
            for field in side.fields:
                values.setdefault(field.name, ["", ""])[at] = tables[at][field.source][places[at]]
        fields = [
            {"name": name, "left": marked(left, right), "right": marked(right, left)}
            for name, (left, right) in values.items()
            if left or right
        ]
        return {"records": pair, "ids": [self._ids[own] for own in pair], "fields": fields}


def _progress(sample: RandomSample | None) -> str:
    done = len(sample.rows) if sample else 0
    if done >= FEWEST_RANDOM:
        return "No estimate yet: none of the random pairs so far is a match that was found."
    return (
        f"Every fourth pair is random. An estimate needs {FEWEST_RANDOM} of those, and has {done}."
    )
