"""A competition, run stage by stage."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from ..competition.competition import Competition
from ..competition.dataset.splits import Split
from ..competition.member import AttentionMap
from ..competition.readers.assemble import read_dataset
from ..competition.runtime.cores import limited_to
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.files import read_json, write_json
from ..competition.runtime.progress import log, show_messages
from ..competition.settings.loading import load_settings
from ..competition.work.folder import WorkFolder
from ..competition.work.record import new_record
from ..features.stage import FeatureStage
from ..nets.member import Net
from ..stacking.execution.hardware import Hardware
from ..stacking.models.specs import MemberSpec, member_names, recruit
from ..stacking.selection.memory import check_memory
from ..stacking.selection.presets import preset_for
from ..stacking.stages.blending import apply_blend, blend_plan
from ..stacking.stages.delivery import check_destination, deliver
from ..stacking.stages.exchange import check_folder, export_predictions, import_predictions
from ..stacking.stages.oof import OutOfFold, Predictions
from ..stacking.stages.scoreboard import scoreboard
from ..stacking.stages.team import Team
from ..stacking.stages.trained import Trained
from ..stacking.stages.tuning import tune, with_tuned_options
from .arguments import check_hardware, sort_arguments
from .results import Result as Result
from .results import Tuned as Tuned
from .upkeep import UsageLog

if TYPE_CHECKING:
    from .exporting import Exported

Rows = str | Path | pd.DataFrame

P = ParamSpec("P")
T = TypeVar("T")

_DEFAULT_TRIALS = 20


def _holding(method: Callable[Concatenate["Run", P], T]) -> Callable[Concatenate["Run", P], T]:
    """The method has the work folder to itself, and keeps to the run's cores."""

    @wraps(method)
    def held(run: "Run", /, *arguments: P.args, **options: P.kwargs) -> T:
        with run._competition.work.held(), limited_to(run._oof.hardware.most_threads):
            return method(run, *arguments, **options)

    return held


