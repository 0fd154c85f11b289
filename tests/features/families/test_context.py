"""The families that read more than a pair's texts: thread, graph and the user's columns."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from pairstack.competition.runtime.errors import UserError
from tests.features.samples import fitted, one, pair_rows, rows_of, seeded, share, thread_rows

THREAD = pd.DataFrame(
    {
        "left": "which bank",
        "right": ["this bank", "lol", "thanks ! why ?", "lol", "no idea at all sorry"],
        "group": "g",
        "position": [1.0, 2, 3, 5, 8],
        "author": ["bo", "bo", "ann", "", "bo"],
        "asker": "ann",
    }
)


def table(rows, train=None):
    return pd.DataFrame(rows_of(fitted("thread", rows if train is None else train), rows))


@pytest.mark.parametrize(
    ("column", "expected"),
    {
        "position": [1, 2, 3, 5, 8],
        "position_share": [0, 0.2, 0.4, 0.6, 0.8],
        "is_asker": [0, 0, 1, -1, 0],
        "author_posts": [3, 3, 1, -1, 3],
        "author_posts_before": [0, 1, 0, -1, 2],
        "asker_posts_before": [0, 0, 0, 1, 1],
        "asker_posts_after": [1, 1, 0, 0, 0],
        "until_asker": [2, 1, 0, 0, 0],
        "previous_is_author": [-1, 1, 0, -1, -1],
        "next_is_asker": [0, 1, -1, 0, -1],
        "asker_next_thanks": [1, 1, -1, -1, -1],
        "likeness": [0, 0.25, 0, 0.25, 0],
        "length_rank": [0.5, 0.125, 0.75, 0.125, 1],
        "relevance_rank": [1, 0.375, 0.375, 0.375, 0.375],
        "others_laughter": [0.5, 0.25, 0.5, 0.25, 0.5],
    }.items(),
)
def test_thread_by_hand(column, expected):
    assert table(THREAD)[column].tolist() == approx(expected)


def test_likeness_is_the_mean_cosine_with_the_other_answers():
    rows = thread_rows().drop(columns="body")
    cosine, found = fitted("tfidf", rows[["left", "right"]]), table(rows)
    answers = rows["right"][:5].tolist()
    others = [one(cosine, answers[1], other)["word_cosine"] for other in answers]
    assert found["likeness"][1] == approx((sum(others) - 1) / 4, abs=1e-6)
    assert found.loc[1, ["previous_likeness", "next_likeness"]].tolist() == approx(others[0:3:2])


def test_a_thread_ignores_other_threads_and_the_order_of_the_file():
    rows = thread_rows()
    some = rows[10:30].sample(frac=1, random_state=0)
    assert np.allclose(table(some, rows), table(rows).loc[some.index], atol=1e-7)


def test_without_metadata_the_order_of_the_file_does_not_leak():
    rows = THREAD[["left", "right", "group"]]
    found = table(rows)
    assert (found[["position", "position_share", "is_asker", "next_likeness"]] == -1).all(axis=None)
    assert np.array_equal(table(rows[::-1], rows)[::-1], found)


edges = st.lists(st.tuples(*[st.sampled_from("abcdefghij")] * 2), min_size=1, max_size=25)


@seeded
@given(edges, edges)
def test_graph_against_networkx(train, scored):
    train_rows, rows = (pd.DataFrame(e, columns=["left", "right"]) for e in (train, scored))
    graph = nx.Graph(train + scored)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    cores = nx.core_number(graph)
    for (a, b), row in zip(scored, rows_of(fitted("graph", train_rows), rows), strict=True):
        near_a, near_b = set(graph[a]), set(graph[b])
        assert row == approx(
            {
                "left_frequency": len(near_a),
                "right_frequency": len(near_b),
                "shared_neighbours": len(near_a & near_b),
                "neighbour_jaccard": share(len(near_a & near_b), len(near_a | near_b)),
                "left_core": cores[a],
                "right_core": cores[b],
                "component_size": len(nx.node_connected_component(graph, a)),
            }
        )


def test_user_columns():
    train = pair_rows(5).assign(votes=[1, 2, 9, np.nan, np.inf], kind=list("xxyyz"))
    model = fitted("columns", train, arguments={"extra": ["votes", "kind"]}, categories=1)
    rows = pair_rows(3).assign(votes=[np.nan, 4, 1e300], kind=["x", "new", None])
    assert pd.DataFrame(rows_of(model, rows)).to_dict("list") == {
        "kind:frequency": [2, 1, 1],
        "kind=x": [1, 0, 0],
        "votes": [2, 4, approx(1e30)],
        "votes:missing": [1, 0, 0],
    }
    with pytest.raises(UserError, match="no number in the column votes"):
        model.transform(rows.assign(votes="many"))
