"""Pair graph: texts are nodes and rows are edges. It reads no word, only who meets whom."""

from collections.abc import Mapping
from hashlib import blake2b

import numpy as np

from ...competition.dataset.pairs import Pairs
from ...competition.runtime.arrays import Ints
from ...competition.runtime.compiled import compiled
from ..batch import Batch, Columns
from ..family import Family, Layout, NoOptions, State, Training
from ..primitives.counting import ratio


class Graph(Family[NoOptions]):
    """The graph of the training pairs and all the pairs being scored. Labels play no part.

    It exploits how a competition's pairs were sampled, and is of no use on pairs that come singly.
    """

    reads = ()
    across_rows = True
    flag = (
        "Pair-graph features are on: a row's score depends on the other rows of its file, "
        "so it will not hold for pairs that are scored one at a time."
    )

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return False

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {
            "left_frequency": "How many distinct texts the left text is paired with",
            "right_frequency": "The same for the right text",
            "shared_neighbours": "Texts that are paired with both",
            "neighbour_jaccard": "Those, over the texts that are paired with either",
            "left_core": "The largest k for which the left text is in the graph's k-core",
            "right_core": "The same for the right text",
            "component_size": "Texts in the pair's connected component",
        }

    def fit(self, training: Training) -> State:
        pairs = training.pairs
        return {"edges": _names(pairs)[np.stack([pairs.left, pairs.right])]}

    def transform(self, batch: Batch, state: State) -> Columns:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        own = _names(batch.pairs)[np.stack([batch.left, batch.right])]
        nodes, edges = np.unique(np.hstack([own, state["edges"]]).ravel(), return_inverse=True)
        edges = edges.reshape(2, -1)
        left, right = edges[:, : len(batch)]
        edges = edges[:, edges[0] != edges[1]]
        graph = csr_array((np.ones(edges.shape[1]), tuple(edges)), shape=(len(nodes),) * 2)
        graph = (graph + graph.T).sorted_indices()
        neighbours, offsets = graph.indices.astype(np.int64), graph.indptr.astype(np.int64)
        degree, shared = np.diff(offsets), np.zeros(len(batch), np.int64)
        _shared_neighbours(neighbours, offsets, left, right, shared)
        core = _cores(neighbours, offsets)
        component = connected_components(graph, directed=False)[1]
        return {
            "left_frequency": degree[left],
            "right_frequency": degree[right],
            "shared_neighbours": shared,
            "neighbour_jaccard": ratio(shared, degree[left] + degree[right] - shared),
            "left_core": core[left],
            "right_core": core[right],
            "component_size": np.bincount(component)[component[left]],
        }


def _names(pairs: Pairs) -> Ints:
    """A 64-bit hash of each normalised text."""
    hashes = (blake2b(text.encode(), digest_size=8).digest() for text in pairs.texts.clean)
    return np.frombuffer(b"".join(hashes), "<i8")


def _cores(neighbours: Ints, offsets: Ints) -> Ints:
    degree = np.diff(offsets)
    order = np.argsort(degree, kind="stable")
    starts = np.searchsorted(degree[order], np.arange(degree.max(initial=0) + 1))
    _peel(neighbours, offsets, degree, order, np.argsort(order), starts)
    return degree


@compiled
def _peel(
    neighbours: Ints, offsets: Ints, degree: Ints, order: Ints, place: Ints, starts: Ints
) -> None:
    """Lowers each degree to the core number (Batagelj and Zaversnik, 2003).

    `order` lists the nodes by degree, `place` is its inverse, and degree d begins at `starts[d]`.
    """
    for at in range(len(order)):
        node = order[at]
        for other in neighbours[offsets[node] : offsets[node + 1]]:
            if degree[other] > degree[node]:
                front = starts[degree[other]]
                first = order[front]
                order[front], order[place[other]] = other, first
                place[first], place[other] = place[other], front
                starts[degree[other]] += 1
                degree[other] -= 1


@compiled
def _shared_neighbours(neighbours: Ints, offsets: Ints, left: Ints, right: Ints, out: Ints) -> None:
    """Looks up the fewer neighbours among the more, so that a very frequent text costs little."""
    for row in range(len(left)):
        few, many = left[row], right[row]
        if offsets[few + 1] - offsets[few] > offsets[many + 1] - offsets[many]:
            few, many = many, few
        for node in neighbours[offsets[few] : offsets[few + 1]]:
            low, high = offsets[many], offsets[many + 1]
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if neighbours[middle] <= node else (low, middle)
            out[row] += neighbours[low] == node
