"""Submissions copy the sample, and score back to what was predicted."""

import json

import numpy as np
import pytest

from pairstack.competition.dataset.form import SubmissionForm
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.submission.rendering import render_scores, render_submission
from tests.competition.readers.samples import (
    labels,
    numbers,
    read,
    repeated,
    sentences,
    table,
    thread_xml,
)

TRAIN = {"id": numbers(30), "s1": sentences(30, 1), "s2": sentences(30, 2), "label": labels(30)}
THREE = {**TRAIN, "label": labels(30, ("no", "maybe", "sure"))}
TEST = {"test_id": ["007", "b", "a,1"], "s2": sentences(3, 3), "s1": sentences(3, 4)}
BINARY = np.array([[0.75], [0.25], [0.5]], dtype=np.float32)
SHARES = np.array([[0.5, 0.25, 0.25], [0, 1, 0], [0.125, 0.125, 0.75]], dtype=np.float32)
DECISIONS = np.array([1, 0, 1])


def render(folder, train, predictions, decisions, test=TEST, **settings):
    dataset = read(folder, table(train), test=table(test), **settings)
    form = SubmissionForm.model_validate_json(dataset.form.model_dump_json())
    return render_submission(form, dataset.task, dataset.test, predictions, decisions).decode()


def test_the_default_has_the_test_files_ids(tmp_path):
    assert render(tmp_path, TRAIN, BINARY, DECISIONS) == 'test_id,prediction\n007,1\nb,0\n"a,1",1\n'
    assert render(tmp_path, TRAIN, BINARY, None).splitlines()[1] == "007,0.75"
    assert render(tmp_path, THREE, SHARES, None).splitlines()[:2] == [
        "test_id,maybe,no,sure",
        "007,0.5,0.25,0.25",
    ]


def test_without_ids_rows_are_numbered_from_0(tmp_path):
    test = {"s1": TEST["s1"], "s2": TEST["s2"]}
    assert render(tmp_path, TRAIN, BINARY, DECISIONS, test) == "id,prediction\n0,1\n1,0\n2,1\n"
    named = render(tmp_path, TRAIN, BINARY, DECISIONS, test, submission_header="test_id,result")
    assert named.startswith("test_id,result\n0,1\n")
    from_one = render(tmp_path, TRAIN, BINARY, None, test, sample_submission="Id,P\n3,0\n2,0\n1,0")
    assert from_one == "Id,P\n3,0.5\n2,0.25\n1,0.75\n"


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ('Test_ID,Match\nb,0\n"a,1",0\n007,0', 'Test_ID,Match\nb,0\n"a,1",1\n007,1\n'),
        ("label;key\n0;b\n0;a,1\n0;007", "label;key\n0;b\n1;a,1\n1;007\n"),
        ("b\t0\na,1\t0\n007\t0", "b\t0\na,1\t1\n007\t1\n"),
        ("id\tlabel\nb\t\na,1\t\n007\t", "id\tlabel\nb\t0\na,1\t1\n007\t1\n"),
        (',label\nb,0\n"a,1",0\n007,0', ',label\nb,0\n"a,1",1\n007,1\n'),
        ("0\n0\n0", "1\n0\n1\n"),
        ("label\n0\n0\n0", "label\n1\n0\n1\n"),
        (
            "test_id\t1\t0\nb\t0\t0\na,1\t0\t0\n007\t0\t0",
            "test_id\t1\t0\nb\t0.25\t0.75\na,1\t0.5\t0.5\n007\t0.75\t0.25\n",
        ),
    ],
)
def test_the_samples_header_ids_and_order_are_copied(tmp_path, sample, expected):
    assert render(tmp_path, TRAIN, BINARY, DECISIONS, sample_submission=sample) == expected


def test_a_column_for_each_class_in_the_samples_order(tmp_path):
    sample = table(
        {"id": TEST["test_id"], **{f"p_{c}": ["0.33"] * 3 for c in ("Sure", "No", "Maybe")}}
    )
    assert (
        render(tmp_path, THREE, SHARES, None, sample_submission=sample).splitlines()[1]
        == "007,0.25,0.25,0.5"
    )


@pytest.mark.parametrize(
    ("value", "metric"), [("0.5", "logloss"), ("0.0", "logloss"), ("0", "accuracy")]
)
def test_fractions_in_the_sample_suggest_log_loss(tmp_path, value, metric):
    sample = table({"test_id": TEST["test_id"], "label": [value] * 3})
    assert read(tmp_path, table(TRAIN), test=table(TEST), sample_submission=sample).metric == metric


def test_labels_are_spelled_as_in_training_unless_the_sample_shows_otherwise(tmp_path):
    train = {**TRAIN, "label": labels(30, ("0.0", "1.0"))}
    sample = table({"test_id": TEST["test_id"], "label": ["0"] * 3})
    assert "007,1.0\n" in render(tmp_path, train, BINARY, DECISIONS)
    assert "007,1\n" in render(tmp_path, train, BINARY, DECISIONS, sample_submission=sample)