class Run:
    """One competition and its work folder. Each stage computes only what is missing.

    Making a run reads and checks the data and the settings, and writes nothing.

        run = Run(train=train, test=test, metric="auc", members=["linear", "lightgbm"])
        result = run.blend()

    `competition` is a recipe's name or a TOML file, and `data_dir` holds a recipe's files.
    `jobs` is how many models train at once, and `ray` the address of a cluster to train them on.
    Any other keyword is a key of the TOML file, such as `threads`, or of its `[data]` section.
    """

    def __init__(
        self,
        competition: str | Path | None = None,
        *,
        train: Rows | Sequence[str | Path] | None = None,
        valid: Rows | None = None,
        test: Rows | None = None,
        sample_submission: Rows | None = None,
        data_dir: str | Path | None = None,
        work: str | Path | None = None,
        jobs: int | None = None,
        device: str = "auto",
        ray: str | None = None,
        **settings: Any,
    ) -> None:
        show_messages()
        opened = time.monotonic()
        check_hardware(jobs, device, ray)
        given = {
            "train": train,
            "valid": valid,
            "test": test,
            "sample_submission": sample_submission,
        }
        changes, frames = sort_arguments(given, settings)
        source = None if competition is None else str(competition)
        folder = None if data_dir is None else Path(data_dir)
        chosen = load_settings(source, folder, changes)
        self._home = Path.cwd()
        self._work = Path("work", chosen.name) if work is None else Path(work)
        self.time_limit = chosen.limit_in_seconds
        """In seconds, or None."""
        with limited_to(chosen.threads):
            dataset = read_dataset(chosen.data, frames, metric=chosen.metric)
            preset = preset_for(chosen.preset, dataset, chosen.encoders, device)
            chosen = preset.complete(chosen)
            self._competition = ready = Competition(
                chosen, dataset, WorkFolder(self._home / self._work)
            )
        hardware = Hardware(jobs, device, ray, chosen.threads)
        self._threads = hardware.threads
        features = FeatureStage(
            chosen, ready.task, ready.train, threads=self._threads, device=device
        )
        self._oof = OutOfFold(ready, features, hardware)
        self._names = member_names(ready, preset)
        self._recruits = {
            n: recruit(n, ready, preset) for n in self._names if n not in chosen.imported
        }
        self._imported = {
            name: import_predictions(ready, name, chosen.imported[name])
            for name in self._names
            if name in chosen.imported
        }
        self._plan = blend_plan(ready, preset, features.families)
        record = new_record(source, folder, changes, list(frames), self._work)
        self._started, self._ledger, self._dropped = False, UsageLog(self._oof, record), list[str]()
        self._seconds_to_open = time.monotonic() - opened

    @property
    def work(self) -> Path:
        """The work folder, which stays where it is when the current folder changes."""
        return self._from_home(self._work)

    def check(self) -> dict[str, Any]:
        """What was understood, and a first look at the data. Trains and writes nothing."""
        from .overview import overview

        with limited_to(self._oof.hardware.most_threads):
            return overview(self._competition, self._names, self._oof.features.families)

    @_holding
    def features(self, split: str = "train") -> pd.DataFrame:
        """Compute the features of all splits, and return one split's, indexed by id."""
        wanted = self._split(split)
        self._start()
        tables = {
            s.name: self._oof.inputs(s, features=True).features for s in self._competition.splits
        }
        table = tables[split]
        assert table is not None
        return pd.DataFrame(table.values, pd.Index(wanted.rows["id"]), table.names)

    @_holding
    def oof(self) -> dict[str, Any]:
        """Train each member on each of its folds. Returns the members' scores."""
        team = self._team(renew=True)
        scores = self._noted(scoreboard(self._competition, team.members), team)
        path = self.work / "scores.json"
        if not path.exists() or _stored_members(path) != scores["members"]:
            write_json(path, scores, indent=1)
        team.raise_failures(Result(scores, None))
        return scores

    @_holding
    def tune(self, *, trials: int | None = None, minutes: float | None = None) -> dict[str, Tuned]:
        """Search each member's options until its study has `trials` trials, or for `minutes`."""
        if (trials is not None and trials < 1) or (minutes is not None and minutes <= 0):
            raise UserError("--trials and --minutes must be above 0.")
        trials = _DEFAULT_TRIALS if trials is None and minutes is None else trials
        self._competition.work.require_writable()
        check_memory(self._competition, self._all_tuned(), self._plan, self._oof.hardware)
        self._start()
        sign, results = self._competition.metric.sign, {}
        for name, member in self._recruits.items():
            best = tune(self._oof, member, trials=trials, minutes=minutes)
            results[name] = Tuned(
                best.options, sign * best.score, sign * best.default_score, best.trials
            )
        return results

    @_holding
    def blend(self, out: str | Path | None = None, *, renew: bool = False) -> Result:
        """Blend the members, score the blend, and write the submission to `out` or a new file.

        Members that an earlier version trained are used as they are, unless `renew` is set. If a
        member fails, the others are blended, and the MemberError holds that `result`.
        """
        competition, out = self._competition, None if out is None else Path(out)
        competition.work.require_writable()
        folder = self._home if out is None else Path.cwd()
        with chdir(folder):
            check_destination(competition, out)
        team = self._team(renew=renew)
        members, blend = team.members, team.blend(self._threads)
        self._ledger.note_blend(blend.artifact)
        blended = {
            split.name: apply_blend(self._oof, members, blend.ensemble, split)
            for split in competition.splits[1:]
            if any(split.name in member.values for member in members)
        }
        scores = self._noted(scoreboard(competition, members, blend, blended.get("valid")), team)
        write_json(self.work / "scores.json", scores, indent=1)
        result = Result(scores, None)
        if "test" in blended:
            with chdir(folder):
                submission = deliver(competition, blend.ensemble, blended["test"], scores, out)
            result = Result(scores, self._from_home(submission) if out is None else submission)
        team.raise_failures(result)
        return result

    def status(self) -> dict[str, Any]:
        """Each member's folds as done, running, stale or missing, with their time and disk."""
        return self._ledger.status(self._all_tuned()) | {"work": str(self.work)}

    def clean(self, *, dry_run: bool = False) -> dict[Path, int]:
        """Remove what is stale from the work folder. Returns each path with its size in bytes.

        The run that the folder was last used for keeps its jobs, even if this is another.
        """
        sizes = self._ledger.clean(self._all_tuned(), dry_run=dry_run) or {}
        return {self.work / path: size for path, size in sizes.items()}

    @_holding
    def export(
        self, out: str | Path, *, distill: bool = False, distill_pairs: int | None = None
    ) -> "Exported":
        """Write the blend as a bundle: a folder that `load` opens without the training data.

        With `distill`, it holds one small net that learnt from the blend on `distill_pairs` pairs.
        """
        from .exporting import export

        return export(self._trained, Path(out), distill=distill, distill_pairs=distill_pairs)

    @_holding
    def export_predictions(self, folder: str | Path) -> list[Path]:
        """Write each member's out-of-fold, valid and test predictions as CSV files."""
        check_folder(Path(folder))
        members = self._predictions(renew=False)
        return [p for m in members for p in export_predictions(self._competition, m, Path(folder))]

    @_holding
    def report(self, out: str | Path | None = None) -> Path:
        """Write the report, one offline HTML file, to `out` or as `report.html` in `work`."""
        from ..report.writing import report_path, write_report

        path = report_path(self.work, out)
        return write_report(path, self._trained(), self._recruits, self._noted({})["notes"])

    @_holding
    def attention(
        self, member: str, ids: Sequence[str], *, split: str = "train"
    ) -> list[dict[str, AttentionMap]]:
        """For each id, the attention maps of the net's first fold model."""
        if member not in self._recruits:
            raise unknown("member of this run:", member, self._recruits)
        wanted, chosen = self._split(split), self._tuned(member)
        net, model = chosen.make(self._competition.task), self._oof.model(chosen, 0)
        if not isinstance(net, Net):
            raise UserError(f"{member} is not a net, so it has no attention maps.")
        rows = pd.Index(wanted.rows["id"]).get_indexer(pd.Index([str(id_) for id_ in ids]))
        if (rows < 0).any():
            raise UserError(f"No {split} row has the id {ids[int(np.argmin(rows))]!r}.")
        if not model.exists():
            raise UserError(f"{member} is not trained yet. Call oof() first.")
        net.load(model.path)
        return net.attention(self._oof.inputs(wanted, features=net.needs().features).take(rows))

    def _from_home(self, path: Path) -> Path:
        return path if Path.cwd() == self._home else self._home / path

    def _start(self) -> None:
        competition = self._competition
        if not self._started:
            for line in competition.describe():
                log.info("%s", line)
            for warning in [*competition.warnings(), *self._oof.features.flags]:
                log.warning("%s", warning)
        self._started = True
        competition.work.create()
        competition.pin_folds()
        self._ledger.note_run()

    def _tuned(self, name: str) -> MemberSpec:
        return with_tuned_options(self._oof, self._recruits[name])

    def _all_tuned(self) -> list[MemberSpec]:
        return [self._tuned(name) for name in self._recruits]

    def _team(self, *, renew: bool) -> Team:
        recruits, oof = self._all_tuned(), self._oof
        if any(oof.missing(r, fold, renew=renew) for r in recruits for fold in range(r.folds)):
            self._competition.work.require_writable()
        check_memory(self._competition, recruits, self._plan, oof.hardware)
        self._start()
        self._ledger.note_members(recruits)
        team = Team(self._oof, recruits, self._plan, self._seconds_to_open)
        team.train(self._names, self._imported, renew=renew)
        return team

    @_holding
    def _predictions(self, *, renew: bool) -> list[Predictions]:
        team = self._team(renew=renew)
        team.raise_failures()
        return team.members

    @_holding
    def _trained(self) -> Trained:
        team = self._team(renew=False)
        team.raise_failures()
        self._dropped = team.notes()
        recruits = {recruit.name: recruit for recruit in team.recruits}
        return Trained(self._oof, recruits, team.members, team.plan, self._threads)

    def _noted(self, scores: dict[str, Any], team: Team | None = None) -> dict[str, Any]:
        """The scores as JSON gives them back, with what their reader must know."""
        notes = [*self._oof.features.flags, *self._competition.warnings()]
        if self._competition.settings.train_on_valid:
            notes.append("Valid was trained on, so there is no validation score.")
        notes += self._dropped if team is None else team.notes()
        failed = {} if team is None else team.failures
        return dict(json.loads(json.dumps(scores)), failed=failed, notes=notes)

    def _split(self, name: str) -> Split:
        splits = {split.name: split for split in self._competition.splits}
        if name not in splits:
            raise unknown("split", name, splits)
        return splits[name]


def _stored_members(path: Path) -> object:
    try:
        return read_json(path).get("members")
    except ValueError:
        return None
