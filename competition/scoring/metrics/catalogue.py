"""The table of metrics, and finding one by its name."""

import re

from ...runtime.errors import UserError, unknown
from ..tasks.task import Task
from .classification import ACCURACY, AUC, F1, LOGLOSS, MACRO_F1, QWK
from .custom import custom_metric
from .metric import Metric
from .ranking import MAP, MRR, NDCG
from .regression import PEARSON, RMSE, SPEARMAN
from .semeval import SEMEVAL_MAP

METRICS = {
    metric.name: metric
    for metric in (
        ACCURACY,
        F1,
        MACRO_F1,
        LOGLOSS,
        AUC,
        MAP,
        MRR,
        SEMEVAL_MAP,
        NDCG,
        RMSE,
        PEARSON,
        SPEARMAN,
        QWK,
    )
}


def get_metric(name: str) -> Metric:
    """A metric of the table, one cut as in `map@10`, or a user's own as "file.py:function"."""
    if ".py:" in name:
        return custom_metric(name)
    if name in METRICS:
        return METRICS[name]
    cuttable = {key: metric.at_cut for key, metric in METRICS.items() if metric.at_cut}
    if (match := re.fullmatch(r"(.+)@([1-9]\d*)", name)) and match[1] in cuttable:
        return cuttable[match[1]](int(match[2]))
    raise unknown("metric", name, [*METRICS, *(f"{n}@K" for n in cuttable), "file.py:function"])


def metric_for(name: str, task: Task, *, grouped: bool) -> Metric:
    """`get_metric`, refusing a metric that does not apply to the data."""
    metric = get_metric(name)
    if lacking := metric.lacks(task, grouped=grouped):
        raise UserError(f"The metric {name} needs {lacking}. Give that, or another --metric.")
    return metric
