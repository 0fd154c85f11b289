"""Scoring files: keys, the column of predictions, ranks, lists, grades and skipped groups."""

import math

import numpy as np
import pytest

from pairstack.competition.inference.ids import match_rows
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.score_files import score_files
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.competition.scoring.metrics.metric import Truth
from pairstack.competition.scoring.tasks.multiclass import Multiclass
from pairstack.competition.submission.gold_file import read_scored_table
from tests.competition.readers.samples import write
from tests.real_data import ROOT

CASES = ROOT / "tests" / "cases"
GOLD = "qid,docid,label|q1,a,1|q1,b,0|q2,a,0|q2,b,1"
NUMBERED = "qid,docid,label|1,1,0|1,2,1|2,1,0|2,2,1"
WORDS = "qid,docid,label|q,a,low|q,b,medium|q,c,high"
THREE = "qid,docid,label|q,a,0|q,b,1|q,c,0"
SECOND = 1 / math.log2(3)


@pytest.fixture
def score(tmp_path):
    def scored(gold, run, **options):
        files = {"gold": gold, "run": run}
        paths = [write(tmp_path / name, text.replace("|", "\n")) for name, text in files.items()]
        return score_files(*paths, **options)

    return scored


@pytest.mark.parametrize(
    ("case", "metric", "right"),
    [
        ("renamed-key", "map", 1),
        ("ranks", "mrr", 1),
        ("repeated-hit", "map@2", 0),
        ("repeated-hit", "map@3", 1 / 3),
        ("two-grades", "ndcg", (1 + 2 * SECOND) / (2 + SECOND)),
    ],
)
def test_the_cases(case, metric, right):
    files = CASES / case / "gold.csv", CASES / case / "run.csv"
    assert score_files(*files, metric=metric)[metric] == pytest.approx(right)
    if metric != "map@2":
        assert score_files(*files)[metric] == pytest.approx(right)


@pytest.mark.parametrize(
    ("gold", "run"),
    [
        (GOLD, "doc,query,score|b,q2,.9|a,q2,.1|a,q1,.9|b,q1,.1"),
        (GOLD, "score,passage_id,topic|.9,b,q2|.1,a,q2|.9,a,q1|.1,b,q1"),
        (GOLD, "q2,b,.9|q2,a,.1|q1,a,.9|q1,b,.1"),
        (GOLD, "qid,docid,rank|q2,b,1|q2,a,2|q1,a,1|q1,b,2"),
        (GOLD, "qid,docid,Position|q2,b,0|q2,a,1|q1,a,0|q1,b,1"),
        (GOLD, "qid,docid,rank,bm25|q2,b,2,7.5|q2,a,1,3.5|q1,a,2,9.5|q1,b,1,0.5"),
        (
            GOLD,
            "qid,Q0,docid,rank,score,tag|q2,Q0,b,1,9,x|q2,Q0,a,2,3,x|q1,Q0,a,1,8,x|q1,Q0,b,2,1,x",
        ),
        (GOLD, "q2 Q0 b 1 9 mine|q2 Q0 a 2 3 mine|q1 Q0 a 1 8 mine|q1 Q0 b 2 1 mine"),
        (
            "q1 0 a 1|q1 0 b 0|q2 0 a 0|q2 0 b 1",
            "q2\t0\tb\t1\t9\t7|q2\t0\ta\t2\t3\t7|q1\t0\ta\t1\t8\t7|q1\t0\tb\t2\t1\t7",
        ),
        (NUMBERED, "qid,docid,score|1,2.0E+00,.9|1,1.0E+00,.1|2,2.0E+00,.9|2,1.0E+00,.1"),
        ("qid,docid,label|q,1.0,0|q,1,1", "qid,docid,score|q,1,.9|q,1.0,.1"),
        (NUMBERED, "doc_id,query_id,score|2,1,.9|1,1,.1|2,2,.9|1,2,.1"),
        (NUMBERED, "qid,docid,score|1.0,2.0,.9|1.0,1.0,.1|2.0,2.0,.9|2.0,1.0,.1"),
        (
            "qid,docid,rank,label|q1,a,2,1|q1,b,1,0|q2,a,1,0|q2,b,2,1",
            "qid,docid,rank|q2,b,1|q2,a,2|q1,a,1|q1,b,2",
        ),
        (
            "qid,docid,rank,label|q1,a,2,1|q1,b,1,0|q2,a,1,0|q2,b,2,1",
            "qid,docid,rank,score|q2,b,1,.9|q2,a,2,.1|q1,a,1,.9|q1,b,2,.1",
        ),
    ],
)
def test_a_perfect_run_in_any_layout(score, gold, run):
    assert score(gold, run, metric="map")["map"] == 1


