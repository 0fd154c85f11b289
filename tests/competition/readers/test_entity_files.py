"""Whole tables and their labels, as people save them."""

from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import UserError
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.firms import firms, two_tables

pytestmark = pytest.mark.usefixtures("here")

TABLE, TRUTH = firms(40)
TABLE = TABLE.assign(id=TABLE.index)
MATCHES = [tuple(own[:2]) for own in TRUTH.groupby(TRUTH).groups.values() if len(own) > 1]


def read(labels=None, table=TABLE, right=None, **settings):
    files, frames = {}, {}
    for name, given in {"train": labels, "left_table": table, "right_table": right}.items():
        if isinstance(given, str):
            files[name] = Path(f"{name}.csv")
            files[name].write_text(given, encoding="utf-8")
        elif given is not None:
            (files if isinstance(given, Path) else frames)[name] = given
    files |= {"train": [files["train"]]} if "train" in files else {}
    task = "dedupe" if right is None else "link"
    return read_dataset(DataSettings(task=task, **files, **settings), frames).entities


def pairs(*arguments, **settings):
    found = read(*arguments, **settings).verdicts
    return list(zip(found.first, found.second, found.labels, strict=True))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("left_id,right_id,label\n1,2,1\n4,3,0\n5,6,\n", [1, 0]),
        ("Left ID;Right ID;Label\n1;2;Yes\n;;\n3.0;4.0;unsure\n", [1, -1]),
        ("left_id,right_id\n1,2\n3,4\n", [1, 1]),
        ("person_id_1,person_id_2\n1,2\n3,4\n", [1, 1]),
        ("id,duplicate_of\n1,2\n3,4\n5,\n", [1, 1]),
        ("id,matches\n1,1 2\n3,3 4\n", [1, 1]),
        (",left_id,right_id\n0,1,2\n1,3,4\n", [1, 1]),
        ("left_id,right_id,my call\n1,2,no\n3,4,no\n", [0, 0]),
        ("a,b,ok\n1,2,TRUE\n3,4,FALSE\n", [1, 0]),
        ("1,2,1\n3,4,0\n", [1, 0]),
    ],
)
def test_forms_of_pairs(text, labels):
    assert pairs(text) == [(1, 2, labels[0]), (3, 4, labels[1])]


def test_a_workbook_with_blank_rows_and_a_table_without_ids():
    rows = [(1, 2, "y"), (None, None, None), (3, 4, "n"), (5, 6, None)]
    pd.DataFrame(rows, columns=["left_id", "right_id", "label"]).to_excel("a.xlsx", index=False)
    assert pairs(Path("a.xlsx"), TABLE.drop(columns="id")) == [(1, 2, 1), (3, 4, 0)]


def test_matches_under_names_that_do_not_tell():
    assert pairs(pd.DataFrame(MATCHES, columns=["old", "new"])) == [(*one, 1) for one in MATCHES]


@pytest.mark.parametrize(
    "labels",
    [
        pd.DataFrame({"id": TABLE["id"], "cluster_id": TRUTH}),
        pd.DataFrame({"cluster_id": TRUTH, "person_id": TABLE["id"]}),
        pd.DataFrame({"id": TABLE["id"], "firm": TRUTH}),
        pd.DataFrame({"id": TABLE["id"], "label": TRUTH}),
        TABLE.assign(staff=TABLE.index % 7, cluster_id=TRUTH, cluster_score=0.9),
    ],
    ids=["plain", "turned", "any name", "label", "an answer"],
)
def test_numbers_of_entities_are_not_taken_for_ids(labels):
    found = read(labels).verdicts
    assert (found.entity.tolist(), len(found.labels)) == (TRUTH.astype(str).tolist(), 0)


def test_entities_0_and_1_and_none():
    found = read("id,cluster_id\n0,0\n1,0\n2,1\n3,-1\n4,\n5,n/a\n").verdicts
    assert found.entity[:7].tolist() == ["0", "0", "1", "", "", "", ""]


def test_the_records_tell_which_column_is_of_which_table():
    left, right, true = two_tables(30)
    places = [{name: at for at, name in enumerate(own["id"])} for own in (left, right)]
    true = sorted((places[0][a], places[1][b]) for a, b in true)
    turned = pd.DataFrame([(b, a) for a, b in true], columns=["shop", "ours"])
    found = pairs(turned, left.drop(columns="id"), right.drop(columns="id"))
    assert found == [(a, b + 30, 1) for a, b in true]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("left_id,right_id,label\n1,2,1\n3,999,0\n", r"lacks \(line 3; the first: '999'"),
        ("left_id,right_id,label\n1,2,1\n3,4,7\n", r"has '7' in its column label \(line 3"),
        ("left_id,right_id,ok\n1,2,yes\n3,4,no\n5,6,no\n7,8,yse\n", "has 'yse'"),
        ("left_id,right_id,label\n1,2,1\n3,,1\n", "a match without an id"),
        ("left_id,right_id,ann,bob\n1,2,1,0\n3,4,0,1\n", "Which of ann, bob"),
        ("id,cluster_id\n1,a\n2,a\n1,b\n", "gives the id '1' two entities"),
        ("id,is_duplicate\n1,yes\n2,no\n", "not which rows belong together"),
        ("name,town\nsome firm,here\n", "no column with the ids"),
    ],
)
def test_bad_labels(text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


def test_a_column_of_flags_names_no_entities():
    with pytest.raises(UserError, match="not which rows belong together"):
        read(table=TABLE.assign(dup=TRUTH.duplicated()), label="dup")


def test_rows_that_are_counted_from_1_are_refused():
    with pytest.raises(UserError, match="count them from 1"):
        read(
            pd.DataFrame(MATCHES[:9], columns=["left_id", "right_id"]) + 1, TABLE.drop(columns="id")
        )


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("first,last\nAda,Byron\n,\nAlan,Turing\n", ["first", "last"]),
        ("Vorname;Ort\nAda;Bonn\nAlan;Ulm\n", ["Vorname", "Ort"]),
        ("Company Name\nAlder Books\nCorvid Print\n", ["Company Name"]),
        ("name\nAlder\nCorvid\n", ["name"]),
        ("Our suppliers\n\nname\nAlder\nCorvid\n", ["name"]),
        ("Alder Books\nCorvid Print\n", ["1"]),
        ("Ada,12 Elm Street\nAlan,3 Oak Rd\n", ["1", "2"]),
    ],
)
def test_the_header_is_no_record(text, columns):
    (table,) = read(table=text).originals
    assert (list(table), len(table)) == (columns, 2)


def test_commas_in_a_plain_list_are_text():
    lines = [f"Firm {number}{', Ltd' * (number % 3 == 0)}" for number in range(30)]
    assert read(table="\n".join(["name", *lines])).originals[0]["name"].tolist() == lines


def test_spaces_are_kept_for_the_answer_only():
    found = read(table='id,name,town\n1, Alder Books ,"Ulm, "\n2, "Corvid, Ltd",Bonn\n')
    assert found.originals[0].to_numpy().tolist() == [
        ["1", " Alder Books ", "Ulm, "],
        ["2", "Corvid, Ltd", "Bonn"],
    ]
    assert found.tables[0].main[0] == "Alder Books"
