"""A competition, run stage by stage."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import replace
from functools import wraps
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np
import pandas as pd

from ..competition.checks.giveaways import read_without_giveaways
from ..competition.competition import Competition
from ..competition.dataset.dataset import Dataset
from ..competition.dataset.splits import Split
from ..competition.member import AttentionMap
from ..competition.readers.input_tables import Rows
from ..competition.runtime.cores import limited_to
from ..competition.runtime.destination import check_file, check_folder
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.files import read_json, write_json
from ..competition.runtime.progress import log, muted, show_messages
from ..competition.settings.loading import load_settings
from ..competition.work.folder import WorkFolder
from ..competition.work.record import Record, new_record
from ..features.store import FeatureStore
from ..stacking.execution.hardware import Hardware
from ..stacking.selection.blend_plan import blend_plan
from ..stacking.selection.checks import check_before_training
from ..stacking.selection.default_preset import choose_preset, require_models
from ..stacking.selection.members import select_members
from ..stacking.selection.memory import check_memory
from ..stacking.selection.time_limit import TimeLimit
from ..stacking.stages.blending import Blend, apply_blend, fit_blend
from ..stacking.candidates.retrieval_source import CandidateStore
from ..stacking.stages.comparing import keep_outputs
from ..stacking.stages.submitting import check_destination, deliver
from ..stacking.stages.exchange import export_predictions, import_predictions, prediction_file
from ..stacking.stages.input_files import input_files
from ..stacking.stages.lone_pairs import with_lone_model
from ..stacking.stages.oof import Trained, collect, train_members
from ..stacking.stages.planning import PlannedMember, plan_members
from ..stacking.stages.scoreboard import scoreboard
from ..stacking.stages.timed import affordable, blend_within, open_time_limit, train_within
from ..stacking.stages.tuning import tune, with_tuned_options
from ..stacking.stages.usage_log import UsageLog
from .arguments import check_hardware, sort_arguments
from .frames import prediction_frame
from .notes import retrieval_notes, score_notes
from .own_code import with_references
from .results import ReportPath, Scores
from .results import Result as Result
from .results import Tuned as Tuned

if TYPE_CHECKING:
    from .exporting import Exported

P = ParamSpec("P")
T = TypeVar("T")

_DEFAULT_TRIALS = 20


def _holding(method: Callable[Concatenate["Run", P], T]) -> Callable[Concatenate["Run", P], T]:
    """The method has the work folder to itself, and keeps to the run's cores."""

    @wraps(method)
    def held(run: "Run", /, *arguments: P.args, **options: P.kwargs) -> T:
        with run._competition.work.held(), limited_to(run._hardware.most_threads):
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
        left_table: Rows | None = None,
        right_table: Rows | None = None,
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
            "left_table": left_table,
            "right_table": right_table,
        }
        changes, frames = sort_arguments(given, with_references(settings))
        source = None if competition is None else str(competition)
        folder = None if data_dir is None else Path(data_dir)
        chosen = load_settings(source, folder, changes)
        self._home, self._indexes = Path.cwd(), {name: rows.index for name, rows in frames.items()}
        self._work = Path("work", chosen.name) if work is None else Path(work)
        self.time_limit = chosen.limit_in_seconds
        """In seconds, or None."""
        self._hardware = Hardware(jobs, device, ray, chosen.threads)
        with limited_to(chosen.threads):
            work_folder = WorkFolder(self._home / self._work)
            if chosen.data.typed is None and not work_folder.has_typed_values:
                data = chosen.data.model_copy(update={"typed": False})
                chosen = chosen.model_copy(update={"data": data})
            twins = not work_folder.is_of_first_release  # which read one pair of them
            dataset = read_without_giveaways(chosen, frames, twins=twins)
            if chosen.train_on_valid and dataset.retrieval and dataset.valid is not None:
                dataset = replace(
                    dataset, retrieval=dataset.retrieval.with_valid_in_train()
                ).with_stand_ins()
            self._preset = choice = choose_preset(chosen, dataset, device, work_folder)
            self._settings = chosen.model_copy(update={"preset": choice.name})
            self._open(
                dataset, work_folder, new_record(source, folder, changes, list(frames), self._work)
            )
        if choice.note:
            log.warning("%s", choice.note)
        self._candidates, self._has_rows = None, dataset.retrieval is None
        if dataset.retrieval:
            inputs = self._competition, self._features, choice.encoders, self._hardware.threads
            self._candidates = CandidateStore(*inputs)
        self._started, self._seconds_to_open = False, time.monotonic() - opened

    @property
    def work(self) -> Path:
        """The work folder, which stays where it is when the current folder changes."""
        return self._from_home(self._work)

    def check(self) -> dict[str, Any]:
        """What was understood, and a first look at the data. Trains and writes nothing."""
        from .overview import overview

        with limited_to(self._hardware.most_threads):
            return overview(
                self._competition,
                self._names,
                list(self._features.families),
                self._retrieval_notes(),
            )

    @_holding
    def features(self, split: str = "train") -> pd.DataFrame:
        """Compute the features of all splits, and return one split's, indexed by id."""
        self._split(split)
        self._find_candidates()
        self._start()
        wanted = self._split(split)
        tables = {
            s.name: self._features.inputs(s, features=True).features
            for s in self._competition.splits
        }
        table = tables[split]
        assert table is not None
        return pd.DataFrame(table.values, pd.Index(wanted.rows["id"]), table.names)

    @_holding
    def oof(self) -> dict[str, Any]:
        """Train each member on each of its folds. Returns the members' scores."""
        trained, limit = self._train(renew=True)
        scores = self._with_notes(
            scoreboard(self._competition, trained.predictions), trained, limit
        )
        path = self.work / "scores.json"
        if not path.exists() or _stored_members(path) != scores["members"]:
            write_json(path, scores, indent=1)
        trained.raise_failures(Result(scores, None))
        return scores

    @_holding
    def tune(self, *, trials: int | None = None, minutes: float | None = None) -> dict[str, Tuned]:
        """Search each member's options until its study has `trials` trials, or for `minutes`."""
        if (trials is not None and trials < 1) or (minutes is not None and minutes <= 0):
            raise UserError("--trials and --minutes must be above 0.")
        trials = _DEFAULT_TRIALS if trials is None and minutes is None else trials
        self._find_candidates()
        competition, hardware = self._competition, self._hardware
        if reason := competition.dataset.no_score:
            raise UserError(f"Tuning needs a score, and there is none: {reason}")
        competition.work.require_writable()
        check_memory(competition, [one.spec for one in self._members()], self._plan, hardware)
        self._start()
        sign, results = competition.metric.sign, {}
        for name, spec in self._specs.items():
            best = tune(competition, self._features, spec, hardware, trials=trials, minutes=minutes)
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
            check_destination(competition, out, self._input_files())
        trained, limit = self._train(renew=renew)
        competition, features, members = self._competition, self._features, trained.predictions
        inputs = competition, features, members, self._plan, self._hardware.threads
        blend = blend_within(limit, *inputs) if limit else fit_blend(*inputs)
        self._usage.note_blend(blend.artifact)
        blend = self._with_lone_model(blend, trained)
        blended = {
            split.name: apply_blend(features, members, blend.ensemble, split)
            for split in competition.splits[1:]
            if any(split.name in member.values for member in members)
        }
        scores = scoreboard(competition, members, blend, blended.get("valid"))
        scores = self._with_notes(scores, trained, limit)
        write_json(self.work / "scores.json", scores, indent=1)
        keep_outputs(competition, self._names, blend, blended.get("valid"))
        result = Result(scores, None)
        if "test" in blended:
            with chdir(folder):
                submission = deliver(competition, blend.ensemble, blended["test"], scores, out)
            result = Result(scores, self._from_home(submission) if out is None else submission)
        trained.raise_failures(result)
        return result

    @_holding
    def predictions(self, split: str = "train") -> pd.DataFrame:
        """A column for each member and `blend`, with the input's index. Out of fold for "train"."""
        self._split(split)
        trained, blend, _ = self._blend()
        inputs = self._competition, self._features, trained.predictions, blend
        return prediction_frame(*inputs, self._split(split), self._indexes.get(split))

    def status(self) -> dict[str, Any]:
        """Each member's folds as done, running, stale or missing, with their time and disk."""
        self._find_candidates(only_stored=True)
        return self._usage.status(self._members()) | {"work": str(self.work)}

    def clean(self, *, dry_run: bool = False) -> dict[Path, int]:
        """Remove what is stale from the work folder. Returns each path with its size in bytes.

        The run that the folder was last used for keeps its jobs, even if this is another.
        """
        self._find_candidates(only_stored=True)
        sizes = self._usage.clean(self._members(), dry_run=dry_run) or {}
        return {self.work / path: size for path, size in sizes.items()}

    @_holding
    def export(
        self,
        out: str | Path,
        *,
        with_data: bool = False,
        distill: bool = False,
        distill_pairs: int | None = None,
    ) -> "Exported":
        """Write the blend as a bundle: a folder that `load` opens without the training data.

        With `with_data`, it holds the tables of records and every training token too.
        With `distill`, it holds one small net that learnt from the blend on `distill_pairs` pairs.
        """
        from .exporting import check_export, export

        check_export(
            self._competition,
            Path(out),
            self._input_files(),
            distill=distill,
            distill_pairs=distill_pairs,
        )
        trained, blend, _ = self._blend()
        blend = self._with_lone_model(blend, trained, always=True)
        inputs = self._competition, self._features, trained, blend, self._hardware
        return export(
            *inputs,
            self._candidates,
            Path(out),
            with_data=with_data,
            distill=distill,
            distill_pairs=distill_pairs,
        )

    @_holding
    def export_predictions(self, folder: str | Path) -> list[Path]:
        """Write each member's out-of-fold, valid and test predictions as CSV files."""
        check_folder(Path(folder))
        inputs = self._input_files()
        for name, split in product(self._names, self._competition.splits):
            check_file(prediction_file(Path(folder), name, split.name), inputs)
        trained, _ = self._train(renew=False)
        trained.raise_failures()
        members = trained.predictions
        return [p for m in members for p in export_predictions(self._competition, m, Path(folder))]

    @_holding
    def report(self, out: str | Path | None = None) -> Path:
        """Write the report, one offline HTML file, to `out` or as `report.html` in `work`."""
        from ..report.report_data import ReportData
        from ..report.writing import report_path, write_report

        path = report_path(self.work, out, self._input_files())
        trained, blend, notes = self._blend()
        inputs = self._competition, self._features, trained, blend
        data = ReportData(*inputs, self._specs, notes, self._hardware.threads)
        return cast(Path, ReportPath(write_report(path, data)))

    @_holding
    def attention(
        self, member: str, ids: Sequence[str], *, split: str = "train"
    ) -> list[dict[str, AttentionMap]]:
        """For each id, the attention maps of the net's first fold model."""
        if member not in self._specs:
            raise unknown("member of this run:", member, self._specs)
        self._find_candidates()
        wanted, planned = self._split(split), {one.name: one for one in self._members()}[member]
        net, model = planned.spec.make(), planned.jobs[0].model
        if not planned.spec.traits.has_attention:
            raise UserError(f"{member} has no attention maps. Use qcn, resim-char or resim-word.")
        rows = pd.Index(wanted.rows["id"]).get_indexer(pd.Index([str(id_) for id_ in ids]))
        if (rows < 0).any():
            raise UserError(f"No {split} row has the id {ids[int(np.argmin(rows))]!r}.")
        if not model.exists():
            raise UserError(f"{member} is not trained yet. Call oof() first.")
        net.load(model.path)
        return net.attention(
            self._features.inputs(wanted, features=net.needs().features).take(rows)
        )

    def _open(
        self, dataset: Dataset, work: WorkFolder, record: Record, *, found: bool = False
    ) -> None:
        """In retrieval this happens again, once the candidates are `found`."""
        hardware, choice = self._hardware, self._preset
        preset = replace(choice, encoders=replace(choice.encoders, dataset=dataset)).preset
        settings = preset.complete(self._settings)
        self._competition = ready = Competition(settings, dataset, work)
        self._features = features = FeatureStore(
            settings,
            ready.task,
            ready.train,
            threads=hardware.threads,
            device=hardware.device,
            tables=dataset.tables,
        )
        selection = select_members(ready, preset)
        self._names, self._specs = selection.names, selection.specs
        imported = [name for name in self._names if name in settings.imported]
        self._imported = {
            name: import_predictions(ready, name, settings.imported[name])
            for name in imported
            if found or not dataset.retrieval
        }
        neighbours = any(family.group_context for family in features.families.values())
        self._plan = blend_plan(ready, preset, neighbours=neighbours)
        check_before_training(ready, [*self._specs.values()], len(imported), self._plan.method)
        self._usage = UsageLog(ready, features, record)

    def _find_candidates(self, *, only_stored: bool = False) -> None:
        """Until then, a retrieval run has rows that only stand in for them."""
        if self._has_rows or (store := self._candidates) is None:
            return
        if not all(part.exists() for one in store.artifacts() for part in (one, *one.parents)):
            if only_stored:
                return
            self._competition.work.require_writable()
        if not only_stored:
            self._announce()
        started, before = time.monotonic(), self._usage
        completed = store.completed()
        dataset = self._competition.dataset.with_candidates(completed.found)
        dataset = replace(dataset, no_score=completed.no_score)
        store.release()
        with muted():  # all was said of the stand-ins
            self._open(dataset, self._competition.work, before.record, found=True)
        self._usage.passing, self._usage.candidates = before.passing, store.artifacts()
        self._has_rows = True
        self._seconds_to_open += time.monotonic() - started
        if not only_stored:
            for line in (store.plan.describe(), *completed.notes):
                log.info("%s", line)

    def _input_files(self) -> list[Path]:
        return input_files(self._competition.settings, self._usage.record.competition)

    def _from_home(self, path: Path) -> Path:
        return path if Path.cwd() == self._home else self._home / path

    def _announce(self) -> None:
        competition = self._competition
        if not self._started:
            if self._preset.name == "standard":
                require_models(self._features.models_to_read())
            for line in [*competition.describe(), *self._retrieval_notes()]:
                log.info("%s", line)
            for warning in [*competition.warnings(), *self._features.flags]:
                log.warning("%s", warning)
        self._started = True
        competition.work.create()
        self._preset.keep(competition.work)

    def _retrieval_notes(self) -> list[str]:
        return retrieval_notes(self._candidates, self._features, self._preset.encoders)

    def _start(self) -> None:
        competition = self._competition
        self._announce()
        competition.pin_folds()
        self._usage.note_run()

    def _members(self) -> list[PlannedMember]:
        """With their tuned options."""
        competition, features = self._competition, self._features
        specs = [
            with_tuned_options(competition, features, spec, self._hardware)
            for spec in self._specs.values()
        ]
        return plan_members(competition, features, specs)

    def _train(self, *, renew: bool) -> tuple[Trained, TimeLimit | None]:
        self._find_candidates()
        competition, members = self._competition, self._members()
        if any(job.missing(renew=renew) for member in members for job in member.all_jobs):
            competition.work.require_writable()
        check_memory(competition, [member.spec for member in members], self._plan, self._hardware)
        self._start()
        self._usage.note_members(members)
        inputs = competition, self._features, members, self._hardware
        if limit := open_time_limit(competition, members, self._seconds_to_open):
            members, failures = train_within(limit, *inputs, renew=renew)
        else:
            failures = train_members(*inputs, renew=renew)
        return collect(competition, members, failures, self._imported, self._names), limit

    @_holding
    def _blend(self) -> tuple[Trained, Blend, list[str]]:
        """For the report and the bundle, which no member may be missing from. With the notes."""
        trained, limit = self._train(renew=False)
        trained.raise_failures()
        plan, threads = affordable(limit, self._plan), self._hardware.threads
        blend = fit_blend(self._competition, self._features, trained.predictions, plan, threads)
        notes = score_notes(self._competition, self._features, trained, self._plan, limit)
        return trained, self._with_lone_model(blend, trained), notes

    def _with_lone_model(self, blend: Blend, trained: Trained, *, always: bool = False) -> Blend:
        inputs = self._competition, self._features, trained, blend.ensemble, self._hardware.threads
        return replace(blend, ensemble=with_lone_model(*inputs, self._usage, always=always))

    def _with_notes(
        self, scores: dict[str, Any], trained: Trained, limit: TimeLimit | None
    ) -> dict[str, Any]:
        """The scores as JSON gives them back, with what their reader must know."""
        notes = score_notes(self._competition, self._features, trained, self._plan, limit)
        if self._candidates:
            scores = scores | {
                "candidates": self._candidates.plan.model_dump(
                    include={"sources", "count", "recall"}
                )
            }
        return Scores(json.loads(json.dumps(scores)), failed=dict(trained.failures), notes=notes)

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
