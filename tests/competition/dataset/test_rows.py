"""A schema says what a row is, and rows are the same wherever their cells come from."""

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Run, load
from pairstack.competition.dataset.rows import build_rows
from pairstack.competition.dataset.schema import Field, Schema
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.competition.readers.samples import labels, repeated, sentences

COLUMNS = ["right", "body", "left", "asker", "position", "group", "extra:age", "extra:town"]
FORUM = Schema.with_columns(COLUMNS, numeric=["extra:age"])


def cells(rows):
    """By column, with None for NaN."""
    return rows.astype(object).where(rows.notna(), None).to_dict("list")


def test_the_schema_of_a_table():
    texts = dict.fromkeys(["id", "body", "right", "left", "left_chars", "group", "label"], "a")
    rows = pd.DataFrame([texts | {"extra:age": 7.0, "extra:zip": "7", "weight": 2.0}])
    assert Schema.of(rows) == Schema(
        left=(Field("left", characters="left_chars"), Field("body")),
        right=(Field("right"),),
        context=(Field("extra:age", "number"), Field("extra:zip", "category")),
        metadata=("group",),
        targets=("label",),
        weighted=True,
    )


def test_a_sides_text_is_its_fields_in_order():
    rows = pd.DataFrame({"body": ["How?"], "left": ["Visa"], "right": ["Ask."]})
    assert FORUM.text(rows, "left").tolist() == ["Visa How?"]
    assert FORUM.text(rows, "left", "\n").tolist() == ["Visa\nHow?"]
    assert FORUM.text(rows, "right").tolist() == ["Ask."]


def test_what_is_not_given_is_unknown():
    rows = build_rows(FORUM, {"left": ["a", "a"], "body": ["b", "c"], "right": ["x", "y"]})
    assert cells(rows) == {
        "left": ["a", "a"],
        "body": ["b", "c"],
        "right": ["x", "y"],
        "group": ["a\nb", "a\nc"],
        "position": [None, None],
        "asker": ["", ""],
        "extra:age": [None, None],
        "extra:town": ["", ""],
    }
    assert Schema.of(rows) == FORUM


def test_cells_are_taken_as_they_are_and_in_their_order():
    left = pd.Series([" A\xa0", "\ud83d"], index=[9, 3], dtype=object)
    rows = build_rows(Schema(), {"left": left, "right": np.array(["x", "y"]), "other": [1, 2]})
    assert cells(rows) == {"left": [" A\xa0", "\ud83d"], "right": ["x", "y"]}
    assert rows.index.tolist() == [0, 1]


def test_compact_rows_hold_strings_as_pandas_does():
    given = {"left": ["a"], "right": ["b"]}
    assert build_rows(Schema(), given, compact=True).equals(pd.DataFrame(given))


@pytest.mark.parametrize("count", [0, 1])
def test_whole_numbers_and_no_rows_keep_the_schema(count):
    assert Schema.of(build_rows(FORUM, {"left": ["a"] * count, "extra:age": [7] * count})) == FORUM


def test_a_file_a_dataframe_and_a_bundles_pairs_give_the_same_rows(tmp_path):
    train = pd.DataFrame(
        {
            "topic": repeated([f"T{n}" for n in range(20)], 3),
            "subject": repeated(sentences(20, 1), 3),
            "details": repeated(sentences(20, 2), 3),
            "answer": sentences(60, 3),
            "user": labels(60, ["ann", "bo", "cy"]),
            "votes": np.arange(60) % 7,
            "label": labels(60),
        }
    )
    texts = [
        (" Cafe\u0301 ", "near\xa0me", "Try this one"),
        ("Café", "near me", "no idea at all "),
        ("Café", "", "what is that"),
    ]
    test = pd.DataFrame(texts, columns=["subject", "details", "answer"])
    test = test.assign(topic="", user="", votes=np.nan)
    roles = {"left": "subject", "body": "details", "right": "answer"}
    roles |= {"group": "topic", "author": "user", "extra": ["votes"]}
    files = {"train": tmp_path / "train.csv", "test": tmp_path / "test.csv"}
    train.to_csv(files["train"], index=False)
    test.to_csv(files["test"], index=False)
    run = Run(
        train=train,
        data=roles,
        members=["linear"],
        features={"families": ["surface"]},
        folds={"count": 2},
        work=tmp_path / "work",
        jobs=1,
    )
    run.blend()
    run.export(tmp_path / "bundle")

    of_file = read_dataset(DataSettings(train=[files["train"]], test=files["test"], **roles)).test
    of_frame = read_dataset(DataSettings(**roles), {"train": train, "test": test}).test
    of_pairs = load(tmp_path / "bundle")._scorer.rows_of([*texts[:2], ("Café", "what is that")])
    for rows in (of_file, of_frame, of_pairs):
        assert Schema.of(rows) == Schema.of(of_pairs)
        assert cells(rows[list(of_pairs)]) == {
            "left": ["Café"] * 3,
            "body": ["near me", "near me", ""],
            "right": ["Try this one", "no idea at all", "what is that"],
            "group": ["Café\nnear me", "Café\nnear me", "Café\n"],
            "author": [""] * 3,
            "extra:votes": [None] * 3,
        }
