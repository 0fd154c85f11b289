"""The numbers behind the charts of quality."""

import numpy as np

from ..competition.runtime.arrays import Bools, Floats, Ints

_POINTS = 200


def binned_means(x: Floats, y: Floats, bins: int) -> tuple[Floats, Floats, Ints]:
    """In bins of about equal size along `x`, equal values together: both means, and the sizes."""
    index = np.unique(quantile_bins(x, bins), return_inverse=True)[1]
    sizes = np.bincount(index)
    return np.bincount(index, x) / sizes, np.bincount(index, y) / sizes, sizes


def quantile_bins(values: Floats, bins: int) -> Ints:
    """Each value's bin. Some bins are empty where many values are equal."""
    return np.searchsorted(np.quantile(values, np.linspace(0, 1, bins + 1)[1:-1]), values)


class ThresholdCurve:
    """Saying yes to every score from a threshold up, for each distinct score from the highest."""

    def __init__(self, scores: Floats, positive: Bools) -> None:
        distinct, index = np.unique(-scores, return_inverse=True)
        hits, said = np.cumsum(np.bincount(index, positive)), np.cumsum(np.bincount(index))
        precision, recall = hits / said, hits / max(hits[-1], 1)
        self.average_precision = float(np.diff(recall, prepend=0) @ precision)
        kept = thinned(len(distinct))
        self.thresholds, self.precision, self.recall = (
            -distinct[kept],
            precision[kept],
            recall[kept],
        )
        self.f1 = (2 * hits / (said + hits[-1]))[kept]
        self.accuracy = (1 - (said + hits[-1] - 2 * hits) / len(scores))[kept]


def thinned(count: int) -> Ints:
    """Enough points to draw a line by, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, min(count, _POINTS)).round().astype(np.int64))


def confusion(targets: Floats, decisions: Floats, most: int) -> tuple[Floats, Ints]:
    """The `most` commonest labels, and counts by truth and decision. The rest come last, as one."""
    labels, counts = np.unique(np.concatenate([targets, decisions]), return_counts=True)
    size = min(len(labels), most + 1)
    labels = np.sort(labels[np.argsort(-counts, kind="stable")[:most]])
    truth, said = (
        np.where(np.isin(values, labels), np.searchsorted(labels, values), size - 1)
        for values in (targets, decisions)
    )
    return labels, np.bincount(truth * size + said, minlength=size**2).reshape(size, size)
