"""A user's own metric, given as "file.py:function"."""

from functools import partial

import numpy as np

from ...runtime.arrays import Floats
from ...runtime.errors import UserError
from ...runtime.plugins import load_plugin, plugin_digest
from .metric import Metric, Truth


def custom_metric(reference: str) -> Metric:
    function = load_plugin(reference)
    return Metric(
        reference.rpartition(":")[2],
        partial(_call, reference),
        higher_is_better=getattr(function, "higher_is_better", True),
        wants_labels=getattr(function, "wants_labels", False),
        labels_if_classes=getattr(function, "labels_if_classes", False),
        source=plugin_digest(reference),
    )


def _call(reference: str, truth: Truth, output: Floats) -> float:
    function = load_plugin(reference)
    if (counts := truth.counts()) is not None and truth.groups is not None:
        # A user's function takes no weights, so it gets groups in those proportions.
        group = np.unique(truth.groups, return_inverse=True)[1]
        luck = np.random.default_rng(0).random(group.max() + 1)[group]
        rows = np.flatnonzero(luck < counts / counts.max())
        truth, output = truth.take(rows), output[rows]
    flat = output[:, 0] if output.ndim == 2 and output.shape[1] == 1 else output
    if flat.ndim == 2 and truth.task.column_per_class:
        # Shares that were rounded to float32 miss 1, and scikit-learn warns at every call.
        flat = flat / flat.sum(axis=1, keepdims=True)
    groups = {"groups": truth.groups} if getattr(function, "wants_groups", False) else {}
    targets = truth.targets
    if getattr(function, "wants_shares", False):
        targets = truth.ideal()[:, 0] if truth.task.width == 1 else truth.ideal()
    try:
        return float(function(targets, flat, **groups))
    except Exception as error:
        raise UserError(f"The metric {reference} failed: {error!r}") from error
