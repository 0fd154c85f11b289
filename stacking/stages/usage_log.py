"""What a work folder notes of its run, and what `status` and `clean` make of that.

They judge a folder by its own notes. A run that asks can only add to what is kept.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ...competition.runtime.digest import digest
from ...competition.runtime.progress import log
from ...competition.setup import Setup
from ...competition.work.folder import Artifact, WorkFolder, short
from ...competition.work.needed_artifacts import ArtifactPaths, needs_of, note_uses, read_uses
from ...competition.work.record import Record, read_record, write_record
from ...competition.work.stale import Stale, find_stale, remove, without_version
from .planning import PlannedMember
from .status import noted_jobs, planned_jobs, status

_FEATURES, _BLEND, _LONE = "the features", "the blend", "the model for lone pairs"


def needs_of_run(members: Sequence[PlannedMember], tables: Iterable[Artifact]) -> ArtifactPaths:
    """Each member's predictions. All else that it uses is among what they are made from."""
    needs = {
        one.name: [part for job in one.all_jobs for part in (job.model, *job.predictions.values())]
        for one in members
    }
    return needs_of(needs | {_FEATURES: [*tables]})


class UsageLog:
    """Keeps the work folder's notes of which run it holds, and of what that uses."""

    def __init__(self, setup: Setup, data: str | None, record: Record) -> None:
        """`data` is a hash of what is learnt from, if that is not the training rows."""
        self._settings, self._work, self._rows = setup.settings, setup.work, setup.dataset.train
        self._given, self.record = data, record
        self.passing = False
        """Whether the settings are for one command only, and leave the folder's run as it is."""

    def note_run(self, needs: ArtifactPaths) -> None:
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
        self.note(needs)

    def note(self, needs: ArtifactPaths) -> None:
        if self._work.writable:
            note_uses(self._work, self._data, self._files, self._settings.preset, needs)

    def note_lone_model(self, model: Artifact) -> None:
        self.note(needs_of({_LONE: [model]}))

    def note_blend(self, blend: Artifact) -> None:
        self.note(needs_of({_BLEND: [blend]}))

    def finds_other_data(self) -> bool:
        """Whether the folder was last used for other training rows."""
        uses = read_uses(self._work)
        return uses is not None and uses.data != self._data

    def is_noted(self, needs: ArtifactPaths) -> bool:
        """Whether these members' jobs are the ones that the folder was last used for."""
        uses, preset = read_uses(self._work), self._settings.preset
        if uses is None or uses.data != self._data or preset not in uses.presets:
            return False
        noted = uses.presets[preset]
        return all(_models(needs[name]) == _models(noted[name]) for name in needs.keys() & noted)

    def status(
        self, members: Sequence[PlannedMember], needs: ArtifactPaths, kept: Mapping[str, int]
    ) -> dict[str, Any]:
        """`kept` holds the members' numbers of folds where a time limit has cut them."""
        uses = read_uses(self._work)
        stale = stale_in(self._work, _paths(needs), confirmed=self.is_noted(needs))
        noted = uses.presets.get(self._settings.preset, {}) if uses else {}
        earlier = [self._work.root / path for path in _paths(noted)]
        return status(self._work, planned_jobs(members), stale or [], kept, earlier)

    def clean(self, needs: ArtifactPaths, *, dry_run: bool) -> dict[Path, int] | None:
        if not (confirmed := self.is_noted(needs)) and read_uses(self._work):
            log.info(
                "%s was last used with other data or settings than these. That run's jobs are "
                "kept until another run replaces them.",
                short(self._work.root),
            )
        return clean(self._work, _paths(needs), confirmed=confirmed, dry_run=dry_run)

    @cached_property
    def _data(self) -> str:
        columns = ("left", "right", "label")
        return self._given or digest([self._rows[name].to_numpy() for name in columns])

    @cached_property
    def _files(self) -> list[str]:
        paths = [] if "train" in self.record.frames else self._settings.data.train
        root = self._work.root
        return [os.path.relpath(p, root) if p.drive == root.drive else str(p) for p in paths]


def stale_in(
    work: WorkFolder, wanted: Iterable[str] = (), *, confirmed: bool
) -> list[Stale] | None:
    """None if the folder does not say which run it holds.

    A record without the folder's place may be of an earlier use of it. It counts only when
    `confirmed`: the jobs that the folder notes are those of the run that asks.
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


def _paths(needs: ArtifactPaths) -> list[str]:
    return [path for paths in needs.values() for path in paths]
