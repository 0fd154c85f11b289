"""New training pairs from the transitive closure of the matches."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pairstack.competition.member import Examples, Inputs
from pairstack.competition.runtime.arrays import Ints
from pairstack.nets.batches.spans import Spans


def with_closure(examples: Examples, multiple: float, seed: int) -> Examples:
    """The examples, then up to `multiple` new ones for each.

    A new row is an old one with each text replaced by any text that a chain of matches leads to.
    It keeps its label and weight, so the balance of the labels and of the topics stays.
    """
    pairs, random = examples.inputs.pairs, np.random.default_rng(seed)
    cluster, matches = match_clusters(examples), examples.targets == 1
    by_cluster, spans = np.argsort(cluster, kind="stable"), Spans(np.bincount(cluster))
    source = np.resize(random.permutation(len(examples)), round(multiple * len(examples)))
    clusters = cluster[np.stack([pairs.left[source], pairs.right[source]])]
    left, right = by_cluster[spans.starts[clusters] + random.integers(spans.lengths[clusters])]
    # A non-match within a cluster contradicts the matches, and is not multiplied.
    sound = (left != right) & (matches[source] | (clusters[0] != clusters[1]))
    grown = examples.take(np.concatenate([np.arange(len(examples)), source[sound]]))
    left, right = np.append(pairs.left, left[sound]), np.append(pairs.right, right[sound])
    pairs = replace(grown.inputs.pairs, left_fields=(left,), right_fields=(right,))
    return replace(grown, inputs=Inputs(pairs))


def match_clusters(examples: Examples) -> Ints:
    """For each text, a number that it shares with all that a chain of matches leads to."""
    pairs = examples.inputs.pairs.take(np.flatnonzero(examples.targets == 1))
    links = coo_array((np.ones(len(pairs)), (pairs.left, pairs.right)), (len(pairs.texts),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])
