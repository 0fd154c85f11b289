"""`score` gives what Kaggle's log loss and trec_eval give."""

from pathlib import Path

import numpy as np
import pytest

from pairstack.competition.score_files import score_files
from tests.real_data import ROOT

pytestmark = pytest.mark.usefixtures("here")

CASE = ROOT / "tests" / "cases" / "graded-qrels"


def score(gold, predictions, metric):
    Path("gold.csv").write_text(gold)
    Path("ours.csv").write_text(predictions)
    return score_files("gold.csv", "ours.csv", metric=metric)[metric]


@pytest.mark.parametrize(
    "gold",
    [
        "id,label\n1,A\n2,B\n3,C\n",
        "id,prompt,A,B,C,answer\n"
        + "".join(
            f"{n},Which is it?,option one of {n},option two of {n},last option of {n},{m}\n"
            for n, m in enumerate("ABC", 1)
        ),
    ],
)
def test_rows_of_probabilities_are_divided_by_their_sum(gold):
    predictions = "id,A,B,C\n1,1,1,1\n2,10,80,10\n3,0,0,0\n"
    assert score(gold, predictions, "logloss") == pytest.approx(-np.log([1 / 3, 0.8, 1 / 3]).mean())


def test_so_are_those_of_two_classes():
    found = score("id,label\n1,no\n2,yes\n", "id,no,yes\n1,0.3,0.1\n2,1,1\n", "logloss")
    assert found == pytest.approx(-np.log([0.75, 0.5]).mean())


@pytest.mark.parametrize("run", ["run.trec", "longer.trec"])
def test_every_grade_above_0_is_relevant_whatever_the_run_lists(run):
    assert score_files(CASE / "qrels.txt", CASE / run, metric="map")["map"] == 1
    for header in ("query-id,corpus-id,score", "qid,docid,relevance"):
        gold = f"{header}\nq1,da,1\nq1,db,2\nq2,dc,0\nq2,dd,2\n"
        Path("qrels.csv").write_text(gold)
        assert score_files("qrels.csv", CASE / run, metric="map")["map"] == 0.75
