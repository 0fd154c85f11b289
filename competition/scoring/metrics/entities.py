"""Measures of clusters and of links, which score whole tables and not rows of predictions."""

import numpy as np
import pandas as pd

from ...runtime.arrays import Floats, Ints

ENTITY_METRICS = (
    *("pairwise-f1", "pairwise-precision", "pairwise-recall"),
    *("bcubed-f1", "bcubed-precision", "bcubed-recall", "row-f1", "row-jaccard"),
)


def cluster_scores(true: Ints, said: Ints) -> dict[str, float]:
    """Each holds a number for each row's cluster. A row counts among its own matches."""
    both = pd.factorize(true.astype(np.int64) * (said.max() + 1) + said)[0]
    shared, wanted, given = (np.bincount(own)[own] for own in (both, true, said))
    scores = pairwise_scores(*(int((own - 1).sum()) for own in (shared, wanted, given)))
    precision, recall = float((shared / given).mean()), float((shared / wanted).mean())
    scores |= {"bcubed-f1": 2 * precision * recall / (precision + recall)}
    scores |= {"bcubed-precision": precision, "bcubed-recall": recall}
    return scores | row_scores(shared, wanted, given)


def pairwise_scores(right: int, true: int, said: int) -> dict[str, float]:
    """From counts of pairs. To say none where there are none is right."""
    return {
        "pairwise-f1": 2 * right / (true + said) if true + said else 1.0,
        "pairwise-precision": right / said if said else 1.0,
        "pairwise-recall": right / true if true else 1.0,
    }


def row_scores(right: Floats | Ints, true: Floats | Ints, said: Floats | Ints) -> dict[str, float]:
    """From each row's counts of matches: the means that Shopee and Foursquare were scored by."""
    return {
        "row-f1": float(np.mean(2 * right / (true + said))),
        "row-jaccard": float(np.mean(right / (true + said - right))),
    }
