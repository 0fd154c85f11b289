"""Average linkage, and the estimate from random pairs."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from pairstack.stacking.entities.asking import RandomSample
from pairstack.stacking.entities.linkage import clusters_at, merge_heights


def clustered(size, first, second, chances, cut=0.5):
    start = np.arange(size)
    heights = merge_heights(start, first, second, chances)
    return pd.factorize(clusters_at(start, first, second, heights > cut))[0].tolist()


def naive(chances, cut):
    clusters = [[row] for row in range(len(chances))]
    while len(clusters) > 1:
        mean, a, b = max((chances[np.ix_(a, b)].mean(), a, b) for a, b in combinations(clusters, 2))
        if mean <= cut:
            break
        clusters = [one for one in clusters if one not in (a, b)] + [a + b]
    names = {row: min(one) for one in clusters for row in one}
    return pd.factorize(np.array([names[row] for row in range(len(chances))]))[0].tolist()


@pytest.mark.parametrize("seed", range(20))
def test_it_is_average_linkage(seed):
    random, size = np.random.default_rng(seed), 9
    first, second = np.triu_indices(size, 1)
    chances = random.random(len(first)) * (random.random(len(first)) < 0.7)
    square = np.zeros((size, size))
    square[first, second] = square[second, first] = chances
    kept = chances > 0
    for cut in (0.3, 0.5, 0.7):
        assert clustered(size, first[kept], second[kept], chances[kept], cut) == naive(square, cut)


@pytest.mark.parametrize("size", [2, 3, 300])
def test_one_wrong_link_chains_nothing(size):
    first, second = np.triu_indices(size, 1)
    first, second = np.r_[first, first + size, 0], np.r_[second, second + size, size]
    chances = np.append(np.full(len(first) - 1, 0.95), 0.9)
    assert clustered(2 * size, first, second, chances) == [0] * size + [1] * size


def test_the_intervals_cover_the_truth():
    random, covered = np.random.default_rng(0), []
    for _ in range(60):
        margins = np.r_[random.normal(3, 2, 1500), random.normal(-5, 2.5, 8000)]
        matches = random.random(len(margins)) < 1 / (1 + np.exp(-0.8 * margins))
        joined, sample = margins > 0, RandomSample.of(margins)
        rows, right = sample.rows[:100], (matches & joined).sum()
        found = RandomSample(rows, sample.weights[:100]).estimate(matches[rows], joined[rows])
        truth = (
            right / joined.sum(),
            right / matches.sum(),
            2 * right / (matches.sum() + joined.sum()),
        )
        covered.append(
            [low <= t <= high for (_, low, high), t in zip(found.values(), truth, strict=True)]
        )
        assert found["precision"][2] - found["precision"][1] < 0.35
    assert np.mean(covered, axis=0).min() >= 0.85
