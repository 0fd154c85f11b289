"""What the sections draw on: the scores, and the predictions for rows whose labels are known."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..competition.competition import Competition, Labels
from ..competition.dataset.splits import Split
from ..competition.member import Member, Traits
from ..competition.runtime.arrays import Floats, Ints
from ..competition.runtime.files import read_json
from ..features.store import FeatureStore
from ..stacking.ensemble.crossfit import CrossFitted
from ..stacking.models.specs import MemberSpec
from ..stacking.stages.blending import Blend, apply_blend
from ..stacking.stages.oof import Trained
from ..stacking.stages.scoreboard import (
    TITLES,
    blend_outputs,
    fingerprint,
    member_outputs,
    scoreboard,
)
from .blocks import Chart, Figure
from .plots import INK, colour

MOST_ROWS = 100_000
"""Charts are drawn from a sample of about so many rows. Scores and errors use all."""


@dataclass(frozen=True)
class ScoredRows:
    """The scored rows of cross-validation or validation, and what was predicted for them."""

    title: str
    split: Split
    rows: Ints
    """In `split`. All else here follows these."""
    labels: Labels
    blend: CrossFitted
    members: Mapping[str, CrossFitted]
    """Predictions are NaN on the folds that a member did not run on."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Ints) -> "ScoredRows":
        members = {name: _take(outputs, chosen) for name, outputs in self.members.items()}
        blend, labels = _take(self.blend, chosen), self.labels.take(chosen)
        return ScoredRows(self.title, self.split, self.rows[chosen], labels, blend, members)

    def sample(self, most: int) -> "ScoredRows":
        groups = self.labels.truth.groups
        return self if len(self) <= most else self.take(sample(len(self), most, groups))


class ReportData:
    """`untuned` are the members as they were before tuning, which their studies are named after."""

    def __init__(
        self,
        competition: Competition,
        features: FeatureStore,
        trained: Trained,
        blend: Blend,
        untuned: Mapping[str, MemberSpec],
        notes: Sequence[str],
        threads: int,
    ) -> None:
        self.competition, self.features, self.trained = competition, features, trained
        self.blend, self.untuned, self.notes, self.threads = blend, untuned, notes, threads
        self.task, self.metric = competition.task, competition.metric
        members, valid = trained.predictions, competition.valid
        self.colours = {member.name: colour(n) for n, member in enumerate(members)}
        self._valid: Floats | None = None
        if valid is not None and any("valid" in member.values for member in members):
            self._valid = apply_blend(features, members, blend.ensemble, valid)
        self.fingerprint = fingerprint(self.competition, members, self.blend, self._valid)

    @property
    def threshold(self) -> float:
        """Of a task that has one."""
        return self.blend.ensemble.decoder.cuts[0]

    @property
    def ranks(self) -> bool:
        """Whether the order within a group is what counts."""
        return self.metric.per_group is not None

    @cached_property
    def scores(self) -> dict[str, Any]:
        """Those of `scores.json` while they hold, since their intervals take long."""
        try:
            stored = read_json(self.competition.work.root / "scores.json")
            if stored["fingerprint"] == self.fingerprint and "skipped_groups" in stored:
                return dict(stored)
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return scoreboard(self.competition, self.trained.predictions, self.blend, self._valid)

    @cached_property
    def splits(self) -> list[ScoredRows]:
        """Cross-validation, then validation if there is one."""
        competition, splits = self.competition, []
        members = {m.name: member_outputs(competition, m) for m in self.trained.predictions}
        for name, blend in blend_outputs(competition, self.blend, self._valid).items():
            split = competition.train if name == "cv" else competition.valid
            assert split is not None
            outputs = {m: one[name].outputs for m, one in members.items() if name in one}
            whole = ScoredRows(
                TITLES[name], split, np.arange(len(split)), blend.labels, blend.outputs, outputs
            )
            if blend.labels.scored.any():
                splits.append(whole.take(np.flatnonzero(blend.labels.scored)))
        return splits

    @cached_property
    def samples(self) -> list[ScoredRows]:
        return [scored.sample(MOST_ROWS) for scored in self.splits]

    def chart(
        self, title: str, caption: str, draw: Callable[["ReportData", ScoredRows], Figure]
    ) -> Chart:
        """With a view of each split."""
        return Chart(title, caption, [(one.title, draw(self, one)) for one in self.samples])

    def outputs(self, scored: ScoredRows) -> list[tuple[str, str, CrossFitted]]:
        """The members, then the blend, each with its name and colour."""
        members = [(name, self.colours[name], one) for name, one in scored.members.items()]
        return [*members, ("blend", INK, scored.blend)]

    def predictions(self, scored: ScoredRows) -> Iterator[tuple[str, str, Floats, Floats]]:
        """As `outputs`, with the targets and predictions of the rows that each model covers."""
        for name, tint, outputs in self.outputs(scored):
            if len(rows := covered(outputs)):
                yield name, tint, scored.labels.truth.targets[rows], outputs.predictions[rows]

    def first_fold_models(
        self, wanted: Callable[[Traits], bool], most: int
    ) -> dict[str, Member[Any]]:
        """Loaded, for the first `most` members with the wanted traits and a stored model."""
        found: dict[str, Member[Any]] = {}
        for name, planned in self.trained.members.items():
            model = planned.jobs[0].model
            if len(found) < most and wanted(planned.spec.traits) and model.exists():
                found[name] = planned.spec.make()
                found[name].load(model.path)
        return found

    def spell(self, target: float) -> str:
        """A target as a label. The negative class may stand for several."""
        return self.task.classes[int(target)] if self.task.has_classes else f"{target:g}"


def sample(count: int, most: int, groups: Ints | None = None) -> Ints:
    """About `most` of `count` rows, in their order and with their groups whole."""
    units = np.arange(count) if groups is None else pd.factorize(groups)[0]
    sizes = np.bincount(units)
    order = np.random.default_rng(0).permutation(len(sizes))
    chosen = np.zeros(len(sizes), dtype=bool)
    chosen[order[: np.searchsorted(np.cumsum(sizes[order]), most) + 1]] = True
    return np.flatnonzero(chosen[units])


def covered(outputs: CrossFitted) -> Ints:
    """The rows that a member has predictions for."""
    return np.flatnonzero(~np.isnan(outputs.predictions[:, 0]))


def _take(outputs: CrossFitted, rows: Ints) -> CrossFitted:
    return CrossFitted(outputs.predictions[rows], outputs.decisions[rows])
