"""The table of metrics, and finding one by its name."""

import re
from collections.abc import Iterable

from ...runtime.errors import UserError, unknown
from ..tasks.task import Task
from .adapting import adapted
from .classification import ACCURACY, AUC, F1, F2, LOGLOSS, MACRO_F1, QWK, SET_F1, SET_F2
from .custom import custom_metric
from .metric import Metric
from .ranking import MAP, MRR, NDCG, RECALL
from .regression import PEARSON, RMSE, SPEARMAN
from .semeval import SEMEVAL_MAP

METRICS = {
    metric.name: metric
    for metric in (
        ACCURACY,
        F1,
        F2,
        SET_F1,
        SET_F2,
        MACRO_F1,
        LOGLOSS,
        AUC,
        MAP,
        MRR,
        SEMEVAL_MAP,
        NDCG,
        RECALL,
        RMSE,
        PEARSON,
        SPEARMAN,
        QWK,
    )
}


def built_in_metric(name: str | None) -> Metric | None:
    """A metric of the table, or one cut as in `map@10`. No user's code is loaded."""
    if match := re.fullmatch(r"(.+)@([1-9]\d*)", name or ""):
        whole = METRICS.get(match[1])
        if whole and whole.at_cut:
            return whole.at_cut(int(match[2]))
    return METRICS.get(name or "")


def get_metric(name: str) -> Metric:
    """A built-in metric, or a user's own as "file.py:function"."""
    if ".py:" in name:
        return custom_metric(name)
    if metric := built_in_metric(name):
        return metric
    cuttable = [f"{metric.name}@K" for metric in METRICS.values() if metric.at_cut]
    raise unknown("metric", name, [*METRICS, *cuttable, "file.py:function"])


def metric_for(name: str, task: Task, *, grouped: bool) -> Metric:
    """`get_metric`, refusing a metric that does not apply to the data."""
    if (metric := adapted(get_metric(name), task)) is None:
        usable = ", ".join(one.name for one in applying(METRICS, task, grouped=grouped))
        raise UserError(f"The metric {name} cannot score these files. Choose one of: {usable}.")
    if lacking := metric.lacks(task, grouped=grouped):
        raise UserError(f"The metric {name} needs {lacking}. Give that, or another --metric.")
    return metric


def applying(names: Iterable[str], task: Task, *, grouped: bool) -> list[Metric]:
    """Those of the named metrics that apply to the data."""
    metrics = (adapted(get_metric(name), task) for name in names)
    return [metric for metric in metrics if metric and not metric.lacks(task, grouped=grouped)]
