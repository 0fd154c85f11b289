"""The labelling page's server, its file of answers, and the same questions as a spreadsheet."""

import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest
from openpyxl import load_workbook

from pairstack.api import Run, UserError
from pairstack.web.label_file import LabelFile
from tests.web.people import PATIENCE, User, people, saved, truth


@contextmanager
def command():
    line = [sys.executable, "-m", "pairstack.cli", "label", "people.csv", "--labels", "labels.csv"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def test_a_kill_loses_no_answer_and_a_restart_asks_none_again():
    people().to_csv("people.csv", index=False)
    answers = []
    with command() as (process, url), User(url) as user:
        listening = [c for c in psutil.Process(process.pid).net_connections() if not c.raddr]
        assert [one.laddr.ip for one in listening] == ["127.0.0.1"]
        for label in ["unsure", *[None] * 7]:
            answers.append(user.answer(label))
            assert saved() == answers
    assert saved() == answers
    with command() as (process, url), User(url) as user:
        assert user.settled()["answers"] == 8
        answers += [user.answer() for _ in range(20)]
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
        assert "--train labels.csv" in process.stdout.read()
    assert saved() == answers
    assert len({frozenset(row[:2]) for row in answers}) == 28


def test_the_estimate_and_the_advice_come_with_enough_answers(labelling):
    user = User(labelling().url)
    assert (user.settled()["advice"], user.settled()["answers"]) == ("", 0)
    assert "(0 so far)" in user.settled()["estimate"]
    for _ in range(84):  # faster than the fits
        user.answer()
    state = user.settled()
    assert re.search(r"random pairs.*precision .*recall ", state["estimate"])
    assert state["advice"].endswith("More will hardly help.")
    assert state["matches"] == sum(row[2] == "1" for row in saved())


def test_undo_asks_again_and_the_new_answer_is_learnt(labelling):
    user = User(labelling().url)
    first, second = user.answer("0"), user.answer("0")
    assert user.post("undo", json={}).json()["pair"]["ids"] == second[:2]
    assert saved() == [first]
    assert user.post("undo", json={}).json()["pair"]["ids"] == first[:2]
    assert not Path("labels.csv").exists()
    assert not user.post("undo", json={}).json()["can_undo"]
    user.answer("1")
    assert user.settled()["matches"] == 1
    assert saved() == [[*first[:2], "1"]]


def test_a_split_parts_the_rows_in_the_answer_and_is_undone_whole(labelling):
    table = people()
    user = User(labelling(table).url)
    before = user.settled()["summary"]
    largest = user.get("clusters").json()["groups"]["largest"]
    cluster = next(one for one in largest if len(one["records"]) == 3)
    leaving, *staying = cluster["records"]
    for wrong in ([], staying, [10**6]):
        assert user.post("split", json={"leaving": wrong, "staying": staying}).status_code == 400
    user.post("split", json={"leaving": [leaving], "staying": staying}).raise_for_status()
    assert [row[2] for row in saved()] == ["0", "0"]
    assert user.settled()["summary"] != before
    run = Run(task="dedupe", left_table=table, train="labels.csv", members=["linear"], work="w2")
    found = pd.read_csv(run.blend("out.csv").submission)["cluster_id"]
    assert found[leaving] not in set(found[staying])
    user.post("undo", json={})
    assert user.settled()["summary"] == before


def test_a_clusters_size_counts_its_exact_copies(labelling):
    table = people()
    copies = pd.concat([table[:1]] * 9).assign(id=[f"copy{at}" for at in range(9)])
    user = User(labelling(pd.concat([table, copies], ignore_index=True)).url)
    cluster = user.get("clusters").json()["groups"]["largest"][0]
    assert cluster["size"] == sum(cluster["copies"]) >= 10
    assert f"the largest has {cluster['size']}." in user.settled()["summary"]


def test_two_tables(labelling):
    table = people()
    is_first = table["id"].str.endswith("0")
    left, right = table[is_first], table[~is_first]
    user = User(labelling(left, right).url)
    pair = user.settled()["pair"]
    (name,) = (field for field in pair["fields"] if field["name"] == "name")
    for side, own, id_ in zip(("left", "right"), (left, right), pair["ids"], strict=True):
        assert "".join(text for text, _ in name[side]) == own.set_index("id")["name"][id_]
    assert [user.answer() for _ in range(6)] == saved()
    assert "links" in user.settled()["summary"]
    assert not user.settled()["has_clusters"]
    assert user.post("split", json={"leaving": [0], "staying": [1]}).status_code == 400


def test_other_sites_are_refused(labelling):
    user = User(labelling().url)
    answer = {"records": user.settled()["pair"]["records"], "label": "1"}
    others = [
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "example.test"},
        {"Host": "example.test", "Origin": "http://example.test"},
    ]
    for headers in others:
        assert user.get("state", headers=headers).status_code == 403
        assert user.post("answer", json=answer, headers=headers).status_code == 403
    for kind in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data"):
        sent = user.post("answer", content=json.dumps(answer), headers={"Content-Type": kind})
        assert sent.status_code == 415
    assert not Path("labels.csv").exists()


