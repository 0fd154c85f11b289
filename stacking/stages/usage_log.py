"""What a work folder notes of its run, and what `status` and `clean` make of that.

They judge a folder by its own notes. A run that asks can only add to what is kept.
"""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ...competition.competition import Competition
from ...competition.runtime.digest import digest
from ...competition.runtime.progress import log
from ...competition.work.folder import Artifact, WorkFolder, short
from ...competition.work.record import Record, read_record, write_record
from ...competition.work.stale import Stale, find_stale, remove, without_version
from ...competition.work.needed_artifacts import ArtifactPaths, needs_of, note_uses, read_uses
from ...features.store import FeatureStore
from .planning import PlannedMember
from .status import noted_jobs, planned_jobs, status
from .timed import open_time_limit

_FEATURES, _BLEND, _LONE = "the features", "the blend", "the model for lone pairs"


class UsageLog:
    """Keeps the work folder's notes of which run it holds, and of what that uses."""

    def __init__(self, competition: Competition, features: FeatureStore, record: Record) -> None:
        self._competition, self._features, self._work = competition, features, competition.work
        self.record = record
        self.candidates: Sequence[Artifact] = ()
        """In retrieval, what the rows are made of."""
        self.passing = False
        """Whether the settings are for one command only, and leave the folder's run as it is."""

    def note_run(self) -> None:
        if not self._work.writable:
            return
        other, root = self.finds_other_data(), self._work.root
        if other and (uses := read_uses(self._work)) and self._files and uses.files != self._files:
            log.warning(
                "%s holds a run on other training data. Its models stay, but its scores and "
                "report are replaced. --work gives each run a folder of its own.",
                short(root),
            )
        if other or not self.passing or read_record(root, strict=False) is None:
            write_record(root, self.record)
        self.note_members([])

    def note_members(self, members: Sequence[PlannedMember]) -> None:
        self._note(self._needs(members))

    def note_lone_model(self, model: Artifact) -> None:
        self._note(needs_of({_LONE: [model]}))

    def note_blend(self, blend: Artifact) -> None:
        self._note(needs_of({_BLEND: [blend]}))

    def finds_other_data(self) -> bool:
        """Whether the folder was last used for other training rows."""
        uses = read_uses(self._work)
        return uses is not None and uses.data != self._data

    def is_noted(self, members: Sequence[PlannedMember]) -> bool:
        """Whether these members' jobs are the ones that the folder was last used for."""
        uses, preset = read_uses(self._work), self._competition.settings.preset
        if uses is None or uses.data != self._data or preset not in uses.presets:
            return False
        needs, noted = self._needs(members), uses.presets[preset]
        return all(_models(needs[name]) == _models(noted[name]) for name in needs.keys() & noted)

    def status(self, members: Sequence[PlannedMember]) -> dict[str, Any]:
        settings, uses = self._competition.settings, read_uses(self._work)
        limit = open_time_limit(self._competition, members)
        kept = limit.plan.folds if limit else {}
        stale = stale_in(self._work, self._wanted(members), confirmed=self.is_noted(members))
        noted = uses.presets.get(settings.preset, {}).values() if uses else ()
        earlier = [self._work.root / path for paths in noted for path in paths]
        return status(self._work, planned_jobs(members), stale or [], kept, earlier)

    def clean(self, members: Sequence[PlannedMember], *, dry_run: bool) -> dict[Path, int] | None:
        wanted, confirmed = self._wanted(members), self.is_noted(members)
        if not confirmed and read_uses(self._work):
            log.info(
                "%s was last used with other data or settings than these. That run's jobs are "
                "kept until another run replaces them.",
                short(self._work.root),
            )
        return clean(self._work, wanted, confirmed=confirmed, dry_run=dry_run)

    def _wanted(self, members: Sequence[PlannedMember]) -> list[str]:
        return [path for paths in self._needs(members).values() for path in paths]

    def _needs(self, members: Sequence[PlannedMember]) -> ArtifactPaths:
        """Each member's predictions. All else that it uses is among what they are made from."""
        splits = self._competition.splits
        needs = {
            one.name: [
                part for job in one.all_jobs for part in (job.model, *job.predictions.values())
            ]
            for one in members
        }
        tables = [table for split in splits for table in self._features.artifacts(split)]
        return needs_of(needs | {_FEATURES: [*tables, *self.candidates]})

    def _note(self, needs: ArtifactPaths) -> None:
        if self._work.writable:
            note_uses(self._work, self._data, self._files, self._competition.settings.preset, needs)

    @cached_property
    def _data(self) -> str:
        if retrieval := self._competition.dataset.retrieval:
            return retrieval.digest
        rows = self._competition.dataset.train
        return digest([rows[name].to_numpy() for name in ("left", "right", "label")])

    @cached_property
    def _files(self) -> list[str]:
        paths = [] if "train" in self.record.frames else self._competition.settings.data.train
        root = self._work.root
        return [os.path.relpath(p, root) if p.drive == root.drive else str(p) for p in paths]


def stale_in(
    work: WorkFolder, wanted: Iterable[str] = (), *, confirmed: bool
) -> list[Stale] | None:
    """None if the folder does not say which run it holds.

    The first release left `run.json` as it was when Python used the folder. So such a record
    counts only when `confirmed`: the jobs that the folder notes are those of the run that asks.
    """
    record, uses = read_record(work.root, strict=False), read_uses(work)
    if record is None or uses is None or not (record.work or confirmed):
        return None
    return find_stale(work, {*uses.paths(), *wanted})


def noted_status(work: WorkFolder) -> dict[str, Any]:
    """The status of the jobs that the folder notes, for which no data has to be read."""
    uses = read_uses(work)
    needs = {n: p for own in uses.presets.values() for n, p in own.items()} if uses else {}
    return status(work, noted_jobs(work, needs), stale_in(work, confirmed=False) or [], {}, [])


def clean(
    work: WorkFolder, wanted: Iterable[str] = (), *, confirmed: bool = False, dry_run: bool
) -> dict[Path, int] | None:
    """The size of each stale path, given from the work folder. None where that cannot be told."""
    if not work.holds_work():
        return {}
    if not dry_run:
        work.require_writable()
    with work.held(sweep=False):
        stale, uses = stale_in(work, wanted, confirmed=confirmed), read_uses(work)
        for one in () if dry_run else stale or ():
            remove(one)
    if stale is None:
        log.warning(
            "%s does not say which run it holds, so nothing in it counts as stale. Run the "
            "command or the Python code that made it once more: that trains nothing again, and "
            "the folder notes the run.",
            short(work.root),
        )
        return None
    if uses and uses.others:
        log.info(
            "%s also holds jobs on other training data, which may be another run's and are kept. "
            "To be rid of them, go on in a new folder with --work, and delete this one.",
            short(work.root),
        )
    return {one.path.relative_to(work.root): one.size for one in stale}


def _models(paths: Iterable[str]) -> set[Path]:
    return {without_version(Path(path)) for path in paths if path.startswith("models/")}
