"""Scoring files: the official figures, every form of prediction, and mismatches."""

import math
from random import Random

import pytest

from pairstack.competition.runtime.errors import UserError
from pairstack.competition.score_files import score_files
from tests.competition.readers.samples import repeated, sentences, table, thread_xml, write
from tests.real_data import real

TEST_2016 = "semeval2017/SemEval2016-Task3-CQA-QL-test-subtaskA.xml"
SEVEN = ["semeval-map", "avgrec", "mrr", "precision", "recall", "f1", "accuracy"]
TEXTS = {"s1": sentences(4, 1), "s2": sentences(4, 2)}
GOLD = table({"id": "abcd", **TEXTS, "label": "1100"})


def score(folder, gold, predictions, **options):
    return score_files(write(folder / "gold", gold), write(folder / "run", predictions), **options)


@pytest.mark.parametrize("gold", [TEST_2016, TEST_2016 + ".subtaskA.relevancy"])
def test_all_official_runs_to_four_decimals(gold):
    runs = sorted(real("semeval2016-runs").glob("*.txt"))
    assert len(runs) == 13
    for run in runs:
        official = run.with_suffix(".txt.score").read_text().split("ALL SCORES:")[1].split()
        scores = score_files(real(gold), run)
        assert list(scores) == SEVEN
        scores["mrr"] *= 100
        assert [f"{value:.4f}" for value in scores.values()] == official, run.name


def test_a_shuffled_run_scores_the_same_and_a_short_one_is_refused(tmp_path):
    gold, run = real(TEST_2016 + ".subtaskA.relevancy"), real("semeval2016-runs/QAIIIT.primary.txt")
    lines = run.read_text().splitlines()
    Random(0).shuffle(lines)
    assert score_files(gold, write(tmp_path / "a", "\n".join(lines))) == score_files(gold, run)
    with pytest.raises(UserError, match="lacks 1 id"):
        score_files(gold, write(tmp_path / "b", "\n".join(lines[1:])))


def test_the_2015_sample():
    run = real("semeval2015/CQA-QL-devel-predicted.txt")
    from_text = score_files(real("semeval2015/CQA-QL-devel-gold.txt"), run)
    from_xml = score_files(real("semeval2015/CQA-QL-devel.xml"), run)
    assert from_text == {"macro-f1": pytest.approx(0.3123, abs=5e-5)}
    assert list(from_xml) == ["macro-f1", "f1", "accuracy"]
    assert from_xml["macro-f1"] == from_text["macro-f1"]
    assert from_xml["accuracy"] * 1447 == pytest.approx(708)  # of the comments on GENERAL questions


def test_2015_counts_every_other_label_as_bad(tmp_path):
    gold = "Q1_C1\tGood\nQ1_C2\tPotential\nQ1_C3\tDialogue\nQ1_C4\tBad\n"
    said = "Q1_C1\tGood\nQ1_C2\tGood\nQ1_C3\tBad\nQ1_C4\tOther\n"
    assert score(tmp_path, gold, said) == {"macro-f1": pytest.approx((2 / 3 + 0 + 1) / 3)}


def test_semeval_runs_may_be_split_by_any_white_space(tmp_path):
    run = "Q0_R1 Q0_R1_C1  0 0.1 false\nQ0_R1\tQ0_R1_C2 0\t0.9\tfalse\n"
    assert score(tmp_path, thread_xml(1), run)["semeval-map"] == 0.5


def test_labels_are_matched_by_id(tmp_path):
    scores = score(tmp_path, GOLD, "id,prediction\nd,0\nc,1.0\nb,1\na,1")
    known = {"accuracy": 0.75, "f1": 0.8, "macro-f1": (0.8 + 2 / 3) / 2}
    assert {name: scores[name] for name in known} == pytest.approx(known)
    assert not {"auc", "logloss"} & set(scores)


def test_probabilities(tmp_path):
    scores = score(tmp_path, GOLD, "id,p\na,0.8\nb,0.4\nc,0.6\nd,0.2", metric="logloss")
    assert next(iter(scores)) == "logloss"
    assert scores["logloss"] == pytest.approx(-math.log(0.8 * 0.4) / 2)
    assert (scores["auc"], scores["accuracy"]) == (0.75, 0.5)
    assert score(tmp_path, GOLD, "id,p\na,8\nb,4\nc,6\nd,-2") == {"auc": 0.75}


def test_gold_without_ids_is_numbered_from_0(tmp_path):
    gold = table({**TEXTS, "label": "1100"}, header=False)
    assert score(tmp_path, gold, "test_id,result\n3,0\n2,0\n1,1\n0,1")["accuracy"] == 1
    assert score(tmp_path, gold, "1\n1\n0\n1")["accuracy"] == 0.75
    with pytest.raises(UserError, match="lacks 1 id"):
        score(tmp_path, gold, "id,result\n0,1\n1,1\n2,0")


def test_a_solution_file_without_texts_and_a_column_for_each_class(tmp_path):
    gold = "id,label,Usage\n1,x,Public\n2,y,Private\n3,z,Public\n4,?,Ignored"
    scores = score(tmp_path, gold, "id,z,y,x\n1,0,0.5,0.5\n2,0.25,0.5,0.25\n3,0.5,0.1,0.4\n4,1,0,0")
    assert scores["logloss"] == pytest.approx(math.log(2))


def test_the_predictions_or_the_metric_choose_between_two_labels(tmp_path):
    gold = table({"id": "abcd", **TEXTS, "score": ["1.5", "2", "3", "4"], "judgment": "xxyz"})
    run = "id,prediction\na,2.5\nb,3\nc,4\nd,5"
    assert score(tmp_path, gold, run, metric="rmse") == pytest.approx(
        {"rmse": 1, "pearson": 1, "spearman": 1}
    )
    assert score(tmp_path, gold, run)["rmse"] == 1
    assert score(tmp_path, gold, "id,prediction\na,x\nb,x\nc,x\nd,z")["accuracy"] == 0.75
    with pytest.raises(UserError, match="--label score or --label judgment"):
        score(tmp_path, gold, "id,prediction\na,0.5\nb,0.1\nc,0.2\nd,0.9")


def test_rankings_and_top_k_lists(tmp_path):
    gold = table({"qid": repeated("pq", 3), "doc_id": "abcabc", "label": "010001"})
    run = table({"qid": repeated("pq", 3), "doc_id": "abcabc", "score": "321123"})
    assert score(tmp_path, gold, run)["map"] == 0.75
    assert score(tmp_path, gold, "qid,docs\np,a b\nq,a") == {"map@2": 0.25}


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("id,p\na,1\nb,1\nc,0", "lacks 1 id"),
        ("id,p\na,1\nb,1\nc,0\nd,0\nd,1", "unknown or repeated id"),
        ("id,p\nw,1\nx,1\ny,0\nz,0", "lacks 4 ids"),
        ("1\n1\n0\n0", "no ids in common"),
        ("id,p\na,0.1\nb,NaN\nc,0\nd,0", r"'NaN' where a number belongs \(line 3\)"),
        ("id,p\na,same\nb,same\nc,0\nd,0", "the gold labels are 0, 1"),
        ("id,p\na,1\nb\nc,0\nd,0", "line 3: 1 field instead of 2"),
    ],
)
def test_mismatches_are_refused(tmp_path, run, message):
    with pytest.raises(UserError, match=message):
        score(tmp_path, GOLD, run)
