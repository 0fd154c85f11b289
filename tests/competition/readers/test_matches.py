from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import UserError, score_files
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.shops import shops

pytestmark = pytest.mark.usefixtures("here")

LEFT, RIGHT, PAIRS = shops(60)
MATCHES = PAIRS[PAIRS["label"] == 1].drop(columns="label")


def read(data=(), **frames):
    usual = {"train": MATCHES, "left_table": LEFT, "right_table": RIGHT}
    frames = {name: rows for name, rows in (usual | frames).items() if rows is not None}
    return read_dataset(DataSettings(task="retrieval", **dict(data)), frames).retrieval.queries


@pytest.mark.parametrize(
    "frames",
    [
        {"train": MATCHES.set_axis(["source_id", "target_id"], axis=1)},
        {"train": MATCHES.set_axis(["query", "label"], axis=1)},
        {"train": PAIRS.rename(columns={"label": "matching"})},
        {"valid": PAIRS.rename(columns={"label": "relevance"})},
        {"train": PAIRS, "valid": PAIRS.rename(columns={"label": "relevance"})},
        {
            "train": MATCHES.assign(left_id="q " + MATCHES["left_id"]),
            "left_table": LEFT.assign(id="q " + LEFT["id"]),
        },
    ],
)
def test_matches_and_grades_under_other_names(frames):
    assert len(read(**frames)["valid" if "valid" in frames else "train"].matches.grades) == len(
        MATCHES
    )


def test_lists_of_ids_under_any_name():
    lists = PAIRS.groupby("left_id")["right_id"].agg(" ".join).rename("matches").reset_index()
    assert len(read(train=lists)["train"].matches.grades) == len(PAIRS)


def test_a_flag_that_may_be_the_grade_is_asked_about():
    train = PAIRS.rename(columns={"label": "flag"})
    with pytest.raises(UserError, match="pass --label flag"):
        read(train=train)
    assert len(read({"label": "flag"}, train=train)["train"].matches.grades) == len(MATCHES)
    assert len(read({"label": "none"}, train=train)["train"].matches.grades) == len(PAIRS)


def test_a_documents_text_beside_a_match_is_not_the_query():
    train = MATCHES.assign(name=MATCHES["right_id"].map(RIGHT.set_index("id")["title"]))
    found = read(train=train, left_table=LEFT[["id", "name"]])["train"].table
    assert found.texts.tolist() == LEFT.set_index("id")["name"][found.ids].tolist()


def test_two_columns_that_may_hold_the_queries_ids():
    with pytest.raises(UserError, match="both id and query_id"):
        read(test=pd.DataFrame({"id": ["a0", "a1"], "query_id": ["a5", "a6"]}))


def test_one_column_of_queries_with_commas():
    LEFT[["name"]][:3].to_csv("asked.csv", index=False)
    train = MATCHES.merge(LEFT, left_on="left_id", right_on="id")[["name", "right_id"]]
    found = read({"test": "asked.csv"}, train=train, left_table=None)["test"]
    assert found.table.texts.tolist() == LEFT["name"][:3].tolist()


@pytest.mark.parametrize(
    ("gold", "run"),
    [
        ("qid,doc_id\n1,7\n2,8\n", "qid,doc_id\n001,009 007\n002,008\n"),
        ("source_id,target_id\na,x1\nb,y1\n", "source_id,target_id\na,z1 x1\nb,y1\n"),
        ("qid,doc_id,label\na,x1,1\na,z1,0\nb,y1,1\n", "qid,doc_id\na,u1 x1\nb,y1\n"),
        ("qid,doc_id,score\na,Oslo,1\nb,Red_Sea,1\n", "qid,doc_id\na,Rome Oslo\nb,Red_Sea\n"),
    ],
)
def test_a_submission_is_scored_against_a_file_of_matches(gold, run):
    Path("gold.csv").write_text(gold)
    Path("run.csv").write_text(run)
    assert score_files("gold.csv", "run.csv", metric="f1")["f1"] == pytest.approx(0.8)
