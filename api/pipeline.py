"""What the stages of one run share. `Run` and the command line both work through it."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..competition.checks.giveaways import read_without_giveaways
from ..competition.competition import Competition
from ..competition.dataset.dataset import Dataset
from ..competition.runtime.cores import limited_to
from ..competition.runtime.progress import duration, log
from ..competition.settings.sections import Settings
from ..competition.setup import Setup
from ..competition.shapes.catalogue import shape_of
from ..competition.work.folder import WorkFolder
from ..competition.work.needed_artifacts import ArtifactPaths, needs_of
from ..competition.work.record import Record
from ..features.families.catalogue import choose_families
from ..features.frozen_family import FrozenFamily
from ..features.shared_encoder import cross_of
from ..features.store import FeatureStore, layout_of
from ..nets.encoder_member import FineTuned
from ..nets.top_layers_member import TunedTop
from ..stacking.candidates.pair_source import PairSource
from ..stacking.candidates.retrieval_source import RetrievalSource
from ..stacking.ensemble.crossfit import BlendPlan
from ..stacking.entities.entity_source import EntitySource
from ..stacking.execution.hardware import Hardware
from ..stacking.migration import migrate_work_folder
from ..stacking.models.specs import MemberSpec
from ..stacking.selection.blend_plan import blend_plan
from ..stacking.selection.checks import check_before_training
from ..stacking.selection.default_preset import PRETRAINED, choose_preset, require_models
from ..stacking.selection.members import Selection, select_members
from ..stacking.selection.memory import check_memory
from ..stacking.selection.presets import Preset
from ..stacking.selection.time_limit import TimeLimit
from ..stacking.stages.blending import Blend, fit_blend
from ..stacking.stages.exchange import import_predictions
from ..stacking.stages.input_files import input_files
from ..stacking.stages.lone_pairs import with_lone_model
from ..stacking.stages.oof import Predictions, Trained, collect, train_members
from ..stacking.stages.planning import PlannedMember, plan_run
from ..stacking.stages.timed import affordable, open_time_limit, train_within
from ..stacking.stages.tuning import with_tuned_options
from ..stacking.stages.usage_log import UsageLog, needs_of_run
from .notes import score_notes
from .results import Scores

SOURCES: dict[str, type[PairSource]] = {
    "retrieval": RetrievalSource,
    "dedupe": EntitySource,
    "link": EntitySource,
}
"""By a shape's `source`."""

_WORTH_SAYING = 60


@dataclass(frozen=True)
class _WithPairs:
    competition: Competition
    features: FeatureStore
    selection: Selection
    imported: Mapping[str, Predictions]
    plan: BlendPlan


