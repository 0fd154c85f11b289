"""Measures of clusters and links, with answers worked out by hand."""

from pathlib import Path

import numpy as np
import pytest

from pairstack.api import score_files
from pairstack.competition.scoring.metrics.entities import cluster_scores

pytestmark = pytest.mark.usefixtures("here")

# The truth is abc, de, and the answer ab, cde.
KNOWN = {
    "pairwise-f1": 0.5,
    "bcubed-f1": 11 / 15,
    "row-f1": (4 * 4 / 5 + 1 / 3) / 5,
    "row-jaccard": (4 * 2 / 3 + 1 / 5) / 5,
}
ANSWER = "id,name,cluster_id,cluster_score\na,p,0,1\nb,q,0,1\nc,r,1,1\nd,s,1,1\ne,t,1,1\n"
GOLD = [
    "id,cluster_id\ne,y\nd,y\nc,x\nb,x\na,x\n",
    "id,title,label_group\na,p,7\nb,q,7\nc,r,7\nd,s,8\ne,t,8\n",
    "left_id,right_id\na,b\nc,b\nd,e\n",
    "left_id,right_id,label\na,b,1\nc,b,1\nd,e,1\nc,d,0\n",
    "id,matches\na,a b c\nb,a b c\nc,a b c\nd,d e\ne,e d\n",
]


def scored(gold, answer, **flags):
    Path("gold.csv").write_text(gold)
    Path("answer.csv").write_text(answer)
    return score_files("gold.csv", "answer.csv", **flags)


def test_known_answers():
    found = cluster_scores(np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 1]))
    assert {name: found[name] for name in KNOWN} == pytest.approx(KNOWN)
    found = cluster_scores(np.array([0, 0, 1, 1]), np.zeros(4, int))
    assert (found["pairwise-precision"], found["pairwise-recall"]) == (1 / 3, 1)
    assert (found["bcubed-precision"], found["bcubed-recall"]) == (0.5, 1)
    assert set(cluster_scores(np.arange(3), np.arange(3)).values()) == {1}


@pytest.mark.parametrize("gold", GOLD)
def test_clusters_against_any_form_of_truth(gold):
    found = scored(gold, ANSWER)
    assert {name: found[name] for name in KNOWN} == pytest.approx(KNOWN)


@pytest.mark.parametrize("gold", GOLD)
def test_lists_of_matches_as_competitions_take_them(gold):
    found = scored(gold, "id,matches\na,a b\nb,b a\nc,c d e\nd,c d e\ne,c d e\n", metric="row-f1")
    assert found["pairwise-f1"] == 0.5
    assert (found["row-f1"], found["row-jaccard"]) == pytest.approx([*KNOWN.values()][2:])


def test_tables_without_ids(pairstack):
    answer = "name,cluster_id\np,0\np,0\nr,1\ns,1\nt,1\n"
    assert scored("id,cluster_id\n4,y\n3,y\n2,x\n1,x\n0,x\n", answer)["pairwise-f1"] == 0.5
    assert scored("name,entity\np,3\np,3\nr,3\ns,4\nt,4\n", answer)["pairwise-f1"] == 0.5
    printed = pairstack("score gold.csv answer.csv --metric bcubed-f1")
    assert printed.split() == ["bcubed-f1", "0.7333"]


@pytest.mark.parametrize("gold", ["a,b\n1,x\n2,y\n2,z\n3,w\n", "a,b\n1,x\n2,y z\n3,w\n"])
def test_links(gold):
    found = scored(gold, "left_id,right_id,score,left_name\n1,x,0.9,p\n2,y,0.9,q\n4,w,0.6,r\n")
    assert (found["pairwise-precision"], found["pairwise-recall"]) == (2 / 3, 0.5)
    assert (found["row-f1"], found["row-jaccard"]) == pytest.approx([5 / 12, 3 / 8])
