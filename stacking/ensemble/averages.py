"""Ways to average predictions, and to choose the weights."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ...competition.scoring.decoder import fit_decoder
from ...competition.scoring.metrics.metric import Metric, Truth
from ...competition.scoring.tasks.task import Task
from .studies import quiet_optuna

Scale = Literal["probability", "logit", "rank", "vote"]

_QUANTILES = np.linspace(0, 1, 201)
_TIE_BREAK = 1e-3
_GREEDY_ROUNDS = 25
_MOST_SEARCHED = 6
_SEARCH_ROWS = 30_000


@dataclass(frozen=True)
class Average:
    """A weighted mean of candidates. A row that lacks some gets the mean of those it has."""

    weights: tuple[float, ...]
    scale: Scale = "probability"
    quantiles: tuple[tuple[float, ...], ...] = ()
    """For ranks, each candidate's distribution. So a row's rank needs no other test row."""

    def __call__(self, task: Task, values: Floats) -> Floats:
        """(candidates, rows, width) to (rows, width)."""
        weights = np.array(self.weights)
        used = np.flatnonzero(weights)
        chosen = values[used].astype(np.float64)
        if self.scale == "logit":
            mean = task.from_margins(_mean(task.to_margins(chosen), weights[used]))
        elif self.scale == "rank":
            mean = self._by_rank(chosen, used)
        elif self.scale == "vote":
            mean = _mean(_with_votes(task, chosen), weights[used])
        else:
            mean = _mean(chosen, weights[used])
        if (orphans := np.isnan(mean[:, 0])).any():
            mean[orphans] = np.nanmean(values[:, orphans], axis=0)
        return mean

    def _by_rank(self, chosen: Floats, used: Ints) -> Floats:
        """The mean rank, mapped back to the scale of the candidates so that it can be decoded."""
        grids = np.array(self.quantiles)[used]
        ranks = np.stack([_ranks(v, grid) for v, grid in zip(chosen, grids, strict=True)])
        mean = _mean(ranks, np.array(self.weights)[used])
        return np.asarray(np.interp(mean, _QUANTILES, grids.mean(axis=0)))


def rank_average(values: Floats, weights: Floats) -> Average:
    grids = [
        np.nanquantile(column, _QUANTILES) if weight else np.zeros(len(_QUANTILES))
        for column, weight in zip(values[:, :, 0], weights, strict=True)
    ]
    return Average(tuple(weights.tolist()), "rank", tuple(tuple(grid.tolist()) for grid in grids))


def greedy_weights(truth: Truth, values: Floats) -> Floats:
    """Ensemble selection with replacement (Caruana et al. 2004), by squared error.

    That error is smooth where accuracy and MAP are not, and for weights w it is w'Gw / (Σw)² with
    G the Gram matrix of the candidates' errors, so a round never touches the rows.
    """
    targets = truth.ideal()
    present = ~np.isnan(values[:, :, 0])
    _, first, pattern = np.unique(
        np.random.default_rng(0).random(len(values)) @ present,
        return_index=True,
        return_inverse=True,
    )
    blocks = []
    for number, has in enumerate(present[:, first].T):
        errors = np.nan_to_num(values[:, pattern == number] - targets[pattern == number])
        flat = errors.reshape(len(values), -1)
        blocks.append((has, flat @ flat.T))

    def error(counts: Floats) -> float:
        total = 0.0
        for has, gram in blocks:
            weights = counts * has if (counts * has).any() else 1.0 * has
            total += weights @ gram @ weights / weights.sum() ** 2
        return total

    steps = np.eye(len(values))[present.any(axis=1)]
    # Alone, a candidate on few folds would be credited with the others' mean on all other rows.
    covered = present.sum(axis=1)
    history = [min(np.eye(len(values))[covered == covered.max()], key=error)]
    for _ in range(_GREEDY_ROUNDS - 1):
        history.append(min((history[-1] + step for step in steps), key=error))
    best: Floats = min(history, key=error)
    return np.asarray(best / best.sum())


def searched_weights(
    truth: Truth, values: Floats, metric: Metric, trials: int, seed: int
) -> Floats:
    """Weights that Optuna finds best for the metric itself, starting from the greedy ones."""
    optuna, task = quiet_optuna(), truth.task
    start = greedy_weights(truth, values)
    searched = np.sort(np.argsort(-start, kind="stable")[:_MOST_SEARCHED])
    start, size = start[searched], len(values)
    every = -(-len(truth) // _SEARCH_ROWS)
    rows = np.flatnonzero(
        (np.arange(len(truth)) if truth.groups is None else truth.groups) % every == 0
    )
    truth, values = truth.take(rows), values[:, rows]

    def spread(weights: Floats) -> Floats:
        full = np.zeros(size)
        full[searched] = (weights + 1e-9 * (not weights.any())) / max(weights.sum(), 1e-9)
        return full

    def blended(weights: Floats) -> Floats:
        return Average(tuple(spread(weights).tolist()))(task, values)

    decoder = fit_decoder(truth, blended(start), metric)
    names = [str(number) for number in range(len(searched))]
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(dict(zip(names, start.tolist(), strict=True)))
    study.enqueue_trial(dict.fromkeys(names, 0.5))
    for _ in range(trials):
        trial = study.ask()
        weights = np.array([trial.suggest_float(name, 0, 1) for name in names])
        score = metric(truth, decoder.output(task, metric, blended(weights)))
        study.tell(trial, float(np.nan_to_num(metric.sign * score, nan=-1e30)))
    return spread(np.array([study.best_params[name] for name in names]))


def _mean(values: Floats, weights: Floats) -> Floats:
    missing = np.isnan(values[:, :, :1])
    if not missing.any():
        return np.asarray(np.tensordot(weights / weights.sum(), values, axes=1))
    with np.errstate(invalid="ignore"):
        total = np.tensordot(weights, np.where(missing, 0, values), axes=1)
        return np.asarray(total / np.tensordot(weights, ~missing, axes=1))


def _ranks(values: Floats, grid: Floats) -> Floats:
    """Shares of the distribution below each value; a tied value gets the middle of its range."""
    distinct, index = np.unique(grid, return_inverse=True)
    ranks = np.interp(values, distinct, np.bincount(index, _QUANTILES) / np.bincount(index))
    return np.where(np.isnan(values), np.nan, ranks)


def _with_votes(task: Task, values: Floats) -> Floats:
    """Each candidate's own decision, plus a trace of its probabilities to settle a drawn vote."""
    return np.asarray((1 - _TIE_BREAK) * task.votes(values) + _TIE_BREAK * values)
