"""Splitting the graph of texts into communities that few rows cross."""

import numpy as np

from ..runtime.arrays import Bools, Ints
from .overlap import TextGraph, components

_HUGE_CLUSTER = 100
_SMALL = 0.01
"""A connected part with at most this share of the rows is a community as it is."""


def communities(graph: TextGraph, matches: Bools, seed: int, resolution: float = 1) -> Ints:
    """A community for each row: that of its left text.

    Texts joined by `matches` are contracted to one node, so a cluster of paraphrases is never
    split. Louvain then runs on the weighted graph that the other rows form. A higher
    `resolution` gives smaller communities.
    """
    cluster = graph.clusters(matches)
    left, right = cluster[graph.left], cluster[graph.right]
    community = components(left, right, int(cluster.max()) + 1)
    part = community[left]
    large = (np.bincount(part)[part] > _SMALL * len(left)) & (left != right)
    if large.any():
        import networkx

        ends = np.sort(np.column_stack([left[large], right[large]]), axis=1)
        edges, counts = np.unique(ends, axis=0, return_counts=True)
        weighted = networkx.Graph()
        weighted.add_weighted_edges_from(np.column_stack([edges, counts]).tolist())
        found = networkx.community.louvain_communities(weighted, resolution=resolution, seed=seed)
        for number, nodes in enumerate(found, start=int(community.max()) + 1):
            community[list(nodes)] = number
    return np.unique(community[left], return_inverse=True)[1]


def in_small_clusters(graph: TextGraph, matches: Bools) -> Bools:
    """The matches, minus those of huge clusters: chains of paraphrases that loose labels joined."""
    cluster = graph.clusters(matches)[graph.left]
    return np.asarray(matches & (np.bincount(cluster, matches)[cluster] <= _HUGE_CLUSTER))
