"""Shapes that are no labelled pairs, grades in words, stray words, and unused columns."""

import json

import numpy as np
import pytest

from pairstack.competition.runtime.errors import UserError
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.competition.scoring.metrics.metric import Truth
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.competition.readers.columns import BINARY, IDS, INFERENCE, QUERIES, SCORES, A, B, C, N
from tests.competition.readers.samples import labels, read, sentences, table
from tests.real_data import ROOT

CASES = ROOT / "tests" / "cases"
PAIR = {"text1": A, "text2": B}
GRADES = ["Irrelevant", "Complement", "Substitute", "Exact"]
CLASS = labels(N, "012", 3)


def case(name, metric=None, **settings):
    return read_dataset(DataSettings(train=[CASES / name / "train.csv"], **settings), metric=metric)


def texts(names):
    return {name: sentences(N, seed) for seed, name in enumerate(names.split(), 20)}


def hot(names, on="1", off="0"):
    return {n: [on if c == str(k) else off for c in CLASS] for k, n in enumerate(names.split())}


def ratings(names, values="12345"):
    return {name: labels(N, values, seed) for seed, name in enumerate(names.split(), 30)}


def with_words(values, words):
    return table({**PAIR, "label": [*words, *labels(N - len(words), values)]})


@pytest.mark.parametrize("test", [None, CASES / "test.csv", CASES / "one-hot/train.csv"])
@pytest.mark.parametrize("sample", [None, CASES / "one-hot/sample.csv"])
def test_one_hot_labels_are_classes(test, sample):
    if sample and test and test.name == "train.csv":
        sample = None  # whose ids are the test file's
    task = case("one-hot", test=test, sample_submission=sample).task
    assert task.classes == ("other", "related", "same")


@pytest.mark.parametrize(
    ("targets", "shape"),
    [
        (hot("match partial other", "True", "False"), "multiclass"),
        (hot("pos neu neg", "0.8", "0.1"), "multiclass"),
        (hot("duplicate near far", "60", "20"), "multiclass"),
        (ratings("relevance fluency coherence"), "targets"),
        (ratings("duplicate rude spam", "01"), "targets"),
    ],
)
def test_several_label_columns_are_one_label_unless_one_is_named(tmp_path, targets, shape):
    train = table(PAIR | targets)
    assert read(tmp_path, train, test=table(PAIR)).task.kind == shape
    assert read(tmp_path, train, label=[*targets]).task.kind == shape
    if shape == "targets":
        with pytest.raises(UserError, match="may have several targets"):
            read(tmp_path, train)
    assert read(tmp_path, train, label=[*targets][1]).columns["label"] == [*targets][1]


def test_a_sample_that_asks_for_two_targets(tmp_path):
    targets = {"score": SCORES, "kind": INFERENCE}
    with pytest.raises(UserError, match=r"in the column kind .* must all hold numbers"):
        read(tmp_path, table(PAIR | targets), sample_submission=table({"id": IDS} | targets))


@pytest.mark.parametrize(
    ("names", "rest", "shape"),
    [
        ("anchor positive negative", {}, "triplets"),
        ("query pos neg", {}, "triplets"),
        ("query positive_passage negative_1 negative_2", {"score": SCORES}, "triplets"),
        ("prompt chosen rejected", {}, "triplets"),
        ("sent0 sent1 hard_neg", {}, "triplets"),
        ("prompt A B C D E", {"answer": labels(N, "ABCDE")}, "choice"),
        ("FalseSent OptionA OptionB OptionC", {"answer": labels(N, "ABC")}, "choice"),
        ("question option_a option_b", {"label": BINARY}, "choice"),
        ("question opa opb opc opd", {"cop": CLASS}, "choice"),
        ("sent1 sent2 ending0 ending1 ending2 ending3", {"label": CLASS}, "choice"),
        ("context question answerA answerB answerC", {"label": CLASS}, "choice"),
        ("prompt response_a response_b", hot("winner_a winner_b tie"), "preference"),
        ("prompt text1 text2", {"winner": BINARY}, "choice"),
        ("goal sol1 sol2", {"label": BINARY}, "choice"),
    ],
)
def test_rows_of_more_than_two_texts_are_recognised(tmp_path, names, rest, shape):
    train = table(texts(names) | rest)
    for test in ({}, {"test": table(texts(names))}):
        dataset = read(tmp_path, train, **test)
        assert ("triplets" if dataset.reading.triplets else dataset.task.kind) == shape
    left, right = names.split()[:2]
    train = table(texts(names) | {"label": BINARY})
    assert read(tmp_path, train, left=left, right=right).columns["right"] == right


