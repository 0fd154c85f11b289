"""The second pass: what stackers learn from the other pairs of a row's two records."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...competition.competition import Labels
from ...competition.dataset.pairs import Pairs
from ...competition.member import FeatureTable
from ...competition.runtime.arrays import Bools, Floats, Ints
from ...competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ...competition.scoring.metrics.metric import Truth
from ...competition.scoring.tasks.task import Task
from .pair_graph import Edges, around, outranked
from .prediction_table import PredictionTable

COLLECTIVE = "COLLECTIVE: a row's score may depend on the other rows of its file."

_ABOUT, _KNOWN = "second-pass.json", "known-pairs.safetensors"
_MOST_OUTRANKED = 0.05
"""Of the training matches, for them to count as one-to-one."""


@dataclass(frozen=True)
class SecondPassPlan:
    known: bool
    """Whether it reads the labels that the training rows give to a row's records."""
    collective: bool
    """Whether it reads the scores of the file's other rows."""
    two_tables: bool
    files_per_fold: int = 1
    """A fold is dealt into so many files, whose rows meet as rarely as those to predict do."""


@dataclass(frozen=True)
class SecondPass:
    plan: SecondPassPlan
    scale: tuple[float, float]
    """The lowest target, and the distance to the highest."""
    known: Edges
    one_to_one: bool = False

    @classmethod
    def fit(cls, plan: SecondPassPlan, pairs: Pairs, truth: Truth) -> "SecondPass":
        values = truth.task.score(truth.ideal())
        low, span = float(values.min()), float(np.ptp(values)) or 1.0
        edges = Edges.of(pairs, (values - low) / span, two_tables=plan.two_tables)
        return cls(plan, (low, span), edges.take(np.full(len(pairs), plan.known)))

    def files_of(self, labels: Labels, fold: Ints) -> Ints:
        """For each training row, the made-up file that it is predicted in. Groups stay whole."""
        groups, count = labels.truth.groups, self.plan.files_per_fold
        units = np.arange(len(fold)) if groups is None else groups
        return np.asarray(
            fold * count + np.random.default_rng(0).integers(count, size=units.max() + 1)[units]
        )

    def for_training(self, table: PredictionTable, task: Task, files: Ints) -> PredictionTable:
        """A row is told no label of its own fold, and no score beyond its own file."""
        edges, fold = self._scored(table, task), files // self.plan.files_per_fold
        values = names = None
        for file in np.unique(files).tolist():
            rows = np.flatnonzero(files == file)
            known = self.known.take(fold != fold[rows[0]]) if self.plan.known else self.known
            part = self._columns(edges.take(rows), known)
            if values is None:
                values, names = np.empty((len(table), len(part.names)), np.float32), part.names
            values[rows] = part.values
        assert values is not None and names is not None
        return replace(table, around=FeatureTable(names, values))

    def for_file(self, table: PredictionTable, task: Task) -> PredictionTable:
        return replace(table, around=self._columns(self._scored(table, task), self.known))

    def losers(self, pairs: Pairs, scores: Floats, accepted: Bools, files: Ints) -> Bools:
        """The accepted rows that one-to-one decoding turns down, within each file."""
        edges = Edges.of(pairs, scores, two_tables=self.plan.two_tables)
        lost = np.zeros(len(scores), bool)
        for file in np.unique(files).tolist():
            rows = files == file
            lost[rows] = outranked(edges.take(rows), accepted[rows])
        return lost

    def suits_one_to_one(self, pairs: Pairs, truth: Truth) -> bool:
        if not (self.plan.collective and truth.task.has_threshold):
            return False
        matches, one_file = truth.task.matches(truth.targets), np.zeros(len(truth), np.int64)
        lost = self.losers(pairs, truth.targets, matches, one_file)
        return bool(lost.sum() <= _MOST_OUTRANKED * matches.sum())

    def save(self, folder: Path) -> None:
        about = {"plan": vars(self.plan), "scale": self.scale, "one_to_one": self.one_to_one}
        write_json(folder / _ABOUT, about)
        write_arrays(folder / _KNOWN, vars(self.known))

    @classmethod
    def load(cls, folder: Path) -> "SecondPass | None":
        if not (folder / _ABOUT).exists():
            return None
        about, known = read_json(folder / _ABOUT), Edges(**read_arrays(folder / _KNOWN))
        return cls(
            SecondPassPlan(**about["plan"]), tuple(about["scale"]), known, about["one_to_one"]
        )

    def _scored(self, table: PredictionTable, task: Task) -> Edges:
        scores = (task.score(np.nanmean(table.values, axis=0)) - self.scale[0]) / self.scale[1]
        return Edges.of(table.inputs.pairs, scores.clip(0, 1), two_tables=self.plan.two_tables)

    def _columns(self, file: Edges, known: Edges) -> FeatureTable:
        columns, triangles = dict[str, Floats](), not self.plan.two_tables
        if self.plan.known:
            columns |= {
                f"known.{n}": c for n, c in around(file, known, triangles=triangles).items()
            }
        if self.plan.collective:
            found = around(file, file, triangles=triangles)
            found["lead"] = file.weights - found["best"]
            columns |= {f"file.{name}": column for name, column in found.items()}
        return FeatureTable(list(columns), np.column_stack([*columns.values()]).astype(np.float32))
