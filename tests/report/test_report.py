"""The report of each kind of run, read without a browser."""

import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plotly.graph_objects import Figure

from pairstack.api import Run, UserError
from pairstack.cli.main import main
from pairstack.report import page, report_data, writing
from pairstack.report.sections import data_checks
from tests.report.runs import MATE, SCRIPT, SHOWN, Page, hostile_rows
from tests.samples import CHEAP, pair_rows, thread_rows, unlabelled

SMALL = CHEAP | {"members": ["linear"], "folds": {"count": 3}, "blend": {"method": "mean"}}
FLAGS = (
    "--train train.csv --test test.csv --metric auc --members linear --method mean --folds 3 "
    '--jobs 1 --work w --set features.families=["overlap"]'
)


def whole(run):
    """The run's report, in which no section may have failed."""
    found = Page(run.report())
    assert "could not be made" not in found.main
    return found


def command(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


@pytest.fixture
def files():
    pair_rows(150).to_csv("train.csv", index=False)
    unlabelled(pair_rows(20, seed=2)).to_csv("test.csv", index=False)


def test_every_section_is_filled_with_figures_that_plotly_accepts(hostile_report):
    found = Page(hostile_report)
    assert list(found.sections) == list(writing.SECTIONS)
    assert all('class="panel' in section for section in found.sections.values())
    assert {"lightgbm", "resim-word", "linear: 3 trials"} <= set(found.charts())
    figures = [figure for views in found.charts().values() for figure in views.values()]
    for figure in [*figures, found.data("attention")[0][0]["maps"][0]["figure"]]:
        assert Figure(figure).data


def test_no_text_of_the_users_reaches_the_markup(hostile_report):
    found = Page(hostile_report)
    for markup in (SCRIPT, "<b>", "<a href='x'>", "<i>", "<u>", "\x1b", "\u202e"):
        assert markup not in found.main
    errors = found.data("errors")[0]
    assert errors["members"][-1] == MATE
    assert all(row["texts"][-1].endswith(SHOWN) for row in errors["splits"][0]["rows"])


def test_attention_is_shown_for_errors_that_the_net_never_saw(hostile_report):
    found = Page(hostile_report)
    errors = {
        row["id"]: row for split in found.data("errors")[0]["splits"] for row in split["rows"]
    }
    examples = found.data("attention")[0]
    assert {example["split"] for example in examples} == {"cross-validation", "validation"}
    for example in examples:
        row, figure = errors[example["id"]], example["maps"][0]["figure"]
        assert row["members"][2] is not None
        assert figure["layout"]["yaxis"]["ticktext"][-5:] == row["texts"][0].split()[-5:]
        assert np.sum(figure["data"][0]["z"], axis=1) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_the_errors_and_the_confusion_agree_with_the_score(kind):
    train, valid = pair_rows(200, kind=kind), pair_rows(60, 1, kind)
    run = Run(train=train, valid=valid, metric="accuracy", **SMALL)
    scores, found = run.blend().scores["blend"], whole(run)
    splits = found.data("errors")[0]["splits"]
    for split, rows, name in zip(splits, (train, valid), ("cv", "valid"), strict=True):
        assert split["wrong"] == len(split["rows"]) == round((1 - scores[name]) * len(rows))
        cells = found.charts()["Confusion"][split["title"]]["data"][0]["text"]
        right = sum(int(line[n].split()[0]) for n, line in enumerate(cells))
        assert right == len(rows) - split["wrong"]
        misses = [row["miss"] for row in split["rows"]]
        assert misses == sorted(misses, reverse=True)
        for row in split["rows"]:
            given = rows.set_index("id").loc[row["id"]]
            assert row["texts"] == [given["question1"], given["question2"]]
            assert row["kind"].startswith(f"{given['label']} taken for ")
        assert f"{scores[name]:.4f}" in found.sections["leaderboard"]


@pytest.mark.parametrize("metric", ["rmse", "qwk"])
def test_a_regression_without_valid_or_test(metric):
    train = pair_rows(150, kind="regression").round({"label": 0})
    found = whole(Run(train=train, metric=metric, data={"task": "regression"}, **SMALL))
    worst = found.data("errors")[0]["splits"][0]["rows"][0]
    assert worst["miss"] == pytest.approx(abs(worst["blend"] - float(worst["label"])), abs=1e-4)
    assert worst["kind"] == ("too high" if worst["blend"] > float(worst["label"]) else "too low")
    assert ("Confusion" in found.charts()) == (metric == "qwk")
    assert "no validation score" in found.sections["agreement"]
    assert "No curve is stored for linear" in found.sections["learning"]


def test_a_ranking_error_comes_with_its_group():
    found = whole(Run(train=thread_rows(60), metric="map", **SMALL))
    (split,) = found.data("errors")[0]["splits"]
    assert split["rows"]
    for row in split["rows"]:
        labels, scores, texts = zip(*split["groups"][str(row["groupKey"])]["top"], strict=True)
        assert list(scores) == sorted(scores, reverse=True)
        assert texts[row["rank"] - 1] == row["texts"][-1]
        deserved = sorted(labels, reverse=True)[row["rank"] - 1]
        assert (
            row["kind"]
            == {"01": "ranked too high", "10": "ranked too low"}[row["label"] + deserved]
        )


def test_an_error_shows_each_field_under_its_columns_name():
    train = thread_rows(40).assign(details=lambda rows: "about " + rows["question_id"])
    columns = {"left": "question", "body": "details", "right": "answer"}
    found = whole(Run(train=train, metric="semeval-map", data=columns, **SMALL))
    errors = found.data("errors")[0]
    assert [(field["side"], field["title"]) for field in errors["fields"]] == [
        ("left", "question"),
        ("left", "details"),
        ("right", "answer"),
    ]
    worst = errors["splits"][0]["rows"][0]
    assert worst["texts"] == train.set_index("id").loc[worst["id"], [*columns.values()]].tolist()
    assert list(found.charts()["Lengths"]) == list(columns)
    assert "gives 0 to a group without a right answer" in found.sections["quality"]


def test_imported_members_alone_and_what_each_adds():
    train, random = pair_rows(300), np.random.default_rng(0)
    noise = {name: random.random(300) for name in ("good", "noise", "more")}
    for name, values in noise.items():
        values = 0.6 * values + 0.4 * train["label"] * (name == "good")
        pd.DataFrame({"id": train["id"], "prediction": values}).to_csv(f"{name}.csv", index=False)
    imported = {name: {"oof": f"{name}.csv"} for name in noise}
    settings = SMALL | {"members": list(noise), "imported": imported}
    found = whole(Run(train=train, valid=pair_rows(40, 1), metric="logloss", **settings))
    figure = found.charts()["What each member adds"][""]
    assert figure["layout"]["yaxis"]["ticktext"][0] == "good"
    assert figure["data"][1]["x"][0] - figure["data"][1]["error_x"]["arrayminus"][0] > 0
    assert figure["data"][-1]["x"][0] < 0


def test_a_dozen_rows_and_a_member_that_says_one_thing():
    train = pair_rows(12)
    train[["id"]].assign(prediction=0.5).to_csv("flat.csv", index=False)
    settings = SMALL | {"members": ["linear", "flat"], "imported": {"flat": {"oof": "flat.csv"}}}
    found = whole(Run(train=train, valid=pair_rows(3, 1), metric="auc", **settings))
    assert (
        found.charts()["Correlation between members"]["predictions"]["data"][0]["z"][0][1] is None
    )


def test_a_tuned_stacker_shows_its_losses():
    blend = {"method": "stack-linear", "stacker_trials": 2}
    found = whole(Run(train=pair_rows(180), metric="auc", **SMALL | {"blend": blend}))
    losses = found.charts()["stack-linear"][""]["data"][-1]["y"]
    assert len(losses) == 2
    assert all(0 < loss < 0.7 for loss in losses)


def test_token_ids_sampled_as_if_they_were_many(monkeypatch):
    for module in (report_data, page, data_checks):
        monkeypatch.setattr(module, "MOST_ROWS", 100)
    train = pair_rows(200)
    for side in ("question1", "question2"):
        train[side] = train[side].str.replace(
            r"\w+", lambda word: f"W{int(word[0], 36)}", regex=True
        )
    found = whole(Run(train=train, metric="f1", **SMALL))
    assert "Lengths in tokens" in found.sections["data"]
    assert "From about 100 rows" in found.sections["data"]
    assert "most charts about 100" in found.main
    assert found.data("errors")[0]["splits"][0]["size"] == 200


def test_a_report_is_redone_only_when_the_run_changed(files):
    path = Path("w/report.html")
    assert command(f"run {FLAGS}") == 0
    first = path.stat().st_ino, path.stat().st_mtime_ns
    assert command("report") == 0
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == first

    assert command("history --leaderboard 1=0.4321") == command("report") == 0
    assert "0.4321" in Page(path).sections["agreement"]

    old = json.loads(Path("w/scores.json").read_text())["blend"]["cv"]
    assert command("report --set member.linear.c=0.001") == command("blend") == 0
    new = json.loads(Path("w/scores.json").read_text())["blend"]["cv"]
    board = Page(path).sections["leaderboard"]
    assert f"{new:.4f}" in board
    assert f">{old:.4f} " not in board


def test_a_failing_report_costs_no_submission(files, monkeypatch, capsys):
    monkeypatch.setattr(writing, "render_run", lambda *_: 1 / 0)
    assert command(f"run {FLAGS} --out final.csv") == 0
    printed = capsys.readouterr()
    assert printed.out.endswith("Submission: final.csv\n")
    assert "The report is not refreshed: ZeroDivisionError" in printed.err
    assert len(pd.read_csv("final.csv")) == 20
    assert logging.getLogger("pairstack").level == logging.INFO


def test_a_failing_section_costs_no_other_and_is_tried_again(monkeypatch, caplog):
    run = Run(train=pair_rows(100), metric="auc", **SMALL)
    with monkeypatch.context() as patch:
        patch.setitem(writing.SECTIONS, "members", ("Members", lambda _: 1 / 0))
        found = Page(run.report("deep/mine.html"))
    assert "could not be made" in found.sections["members"]
    assert "lacks its section 'Members'" in caplog.text
    assert "Calibration" in found.charts()
    assert "could not be made" not in Page(run.report("deep/mine.html")).main


@pytest.mark.parametrize("out", ["train.csv", ".", "train.csv/report.html"])
def test_a_bad_destination_is_refused_before_training(files, out):
    run = Run(train="train.csv", **SMALL)
    with pytest.raises(UserError, match="The report cannot be written"):
        run.report(out)
    assert not (run.work / "models").exists()


def test_the_terminal_shows_names_as_typed(capsys):
    rows = hostile_rows(100, 0).set_axis(["id", "question1", "question2", "label"], axis=1)
    rows.assign(label=rows["label"] + "\x1b[2J").to_csv("train.csv", index=False)
    rows[["id"]].assign(prediction=np.linspace(0, 1, 100)).to_csv("mate.csv", index=False)
    name = "[bold]m[/b]:smile:\x1b[2J{x}"
    status = command(
        f"run --train train.csv --import {name}=mate.csv --members {name} --method mean"
    )
    printed = capsys.readouterr()
    assert status == 0, printed.err
    assert name.replace("\x1b", "\\x1b") + " (imported)" in printed.out
    assert "\x1b" not in printed.out + printed.err
