"""Whole runs of dedupe and link."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import UserError, load
from pairstack.competition.recipes import recipe
from tests.firms import f1, firms, judged, links, read_back, run_on, two_tables

pytestmark = pytest.mark.usefixtures("here")


def test_the_demo_from_the_table_to_a_bundle(pairstack):
    source = Path(recipe("demo-dedupe")["data"]["left_table"])
    printed = pairstack("run demo-dedupe -o out.csv")
    assert "No score" in printed
    assert not re.search(r"\d\.\d", printed)
    table, found = read_back(source), read_back("out.csv")
    assert list(found) == [*table, "cluster_id", "cluster_score"]
    assert found[list(table)].equals(table)
    shutil.copy(source.with_name("firms-entities.csv"), "gold.csv")
    assert json.loads(pairstack("score gold.csv out.csv --json"))["pairwise-f1"] > 0.95
    page = Path("work/demo-dedupe/report.html").read_text(encoding="utf-8")
    for title in ("Sizes", "The least certain clusters", "What each field contributes"):
        assert title in page

    assert "would free" not in pairstack("status")

    pairstack("export -o model")
    held = b"".join(p.read_bytes() for p in Path("model").rglob("*") if p.is_file()).lower()
    words = {w for cell in table[["name", "street", "phone"]].to_numpy().flat for w in cell.split()}
    values = [
        *(w for w in words if len(w) > 8 and w[:3].isalpha()),
        *table["town"],
        *table["phone"],
    ]
    assert [value for value in set(values) - {""} if value.lower().encode() in held] == []
    other, truth = firms(100, seed=3)
    other.drop(columns="id").to_csv("other.csv", index=False)
    pairstack("predict model other.csv -o resolved.csv")
    assert f1(read_back("resolved.csv"), truth) > 0.93
    assert load("model").resolve(other[:1])["cluster_id"].tolist() == ["0"]
    assert "overwrite the input" in pairstack("predict model other.csv -o other.csv", 2)
    with pytest.raises(UserError, match="takes one table"):
        load("model").resolve(other, other)


def test_link_from_dataframes_to_a_bundle():
    left, right, pairs = two_tables(150)
    run = run_on(left, right)
    asked = run.suggest(12)
    is_match = [pair in pairs for pair in zip(asked["left_id"], asked["right_id"], strict=True)]
    run.add_labels(asked.assign(label=is_match))
    found = links(read_back(run.blend("out.csv").submission))
    assert len(found ^ pairs) <= 8
    assert links(asked) & found == links(asked) & pairs
    page = run.report().read_text(encoding="utf-8")
    assert "The least certain links" in page
    assert "Labels: none" not in page
    left, right, pairs = two_tables(40)
    assert len(links(load(run.export("model").path).resolve(left, right)) ^ pairs) <= 4


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_cells_come_back_as_they_came_and_stay_text(ending, pairstack):
    table, _ = firms(8)
    table.loc[0, ["name", "street"]] = "=1+1", ' 007, "Elm"\nYard '
    table.loc[1, ["name", "postcode", "phone"]] = "<b>Ünï 公司</b>", "00123", "N/A"
    table.to_csv("firms.csv", index=False)
    pairstack(f"dedupe firms.csv -o out.{ending} --merged merged.{ending}")
    table.loc[0, "name"] = "'=1+1" if ending == "csv" else "=1+1"
    found, merged = read_back(f"out.{ending}"), read_back(f"merged.{ending}")
    assert found[list(table)].equals(table)
    assert merged.loc[0, "name"] == table.loc[0, "name"]
    assert "<b>Ünï" not in Path("work/firms/report.html").read_text(encoding="utf-8")
    printed = pairstack(f"dedupe firms.csv --previous out.{ending} -o next.csv")
    assert "0 merged, 0 split" in printed
    assert read_back("next.csv")["cluster_id"].tolist() == [*map(str, found["cluster_id"])]
    assert read_back("next.changes.csv").empty
    table[2:5].to_csv("new.csv", index=False)
    pairstack(f"dedupe new.csv --previous out.{ending} -o last.csv")
    assert read_back("last.csv")["cluster_id"].tolist() == [*map(str, found["cluster_id"][2:5])]
    assert "Report" in pairstack("report")


def test_a_merged_record_has_the_commonest_or_else_the_longest_value():
    rows = [
        ("Alder", "Ulm", ""),
        ("Alder Books", "Ulm ", ""),
        ("A.", "Ulmen", "7"),
        ("Zed", "", ""),
    ]
    table = pd.DataFrame(rows, columns=["name", "town", "staff"])
    run = run_on(table, train=judged((0, 1, 1), (1, 2, 1), (0, 3, 0)))
    assert run.merged_records().to_numpy().tolist() == [
        ["0", 3, "Alder Books", "Ulm", "7"],
        ["1", 1, "Zed", "", ""],
    ]


def test_one_row_and_no_link(pairstack):
    table, _ = firms(2, entries=(1,))
    table[:1].to_csv("a.csv", index=False)
    table[1:].to_csv("b.csv", index=False)
    assert "No duplicates were found in 1 row." in pairstack("dedupe a.csv -o out.csv")
    assert "Report" in pairstack("report")
    pairstack("init -o mine.toml")
    assert "No duplicates" in pairstack("run mine.toml -o out.csv")
    assert "0 links" in pairstack("link a.csv b.csv -o links.csv")
    assert list(read_back("links.csv"))[:3] == ["left_id", "right_id", "score"]
    assert "Report" in pairstack("report")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("dedupe a.csv -o a.csv", "overwrite the input"),
        ("dedupe a.csv --train labels.csv -o labels.csv", "overwrite the input"),
        ("dedupe a.csv --train labels.csv -o out.csv --merged labels.csv", "overwrite the input"),
        ("dedupe a.csv --previous old.csv -o old.csv", "overwrite the input"),
        ("link a.csv old.csv -o old.csv", "overwrite the input"),
        ("dedupe a.csv -o out.csv --merged out.json", "a file of its own"),
        ("dedupe a.csv -o out.pdf", "does not write"),
        ("dedupe nowhere.csv -o out.csv", "nowhere.csv"),
        ("dedupe empty.csv -o out.csv", "has no rows"),
        ("dedupe twice.csv -o out.csv", "repeats"),
        ("dedupe a.csv --label nothing -o out.csv", "nothing"),
        ("dedupe a.csv --test a.csv -o out.csv", "--test has no use"),
        ("dedupe a.csv --metric auc -o out.csv", "cannot score entities"),
        ("dedupe a.csv --previous labels.csv -o out.csv", "no column cluster_id"),
        ("link a.csv a.csv --previous old.csv -o out.csv", "for dedupe"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(line, cause, pairstack):
    table, truth = firms(8)
    files = {"a": table, "old": table.assign(cluster_id=truth), "labels": judged(("f0", "f1", 1))}
    for name, rows in (files | {"empty": table[:0], "twice": table.iloc[[0, 1, 0]]}).items():
        rows.to_csv(f"{name}.csv", index=False)
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert cause in pairstack(line, 2)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_two_runs_can_be_compared(pairstack):
    table, _ = firms()
    for work in ("a", "b"):
        run_on(table[:4], work=work).blend(f"{work}.csv")
    assert "pairwise-f1" in pairstack("compare a b")
    for work in ("a", "b"):
        scores = json.loads(Path(work, "scores.json").read_text())
        scores["blend"]["valid"] = 0.9
        Path(work, "scores.json").write_text(json.dumps(scores))
    assert "estimate their scores" in pairstack("compare a b")
