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
from ..competition.readers.retrieval.verdicts import grades_of
from ..competition.runtime.arrays import Ints
from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import log
from ..stacking.entities.asking import EVERY, FEWEST_RANDOM, RandomSample
from ..stacking.entities.blocking import pair_codes
from ..stacking.entities.entity_source import EntitySource
from .label_file import LabelFile
from .label_views import Pair, Reasons, reasons_for, shown_clusters, shown_pair

_WAITING = 40
_LATELY, _SETTLED = 20, 0.005
"""More labels stop helping once so many have changed no more than this share of the matches."""
_WORDS = {"1": "the same", "0": "not the same", "unsure": "unsure"}


@dataclass(frozen=True)
class _Step:
    """What one undo takes back."""

    pairs: list[Pair]
    text: str
    was_asked: bool


@dataclass(frozen=True)
class _View:
    """What one fit found."""

    revision: int
    questions: dict[Pair, Reasons | None]
    found: FoundEntities
    summary: str
    estimate: str
    advice: str
    contradictions: list[str]


class LabelSession:
    def __init__(self, source: EntitySource, file: LabelFile) -> None:
        self._source, self._file, self._given = copy(source), file, source.entities.verdicts
        self._ids = source.entities.ids
        self._has_clusters = len(source.entities.tables) == 1
        self._lock, self._changed = threading.RLock(), threading.Event()
        self._revision, self._fault, self._is_open = 0, "", True
        self._steps: list[_Step] = []
        self._current: Pair | None = None
        self._reasons: dict[Pair, Reasons | None] = {}
        self._joined: dict[int, Ints] = {}
        """The matches of the latest fits, by the number of steps before each."""
        self._refit()
        self._thread = threading.Thread(target=self._keep_fitting, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_open = False
        self._changed.set()
        self._thread.join()

    def state(self) -> dict[str, Any]:
        """The pair stays the same until it is answered, whatever the model learns meanwhile."""
        with self._lock:
            view, labels = self._view, self._file.rows["label"].to_numpy(object)
            if self._current is None:
                self._choose_pair(view)
            return {
                "pair": self._current and self._shown(self._current),
                "file": self._file.path.name,
                "answers": int((labels != "").sum()),
                "matches": int((grades_of(labels)[0] == 1).sum()),
                "can_undo": bool(self._steps),
                "last": self._steps[-1].text if self._steps else "",
                "fit": view.revision,
                "fitting": view.revision != self._revision and not self._fault,
                "has_clusters": self._has_clusters,
                "summary": view.summary,
                "estimate": view.estimate,
                "advice": self._fault or view.advice,
                "contradictions": view.contradictions[:10],
            }

    def answer(self, pair: Pair, label: str) -> None:
        with self._lock:
            if pair != self._current:
                raise UserError("That pair has been answered, perhaps in another window.")
            text = f"Saved: {self._ids[pair[0]]} and {self._ids[pair[1]]}, {_WORDS[label]}"
            self._save(_Step([pair], text, was_asked=True), label)

    def undo(self) -> None:
        with self._lock:
            if self._steps:
                self._file.remove_last(len(self._steps[-1].pairs))
                step = self._steps.pop()
                self._current = step.pairs[0] if step.was_asked else self._current
                self._note_change()

    def clusters(self) -> dict[str, Any]:
        self._require_clusters()
        view = self._view
        return shown_clusters(self._source, view.found) | {"fit": view.revision}

    def split(self, leaving: list[int], staying: list[int]) -> None:
        """Each of the first records is judged not to match the others."""
        self._require_clusters()
        known, given = self._source.records.rows, [*leaving, *staying]
        is_sound = len(set(given)) == len(given) and np.isin(given, known).all()
        if not (leaving and staying and is_sound):
            raise UserError("Tick some rows of the cluster, but not all.")
        pairs = [(min(one), max(one)) for one in product(leaving, staying)]
        with self._lock:
            self._save(_Step(pairs, "Saved: a split", was_asked=False), "0")

    def _choose_pair(self, view: _View) -> None:
        """Random pairs keep their turn, however many answers the fit lags behind."""
        answered = {pair for step in self._steps for pair in step.pairs}
        waiting = [pair for pair in view.questions if pair not in answered]
        is_random = len(self._file.rows) % EVERY == EVERY - 1
        if waiting:
            self._current = min(waiting, key=lambda own: (view.questions[own] is None) != is_random)
            self._reasons[self._current] = view.questions[self._current]

    def _require_clusters(self) -> None:
        if not self._has_clusters:
            raise UserError("Links between two tables form no clusters.")

    def _save(self, step: _Step, label: str) -> None:
        self._file.add([(self._ids[one], self._ids[other], label) for one, other in step.pairs])
        self._steps.append(step)
        self._current = None if self._current in step.pairs else self._current
        self._note_change()

    def _note_change(self) -> None:
        self._revision, self._fault = self._revision + 1, ""
        self._changed.set()

    def _keep_fitting(self) -> None:
        while self._changed.wait():
            self._changed.clear()
            if not self._is_open:
                return
            try:
                self._refit()
            except Exception as error:  # the answers are saved, and the waiting pairs still serve
                log.warning("The model could not be refitted: %r.", error)
                self._fault = f"The model could not be refitted: {error!r}."

    def _refit(self) -> None:
        with self._lock:
            source, rows = self._source, self._file.rows
            revision, steps = self._revision, len(self._steps)
        source.set_verdicts(self._given + read_labels(rows, source.entities))
        fit, outcome, records = source.fit, source.outcome, source.records.rows
        asked, resolved = source.matching.questions(fit, outcome, _WAITING), source.resolve(None)
        ends = (records[own[asked]].tolist() for own in (fit.graph.first, fit.graph.second))
        view = _View(
            revision,
            dict(zip(zip(*ends, strict=True), reasons_for(source, asked), strict=True)),
            resolved.found,
            resolved.answer.lines[0],
            describe_estimate(source, outcome) if outcome.estimate else _progress(fit.sample),
            self._advice(steps, pair_codes(resolved.found.first, resolved.found.second)),
            fit.contradictions,
        )
        with self._lock:
            self._view, self._fault = view, ""

    def _advice(self, steps: int, joined: Ints) -> str:
        start = max((at for at in self._joined if at <= steps - _LATELY), default=-1)
        self._joined = {at: own for at, own in self._joined.items() if start <= at < steps}
        self._joined[steps] = joined
        if start < 0:
            return ""
        share = len(np.setxor1d(self._joined[start], joined)) / max(len(joined), 1)
        verdict = "More will hardly help." if share <= _SETTLED else "More will still help."
        return f"Your last {steps - start} answers changed {share:.1%} of the matches. {verdict}"

    def _shown(self, pair: Pair) -> dict[str, Any]:
        ids = [self._ids[own] for own in pair]
        return shown_pair(self._source, pair) | {"ids": ids, "reasons": self._reasons[pair]}


def _progress(sample: RandomSample | None) -> str:
    done = len(sample.rows) if sample else 0
    if done >= FEWEST_RANDOM:
        return "No estimate yet: none of the random pairs so far is a match that was found."
    return (
        f"One pair in {EVERY} is random. Precision and recall are estimated once {FEWEST_RANDOM} "
        f"of those are judged ({done} so far)."
    )
