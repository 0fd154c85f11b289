"""New pairs from chains of matches."""

import networkx as nx
import numpy as np
import pytest

from benchmarks.closure import with_closure
from tests.nets.synthetic import examples_of, inputs_of


def labelled(rows):
    left, right, targets = zip(*rows, strict=True)
    return examples_of(inputs_of({"left": left, "right": right}), targets, np.arange(len(rows)) + 1)


def spelt(examples):
    pairs, raw = examples.inputs.pairs, examples.inputs.pairs.texts.raw
    rows = zip(pairs.left, pairs.right, examples.targets, strict=True)
    return [(raw[left], raw[right], target) for left, right, target in rows]


def random_rows(seed):
    random = np.random.default_rng(seed)
    texts = random.integers(0, 40, (60, 2))
    return [(f"t{a}", f"t{b}", int(random.random() < 0.3)) for a, b in texts]


def test_a_chain_gives_every_match_and_every_non_match_that_follows():
    rows = [("a", "b", 1), ("b", "c", 1), ("c", "x", 0), ("a", "c", 0)]
    grown = with_closure(labelled(rows), 200, seed=0)
    matches = {(one, other, 1) for one in "abc" for other in "abc" if one != other}
    assert spelt(grown)[:4] == rows
    assert set(spelt(grown)[4:]) == matches | {(one, "x", 0) for one in "abc"}
    assert set(grown.weights[4:][grown.targets[4:] == 0]) == {3}


@pytest.mark.parametrize("seed", range(5))
def test_new_rows_match_exactly_where_a_chain_links_them(seed):
    rows = random_rows(seed)
    graph = nx.Graph([(left, right) for left, right, target in rows if target])
    graph.add_nodes_from(text for row in rows for text in row[:2])
    new = spelt(with_closure(labelled(rows), 3, seed))[60:]
    assert 60 < len(new) <= 180
    assert all(nx.has_path(graph, left, right) == target for left, right, target in new)
