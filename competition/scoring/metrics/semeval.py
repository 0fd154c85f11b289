"""The official scorer of SemEval 2016 and 2017, task 3.

Ties keep the order of the file, lists are cut at 10, and a thread without a right answer counts 0.
"""

from dataclasses import replace

import numpy as np

from ...runtime.arrays import Floats
from .classification import precision_recall_f1
from .metric import Need, Truth
from .ranking import Ranking, ranking_metric

_CUT = 10


def semeval_scores(truth: Truth, predictions: Floats, decisions: Floats) -> dict[str, float]:
    """Its seven figures."""
    ranking = Ranking.of(truth, predictions)
    precision, recall, f_score = precision_recall_f1(truth, decisions, truth.task.positive)
    agree = truth.task.relevance(truth.targets) == truth.task.relevance(decisions)
    return {
        SEMEVAL_MAP.name: float(_average_precision(ranking).mean()),
        "avgrec": _average_recall(ranking),
        "mrr": float(_reciprocal_rank(ranking).mean()),
        "precision": precision,
        "recall": recall,
        "f1": f_score,
        "accuracy": float(agree.mean()),
    }


def _hits(ranking: Ranking) -> Floats:
    return np.asarray((ranking.relevance > 0) & (ranking.rank <= _CUT), dtype=np.float64)


def _average_precision(ranking: Ranking) -> Floats:
    right = _hits(ranking)
    precision = right * (ranking.sum_above(right) + 1) / ranking.rank
    return np.asarray(ranking.sum(precision) / ranking.sum(right).clip(min=1))


def _reciprocal_rank(ranking: Ranking) -> Floats:
    right = _hits(ranking)
    return ranking.sum(right * (ranking.sum_above(right) == 0) / ranking.rank)


def _average_recall(ranking: Ranking) -> float:
    right = (ranking.relevance > 0).astype(np.float64)
    totals = ranking.sum(right)
    recalls = [
        right[ranking.rank <= cut].sum() / max(np.minimum(totals, cut).sum(), 1)
        for cut in range(1, _CUT + 1)
    ]
    return float(np.mean(recalls))


SEMEVAL_MAP = replace(
    ranking_metric("semeval-map", _average_precision, Need.POSITIVE),
    listed=False,
    note="SemEval's scorer gives 0 to a group without a right answer.",
)