def test_three_texts_of_one_name_are_refused(tmp_path):
    with pytest.raises(UserError, match="3 texts in a row"):
        read(tmp_path, table(texts("sentence1 sentence2 sentence3") | {"label": BINARY}))


def test_options_in_a_list_of_records_are_refused(tmp_path):
    def option(text):
        return {"text": text, "label": text[0]}

    lines = [
        json.dumps({"question": a, "choices": [option(b), option(c)], "answerKey": y})
        for a, b, c, y in zip(A, B, C, BINARY, strict=True)
    ]
    with pytest.raises(UserError, match="multiple choice"):
        read(tmp_path, "\n".join(lines))


@pytest.mark.parametrize(
    "columns",
    [
        texts("answer1 answer2"),
        texts("a b"),
        texts("question1 question2 note1 note2 note3"),
        PAIR | {f"label{n}": labels(N, ("neutral", "entailment"), n) for n in range(1, 6)},
        PAIR | hot("red green blue") | ratings("x y z", "01"),
        PAIR | ratings("option1 option2", "01"),
    ],
)
def test_ordinary_files_are_not_taken_for_other_shapes(tmp_path, columns):
    found = read(tmp_path, table(columns | {"gold_label": BINARY})).columns
    assert [found[role] for role in ("left", "right", "label")] == [*[*columns][:2], "gold_label"]


@pytest.mark.parametrize("metric", ["qwk", "ndcg", "ndcg@3", "rmse", "pearson", "spearman"])
def test_grades_in_words_need_an_order(metric):
    with pytest.raises(UserError, match="--label-order"):
        case("grades", metric)
    task = case("grades", metric, label_order=", ".join(GRADES).lower()).task
    assert task.kind == ("multiclass" if metric[:3] in ("qwk", "ndc") else "regression")
    assert task.relevance(task.encode(GRADES)).tolist() == [0, 1, 2, 3]


def test_a_guessed_ndcg_needs_an_order_too():
    with pytest.raises(UserError, match="--label-order"):
        case("grades", top_k=3)


@pytest.mark.parametrize(
    ("order", "problem"),
    [
        (GRADES[1:], "lacks 'Irrelevant'"),
        ([*GRADES, "Exakt"], "Did you mean 'Exact'"),
        ([*GRADES, "exact"], "'Exact' more than once"),
    ],
)
def test_a_wrong_order(order, problem):
    with pytest.raises(UserError, match=problem):
        case("grades", "qwk", label_order=order)


@pytest.mark.parametrize("metric", ["ndcg", "pearson"])
def test_two_words_need_an_order_only_if_neither_affirms(tmp_path, metric):
    clear = with_words(("relevant", "relevant", "irrelevant"), [])
    assert read(tmp_path, clear, metric=metric).task.classes == ("irrelevant", "relevant")
    unclear = with_words(("high", "high", "low"), [])
    with pytest.raises(UserError, match="--label-order"):
        read(tmp_path, unclear, metric=metric)
    for said in ({"label_order": ["low,high"]}, {"positive": "high"}):
        assert read(tmp_path, unclear, metric=metric, **said).task.classes == ("low", "high")


