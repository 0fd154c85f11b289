"""Choosing and fitting the blend, and scoring that whole procedure on rows that it never saw."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...competition.competition import Labels
from ...competition.runtime.arrays import Bools, Floats, Ints
from ...competition.runtime.digest import NEUTRAL
from ...competition.runtime.errors import UserError, unknown
from ...competition.runtime.progress import progress
from ...competition.scoring.decoder import Decoder, fit_decoder
from ...competition.scoring.metrics.metric import Metric
from .averages import Average
from .ensemble import Ensemble
from .methods import BASELINE, BlendData, Method, baseline, methods_for
from .prediction_table import PredictionTable
from .second_pass import SecondPassPlan
from .smooth_loss import smooth_loss
from .stack_fits import StackFits
from .studies import Options
from .uncertainty import Blocks, for_subsets

VERSION = 1

_MOST_PARTS = 5
_FEWEST_PARTS = 3
"""One to score, and two so that the rest can still be cross-validated."""
_FEWEST_ROWS = 50
"""With fewer rows in a part, or one label, there is nothing to choose by: the mean is used."""


@dataclass(frozen=True)
class BlendPlan:
    method: str = "auto"
    stackers: tuple[str, ...] = ()
    stacker_trials: int = 0
    weight_trials: int = 30
    prior: float | None = None
    neighbours: bool = True
    seed: int = 0
    second_pass: SecondPassPlan | None = field(default=None, metadata=NEUTRAL)
    baseline: str | None = field(default=None, metadata=NEUTRAL)
    """A member that stands alone unless a method beats it beyond noise."""
    smooth: bool = field(default=False, metadata=NEUTRAL)
    """Whether methods are compared by a smooth loss, where the metric is not one."""


@dataclass(frozen=True)
class CrossFitted:
    """For each row, what a procedure that never saw the row's part made of it."""

    predictions: Floats
    decisions: Floats

    def output(self, metric: Metric) -> Floats:
        return self.decisions if metric.wants_labels else self.predictions


@dataclass(frozen=True)
class _Choice:
    method: str
    average: Average
    options: dict[str, Options]
    scores: dict[str, float]
    blended: Floats
    """For all rows, the hidden ones too."""


def parts_of(fold: Ints, unit: Ints, present: Iterable[Bools] = ()) -> Ints:
    """The folds of level two: those of level one, merged if many, and cut by unit if few.

    `present` marks each member's rows. A member that would lie in too few parts could never be both
    weighted and scored, so then every fold is dealt over all parts.
    """
    fold = np.unique(fold, return_inverse=True)[1]
    count = int(fold.max()) + 1
    place = np.unique(fold * (unit.max() + 1) + unit, return_inverse=True)[1]
    if count >= _FEWEST_PARTS:
        part = fold % _MOST_PARTS
    else:
        cuts = _MOST_PARTS // count
        part = fold * cuts + place % cuts
    if any(len(np.unique(part[rows])) < _FEWEST_PARTS for rows in present):
        part = place % _MOST_PARTS
    return np.unique(part, return_inverse=True)[1]


def cross_decode(
    labels: Labels, part: Ints, predictions: Floats, metric: Metric, *, calibrate: bool = False
) -> CrossFitted:
    """A member's own predictions, with each part's decoder fitted on the other parts."""
    decisions, metric, task = np.zeros(len(part)), for_subsets(metric), labels.truth.task
    calibrated = predictions.astype(np.float64) if calibrate else predictions.copy()
    for hidden in np.unique(part).tolist():
        others, rows = _others(labels, part, hidden), part == hidden
        decoder = _decoder(labels, others, predictions, metric, calibrate=calibrate)
        calibrated[rows] = decoder.calibrate(task, predictions[rows])
        if task.has_classes or decoder.levels:
            decisions[rows] = decoder.decide(task, predictions[rows])
    return CrossFitted(calibrated, decisions)


