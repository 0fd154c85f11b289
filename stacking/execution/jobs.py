"""A job: one member on one fold. It fits a model if there is none, and predicts what is missing."""

import shutil
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from ...competition.member import Context, Examples, Inputs, Member
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import MemberError, UserError, is_disk_full
from ...competition.runtime.plugins import own_line
from ...competition.runtime.progress import for_step
from ...competition.work.folder import Artifact
from ..models.specs import MemberSpec
from .predictions import write_predictions

Report = Callable[[float], None]

_ROWS_AT_ONCE = 200_000
_BYTES_OF_A_WORKER, _COPIES_OF_THE_FEATURES = 600_000_000, 4
"""A linear member holds its rows of the features, and again with an index for each value."""


@dataclass(frozen=True)
class Request:
    """Rows to predict, and the artifact that takes the predictions."""

    artifact: Artifact
    inputs: Inputs
    rows: Ints
    ids: pa.Array


@dataclass(frozen=True, eq=False)
class Job:
    spec: MemberSpec
    fold: int
    model: Artifact
    examples: Examples
    """All training rows. Jobs share them, and each learns from its own `rows`."""
    rows: Ints
    context: Context
    requests: Mapping[str, Request]
    cost: float
    """Rough seconds."""
    is_trial: bool = False
    """A trial of a study stores nothing, and returns its out-of-fold predictions."""

    def __str__(self) -> str:
        is_refit = len(self.rows) == len(self.examples)
        seed = f", seed {self.context.seed}" * (self.spec.refits > 1)
        whole = "folds merged" if self.spec.merged else f"all rows{seed}"
        return f"{self.spec.name}, {whole if is_refit else f'fold {self.fold + 1}'}"

    def memory(self) -> float:
        """Rough bytes, with those of its worker's libraries."""
        inputs, rows = self.examples.inputs, len(self.rows)
        tables = inputs.features.values if inputs.features else None, inputs.states
        per_row = sum(table[:1].nbytes for table in tables if table is not None)
        least = self.spec.make().least_memory(rows)
        return _BYTES_OF_A_WORKER + max(_COPIES_OF_THE_FEATURES * per_row * rows, least)

    def run(self, threads: int, report: Report) -> Floats | None:
        """Any fault but a full disk comes out as a MemberError."""
        context = replace(self.context, threads=threads)
        report(0.0)
        try:
            if self.is_trial:
                return predict(self.fitted(context), self.requests["train"], context)
            self._store(context, report)
        except (Exception, SystemExit) as error:
            if is_disk_full(error):
                raise OSError(str(error)) from error
            raise MemberError(_cause(error)) from error
        return None

    def fitted(self, context: Context) -> Member[Any]:
        member = self.spec.make()
        with threadpool_limits(context.threads):
            member.fit(self.examples.take(self.rows), context)
        return member

    def _store(self, context: Context, report: Report) -> None:
        member, checkpoints = self.spec.make(), checkpoints_of(self.model)
        work = {} if self.model.exists() else {"": self.spec.traits.passes * len(self.rows)}
        work |= {name: len(request.rows) for name, request in self.requests.items()}
        steps = _in_turn(work, report)
        if "" in work:
            with self.model.writing() as folder:
                self.fitted(replace(context, checkpoints=checkpoints, report=steps[""])).save(
                    folder
                )
        shutil.rmtree(checkpoints, ignore_errors=True)
        # Predicting from the stored model makes a resumed run equal to an unbroken one.
        member.load(self.model.path)
        for name, request in self.requests.items():
            with request.artifact.writing() as folder:
                values = predict(member, request, replace(context, report=steps[name]))
                write_predictions(folder, request.ids, values)


def checkpoints_of(model: Artifact) -> Path:
    return model.home.parent / "checkpoints" / model.path.name


def predict(member: Member[Any], request: Request, context: Context) -> Floats:
    """The member's checked predictions."""
    slices = in_slices(request.rows, request.inputs)
    steps, parts = _in_turn(dict(enumerate(map(len, slices))), context.report), []
    with threadpool_limits(context.threads):
        for rows, step in zip(slices, steps.values(), strict=True):
            plain = Context(context.seed, context.threads, context.device, report=step)
            parts.append(np.asarray(member.predict(request.inputs.take(rows), plain), np.float32))
            step(1.0)
    values, expected = np.concatenate(parts), (len(request.rows), member.task.width)
    if values.shape != expected:
        raise MemberError(f"its predictions have the shape {values.shape}, not {expected}")
    if not np.isfinite(values).all():
        raise MemberError("some of its predictions are NaN or infinite")
    if member.task.has_classes and (values.min() < 0 or values.max() > 1):
        raise MemberError("its predictions are not probabilities")
    return values


def in_slices(rows: Ints, inputs: Inputs) -> list[Ints]:
    """Parts small enough to predict at once, unless groups tie the rows together."""
    grouped = inputs.pairs.group is not None
    return np.array_split(rows, 1 if grouped else -(-len(rows) // _ROWS_AT_ONCE))


def _in_turn(work: Mapping[Any, float], report: Report) -> dict[Any, Report]:
    """A report for each step, by its share of the `work`."""
    total, before, steps = sum(work.values()) or 1, 0.0, {}
    for name, size in work.items():
        steps[name], before = for_step(report, before, size, total), before + size
    return steps


def _cause(error: BaseException) -> str:
    if isinstance(error, UserError | MemberError | OSError):
        return str(error).rstrip(".")
    if isinstance(error, MemoryError):
        return "it ran out of memory. Lower --jobs, or choose smaller options"
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{error!r} at {own_line(error) or f'{place.filename}:{place.lineno}'}"
