"""Values by their meaning, tables without ids, and ids with spaces."""

import json
from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import UserError, score_files
from pairstack.competition.readers.record_tables import read_records
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.shops import linking_run, shops

LEFT, RIGHT, PAIRS = shops(60)
MATCHES = PAIRS[PAIRS["label"] == 1].drop(columns="label")


def values(name, cells, **settings):
    table = pd.DataFrame({"id": range(len(cells)), name: cells})
    found = read_records(table, data=DataSettings(**settings))
    return found.layout.left.fields[0].kind, found.records["left"].main.tolist()


@pytest.mark.parametrize(
    ("name", "cells", "kind", "expected"),
    [
        ("x", ["(415) 212-3699", "+1 415 212 3699", "415.212.3699"], "phone", ["4152123699"] * 3),
        ("tel", ["+49 30 901820", "030 901820", "+49 (0)30 901820"], "phone", ["30901820"] * 3),
        (
            "x",
            ["Ann@Mail.org", "Ann <ann@mail.org>", "mailto:ann@mail.org"],
            "email",
            ["ann@mail.org"] * 3,
        ),
        ("dob", ["25/02/2003", "25 Feb 2003", "37677"], "date", ["2003-02-25"] * 3),
        ("dob", [37677, 37678], "date", ["2003-02-25", "2003-02-26"]),
        ("x", ["01/02/2003", "25/02/2003"], "date", ["2003-02-01", "2003-02-25"]),
        ("x", ["4.00638E+12", "4006381333931"], "code", ["", "4006381333931"]),
        (
            "zip",
            ["02134", "2134", "10001.0", "94110"],
            "code",
            ["02134", "02134", "10001", "94110"],
        ),
        ("x", ["1.299,00", "2,5", "1.300", "n/a"], "number", ["1299", "2.5", "1300", ""]),
        ("ean", ["4,006,381,333,931", "4.006.381.333.931"], "code", ["4006381333931"] * 2),
        ("x", [1.299, 629.0], "number", ["1.299", "629"]),
        ("surname", ["Null", "Lee", "NULL"], "name", ["Null", "Lee", ""]),
        ("country", ["NA", "DE", "FR"], "text", ["NA", "DE", "FR"]),
    ],
)
def test_each_value_has_one_spelling(name, cells, kind, expected):
    assert values(name, cells) == (kind, expected)


def test_what_no_cell_tells_is_named_and_a_setting_decides_it(caplog):
    assert values("x", ["01/02/2003"])[1] == ["2003-01-02"]
    assert "--days-first" in caplog.text
    assert values("x", ["01/02/2003"], days_first=True)[1] == ["2003-02-01"]
    assert values("x", ["1,200"], decimal=",")[1] == ["1.2"]


@pytest.mark.parametrize(
    ("columns", "settings", "ids"),
    [
        ({}, {}, ["0", "1"]),
        ({"tax_id": [7, 8]}, {}, ["0", "1"]),
        ({"customer_id": ["c 7", "c 8"]}, {}, ["c 7", "c 8"]),
        ({"id": [7, 8], "ref": ["x", "y"]}, {"left_key": "ref"}, ["x", "y"]),
        ({"id": [7, 7], "tid": [1, 2]}, {}, ["1", "2"]),
        ({"id": [7, 7]}, {"left_key": "none"}, ["0", "1"]),
    ],
)
def test_a_tables_key(columns, settings, ids):
    table = pd.DataFrame({"name": ["Ann", "Bo"], "dob": ["25/02/2003", ""], "entity": 1, **columns})
    found = read_records(table, data=DataSettings(**settings), reserved=["entity"])
    assert found.records["left"].ids.tolist() == found.records["right"].ids.tolist() == ids
    assert found.records["left"].cells["left:date:dob"].tolist() == ["2003-02-25", ""]
    assert found.originals["left"]["dob"].tolist() == ["25/02/2003", ""]
    assert list(found.originals["left"].columns) == list(table)
    assert "entity" not in found.layout.named("left")


def test_two_tables_fields_are_paired():
    names = [field.name for field in read_records(LEFT, RIGHT).layout.right.fields]
    assert names == ["name~title", "brand", "price"]


def by_number(pairs, start=0):
    return pairs.assign(
        left_id=pd.Index(LEFT["id"]).get_indexer(pairs["left_id"]) + start,
        right_id=pd.Index(RIGHT["id"]).get_indexer(pairs["right_id"]) + start,
    )


def read(train, left=LEFT, right=RIGHT, **settings):
    frames = {"train": train, "left_table": left, "right_table": right}
    return read_dataset(DataSettings(**settings), frames)


def test_pairs_may_name_the_rows_of_tables_without_ids():
    tables = LEFT.drop(columns="id"), RIGHT.drop(columns="id")
    pd.testing.assert_frame_equal(read(by_number(PAIRS), *tables).train, read(PAIRS).train)
    with pytest.raises(UserError, match="seems to count them from 1"):
        read(by_number(PAIRS, 1), *tables)
    corpus = read(by_number(MATCHES), *tables, task="retrieval").retrieval
    assert len(corpus.queries["train"].matches.grades) == len(MATCHES)
    assert not corpus.one_table


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(70, None, -1)])
def test_one_table_without_ids_is_recognised_in_any_order(rows):
    table = pd.concat([LEFT[["name"]][:40], LEFT[["name"]][:40] + " new"], ignore_index=True)
    left = table[rows]
    pairs = pd.DataFrame({"left_id": left.index.get_indexer(range(30)), "right_id": range(40, 70)})
    found = read(pairs, left.reset_index(drop=True), table, task="retrieval").retrieval
    assert found.one_table
    for queries in found.queries.values():
        assert found.corpus.texts[queries.itself].tolist() == queries.table.texts.tolist()


def test_a_thousands_mark_in_an_id_makes_no_list():
    right = RIGHT.assign(id=range(990, 990 + len(RIGHT)))
    ids = MATCHES["right_id"].map(dict(zip(RIGHT["id"], right["id"], strict=True)))
    found = read(MATCHES.assign(right_id=ids.map("{:,}".format)), LEFT, right, task="retrieval")
    documents = found.retrieval.queries["train"].matches.documents
    assert sorted(found.retrieval.corpus.ids[documents].astype(int)) == sorted(ids)


def test_ids_with_spaces_are_listed_and_scored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    right = RIGHT.assign(id="item " + RIGHT["id"])
    matches = MATCHES.assign(right_id="item " + MATCHES["right_id"])
    given = {"train": matches[:30], "test": matches[30:][["left_id"]], "metric": "mrr@3"}
    run = linking_run(**given, left_table=LEFT, right_table=right, members=["fusion"])
    with pytest.raises(UserError, match=r"'item .* cannot go in a list"):
        run.blend("out.trec")
    run.blend("out.csv")
    lists = pd.read_csv("out.csv")["right_id"].map(json.loads)
    assert set(lists.explode()) <= set(right["id"])
    matches[30:].to_csv("gold.csv", index=False)
    assert score_files("gold.csv", "out.csv", metric="mrr@3")["mrr@3"] > 0.7
    assert not Path("out.trec").exists()
