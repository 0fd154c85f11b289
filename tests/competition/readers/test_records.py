import pandas as pd
import pytest

from pairstack.api import UserError
from pairstack.competition.inference.language import name_language
from pairstack.competition.readers.records.kinds import infer_kind
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.shops import shops

LEFT, RIGHT, PAIRS = shops(60)


def read(data=(), **frames):
    usual = {"train": PAIRS, "left_table": LEFT, "right_table": RIGHT}
    frames = {name: rows for name, rows in (usual | frames).items() if rows is not None}
    return read_dataset(DataSettings(**dict(data)), frames)


def twins(left="{}_1", right="{}_2"):
    ours = LEFT.set_index("id").loc[PAIRS["left_id"], ["name", "brand", "price"]]
    theirs = RIGHT.set_index("id").loc[PAIRS["right_id"]].rename(columns={"title": "name"})
    sides = [
        t.rename(columns=s.format).reset_index(drop=True)
        for t, s in ((ours, left), (theirs, right))
    ]
    return pd.concat([*sides, PAIRS["label"]], axis=1)


def test_two_tables_need_no_flag():
    dataset = read({"missing": ["n/a"]})
    assert dataset.reading.records.describe() == (
        "Fields: name~title (text), brand (name), price (number), "
        "description (category, left only)."
    )
    row, (left, right, _) = dataset.train.iloc[0], PAIRS.iloc[0]
    assert row["left:text:name~title"] == LEFT.set_index("id")["name"][left]
    assert row["right"].startswith(RIGHT.set_index("id")["title"][right])
    assert not dataset.train["right"].str.contains("n/a").any()
    assert not dataset.schema.grouped


@pytest.mark.parametrize(
    "names", [("left_{}", "right_{}"), ("{}_a", "{}_b"), ("ltable_{}", "rtable_{}")]
)
def test_twin_columns_under_any_marks(names):
    first, other = (
        read(train=rows, left_table=None, right_table=None) for rows in (twins(), twins(*names))
    )
    assert len(first.schema.record) == 6
    pd.testing.assert_frame_equal(first.train, other.train)


def test_ids_find_their_rows_however_they_are_spelled():
    def numbered(ids, form):
        return ids.str[1:].astype(int).map(form.format)

    pairs = PAIRS.assign(
        left_id=numbered(PAIRS["left_id"], "{}"), right_id=numbered(PAIRS["right_id"], "{}.0")
    )
    left, right = (
        LEFT.assign(id=numbered(LEFT["id"], "{:03}")),
        RIGHT.assign(id=numbered(RIGHT["id"], "{}")),
    )
    pd.testing.assert_frame_equal(
        read(train=pairs, left_table=left, right_table=right).train, read().train
    )


@pytest.mark.parametrize("names", [("source_id", "target_id"), ("id", "duplicate_of")])
def test_ids_under_a_name_that_a_label_might_have(names):
    pairs = PAIRS.set_axis([*names, "label"], axis=1)
    pd.testing.assert_frame_equal(read(train=pairs).train, read().train)


def test_the_key_is_the_column_that_the_pairs_point_to():
    left = LEFT.rename(columns={"id": "sku"}).assign(brand_id="7")
    assert read(left_table=left).reading.records.left.key == "sku"


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("zip", ["10115", "80331"], "code"),
        ("x", ["007", "123"], "code"),
        ("x", ["KX-67", "B12"], "code"),
        ("weight", ["2 kg", "300 g"], "number"),
        ("x", ["2001-05-03", "3 May 2001"], "date"),
        ("x", ["red", "blue"] * 20, "category"),
        ("authors", ["A. Lee, B. Kim", "C. Ott"], "name"),
        ("x", ["a red lamp", "a blue drill"], "text"),
    ],
)
def test_kinds(name, values, kind):
    assert infer_kind(name, values) == kind


def test_a_kind_can_be_overruled():
    assert "price (code)" in read({"field_kind": ["price=code"]}).reading.records.describe()


def test_the_language_of_titles():
    assert (
        name_language(["wireless mouse", "case for tablet", "usb hub", "red lamp"])
        == "English keywords"
    )
    assert name_language(["Maus mit Kabel", "Hülle für Tablet", "gaming hub"]) == "Latin script"


@pytest.mark.parametrize(
    ("data", "frames", "message"),
    [
        ({}, {"train": PAIRS.replace({"a3": "a999"})}, "lacks .*the first: 'a999'"),
        ({}, {"left_table": pd.concat([LEFT, LEFT[:1]])}, "repeats 1 id"),
        ({}, {"left_table": RIGHT, "right_table": LEFT}, "swapped"),
        ({}, {"right_table": RIGHT.assign(id="x" + RIGHT["id"])}, "--right-table names"),
        ({}, {"right_table": None}, "Name the right side too"),
        ({}, {"right_table": RIGHT[["id"]]}, "only ids"),
        ({"field_kind": ["prize=code"]}, {}, "Did you mean"),
        ({"field_kind": ["price=money"]}, {}, "kind of field"),
        (
            {},
            {
                "train": twins(),
                "test": twins().drop(columns=["price_2", "label"]),
                "left_table": None,
                "right_table": None,
            },
            "lacks the column price_2",
        ),
    ],
)
def test_mistakes_are_named(data, frames, message):
    with pytest.raises(UserError, match=message):
        read(data, **frames)
