"""Which pairs to ask about: those in doubt, and a random sample that is kept for the score."""

from dataclasses import dataclass

import numpy as np

from ...competition.runtime.arrays import Bools, Floats, Ints
from .graph import PairGraph

FEWEST_RANDOM = 20
"""For an estimate."""

EVERY = 4
"""One question in so many is random."""
_MOST_RANDOM = 400
_ANSWERED = 0.8
_DRAWS = 2000
_HEAVIEST_UNSEEN = 3
"""A miss is far likelier among the doubtful pairs than among the many that are plainly apart."""


@dataclass(frozen=True)
class RandomSample:
    """It follows from the tables alone, so its pairs are known in any file of labels."""

    rows: Ints
    """In the order of asking."""
    weights: Floats
    """How many pairs each stands for, up to a factor."""

    @classmethod
    def of(cls, unlabelled: Floats) -> "RandomSample":
        """`unlabelled` holds the margins of the answer without any label.

        Pairs that it rejects are drawn less often, and the more so the surer it is.
        """
        rates = np.exp(unlabelled.clip(-30, 0) / 2).astype(float)
        rejected = unlabelled <= 0
        if rejected.any():
            rates[rejected] *= min(max((~rejected).sum(), 1) / rates[rejected].sum(), 1)
        keys = np.random.default_rng(0).exponential(size=len(rates)) / rates
        rows = np.argsort(keys, kind="stable")[:_MOST_RANDOM]
        return cls(rows, 1 / rates[rows])

    @property
    def is_enough(self) -> bool:
        return len(self.rows) >= FEWEST_RANDOM

    def answered(self, judged: Bools) -> "RandomSample":
        """Its judged pairs, as far as it was asked. One that was judged by chance is left out."""
        own = judged[self.rows]
        reached = np.flatnonzero(own & (own.cumsum() >= _ANSWERED * np.arange(1, len(own) + 1)))
        kept = own & (np.arange(len(own)) <= reached.max(initial=-1))
        return RandomSample(self.rows[kept], self.weights[kept])

    def estimate(self, matches: Bools, joined: Bools) -> dict[str, list[float]] | None:
        """Precision, recall and F1, each with its 95% interval. The arguments are for its rows."""
        if not (joined.any() and matches.any()):
            return None
        kinds = np.array([matches & joined, ~matches & joined, matches & ~joined]) * self.weights
        random = np.random.default_rng(0)
        drawn = kinds @ random.exponential(size=(len(self.rows), _DRAWS))
        # Half an unseen case of each kind keeps an interval open where no error was seen.
        typical = [
            np.median(self.weights[own]) if own.any() else 1 for own in (joined, joined, ~joined)
        ]
        drawn += np.array(typical).clip(max=_HEAVIEST_UNSEEN)[:, None] * random.gamma(
            0.5, size=drawn.shape
        )
        right, wrong, missed = np.column_stack([kinds.sum(axis=1), drawn])
        figures = {"precision": right / (right + wrong), "recall": right / (right + missed)}
        figures["f1"] = 2 * right / (2 * right + wrong + missed)
        return {
            name: [
                float(own[0]),
                *np.sort([own[0], *np.quantile(own, [0.025, 0.975])])[::2].tolist(),
            ]
            for name, own in figures.items()
        }


def next_questions(
    graph: PairGraph, doubt: Floats, asked: Bools, shown: Bools, sample: RandomSample, count: int
) -> Ints:
    """Rows of the graph. `doubt` is lowest for the pairs that are least certain."""
    done, is_open = int(asked.sum()), shown & ~asked
    waiting = sample.rows[is_open[sample.rows]]
    turns = np.flatnonzero((done + np.arange(count)) % EVERY == EVERY - 1)[: len(waiting)]
    is_open[waiting[: len(turns)]] = False
    rows = np.flatnonzero(is_open)
    # Questions about one record tell much the same, and so do the very least certain pairs.
    times = np.bincount(np.append(graph.first[asked], graph.second[asked]), minlength=graph.size)
    merit = doubt[rows] + 0.5 * (times[graph.first[rows]] + times[graph.second[rows]]).clip(max=4)
    merit += 0.3 * np.random.default_rng(done).gumbel(size=len(rows))
    best = rows[np.argsort(merit, kind="stable")[: 20 * count]]
    seen: set[int] = set()
    is_repeat = []
    for pair in zip(graph.first[best].tolist(), graph.second[best].tolist(), strict=True):
        is_repeat.append(not seen.isdisjoint(pair))
        seen.update(() if is_repeat[-1] else pair)
    doubtful = best[np.argsort(is_repeat, kind="stable")][: count - len(turns)]
    places = (turns - np.arange(len(turns))).clip(max=len(doubtful))
    return np.insert(doubtful, places, waiting[: len(turns)])