@pytest.mark.parametrize(
    ("grades", "kind"), [("1 2 4 10", None), ("1 2 4 10", "multiclass"), ("1 10", None)]
)
def test_numeric_grades_gain_their_value(tmp_path, grades, kind):
    train = table({"query": QUERIES, "text": B, "label": labels(N, grades.split())})
    task = read(tmp_path, train, metric="ndcg", task=kind).task
    truth = Truth(task, task.encode(["1", "10"]), np.zeros(2, dtype=np.int64))
    reversed_ranking = np.outer([1.0, 0.0], np.ones(task.width))
    expected = (1 + 10 / np.log2(3)) / (10 + 1 / np.log2(3))
    assert get_metric("ndcg")(truth, reversed_ranking) == pytest.approx(expected)


def test_spreadsheet_errors_are_left_out_and_listed(caplog):
    dataset = case("stray-words")
    assert (dataset.task.kind, len(dataset.train)) == ("regression", 73)
    assert "lines 2, 15, 28, 41, 54 and 2 more; the first: '#DIV/0!'" in caplog.text


@pytest.mark.parametrize("word", ["#VALUE!", "#¡REF!", "#NAME?", "#NV", "#Н/Д", "n.a.", "TBD"])
@pytest.mark.parametrize(("values", "classes"), [(SCORES, ()), ("01", ("0", "1"))])
def test_what_stands_for_no_number_is_no_class(tmp_path, word, values, classes):
    dataset = read(tmp_path, with_words(values, [word] * 15).replace("label", "y", 1))
    assert (dataset.task.classes, len(dataset.train)) == (classes, N - 15)


def test_other_stray_words(tmp_path):
    assert read(tmp_path, with_words(SCORES, ["ask Ann"] * 15)).task.kind == "regression"
    assert read(tmp_path, with_words("01", "abcdefgh")).task.classes == ("0", "1")
    assert read(tmp_path, with_words(("TBD", "x"), ["#REF!"] * 9)).task.classes == ("TBD", "x")


def test_a_word_among_numeric_classes_never_vanishes_silently(tmp_path, caplog):
    assert read(tmp_path, with_words("01", ["other"] * 15)).task.classes == ("0", "1", "other")
    rare = with_words("01", ["other"] * 4)
    assert read(tmp_path, rare).task.classes == ("0", "1")
    assert "'other' (4 rows), taken as no label" in caplog.text
    assert read(tmp_path, rare, label_order="0,1,other").task.classes == ("0", "1", "other")


@pytest.mark.parametrize(
    ("targets", "label"),
    [
        ({"label": BINARY}, "label"),
        (hot("same related other"), "same"),
        ({"label": CLASS} | hot("x y z"), "label"),
        (ratings("clear kind short true apt", "0123"), "kind"),
    ],
)
def test_labels_in_the_test_file_do_not_change_the_features(tmp_path, targets, label):
    known = PAIR | {"price": SCORES}
    train = table(known | targets)
    bare, labelled = (read(tmp_path, train, test=t, label=label) for t in (table(known), train))
    assert bare.columns["extra"] == ["price"]
    assert bare.train.equals(labelled.train)
    assert bare.test.equals(labelled.test)


def test_a_feature_that_could_be_another_target_is_pointed_out(tmp_path, caplog):
    train = table(PAIR | ratings("fluency coherence"))
    assert read(tmp_path, train, test=train, label="fluency").columns["extra"] == ["coherence"]
    assert "coherence is learnt from" in caplog.text


def test_a_labelled_test_file_does_not_make_another_column_the_label(tmp_path):
    columns = PAIR | {"relevance": SCORES, "origin": labels(N, "xy")}
    with pytest.raises(UserError, match="--label relevance or --label origin"):
        read(tmp_path, table(columns), test=table(columns, without=["origin"]))


def test_each_unused_column_has_its_reason(tmp_path):
    others = {"shop_id": CLASS, "price": SCORES, "copy": [f"c{y}" for y in BINARY]}
    line = read(tmp_path, table(PAIR | {"label": BINARY} | others)).describe_columns()[0]
    assert line.endswith(
        "Not used: shop_id (an id); price (a number, and no test file shows that it is known "
        "before the label); copy (nearly gives the label)."
    )
