"""No placeholder of a sample is submitted, and no prediction takes the place of an id."""

import numpy as np
import pytest

from pairstack.competition.runtime.errors import UserError
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from pairstack.competition.submission.rendering import render_submission
from tests.competition.readers.samples import labels, sentences
from tests.competition.submission.test_submission import BINARY, SHARES, TEST, THREE, TRAIN, render
from tests.real_data import ROOT

CASES = ROOT / "tests" / "cases"
ROWS = {**TEST, "test_id": ["100", "101", "102"]}
GRADES = {**TRAIN, "label": labels(30, "123")}


def sample(header, cells):
    return "\n".join([*filter(None, [header]), *(cells.replace("ID", n) for n in ROWS["test_id"])])


def read_case(train, given):
    files = {"test": CASES / "test.csv", "sample_submission": CASES / given}
    return read_dataset(DataSettings(train=[CASES / train], **files))


def test_a_class_that_training_lacks_gets_0(caplog):
    dataset = read_case("classes/train.csv", "classes/sample.csv")
    assert dataset.task.classes == ("other", "related", "same")
    shares = np.tile([0.5, 0.375, 0.125], (8, 1))
    content = render_submission(dataset.form, dataset.task, dataset.test, shares, None)
    assert content.startswith(b"id,same,related,other,spam\n100,0.125,0.375,0.5,0\n")
    assert "no training row has: spam" in caplog.text


def test_so_does_a_numbered_class_in_a_sample_of_ones_and_zeros(tmp_path):
    given = sample("id,class_0,class_1,class_2,class_3", "ID,1,0,0,0")
    text = render(tmp_path, GRADES, SHARES, None, ROWS, sample_submission=given, task="multiclass")
    assert text.splitlines()[1] == "100,0,0.5,0.25,0.25"


def test_a_sample_of_ids_alone_is_refused():
    with pytest.raises(UserError, match="no column for predictions: its column id holds ids"):
        read_case("train.csv", "ids-only/sample.csv")


@pytest.mark.parametrize(
    ("train", "header", "cells", "message"),
    [
        (TRAIN, "id,p_0,p_1,p_2", "ID,0.33,0.33,0.33", "column p_2, which is neither"),
        (TRAIN, "id,label,probability", "ID,0,0.5", "placeholder '0.5' would be submitted"),
        (TRAIN, "id,label,Usage", "ID,0,Public", "column Usage, which is neither"),
        (TRAIN, "id,label,rank", "ID,0,1ID", "column rank, which is neither"),
        (TRAIN, "id,run_id,score", "ID,0,0.5", "column run_id, which is neither"),
        (TRAIN, "label,confidence", "0,0.5", "column confidence, which is neither"),
        (TRAIN, "", "ID,0.5,0.5", "column 2, which is neither"),
        (TRAIN, "", "ID", "no column for predictions"),
        (TRAIN, "pair", "ID", "no column for predictions"),
        (TRAIN, "", "0,ID", "neither an id|no column for predictions"),
        (TRAIN, "id,test_id", "ID,ID", "no column for predictions"),
        (TRAIN, "id,false", "ID,0.5", "probability of false alone"),
        (THREE, "id,label,no,maybe,sure", "ID,no,0.33,0.33,0.33", "column label, which is neither"),
        (
            THREE,
            "id,no,maybe,sure,weight",
            "ID,0.33,0.33,0.33,1",
            "column weight, which is neither",
        ),
        (THREE, "id,maybe,sure", "ID,0.5,0.5", "but none for no"),
        (THREE, "id,sure", "ID,0.5", "probability of sure alone"),
    ],
)
def test_what_cannot_be_filled_is_refused(tmp_path, train, header, cells, message):
    with pytest.raises(UserError, match=message):
        render(tmp_path, train, BINARY, None, ROWS, sample_submission=sample(header, cells))


def test_a_constant_column_of_the_test_file_is_copied(tmp_path):
    test, given = {**ROWS, "run": ["a"] * 3}, sample("test_id,run,label", "ID,a,0.5")
    assert "\n100,a,0.75\n" in render(tmp_path, TRAIN, BINARY, None, test, sample_submission=given)


def test_ids_that_end_like_classes_stay(tmp_path):
    train = {**TRAIN, "label": labels(30, "12")}
    test = {"id_1": ["5", "6", "7"], "id_2": ["8", "9", "9"], "s1": ROWS["s1"], "s2": ROWS["s2"]}
    given = "id_1,id_2,label\n5,8,0.5\n6,9,0.5\n7,9,0.5"
    assert "\n5,8,0.75\n" in render(tmp_path, train, BINARY, None, test, sample_submission=given)


def test_ids_stay_beside_a_class_or_a_prediction_of_their_name(tmp_path):
    train = {**TRAIN, "label": labels(30, ("en", "id", "ms"))}
    test = {"id": ROWS["test_id"], "s1": sentences(3, 1), "s2": sentences(3, 2)}
    assert render(tmp_path, train, SHARES, None, test).startswith(
        "id,prediction_en,prediction_id,prediction_ms\n100,0.5,0.25,0.25\n"
    )
    train, test = ({"prediction": rows.pop("id"), **rows} for rows in (dict(TRAIN), test))
    text = render(tmp_path, train, BINARY, None, test, id="prediction")
    assert text.startswith("prediction,predicted\n100,0.75\n")
