"""Files as people have them, which were once misread. Each test holds the right value."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from pairstack.api import PairClassifier, Run, UserError, load
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.real_data import ROOT

AB = {"left_table": "a.csv", "right_table": "b.csv"}
CHEAP = {
    "members": ["linear"],
    "features": {"families": ["fields"]},
    "blend": {"method": "mean", "stackers": []},
    "folds": {"count": 2},
    "preset": "quick",
    "metric": "f1",
}


@pytest.fixture
def case(monkeypatch):
    return lambda name: monkeypatch.chdir(ROOT / "tests" / "cases" / name)


def read(train="train.csv", frames=None, metric=None, **settings):
    return read_dataset(DataSettings(train=[train], **settings), frames, metric=metric)


def matches(dataset):
    queries, corpus = dataset.retrieval.queries["train"], dataset.retrieval.corpus
    found = queries.matches
    return set(zip(queries.table.ids[found.queries], corpus.ids[found.documents], strict=True))


def test_a_label_with_thousands(case):
    case("thousands-label")
    assert read(metric="rmse").train["label"].tolist()[7:10] == ["991", "1004", "1017"]


def test_a_price_with_a_dot_between_thousands(case, tmp_path):
    case("thousands-dot")
    run = Run(train="pairs.csv", **AB, **CHEAP, work=tmp_path, jobs=1)
    prices = run.features().iloc[0]  # 1.299 € and 1299.00
    assert (prices["fields.price:equal"], prices["fields.price:log_gap"]) == (1, 0)


def test_an_estimator_reads_datetimes_as_their_strings(case):
    case("datetime-columns")
    train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
    model = PairClassifier(**CHEAP).fit(train.drop(columns="label"), train["label"])
    labels = test.pop("label")
    typed = test.assign(dob_l=pd.to_datetime(test["dob_l"]))
    assert np.array_equal(model.predict_proba(typed), model.predict_proba(test))
    assert f1_score(labels, model.predict(typed)) > 0.95


@pytest.mark.parametrize("test", ["test.xlsx", "test_dmy.csv", "test_dmy_right.csv"])
def test_a_test_file_may_write_dates_otherwise(case, test):
    case("xlsx-dates")
    pd.testing.assert_frame_equal(read(test=test).test, read(test="test.csv").test)


def test_a_bundle_reads_dates_by_value_and_misses_no_renamed_field(case, tmp_path):
    case("bundle-dates")
    Run(train="train.csv", **AB, **CHEAP, work=tmp_path / "w", jobs=1).export(tmp_path / "model")
    bundle, pairs = load(tmp_path / "model"), pd.read_csv("test.csv")
    expected = bundle.with_tables("a.csv", "b.csv").predict(pairs)
    assert f1_score(pd.read_csv("gold.csv")["label"], expected > 0.5) > 0.95
    for table in ("b.xlsx", "b_dmy.csv"):
        assert np.array_equal(bundle.with_tables("a.csv", table).predict(pairs), expected)
    with pytest.raises(UserError, match=r"lacks dob.* has birth_date"):
        bundle.with_tables("a.csv", "b.csv").index("b.csv").search_all("a_renamed.csv")


@pytest.mark.parametrize("name", ["two-digit-years", "side-formats", "spaced-digits"])
def test_another_spelling_gives_the_same_rows(case, name):
    case(name)
    dataset = read()
    assert len(dataset.schema.record) == 4
    assert not dataset.anonymised
    pd.testing.assert_frame_equal(dataset.train, read("control.csv").train)


@pytest.mark.parametrize("gap", ["NULL", "N/A", "NaN", "#N/A", "\\N"])
def test_a_word_for_no_phone_is_a_gap(case, gap):
    case("null-phones")
    frames = {
        side: pd.read_csv(f"{name}_null.csv", na_filter=False).replace("NULL", gap)
        for side, name in (("left_table", "a"), ("right_table", "b"))
    }
    expected = read(left_table="a_empty.csv", right_table="b_empty.csv", test="test.csv").test
    assert (expected["left:phone:phone"] == "").any()
    pd.testing.assert_frame_equal(read(frames=frames, test="test.csv").test, expected)


@pytest.mark.parametrize("right", ["right.csv", "right-reordered.csv"])
def test_values_pair_the_fields_that_names_do_not(case, right):
    case("crossed-names")
    layout = read("pairs.csv", left_table="left.csv", right_table=right).reading.records
    assert {f.name for f in layout.left.fields} == {
        "first_name~given_name",
        "last_name~family_name",
    }


def test_only_the_key_is_an_id(case):
    case("second-id")
    dataset = read("matches.csv", task="retrieval", left_table="table.csv", right_table="table.csv")
    assert "tax_id (code)" in dataset.reading.records.describe()


def test_one_bad_byte_spoils_no_other_row(case):
    case("bad-byte")
    assert all("Müller" in text for text in read("pairs.csv", **AB).train.loc[0, ["left", "right"]])


def test_a_merged_cell_fills_its_range(case):
    case("merged-cells")
    queries = read("matches.xlsx", task="retrieval", right_table="b.csv").retrieval.queries["train"]
    assert (len(queries), len(queries.matches.grades), all(queries.table.texts)) == (20, 40, True)
    assert len(matches(read("ids.xlsx", task="retrieval", **AB))) == 40
    merged = read("pairs.csv", left_table="a.xlsx", right_table="b.csv")
    pd.testing.assert_frame_equal(merged.train, read("pairs.csv", **AB).train)


def test_a_list_of_objects_is_one_field(case):
    case("object-lists")
    nested, flat = (
        read("pairs.csv", left_table=f"{start}left.jsonl", right_table=f"{start}right.jsonl")
        for start in ("", "flat-")
    )
    assert len(nested.tables["left"].ids) == 30
    pd.testing.assert_frame_equal(nested.train, flat.train)


@pytest.mark.parametrize(
    "form", [None, "{},{}", "{}, {}", "{};{}", "{}|{}", "{} {}", "['{}', '{}']", "[{} {}]"]
)
def test_a_list_of_ids_with_any_separator(case, form):
    case("comma-list")
    lists = [form and form.format(n, n + 100) for n in range(30)]
    frames = form and {"train": pd.read_csv("matches.csv").assign(right_ids=lists)}
    expected = {(str(n), str(n + step)) for n in range(30) for step in (0, 100)}
    assert matches(read("matches.csv", frames, task="retrieval", **AB)) == expected


def test_a_column_for_each_match(case):
    case("wide-matches")
    expected = {(f"a{n}", f"b{n + step}") for n in range(20) for step in (0, 20)}
    assert matches(read("matches.csv", task="retrieval", **AB)) == expected


def test_options_that_are_numbers(case):
    case("numeric-options")
    dataset = read()
    assert dataset.reading.options.marks == ("A", "B", "C", "D")
    assert set(dataset.train["right"][:4]) == {"82", "72", "73", "74"}
    assert len(dataset.train) == 4 * (len(Path("train.csv").read_text().splitlines()) - 1)
