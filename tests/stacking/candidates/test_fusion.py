"""The fusion: which sources it keeps, and its terms for documents that training never matched."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pairstack.competition.dataset.retrieval import Matches
from pairstack.features.embeddings.distances import unit_rows
from pairstack.stacking.candidates.corpus_index import CorpusIndex
from pairstack.stacking.candidates.fusion import Trials
from pairstack.stacking.candidates.learnt import Neighbours
from pairstack.stacking.candidates.pool import Proposals, Searcher

COUNT, HUBS, HUBNESS = 400, 40, "vectors_neighbours_hubness_z"
RANDOM = np.random.default_rng(0)
TOPIC, OWN = np.eye(32)[0], unit_rows(RANDOM.normal(size=(COUNT, 32)) * (np.arange(32) > 0))
QUERIES = unit_rows(OWN + 1.5 * TOPIC)
DOCUMENTS = unit_rows(np.vstack([OWN + 0.2 * TOPIC, TOPIC + RANDOM.normal(0, 0.08, (HUBS, 32))]))
"""Each query's match, and then hubs, which are nearer to every query than its match is."""


def proposals(index):
    """For the second half of the queries, knowing the matches of the first."""
    known, asked = np.split(np.arange(COUNT), 2)
    matches = Matches(known, known, np.ones(len(known)))
    searcher = Searcher(index, None, Neighbours.of({"vectors": QUERIES}, matches, index.size))
    return searcher.propose({"vectors": QUERIES[asked]}, np.full(len(asked), -1), 5, 1)


def index_of(documents):
    embedder = SimpleNamespace(documents=lambda texts: DOCUMENTS[[*map(int, texts)]])
    return CorpusIndex({}, len(documents), {"vectors": embedder}).with_vectors("vectors", documents)


def test_hubness_is_the_nearest_training_query_also_for_added_documents():
    later = [*map(str, range(300, len(DOCUMENTS)))]
    for index in index_of(DOCUMENTS), index_of(DOCUMENTS[:300]).changed(later, np.zeros(0, int)):
        found = proposals(index)
        nearest = (DOCUMENTS @ QUERIES[: COUNT // 2].T).max(axis=1)[found.documents]
        assert found.signals[HUBNESS] == pytest.approx(20 * nearest, abs=1e-4)
        assert HUBNESS not in found.best({HUBNESS: 1}, 5).signals


def test_the_fusion_learns_to_pass_over_hubs():
    asked, found = np.arange(COUNT // 2), proposals(index_of(DOCUMENTS))
    matches = Matches(asked, asked + COUNT // 2, np.ones(len(asked)))

    def first_right(found):
        plan = Trials(found, matches, asked % 5, 5).plan(forced=True, fewest=1, count=1, enough=0)
        return plan.recall["all"]

    plain = replace(found, signals={n: own for n, own in found.signals.items() if n != HUBNESS})
    assert first_right(found) > 0.9 > 0.2 > first_right(plain)


@pytest.mark.parametrize(
    ("source", "helped", "kept"), [("tuned", 2, True), ("tuned", 0, False), ("map", 2, False)]
)
def test_a_gain_within_noise_keeps_only_the_retriever(source, helped, kept):
    """Of two candidates the first is right, which `vectors` misses for five queries."""
    asked = np.arange(100)
    queries, documents = np.repeat(asked, 2), np.tile([0, 1], len(asked))
    margin = np.where(asked < 5, -0.01, 1.0)[queries]
    signals = {
        "vectors_z": margin * (documents == 0),
        f"{source}_z": 1.0 * ((queries < helped) & (documents == 0)),
    }
    ranks = dict.fromkeys(["vectors", source], documents + 1.0)
    matches = Matches(asked, np.zeros(len(asked), int), np.ones(len(asked)))
    trials = Trials(Proposals(queries, documents, ranks, signals), matches, asked % 5, 5)
    assert (source in trials.plan(forced=False, fewest=1, count=1, enough=0).sources) == kept
