"""A fitted blend: its stackers, its average and its decoder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from ...competition.member import Context, Member
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.files import read_json, write_json
from ...competition.scoring.decoder import Decoder
from ...competition.scoring.tasks.task import Task
from .averages import Average
from .lone_model import LoneModel, lone_rows
from .postprocess import Postprocess
from .prediction_table import PredictionTable
from .second_pass import SecondPass
from .stackers import STACKERS, level_two, make_stacker, stacker_inputs

_FILE = "ensemble.json"


@dataclass(frozen=True)
class Ensemble:
    task: Task
    method: str
    candidates: tuple[str, ...]
    """The members, then the stackers: what `average` has weights for."""
    average: Average
    decoder: Decoder
    test_decoder: Decoder
    """Differs from `decoder` only where a test prior is stated."""
    stackers: Mapping[str, Member[Any]]
    """Those with a weight."""
    neighbours: bool
    second_pass: SecondPass | None = None
    """None unless a stacker or one-to-one decoding uses it."""
    lone: LoneModel | None = None
    """Scores the rows that are alone in their group."""
    postprocess: Postprocess | None = None
    """The decoders are then fitted on its scores. It is code, so `save` leaves it out."""

    @property
    def is_collective(self) -> bool:
        """Whether a row's score may depend on rows beyond its group."""
        return bool(self.postprocess or (self.second_pass and self.second_pass.plan.collective))

    @property
    def weights(self) -> dict[str, float]:
        pairs = zip(self.candidates, self.average.weights, strict=True)
        return {name: weight for name, weight in pairs if weight}

    def pruned(self) -> "Ensemble":
        """The same blend, of only the members that it reads. A stacker reads them all."""
        if self.stackers:
            return self
        used, average = np.flatnonzero(self.average.weights).tolist(), self.average
        quantiles = tuple(average.quantiles[n] for n in used) if average.quantiles else ()
        average = Average(tuple(average.weights[n] for n in used), average.scale, quantiles)
        return replace(self, candidates=tuple(self.candidates[n] for n in used), average=average)

    def predict(self, table: PredictionTable, slices: Sequence[Ints] | None = None) -> Floats:
        """The blended predictions for one file, before decoding. `slices` bound the memory."""
        second = self.second_pass
        if second and self.stackers:
            table = second.for_file(table, self.task)
        parts = [table] if slices is None else map(table.take, slices)
        rows = lone_rows(table.inputs.pairs) if self.lone else np.zeros(0, np.int64)
        blended: Floats = np.empty(table.values.shape[1:])
        if not self.lone or len(rows) < len(table):
            blended = np.concatenate([*map(self._blend, parts)])
        if self.lone and len(rows):
            blended[rows] = self.lone.predict(table.take(rows))
        decoder = self.postprocess.before if self.postprocess else self.decoder
        if second and second.one_to_one:
            cut, scores = decoder.cuts[0], blended[:, 0]
            lost = second.losers(
                table.inputs.pairs, scores, scores > cut, np.zeros(len(table), int)
            )
            blended[lost] *= cut
        if self.postprocess:
            calibrated = decoder.calibrate(self.task, blended)
            return self.postprocess(self.task, calibrated, table.inputs.pairs)
        return blended

    def _blend(self, table: PredictionTable) -> Floats:
        values = np.full((len(self.candidates), *table.values.shape[1:]), np.nan, np.float32)
        values[: len(table.names)] = table.values
        if self.stackers:
            scores = level_two(table, self.task, neighbours=self.neighbours)
            for name, model in self.stackers.items():
                inputs = stacker_inputs(STACKERS[name], table, scores)
                values[self.candidates.index(name)] = model.predict(inputs, Context())
        return self.average(self.task, values)

    def save(self, folder: Path) -> None:
        for name, model in self.stackers.items():
            (folder / name).mkdir()
            model.save(folder / name)
        if self.second_pass:
            self.second_pass.save(folder)
        if self.lone:
            self.lone.save(folder)
        parts = ("average", "decoder", "test_decoder")
        description = {
            "method": self.method,
            "candidates": self.candidates,
            "neighbours": self.neighbours,
            "stackers": {name: asdict(model.options) for name, model in self.stackers.items()},
            **{part: asdict(getattr(self, part)) for part in parts},
        }
        write_json(folder / _FILE, description)

    @classmethod
    def load(cls, folder: Path, task: Task) -> "Ensemble":
        stored = read_json(folder / _FILE)
        stackers = {}
        for name, options in stored["stackers"].items():
            stackers[name] = make_stacker(name, options, task)
            stackers[name].load(folder / name)
        return cls(
            task,
            stored["method"],
            tuple(stored["candidates"]),
            TypeAdapter(Average).validate_python(stored["average"]),
            TypeAdapter(Decoder).validate_python(stored["decoder"]),
            TypeAdapter(Decoder).validate_python(stored["test_decoder"]),
            stackers,
            stored["neighbours"],
            SecondPass.load(folder),
            LoneModel.load(folder, task),
        )
