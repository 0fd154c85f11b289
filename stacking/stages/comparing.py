"""What a blend leaves in its work folder for comparing, and the comparison of several folders."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from ...competition.competition import Competition, Labels
from ...competition.runtime.arrays import Floats
from ...competition.runtime.digest import digest_strings
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ...competition.runtime.notebook_code import without_folder
from ...competition.scoring.metrics.catalogue import metric_for
from ...competition.scoring.metrics.metric import Judgments, SoftTruth, Truth, WeightedJudgments
from ...competition.scoring.tasks.catalogue import StoredTask
from ...competition.work.record import read_record
from ..ensemble.uncertainty import estimate
from .blending import Blend
from .scoreboard import TITLES, blend_outputs

_ABOUT, _OUTPUTS = "last-blend.json", "last-blend.safetensors"


def keep_outputs(
    competition: Competition, members: Sequence[str], blend: Blend, blended_valid: Floats | None
) -> None:
    """So that comparing needs neither the data nor the models."""
    arrays, rows, missed = dict[str, Any](), {}, {}
    for name, scored in blend_outputs(competition, blend, blended_valid).items():
        split = competition.splits[name != "cv"]
        kept = competition.folds.own if name == "cv" else np.arange(len(split))
        labels = scored.labels.take(kept)
        truth = labels.truth
        columns = [*(field.column for field in split.schema.fields), "label"]
        rows[name] = [digest_strings(split.rows[column].iloc[kept].tolist()) for column in columns]
        own: dict[str, Any] = {
            "targets": truth.targets,
            "groups": truth.groups,
            "unit": labels.unit,
        }
        own |= {"scored": labels.scored, "output": scored.outputs.output(competition.metric)[kept]}
        if isinstance(truth, SoftTruth):
            own["shares"] = truth.shares
        if isinstance(truth, Judgments):
            own["grades"], missed[name] = truth.grades, truth.missed.tolist()
            own["counts"] = truth.counts()
        arrays |= {f"{name}.{key}": array for key, array in own.items() if array is not None}
    settings = competition.settings.model_dump(mode="json", exclude={"name"})
    settings |= {"members": list(members), "metric": competition.metric.name}
    about: dict[str, Any] = {
        "settings": settings,
        "task": asdict(competition.task),
        "rows": rows,
        "missed": missed,
    }
    about["metric"] = [
        competition.settings.metric or competition.metric.name,
        competition.metric.source,
    ]
    write_arrays(competition.work.root / _OUTPUTS, arrays)
    write_json(competition.work.root / _ABOUT, about)


@dataclass(frozen=True)
class _Blended:
    work: Path
    scores: dict[str, Any]
    about: dict[str, Any]
    """Empty where an earlier release made the blend."""

    @classmethod
    def read(cls, work: Path) -> "_Blended":
        try:
            scores = read_json(work / "scores.json")
            scores["blend"]["cv"]
            return cls(work, scores, read_json(work / _ABOUT) if (work / _ABOUT).exists() else {})
        except (OSError, ValueError, KeyError, TypeError):
            raise UserError(
                f"{work} holds no blend. Name work folders, and run `pairstack blend` for any "
                "that is not blended yet."
            ) from None

    def settings(self, *, as_typed: bool) -> dict[str, Any]:
        if not as_typed:
            return dict(_flattened(self.about["settings"]))
        record = read_record(self.work, strict=False)
        typed = record.changes | {"competition": record.competition} if record else {}
        return dict(
            _flattened(typed), metric=self.scores["metric"], members=[*self.scores["members"]]
        )

    def arrays(self, split: str) -> dict[str, Any]:
        stored = read_arrays(self.work / _OUTPUTS).items()
        return {key.partition(".")[2]: array for key, array in stored if key.startswith(split)}


def compare(works: Sequence[Path]) -> dict[str, Any]:
    """The settings that differ, and each folder's scores minus the first's."""
    if len(works) < 2:
        raise UserError("compare takes two work folders or more.")
    runs = [_Blended.read(work) for work in works]
    settings = [run.settings(as_typed=not all(one.about for one in runs)) for run in runs]
    values = {key: [own.get(key) for own in settings] for own in settings for key in own}
    return {
        "settings": {key: own for key, own in values.items() if any(v != own[0] for v in own)},
        "runs": [
            {"work": str(run.work), "metric": run.scores["metric"]}
            | {split: run.scores["blend"][split] for split in TITLES}
            | {"difference": {} if run is runs[0] else _differences(run, runs[0])}
            for run in runs
        ],
    }


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, without_folder(value) if isinstance(value, str) else value


def _differences(run: _Blended, first: _Blended) -> dict[str, Any]:
    found = {}
    for split in TITLES:
        ours, theirs = (one.scores["blend"][split] for one in (run, first))
        if ours is None or theirs is None:
            continue
        found[split] = {"value": ours - theirs, "interval": None, "note": None}
        if run.scores["metric"] != first.scores["metric"]:
            found[split] |= {"value": None, "note": "the metrics differ"}
        elif "counts" in run.scores or "counts" in first.scores:
            found[split]["note"] = "dedupe and link estimate their scores from random pairs"
        elif not (run.about and first.about):
            found[split]["note"] = "an earlier version made a blend, so blend again"
        elif run.about["metric"][1] != first.about["metric"][1]:
            found[split] |= {"value": None, "note": "the metric was edited"}
        elif run.about["rows"][split] != first.about["rows"][split]:
            found[split]["note"] = "the rows differ"
        else:
            found[split] |= _paired(run, first, split)
    return found


def _paired(run: _Blended, first: _Blended, split: str) -> dict[str, Any]:
    task = TypeAdapter(StoredTask).validate_python(first.about["task"])
    ours, theirs = run.arrays(split), first.arrays(split)
    if (
        ours["output"].shape != theirs["output"].shape
        or (ours["targets"] != theirs["targets"]).any()
        or not np.array_equal(ours.get("shares", ()), theirs.get("shares", ()))
    ):
        return {"note": "the tasks differ"}
    groups = theirs.get("groups")
    try:
        metric = metric_for(first.about["metric"][0], task, grouped=groups is not None)
    except UserError:
        return {"note": "the metric's code is gone"}
    truth = Truth(task, theirs["targets"], groups)
    if "shares" in theirs:
        truth = SoftTruth(task, truth.targets, groups, shares=theirs["shares"])
    if "grades" in theirs:
        missed = pd.Series(first.about["missed"][split]).to_numpy(object)
        truth = Judgments(task, truth.targets, groups, grades=theirs["grades"], missed=missed)
    if "counts" in theirs:
        truth = WeightedJudgments(**vars(truth), weights=theirs["counts"])
    rows = np.flatnonzero(ours["scored"] & theirs["scored"])
    labels = Labels(truth, theirs["scored"], theirs["unit"]).take(rows)
    lead = estimate(labels, metric, ours["output"][rows], theirs["output"][rows])
    known = np.isfinite([lead.value, lead.low, lead.high]).all()
    return {"value": lead.value, "interval": [lead.low, lead.high]} if known else {}