def check_rows_to_stack(method: str, labels: Labels, part: Ints) -> None:
    if not _enough_rows(labels, part):
        sizes = np.bincount(part[labels.scored], minlength=part.max() + 1)
        raise UserError(
            f"The blend method {method} needs {_FEWEST_PARTS} or more parts of the out-of-fold "
            f"rows, each with {_FEWEST_ROWS} scored rows and two labels. Here are {len(sizes)} "
            f"parts, the smallest with {sizes.min():,} rows. Use --method auto or --method mean."
        )


class Blender:
    """Nested cross-validation over out-of-fold predictions. Every row must have some member's."""

    def __init__(
        self,
        table: PredictionTable,
        labels: Labels,
        part: Ints,
        weights: Floats,
        metric: Metric,
        plan: BlendPlan,
        *,
        studies: Path,
        threads: int = 1,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self.table, self.labels, self.part, self.plan = table, labels, part, plan
        self.metric = for_subsets(metric)
        self.task, self._studies, self._on_step = labels.truth.task, studies, on_step
        if plan.method in (*plan.stackers, "greedy-stacked"):
            check_rows_to_stack(plan.method, labels, part)
        enough = _enough_rows(labels, part)
        self.stackers = list(plan.stackers) if enough else []
        if plan.method in self.stackers:
            self.stackers = [plan.method]
        self.methods = methods_for(labels.truth, metric, self.stackers, len(table.names))
        if plan.baseline in table.names:
            self.methods[BASELINE] = baseline(table.names.index(plan.baseline))
        if plan.method == "auto":
            wanted = (
                self._worth_trying()
                if enough
                else [min(self.methods, key=lambda n: self.methods[n].complexity)]
            )
        elif plan.method in self.methods:
            wanted = [plan.method]
        else:
            raise unknown("blend method for this data:", plan.method, ["auto", *self.methods])
        self.methods = {name: self.methods[name] for name in wanted}
        if not any(method.uses_stackers for method in self.methods.values()):
            self.stackers = []
        self._fits = StackFits(
            table,
            labels.truth,
            weights,
            part,
            self.stackers,
            neighbours=plan.neighbours,
            seed=plan.seed,
            threads=threads,
            on_step=on_step,
        )

    def run(self) -> tuple[Ensemble, CrossFitted, dict[str, float]]:
        """The blend fitted on all rows; the same procedure cross-fitted; each method's score."""
        parts = np.unique(self.part).tolist()
        predictions = np.zeros((len(self.part), self.task.width))
        decisions = np.zeros(len(self.part))
        with progress("Blending", len(parts) + 1) as show:
            show(0)
            final = self._choose(None)
            for done, hidden in enumerate(parts, start=1):
                show(done)
                blended, rows = self._choose(hidden).blended, self.part == hidden
                others = _others(self.labels, self.part, hidden)
                decoder = _decoder(self.labels, others, blended, self.metric)
                predictions[rows] = decoder.calibrate(self.task, blended[rows])
                decisions[rows] = decoder.decide(self.task, blended[rows])
        return self._ensemble(final), CrossFitted(predictions, decisions), final.scores

    def _worth_trying(self) -> list[str]:
        if len(self.table.names) == 1:
            stacked = [name for name, method in self.methods.items() if method.uses_stackers]
            return ["mean", *(stacked if self.stackers else ())]
        # `greedy` may give one member all the weight too, and does not for the sake of a few rows.
        # Votes would leave no scores to rank by.
        left_out = ("model-mean", "single", "vote") if self.plan.smooth else ("model-mean",)
        return [name for name in self.methods if name not in left_out]

    def _choose(self, hidden: int | None) -> _Choice:
        """Tune, compare the methods and fit the winner, all without the labels of `hidden`."""
        options = self._fits.tune(hidden, self.plan.stacker_trials, self._studies)
        values = np.concatenate([self.table.values, self._fits.predictions(options, hidden)])
        rows = _others(self.labels, self.part, hidden)
        method, scores = next(iter(self.methods)), dict[str, float]()
        if len(self.methods) > 1:
            method, scores = self._simplest_of_best(rows, values)
        average = self.methods[method].fit(self._blend_data(rows, values))
        return _Choice(method, average, options, scores, average(self.task, values))

    def _simplest_of_best(self, rows: Ints, values: Floats) -> tuple[str, dict[str, float]]:
        """The simplest method within one paired standard error of the best."""
        labels, metric = self.labels.take(rows), self.metric
        tried = {name: self._validate(one, rows, values) for name, one in self.methods.items()}
        outputs = {name: output for name, (_, output) in tried.items()}
        scores = judged = {name: metric(labels.truth, output) for name, output in outputs.items()}
        if self.plan.smooth and (loss := smooth_loss(labels.truth, metric)):
            outputs = {name: loss.calibrated(labels.truth, own) for name, (own, _) in tried.items()}
            metric = loss.metric
            judged = {name: metric(labels.truth, output) for name, output in outputs.items()}
        merit = {name: np.nan_to_num(metric.sign * s, nan=-1e30) for name, s in judged.items()}
        best, blocks = max(merit, key=merit.__getitem__), Blocks(labels)
        tied = [
            name
            for name in merit
            if merit[best] - merit[name]
            <= blocks.standard_error(metric, outputs[best], outputs[name])
        ]
        return min(tied, key=lambda name: (self.methods[name].complexity, -merit[name])), scores

    def _validate(self, method: Method, rows: Ints, values: Floats) -> tuple[Floats, Floats]:
        """The method's predictions and output for `rows`, each part's from a fit on the others."""
        part, metric = self.part[rows], self.metric
        predictions = np.zeros((len(rows), self.task.width))
        output = np.zeros(len(rows) if metric.wants_labels else (len(rows), self.task.width))
        for inner in np.unique(part).tolist():
            self._on_step()
            data = self._blend_data(rows[part != inner], values)
            average, decoder = method.fit(data), Decoder()
            if metric.wants_labels or metric.wants_probabilities:
                decoder = fit_decoder(data.truth, average(self.task, data.values), metric)
            blended = average(self.task, values[:, rows[part == inner]])
            predictions[part == inner] = blended
            output[part == inner] = decoder.output(self.task, metric, blended)
        return predictions, output

    def _blend_data(self, rows: Ints, values: Floats) -> BlendData:
        return BlendData(
            self.labels.truth.take(rows),
            values[:, rows],
            self.table.models,
            self.metric,
            self.plan.weight_trials,
            self.plan.seed,
        )

    def _ensemble(self, choice: _Choice) -> Ensemble:
        rows, candidates = np.flatnonzero(self.labels.scored), (*self.table.names, *self.stackers)
        stackers = {
            name: self._fits.model(name, choice.options[name], frozenset())
            for name in self.stackers
            if choice.average.weights[candidates.index(name)]
        }
        return Ensemble(
            self.task,
            choice.method,
            candidates,
            choice.average,
            _decoder(self.labels, rows, choice.blended, self.metric),
            _decoder(self.labels, rows, choice.blended, self.metric, prior=self.plan.prior),
            stackers,
            self.plan.neighbours,
        )


def _others(labels: Labels, part: Ints, hidden: int | None) -> Ints:
    """The scored rows outside `hidden`."""
    return np.flatnonzero(labels.scored & (part != hidden))


def _decoder(
    labels: Labels,
    rows: Ints,
    predictions: Floats,
    metric: Metric,
    *,
    calibrate: bool = True,
    prior: float | None = None,
) -> Decoder:
    truth = labels.truth.take(rows)
    return fit_decoder(truth, predictions[rows], metric, calibrate=calibrate, prior=prior)


def _enough_rows(labels: Labels, part: Ints) -> bool:
    parts = [labels.truth.targets[labels.scored & (part == one)] for one in np.unique(part)]
    return len(parts) >= _FEWEST_PARTS and all(
        len(targets) >= _FEWEST_ROWS and np.ptp(targets) > 0 for targets in parts
    )