def test_a_leaderboard_gets_the_probability_of_1_though_0_is_positive(tmp_path):
    sample = table({"test_id": TEST["test_id"], "label": ["0.5"] * 3})
    assert "007,0.25\n" in render(
        tmp_path, TRAIN, BINARY, None, positive="0", sample_submission=sample
    )
    assert "007,0.75\n" in render(tmp_path, TRAIN, BINARY, None, positive="0")


def test_a_json_sample_keeps_its_types(tmp_path):
    sample = "\n".join(json.dumps({"id": n, "label": "0"}) for n in range(3))
    text = render(
        tmp_path,
        TRAIN,
        BINARY,
        DECISIONS,
        {**TEST, "test_id": numbers(3)},
        sample_submission=sample,
    )
    assert json.loads(text.splitlines()[2]) == {"id": 2, "label": "1"}


def test_rows_named_by_two_columns(tmp_path):
    test = {"qid": ["1", "1", "2"], "aid": ["1", "2", "1"], "s1": TEST["s1"], "s2": TEST["s2"]}
    text = render(
        tmp_path, TRAIN, BINARY, None, test, sample_submission="qid,aid,y\n2,1,0\n1,1,0\n1,2,0"
    )
    assert text == "qid,aid,y\n2,1,0.5\n1,1,0.75\n1,2,0.25\n"


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ("test_id,y\n007,0\nb,0", r"lacks 1 id \(the first: 'a,1', of line 4\)"),
        (
            'test_id,y\n7,0\nb,0\n"a,1",0',
            r"lacks 1 id .* 1 unknown or repeated id \(the first: '7'",
        ),
        ('test_id,y\n007,0\nb,0\n"a,1",0\nb,0', "repeated id"),
        ("0\n0", "has 2 rows, but"),
        ('test_id,x,y,z\n007,0,0,0\nb,0,0,0\n"a,1",0,0,0', "several values"),
    ],
)
def test_a_sample_that_does_not_fit_is_refused_on_reading(tmp_path, sample, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, table(TRAIN), test=table(TEST), sample_submission=sample)


@pytest.mark.parametrize(
    ("predictions", "decisions", "message"),
    [
        (BINARY[:2], None, "shape"),
        (BINARY * [[1], [np.nan], [1]], None, "'b' has a prediction that is not a number"),
        (BINARY * 2, None, "'007' has a probability outside"),
        (BINARY, DECISIONS + 1, "no class"),
        (BINARY, DECISIONS[:2], "2 labels for 3"),
    ],
)
def test_unsound_predictions_are_refused(tmp_path, predictions, decisions, message):
    with pytest.raises(UserError, match=message):
        render(tmp_path, TRAIN, predictions, decisions)


def test_rounded_values_are_written_whole(tmp_path):
    train = {**TRAIN, "label": labels(30, "1234")}
    assert "007,3\n" in render(tmp_path, train, BINARY * 4, np.array([3.0, 1, 2]), metric="qwk")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"top_k": 2}, "qid,prediction\nq1,d2 d3\nq2,d1 d2\n"),
        ({"sample_submission": "qid,docs\nq2,d1 d2\nq1,d1 d2"}, "qid,docs\nq2,d1 d2\nq1,d2 d3\n"),
        ({"sample_submission": "qid,docs\nq2,\nq1,"}, "qid,docs\nq2,d1 d2 d3\nq1,d2 d3 d1\n"),
    ],
)
def test_top_k_lists(tmp_path, settings, expected):
    def rows(count):
        return {
            "qid": repeated([f"q{n + 1}" for n in range(count)], 3),
            "doc_id": ["d1", "d2", "d3"] * count,
            "query": repeated(sentences(count, 1), 3),
            "passage": sentences(3 * count, 2),
        }

    scores = np.array([[0.1], [0.9], [0.5], [0.7], [0.6], [0.2]])
    assert (
        render(tmp_path, {**rows(10), "label": labels(30)}, scores, None, rows(2), **settings)
        == expected
    )


def test_semeval_lines_and_the_scores_beside_them(tmp_path):
    dataset = read(tmp_path, thread_xml(2), test=thread_xml(1, labelled=False))
    arguments = (dataset.task, dataset.test, BINARY[:2])
    assert render_submission(dataset.form, *arguments, DECISIONS[:2]) == (
        b"Q0_R1\tQ0_R1_C1\t0\t0.75\ttrue\nQ0_R1\tQ0_R1_C2\t0\t0.25\tfalse\n"
    )
    old = SubmissionForm(kind="semeval2015")
    assert render_submission(old, *arguments, DECISIONS[:2]) == b"Q0_R1_C1\tGood\nQ0_R1_C2\tBad\n"
    assert render_scores(old, *arguments) == b"id,prediction\nQ0_R1_C1,0.75\nQ0_R1_C2,0.25\n"


def test_a_stored_form_of_an_unknown_kind_is_refused(tmp_path):
    dataset = read(tmp_path, table(TRAIN), test=table(TEST))
    form = SubmissionForm(kind="semeval2061")
    with pytest.raises(UserError, match="Did you mean 'semeval2016'"):
        render_submission(form, dataset.task, dataset.test, BINARY, DECISIONS)
