"""A competition, run stage by stage."""

from collections.abc import Callable, Sequence
from contextlib import chdir
from functools import wraps
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np
import pandas as pd

from ..competition.dataset.records import ROW_KEY
from ..competition.dataset.schema import SIDES
from ..competition.dataset.splits import Split
from ..competition.member import AttentionMap
from ..competition.readers.input_tables import Rows
from ..competition.runtime.cores import limited_to
from ..competition.runtime.destination import check_file, check_folder
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.files import read_json, write_json
from ..competition.runtime.progress import show_messages
from ..competition.settings.loading import load_settings
from ..competition.shapes.dedupe import merged_records
from ..competition.work.record import new_record
from ..stacking.execution.hardware import Hardware
from ..stacking.selection.memory import check_memory
from ..stacking.stages.blending import apply_blend, fit_blend
from ..stacking.stages.comparing import keep_outputs
from ..stacking.stages.exchange import export_predictions, prediction_file
from ..stacking.stages.scoreboard import scoreboard
from ..stacking.stages.submitting import check_destination, deliver
from ..stacking.stages.timed import blend_within, open_time_limit
from ..stacking.stages.tuning import tune
from ..stacking.stages.usage_log import noted_status
from . import entities
from .arguments import check_hardware, sort_arguments
from .frames import prediction_frame
from .own_code import with_references
from .pipeline import Pipeline
from .results import ReportPath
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
        with run.pipeline.work.held(), limited_to(run.pipeline.hardware.most_threads):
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
        train_only: Rows | Sequence[str | Path] | None = None,
        pseudo_labels: Rows | None = None,
        sample_submission: Rows | None = None,
        left_table: Rows | None = None,
        right_table: Rows | None = None,
        previous: Rows | None = None,
        data_dir: str | Path | None = None,
        work: str | Path | None = None,
        jobs: int | None = None,
        device: str = "auto",
        ray: str | None = None,
        **settings: Any,
    ) -> None:
        show_messages()
        check_hardware(jobs, device, ray)
        given = {
            "train": train,
            "valid": valid,
            "test": test,
            "train_only": train_only,
            "pseudo_labels": pseudo_labels,
            "sample_submission": sample_submission,
            "left_table": left_table,
            "right_table": right_table,
            "previous": previous,
        }
        changes, frames = sort_arguments(given, with_references(settings))
        source = None if competition is None else str(competition)
        folder = None if data_dir is None else Path(data_dir)
        chosen = load_settings(source, folder, changes)
        self._home, self._indexes = Path.cwd(), {name: rows.index for name, rows in frames.items()}
        self._tables = {name: rows for name, rows in frames.items() if name.endswith("_table")}
        self._work = Path("work", chosen.name) if work is None else Path(work)
        self.time_limit = chosen.limit_in_seconds
        """In seconds, or None."""
        record = new_record(source, folder, changes, list(frames), self._work)
        hardware = Hardware(jobs, device, ray, chosen.threads)
        self.pipeline = Pipeline(chosen, frames, self._home / self._work, hardware, record)
        """What the stages share. It is no part of the stable interface."""

    @property
    def work(self) -> Path:
        """The work folder, which stays where it is when the current folder changes."""
        return self._from_home(self._work)

    def check(self) -> dict[str, Any]:
        """What was understood, and a first look at the data. Trains and writes nothing."""
        from .overview import overview

        pipeline = self.pipeline
        names, notes = pipeline.selection.names, pipeline.source.notes if pipeline.source else []
        with limited_to(pipeline.hardware.most_threads):
            return overview(pipeline.setup, names, list(pipeline.families), notes)

    @_holding
    def features(self, split: str = "train") -> pd.DataFrame:
        """Compute the features of all splits, and return one split's, indexed by id."""
        pipeline = self.pipeline
        wanted = self._split(split)
        pipeline.start()
        pipeline.features.make_tables(pipeline.competition.splits)
        table = pipeline.features.inputs(wanted, features=True).features
        assert table is not None
        return pd.DataFrame(table.values, pd.Index(wanted.rows["id"]), table.names)

    @_holding
    def oof(self) -> dict[str, Any]:
        """Train each member on each of its folds. Returns the members' scores."""
        pipeline = self.pipeline
        trained, limit = pipeline.train(renew=True)
        scores = pipeline.with_notes(
            scoreboard(pipeline.competition, trained.predictions), trained, limit
        )
        path = self.work / "scores.json"
        if not path.exists() or _stored_members(path) != scores["members"]:
            write_json(path, scores, indent=1)
        trained.raise_failures(Result(scores, None))
        return scores

    @_holding
    def tune(self, *, trials: int | None = None, minutes: float | None = None) -> dict[str, Tuned]:
        """Search each member's options until its study has `trials` trials, or for `minutes`."""
        pipeline = self.pipeline
        if (trials is not None and trials < 1) or (minutes is not None and minutes <= 0):
            raise UserError("--trials and --minutes must be above 0.")
        trials = _DEFAULT_TRIALS if trials is None and minutes is None else trials
        competition, hardware = pipeline.competition, pipeline.hardware
        if reason := competition.dataset.no_score:
            raise UserError(f"Tuning needs a score, and there is none: {reason}")
        competition.work.require_writable()
        check_memory(competition, [one.spec for one in pipeline.members()], pipeline.plan, hardware)
        pipeline.start()
        sign, results = competition.metric.sign, {}
        for name, spec in pipeline.specs.items():
            best = tune(
                competition, pipeline.features, spec, hardware, trials=trials, minutes=minutes
            )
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
        pipeline = self.pipeline
        out = None if out is None else Path(out)
        pipeline.work.require_writable()
        folder = self._home if out is None else Path.cwd()
        if pipeline.setup.dataset.entities:
            with chdir(folder):
                scores, written = vars(entities.write_answer(pipeline, out)).values()
            return Result(scores, self._from_home(written) if out is None else written)
        if out is not None:
            check_file(out, pipeline.input_files, "The submission")
        competition = pipeline.competition
        with chdir(folder):
            check_destination(competition, out, pipeline.input_files)
        trained, limit = pipeline.train(renew=renew)
        competition, features, members = (
            pipeline.competition,
            pipeline.features,
            trained.predictions,
        )
        inputs = competition, features, members, pipeline.plan, pipeline.hardware.threads
        blend = blend_within(limit, *inputs) if limit else fit_blend(*inputs)
        pipeline.usage.note_blend(blend.artifact)
        blend = pipeline.with_lone_model(blend, trained)
        blended = {
            split.name: apply_blend(features, members, blend.ensemble, split)
            for split in competition.splits[1:]
            if any(split.name in member.values for member in members)
        }
        scores = scoreboard(competition, members, blend, blended.get("valid"))
        scores = pipeline.with_notes(scores, trained, limit)
        write_json(self.work / "scores.json", scores, indent=1)
        keep_outputs(competition, pipeline.selection.names, blend, blended.get("valid"))
        result = Result(scores, None)
        if "test" in blended:
            with chdir(folder):
                submission = deliver(competition, blend.ensemble, blended["test"], scores, out)
            result = Result(scores, self._from_home(submission) if out is None else submission)
        trained.raise_failures(result)
        return result

    def suggest(self, count: int = 10) -> pd.DataFrame:
        """For dedupe and link: the next pairs to judge, with `left_id`, `right_id` and the fields.

        Fill `label` with 1 or 0, and give the table to `add_labels`.
        """
        pairs, source = (
            entities.suggest(self.pipeline, count),
            entities.entity_source(self.pipeline),
        )
        given, layout = source.entities, source.reading.records
        assert layout is not None
        for side in SIDES:  # as the user's DataFrame has them, so that they can be looked up there
            frame = self._tables.get(f"{side if len(given.tables) > 1 else 'left'}_table")
            key, ids = layout.side(side).key, given.records[side]
            if frame is not None and (key == ROW_KEY or key in frame):
                own = np.arange(len(frame)) if key == ROW_KEY else frame[key].to_numpy()
                pairs[f"{side}_id"] = own[ids.index.rows(pairs[f"{side}_id"].to_numpy(object))]
        return pairs

    def add_labels(self, labels: pd.DataFrame | str | Path) -> None:
        """For dedupe and link: judged pairs, matches or entities. A blank label is skipped."""
        entities.add_labels(
            self.pipeline, labels if isinstance(labels, pd.DataFrame) else Path(labels)
        )

    def merged_records(self) -> pd.DataFrame:
        """For dedupe: a row for each entity, with the commonest value of each column."""
        if len(entities.entity_source(self.pipeline).entities.tables) > 1:
            raise UserError("Links form no clusters. To merge records, dedupe both tables as one.")
        return merged_records(entities.resolve(self.pipeline).answer.table)

    @_holding
    def predictions(self, split: str = "train") -> pd.DataFrame:
        """A column for each member and `blend`, with the input's index. Out of fold for "train"."""
        pipeline = self.pipeline
        self._split(split)
        trained, blend, _ = pipeline.whole_blend()
        inputs = pipeline.competition, pipeline.features, trained.predictions, blend
        return prediction_frame(*inputs, self._split(split), self._indexes.get(split))

    def status(self) -> dict[str, Any]:
        """Each member's folds as done, running, stale or missing, with their time and disk."""
        pipeline = self.pipeline
        if not pipeline.has_pairs:
            return noted_status(pipeline.work) | {"work": str(self.work)}
        members = pipeline.members()
        limit = open_time_limit(pipeline.competition, members)
        found = pipeline.usage.status(
            members, pipeline.needs(members), limit.plan.folds if limit else {}
        )
        return found | {"work": str(self.work)}

    def clean(self, *, dry_run: bool = False) -> dict[Path, int]:
        """Remove what is stale from the work folder. Returns each path with its size in bytes.

        The run that the folder was last used for keeps its jobs, even if this is another.
        """
        sizes = self.pipeline.usage.clean(self.pipeline.needs(), dry_run=dry_run) or {}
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

        pipeline = self.pipeline
        check_export(
            pipeline.competition,
            Path(out),
            pipeline.input_files,
            distill=distill,
            distill_pairs=distill_pairs,
        )
        trained, blend, _ = pipeline.whole_blend()
        blend = pipeline.with_lone_model(blend, trained, always=True)
        inputs = pipeline.competition, pipeline.features, trained, blend, pipeline.hardware
        return export(
            *inputs,
            pipeline.source,
            Path(out),
            with_data=with_data,
            distill=distill,
            distill_pairs=distill_pairs,
        )

    @_holding
    def export_predictions(self, folder: str | Path) -> list[Path]:
        """Write each member's out-of-fold, valid and test predictions as CSV files."""
        pipeline = self.pipeline
        check_folder(Path(folder))
        inputs = pipeline.input_files
        for name, split in product(pipeline.selection.names, pipeline.competition.splits):
            check_file(prediction_file(Path(folder), name, split.name), inputs)
        trained, _ = pipeline.train(renew=False)
        trained.raise_failures()
        members = trained.predictions
        return [
            p for m in members for p in export_predictions(pipeline.competition, m, Path(folder))
        ]

    @_holding
    def report(self, out: str | Path | None = None) -> Path:
        """Write the report, one offline HTML file, to `out` or as `report.html` in `work`."""
        from ..report.entity_report import write_entity_report
        from ..report.report_data import ReportData
        from ..report.writing import report_path, write_report

        pipeline = self.pipeline
        path = report_path(self.work, out, pipeline.input_files)
        if pipeline.setup.dataset.entities:
            source, resolved = entities.entity_source(pipeline), entities.resolve(pipeline)
            about = resolved, entities.entity_scores(source, resolved)
            return cast(Path, ReportPath(write_entity_report(path, pipeline.setup, source, *about)))
        trained, blend, notes = pipeline.whole_blend()
        inputs = pipeline.competition, pipeline.features, trained, blend
        data = ReportData(*inputs, pipeline.specs, notes, pipeline.hardware.threads)
        return cast(Path, ReportPath(write_report(path, data)))

    @_holding
    def attention(
        self, member: str, ids: Sequence[str], *, split: str = "train"
    ) -> list[dict[str, AttentionMap]]:
        """For each id, the attention maps of the net's first fold model."""
        pipeline = self.pipeline
        if member not in pipeline.specs:
            raise unknown("member of this run:", member, pipeline.specs)
        wanted, planned = self._split(split), {one.name: one for one in pipeline.members()}[member]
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
            pipeline.features.inputs(wanted, features=net.needs().features).take(rows)
        )

    def _from_home(self, path: Path) -> Path:
        return path if Path.cwd() == self._home else self._home / path

    def _split(self, name: str) -> Split:
        splits = {split.name: split for split in self.pipeline.competition.splits}
        if name not in splits:
            raise unknown("split", name, splits)
        return splits[name]


def _stored_members(path: Path) -> object:
    try:
        return read_json(path).get("members")
    except ValueError:
        return None