class Pipeline:
    """Making one reads and checks the data and the settings, and writes nothing.

    Where the pairs must be found first, `competition` and all that follows from it do that.
    """

    def __init__(
        self,
        settings: Settings,
        frames: Mapping[str, pd.DataFrame],
        work: Path,
        hardware: Hardware,
        record: Record,
    ) -> None:
        opened = time.monotonic()
        self.hardware, self.work = hardware, WorkFolder(work)
        self.source: PairSource | None = None
        self._found: _WithPairs | None = None
        self._about_pairs: list[str] = []
        settings, pin = migrate_work_folder(self.work, settings)
        with limited_to(settings.threads):
            dataset = read_without_giveaways(settings, frames)
            if settings.train_on_valid:
                dataset = shape_of(dataset.reading).with_valid_in_train(dataset)
            self.preset = choose_preset(settings, dataset, hardware.device, pin)
            self._settings = settings.model_copy(update={"preset": self.preset.name})
            self._open(dataset)
        if self.preset.note:
            log.warning("%s", self.preset.note)
        self.usage = UsageLog(self.setup, self.source.digest if self.source else None, record)
        self._announced, self._seconds_to_open = False, time.monotonic() - opened

    @property
    def competition(self) -> Competition:
        return self._with_pairs.competition

    @property
    def features(self) -> FeatureStore:
        return self._with_pairs.features

    @property
    def specs(self) -> dict[str, MemberSpec]:
        """The members that train here, before any tuning."""
        return self._with_pairs.selection.specs

    @property
    def plan(self) -> BlendPlan:
        return self._with_pairs.plan

    @property
    def has_pairs(self) -> bool:
        """Whether they are at hand without computing anything. Stored ones are then read."""
        if (
            self._found is None
            and self.source
            and self._is_stored(self.source)
            and self.source.has_examples
        ):
            self._about_pairs = self._find(self.source)
        return self._found is not None

    @property
    def input_files(self) -> list[Path]:
        return input_files(self.setup.settings, self.usage.record.competition)

    @property
    def pretrained_models(self) -> list[str]:
        models = [model for family in self.families.values() for model in family.downloads()]
        return models + [m for spec in self.selection.specs.values() for m in spec.traits.downloads]

    def announce(self) -> None:
        """Say once what was understood, and make the work folder."""
        if not self._announced:
            if self.preset.name in PRETRAINED:
                require_models(self._models_to_read())
            for line in [*self.setup.describe(), *(self.source.notes if self.source else ())]:
                log.info("%s", line)
            if (seconds := self._seconds_for_pretrained()) > _WORTH_SAYING:
                log.info("The pretrained models will take about %s.", duration(seconds))
            flags = [family.flag for family in self.families.values() if family.flag]
            for warning in [*self.setup.warnings(), *flags]:
                log.warning("%s", warning)
        self._announced = True
        self.work.create()
        self.preset.keep(self.work)

    def start(self) -> None:
        """Note the run in its folder, before anything is trained there."""
        self.announce()
        self.competition.pin_folds()
        while self._about_pairs:
            log.info("%s", self._about_pairs.pop(0))
        self.usage.note_run(self.needs([]))

    def members(self) -> list[PlannedMember]:
        """With their tuned options."""
        competition, features = self.competition, self.features
        specs = [
            with_tuned_options(competition, features, spec, self.hardware)
            for spec in self.specs.values()
        ]
        return plan_run(competition, features, specs)

    def needs(self, members: list[PlannedMember] | None = None) -> ArtifactPaths:
        """The artifacts of these members, or of all, as far as that is known without computing."""
        if not self.has_pairs:
            return self.source_needs()
        found = self.source.artifacts() if self.source else []
        tables = [
            one for split in self.competition.splits for one in self.features.artifacts(split)
        ]
        return needs_of_run(self.members() if members is None else members, [*tables, *found])

    def source_needs(self) -> ArtifactPaths:
        return needs_of({"the candidates": self.source.artifacts()} if self.source else {})

    def forget_pairs(self) -> None:
        """The source has others now."""
        self._found = None

    def train(self, *, renew: bool) -> tuple[Trained, TimeLimit | None]:
        competition, members, ready = self.competition, self.members(), self._with_pairs
        if any(job.missing(renew=renew) for member in members for job in member.all_jobs):
            self.work.require_writable()
        check_memory(competition, [member.spec for member in members], self.plan, self.hardware)
        self.start()
        self.usage.note(self.needs(members))
        inputs = competition, self.features, members, self.hardware
        if limit := open_time_limit(competition, members, self._seconds_to_open):
            members, failures = train_within(limit, *inputs, renew=renew)
        else:
            failures = train_members(*inputs, renew=renew)
        return collect(competition, members, failures, ready.imported, ready.selection.names), limit

    def whole_blend(self) -> tuple[Trained, Blend, list[str]]:
        """For the report and the bundle, which no member may be missing from. With the notes."""
        with self.work.held():
            trained, limit = self.train(renew=False)
            trained.raise_failures()
            plan, threads = affordable(limit, self.plan), self.hardware.threads
            blend = fit_blend(self.competition, self.features, trained.predictions, plan, threads)
            return trained, self.with_lone_model(blend, trained), self._notes(trained, limit)

    def with_lone_model(self, blend: Blend, trained: Trained, *, always: bool = False) -> Blend:
        inputs = self.competition, self.features, trained, blend.ensemble, self.hardware.threads
        return replace(blend, ensemble=with_lone_model(*inputs, self.usage, always=always))

    def with_notes(
        self, scores: dict[str, Any], trained: Trained, limit: TimeLimit | None
    ) -> dict[str, Any]:
        """The scores as JSON gives them back, with what their reader must know."""
        scores = scores | (self.source.summary() if self.source else {})
        notes = self._notes(trained, limit)
        return Scores(json.loads(json.dumps(scores)), failed=dict(trained.failures), notes=notes)

    def _notes(self, trained: Trained, limit: TimeLimit | None) -> list[str]:
        return score_notes(self.setup, self.features.flags, trained, self.plan, limit)

    def _open(self, dataset: Dataset) -> None:
        if (source := shape_of(dataset.reading).source) is None:
            self._found = ready = self._prepare(dataset)
            self.setup: Setup = ready.competition
            self.families, self.selection = ready.features.families, ready.selection
            return
        preset = self._preset_for(dataset)
        settings, threads = preset.complete(self._settings), self.hardware.threads
        self.setup = Setup(settings, dataset, self.work)
        # What the source makes of each pair will be its context.
        layout = replace(layout_of(settings, dataset.train, dataset.tables), extra=True)
        self.families = choose_families(settings.features, layout)
        count = folds.count if (folds := self.setup.own_folds) else settings.folds.count
        self.selection = select_members(settings, dataset.task, count, preset)
        self.source = SOURCES[source](self.setup, self.families, self.preset.encoders, threads)
        self.source.runner = self.hardware.for_parts()

    @property
    def _with_pairs(self) -> _WithPairs:
        if self._found is None and self.source is not None:
            if not self._is_stored(self.source):
                self.work.require_writable()
            self.announce()
            if self._found is None:
                self._about_pairs = self._find(self.source)
        assert self._found is not None
        return self._found

    def _find(self, source: PairSource) -> list[str]:
        started = time.monotonic()
        dataset, lines = source.find()
        self._found = self._prepare(dataset)
        self._seconds_to_open += time.monotonic() - started
        return lines

    def _prepare(self, dataset: Dataset) -> _WithPairs:
        preset, hardware = self._preset_for(dataset), self.hardware
        settings = preset.complete(self._settings)
        ready = Competition(settings, dataset, self.work)
        features = FeatureStore(
            settings,
            ready.task,
            ready.train,
            threads=hardware.threads,
            device=hardware.device,
            tables=dataset.tables,
            runner=hardware.for_parts(),
        )
        selection = select_members(settings, ready.task, ready.folds.count, preset)
        needs = [spec.make().needs() for spec in selection.specs.values()]
        features.keep_states([layers for own in needs for layers in own.top_layers])
        imported = {
            name: import_predictions(ready, name, settings.imported[name])
            for name in selection.names
            if name in settings.imported
        }
        neighbours = any(family.group_context for family in features.families.values())
        plan = blend_plan(ready, preset, neighbours=neighbours)
        check_before_training(ready, [*selection.specs.values()], len(imported), plan.method)
        return _WithPairs(ready, features, selection, imported, plan)

    def _preset_for(self, dataset: Dataset) -> Preset:
        return replace(self.preset, encoders=replace(self.preset.encoders, dataset=dataset)).preset

    def _seconds_for_pretrained(self) -> float:
        """Roughly, for a run that has yet to read with them."""
        encoders, threads = self.preset.encoders, self.hardware.threads
        members = [(spec.make(), spec.folds) for spec in self.selection.specs.values()]
        if not (self._models_to_read() and any(one.needs().features for one, _ in members)):
            return 0
        frozen = {
            n: vars(f.options) for n, f in self.families.items() if isinstance(f, FrozenFamily)
        }
        seconds = encoders.frozen_seconds(frozen, threads)
        for member, folds in members:
            if isinstance(member, TunedTop):
                model = cross_of(self.families).options.model
                seconds += encoders.tuning_seconds(member.options, folds, model, threads)
            elif isinstance(member, FineTuned):
                seconds += encoders.fine_tuning_seconds(member.options, folds, threads)
        return seconds

    def _models_to_read(self) -> list[str]:
        models = [model for family in self.families.values() for model in family.downloads()]
        return self.features.models_to_read() if models and self.has_pairs else models

    def _is_stored(self, source: PairSource) -> bool:
        return all(part.exists() for one in source.artifacts() for part in (one, *one.parents))