def test_an_answer_is_refused_rather_than_written_over_anothers(labelling):
    user = User(labelling().url)
    user.answer()
    Path("labels.csv").write_text("left_id,right_id,label\np001-0,p001-1,yes\n")
    sent = user.post("answer", json={"records": user.settled()["pair"]["records"], "label": "1"})
    assert "Something else has changed" in sent.json()["detail"]
    assert saved() == [["p001-0", "p001-1", "yes"]]
    assert User(labelling().url).settled()["matches"] == 1


@pytest.mark.parametrize("content", ["", "left_id,right_id,label", "left_id, right_id, label\r\n"])
def test_a_file_without_rows_is_started(content):
    Path("labels.csv").write_text(content)
    LabelFile(Path("labels.csv")).add([("007", "=1+1", "1")])
    assert saved() == [["007", "'=1+1", "1"]]
    assert LabelFile(Path("labels.csv")).rows.to_numpy().tolist() == [["007", "=1+1", "1"]]


def test_what_a_file_holds_is_kept_or_the_file_is_refused():
    Path("a.json").write_text('[{"left_id":"a","right_id":"b","label":1,"note":"x"}]')
    LabelFile(Path("a.json")).add([("c", "d", "0")])
    assert [row["note"] for row in json.loads(Path("a.json").read_text())] == ["x", ""]
    Path("secret.txt").write_text("hunter2")
    with pytest.raises(UserError):
        LabelFile(Path("secret.txt"))
    LabelFile(Path("a.xlsx")).add([("a", "b", "1")])
    book = load_workbook("a.xlsx")
    book.create_sheet("notes")["A1"] = "mine"
    book.save("a.xlsx")
    with pytest.raises(UserError, match="several sheets"):
        LabelFile(Path("a.xlsx"))


def fill_in(name):
    book = load_workbook(name)
    rows = list(book.active.iter_rows(min_row=2))
    assert not any(cell.data_type == "f" for row in rows for cell in row)
    for left, right, label, *_ in rows:
        label.value = int(truth(left.value, right.value))
    book.save(name)
    return {(left.value, right.value) for left, right, *_ in rows}


def test_rounds_by_spreadsheet(pairstack):
    people().assign(town=lambda own: "=" + own["town"]).to_csv("people.csv", index=False)
    ask = "label people.csv --next 50"
    for _ in range(2):  # questions without an answer may be replaced
        assert "50 pairs" in pairstack(f"{ask} -o todo.xlsx")
    first = fill_in("todo.xlsx")
    assert "holds answers" in pairstack(f"{ask} -o todo.xlsx", 2)
    pairstack(f"{ask} --labels todo.xlsx -o second.xlsx")
    second = fill_in("second.xlsx")
    both = "--train todo.xlsx --train second.xlsx"
    pairstack(f"{ask} {both} -o third.xlsx")
    assert len(first | second | fill_in("third.xlsx")) == 150
    assert "random pairs" in pairstack(f"dedupe people.csv {both} --members linear -o out.csv")
    assert "--labels" in pairstack("label people.csv --labels people.csv", 2)
    assert "go together" in pairstack(ask, 2)