@pytest.mark.parametrize(
    ("gold", "run", "message"),
    [
        (GOLD, "docid,score|b,.9|a,.1|a,.9|b,.1", "'a' occurs more than once in the column docid"),
        (GOLD, "qid,score|q1,.9|q1,.1|q2,.9|q2,.1", "'q1' occurs more than once"),
        (GOLD, "query,docid,score|x,b,.9|x,a,.1|y,a,.9|y,b,.1", "cannot be paired"),
        (GOLD, "query_id,docid,score|q9,b,.9|q9,a,.1|q1,a,.9|q1,b,.1", "column qid and docid"),
        ("id,label|a,1|a,0|b,1", "id,p|a,.2|a,.9|b,.8", r"again in line 3"),
        (NUMBERED, "1,2,.9|1,1,.1|2,2,.9|2,1,.1", "could be qid or docid"),
        (GOLD, "q2,b,1|q2,a,2|q1,a,1|q1,b,2", "may hold ranks"),
        (THREE, "qid,docid,x,z|q,a,.1,.3|q,b,.2,.2|q,c,.3,.1", "--prediction x or --prediction z"),
        (THREE, "qid,docid,label,p|q,a,0,.3|q,b,1,.2|q,c,0,.1", "--prediction label or"),
        (GOLD, "qid,docid|q2,b|q2,a|q1,a|q1,b", "no column of predictions"),
        (GOLD, "qid,prediction|q1,a b", "lacks 1 group"),
        (THREE + "|q,b,0", "qid,prediction|q,a b", "'b' more than once in a group"),
        (WORDS, "qid,prediction|q,a b", "--label-order"),
        (WORDS, "qid,docid,rank|q,a,1|q,b,2|q,c,3", "--label-order"),
    ],
)
def test_what_is_ambiguous_is_refused(score, gold, run, message):
    with pytest.raises(UserError, match=message):
        score(gold, run)


def test_the_user_names_the_prediction_and_the_group(score):
    gold, run = THREE.replace("qid", "asked"), "docid,x,z|a,.1,.3|b,.3,.1|c,.2,.2"
    assert score(gold, run, prediction="x", group="asked")["mrr"] == 1
    assert score(gold, run, prediction="z", group="asked")["mrr"] == pytest.approx(1 / 3)


def test_ranks_are_scored_only_as_an_order(score):
    run = "qid,docid,rank|q,a,1|q,b,2|q,c,3"
    assert score(THREE, run) == pytest.approx({"map": 0.5, "mrr": 0.5, "ndcg": SECOND})
    with pytest.raises(UserError, match="accuracy cannot score ranks"):
        score(THREE, run, metric="accuracy")


def test_lists(score):
    assert score(THREE, "qid,docid|q,a c b", metric="map@2")["map@2"] == 0
    assert score(THREE, "qid,docs|q,b b b") == {"map@3": 1}
    assert score(GOLD, "qid,docs|q2,a b|q1,") == {"map@2": 0.25}
    assert score("qid,docid,label|q,7.0,0|q,8.0,1", "qid,docs|q,7 8") == {"map@2": 0.5}
    graded = score("qid,docid,label|q,a,1|q,b,2", "qid,docs|q,a a b", metric="ndcg@2")
    assert graded["ndcg@2"] == pytest.approx(1 / (2 + SECOND))


def test_a_class_that_no_gold_row_has_can_be_the_likeliest(score):
    scores = score("id,label|1,x|2,y", "id,x,y,spam|1,.3,.1,.6|2,.1,.8,.1")
    assert scores["accuracy"] == 0.5


def test_classes_that_are_numbers_gain_their_values():
    truth = Truth(Multiclass(("0", "1", "10")), np.array([1.0, 2.0]), np.array([0, 0]))
    scored = get_metric("ndcg")(truth, np.array([[0, 0, 1.0], [1.0, 0, 0]]))
    assert scored == pytest.approx((1 + 10 * SECOND) / (10 + SECOND))


def test_grades_in_words_need_an_order(score):
    said, scores = "docid,label|a,medium|b,medium|c,high", "docid,score|a,3.5|b,2.5|c,1.5"
    for metric, run in (("qwk", said), ("ndcg", scores)):
        with pytest.raises(UserError, match="--label-order"):
            score(*(text.replace("medium", "so-so") for text in (WORDS, run)), metric=metric)
    assert score(WORDS, said, metric="qwk")["qwk"] == pytest.approx(2 / 3)
    assert "ndcg" not in score(WORDS, "docid,low,medium,high|a,1,0,0|b,0,1,0|c,0,0,1")
    order = "low,medium,high"
    assert score(WORDS, said, metric="qwk", label_order=order)["qwk"] == pytest.approx(2 / 3)
    ndcg = score(WORDS, scores, metric="ndcg", label_order=order.split(","))["ndcg"]
    assert ndcg == pytest.approx((SECOND + 1) / (2 + SECOND))
    without_medium = score("id,label|a,low|b,high", "id,p|a,medium|b,high", label_order=order)
    assert without_medium["qwk"] == pytest.approx(2 / 3)


def test_skipped_groups_are_counted(score, caplog):
    run = "qid,docs|q1,a b|q2,a b|q3,a"
    assert score(GOLD + "|q3,a,0", run) == {"map@2": 0.75}
    assert caplog.messages == [
        "Skipped 1 of 3 groups, for having no right answer. With those counted as 0: map@2 0.5000."
    ]


def test_a_sample_may_repeat_ids_only_in_the_order_of_the_test_file(tmp_path):
    test, same, other = (
        read_scored_table(write(tmp_path / ids, "id,x\n" + "".join(f"{i},0\n" for i in ids)))
        for ids in ("aab", "aab", "aba")
    )
    assert match_rows(same, ["id"], test, None).tolist() == [0, 1, 2]
    with pytest.raises(UserError, match="'a' occurs more than once"):
        match_rows(other, ["id"], test, None)


def test_judgments_may_tell_their_round(tmp_path):
    gold, run = tmp_path / "qrels.txt", tmp_path / "run.trec"
    gold.write_text("".join(f"{n // 2} {n % 5 / 2} doc{n} {n % 2}\n" for n in range(20)))
    run.write_text("".join(f"{n // 2} Q0 doc{n} {n % 2 + 1} {-n} x\n" for n in range(20)))
    assert score_files(gold, run, metric="mrr@10")["mrr@10"] == 0.5
