"""A teammate's predictions."""

import io

import pandas as pd
import pytest

from pairstack.api import Run, UserError
from tests.samples import CHEAP

pytestmark = pytest.mark.usefixtures("here")

SETTINGS = CHEAP | {"train": "train.csv", "valid": "valid.csv", "test": "test.csv", "metric": "auc"}
FILES = {name: f"out/linear.{name}.csv" for name in ("oof", "valid", "test")}


@pytest.fixture(autouse=True)
def exported(here):
    Run(**SETTINGS, members=["linear"]).export_predictions("out")


def importing(change, file="oof"):
    change(pd.read_csv(FILES[file], dtype=str)).to_csv(FILES[file], index=False)
    return Run(
        **SETTINGS, members=["linear", "mate"], imported={"mate": FILES}, blend={"method": "mean"}
    )


def test_exported_predictions_come_back_whole_in_any_order(caplog):
    members = importing(lambda rows: rows[::-1]).blend().scores["members"]
    assert [members["mate"][split] for split in ("cv", "valid")] == [
        members["linear"][split] for split in ("cv", "valid")
    ]
    assert "folds of mate" not in caplog.text


def test_whole_folds_may_be_missing():
    scores = importing(lambda rows: rows[rows["fold"] < "3"]).blend().scores
    assert scores["members"]["mate"]["folds"] == 2


def test_the_blends_score_credits_a_member_that_ran_on_one_fold():
    rows = pd.read_csv(FILES["oof"]).query("fold == 1")
    labels = pd.read_csv("train.csv")["label"]
    rows.assign(prediction=labels[rows.index]).to_csv(FILES["oof"], index=False)
    run = Run(
        **SETTINGS, members=["linear", "mate"], imported={"mate": FILES}, blend={"method": "greedy"}
    )
    lead = run.blend().scores["blend"]["against_best_member"]
    assert (lead["member"], lead["cv"]) == ("mate", 0)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda rows: rows[["id", "prediction"]].set_axis(["ID", "oof"], axis=1), "are unknown"),
        (lambda rows: rows.assign(fold=rows.index % 5), "differ from ours"),
    ],
)
def test_other_folds_get_a_warning(caplog, change, warning):
    importing(change)
    assert f"The folds of mate {warning}" in caplog.text


@pytest.mark.parametrize("file", ["oof", "test"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "lacks 1 of the data's ids"),
        (lambda rows: pd.concat([rows, rows[:1].assign(id="x")]), "1 ids that the data lacks"),
        (lambda rows: pd.concat([rows, rows[:1]]), "twice"),
        (lambda rows: rows.assign(prediction="NaN"), "no finite number"),
        (lambda rows: rows.assign(prediction="1.5"), "outside 0 to 1"),
        (lambda rows: rows.assign(id=rows["id"].to_numpy()[::-1]), "made from other data"),
        (lambda rows: rows.drop(columns="prediction"), "needs the columns prediction"),
    ],
)
def test_bad_predictions_are_refused_by_name(change, message, file):
    with pytest.raises(UserError, match=f"linear.{file}.csv.* of mate, .*{message}"):
        importing(change, file)


def test_other_labels_show_other_data():
    with pytest.raises(UserError, match="made from other data"):
        importing(lambda rows: rows[["id", "prediction"]].assign(label=1))


ODD_IDS = ["=1+1", "'=1+1", "+a", "-a", "@a", "-5", "'a", " =a"]


@pytest.mark.parametrize("guarded", [True, False])
def test_ids_like_formulas_are_exported_as_text_and_come_back(guarded):
    rows = pd.read_csv("test.csv")
    rows.loc[: len(ODD_IDS) - 1, "id"] = ODD_IDS
    rows.to_csv("test.csv", index=False)
    run = Run(**SETTINGS, members=["linear"])
    run.export_predictions("out")
    written = pd.read_csv(FILES["test"])["id"].tolist()
    assert written[:7] == ["'=1+1", "''=1+1", "'+a", "'-a", "'@a", "-5", "'a"]
    assert written[7].startswith("'")
    own = run.blend().submission.read_text()
    ids = written if guarded else pd.read_csv(io.StringIO(own))["id"]
    theirs = importing(lambda rows: rows.assign(id=ids), "test").blend().submission
    assert theirs.read_text() == own


def test_a_members_name_cannot_lead_out_of_the_folder():
    run = Run(**SETTINGS, members=["../mate"], imported={"../mate": FILES})
    assert run.export_predictions("again")[0].as_posix() == "again/..%2Fmate.oof.csv"
