"""`pairstack serve`, on loopback."""

import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import psutil
import pytest

from benchmarks.serve import measure
from pairstack.api import UserError, load
from pairstack.competition.runtime.progress import log
from pairstack.web import guard
from pairstack.web.batching import Batcher
from pairstack.web.served_model import ServedModel
from pairstack.web.server import BackgroundServer, listen
from pairstack.web.serving import model_app, token_for
from tests.samples import pair_rows, thread_rows
from tests.shops import linking_run, matching_run, shops
from tests.stacking.bundle.runs import small_run
from tests.web.people import PATIENCE

PAIRS = pair_rows(40, seed=5)[["question1", "question2"]].to_numpy().tolist()
QUERY, DOCUMENTS = PAIRS[0][0], [right for _, right in PAIRS]
JSON = {"Content-Type": "application/json"}
SECRET = "confidential"


def exported(**settings):
    small_run(test=None, **settings).export("model")
    return Path("model")


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("texts")):
        Path("corpus.txt").write_text("\n".join(DOCUMENTS))
        return exported(train=pair_rows(200)).absolute()


def client(url, **options):
    return httpx2.Client(base_url=url, timeout=PATIENCE, trust_env=False, **options)


@contextmanager
def serving(folder, *data, token=None, positive=None, bundle=None):
    model = ServedModel(bundle or load(folder), positive)
    model.add_data(*data or [None])
    model.warm_up()
    server = BackgroundServer(model_app(model, token), listen(0))
    try:
        with client(server.url) as user:
            yield user
    finally:
        server.stop()


@pytest.fixture(scope="module")
def user(texts):
    with serving(texts, texts.parent / "corpus.txt") as user:
        yield user


def scores_of(user, pairs):
    return np.array(user.post("predict", json={"pairs": pairs}).raise_for_status().json()["scores"])


def ranked(user, query, documents):
    """The scores in the documents' order."""
    sent = user.post("rerank", json={"query": query, "documents": documents}).raise_for_status()
    results = sorted(sent.json()["results"], key=lambda one: one["index"])
    return [one["relevance_score"] for one in results]


def test_the_answers_are_the_bundles(user, texts):
    bundle = load(texts)
    assert user.get("health").json() == {"status": "ok"}
    assert scores_of(user, PAIRS) == pytest.approx(bundle.predict(PAIRS))
    rows = [{"question1": left, "question2": right} for left, right in PAIRS]
    assert scores_of(user, rows) == pytest.approx(bundle.predict(PAIRS))
    assert user.post("predict", json={"pairs": []}).json() == {"scores": []}
    found = bundle.index(texts.parent / "corpus.txt").search(QUERY, top=3)
    matches = user.post("search", json={"query": QUERY, "top": 3}).json()["matches"]
    assert matches == found.to_dict("records")


@pytest.mark.parametrize("path", ["rerank", "v1/rerank", "v2/rerank"])
def test_rerank_has_the_hosted_form(user, texts, path):
    scores = load(texts).predict([(QUERY, document) for document in DOCUMENTS])
    best = np.argsort(-scores, kind="stable")[:3].tolist()
    expected = [{"index": at, "relevance_score": pytest.approx(scores[at])} for at in best]
    body = {"model": "any", "query": QUERY, "documents": DOCUMENTS, "top_n": 3}
    assert user.post(path, json=body).json() == {"results": expected}
    body |= {"documents": [{"text": one} for one in DOCUMENTS], "return_documents": True}
    first = user.post(path, json=body).json()["results"][0]
    assert first == expected[0] | {"document": {"text": DOCUMENTS[best[0]]}}
    assert user.post(path, json=body | {"documents": []}).json() == {"results": []}


def test_it_describes_itself(user):
    described = user.get("openapi.json").json()
    assert {"/health", "/predict", "/search", "/rerank"} <= described["paths"].keys()
    assert "4,000,000 bytes" in described["info"]["description"]
    pairs = described["components"]["schemas"]["PredictRequest"]["properties"]["pairs"]
    assert pairs["maxItems"] == 1000


BAD = [
    ("predict", b"{", "not JSON"),
    ("predict", b"", "body: Field required"),
    ("predict", b'{"pairs": "\xff"}', "parsing the body"),
    ("predict", b"[" * 100_000, "parsing the body"),
    ("predict", [], "body: Input should be a valid dictionary"),
    ("predict", {"pair": []}, "pairs: Field required"),
    ("predict", {"pairs": [], "\ud800": 1}, "string"),
    ("predict", {"pairs": ["a", "b"]}, "pairs[0]: Input should be [left, right]"),
    ("predict", {"pairs": [["a", "b"], ["a"]]}, "pairs[1]: List should have at least 2"),
    ("predict", {"pairs": [["a", "b", SECRET]]}, "(left, right)"),
    ("predict", {"pairs": [["a", None]]}, "pairs[0][1]: Input should be a text"),
    ("predict", {"pairs": [["a", 1]]}, "plain texts"),
    ("predict", {"pairs": [["a", {"name": SECRET}]]}, "plain texts"),
    ("predict", {"pairs": [["a", {"name": {"first": "b"}}]]}, "pairs[0][1].name: Input"),
    ("predict", {"pairs": [["a", "b"], {"question1": "a"}]}, "one form"),
    ("predict", {"pairs": [{SECRET: "a"}]}, "question1"),
    ("predict", {"pairs": [{}]}, ""),
    ("predict", {"pairs": [["a", "\ud800"]]}, "pairs[0][1]"),
    ("predict", {"pairs": [["a", "b" * 20_001]]}, "at most 20000 characters"),
    ("predict", {"pairs": [["a", "b"]] * 1001}, "at most 1000 items"),
    ("search", {"query": " "}, "query is empty"),
    ("search", {"query": {"name": "a"}}, "plain texts"),
    ("search", {"query": "a", "top": 0}, "top: Input should be greater"),
    ("search", {"query": "a", "top": 10**9}, "top: Input should be less"),
    ("search", {"query": "a", "top_n": 1}, "top_n: Extra inputs"),
    ("rerank", {"query": "", "documents": ["a"]}, "query is empty"),
    ("rerank", {"query": "a", "documents": "a"}, "documents: Input should be a valid list"),
    ("rerank", {"query": "a", "documents": [{"text": None}]}, "plain texts"),
    ("rerank", {"query": "a", "documents": ["a"], "top_n": -1}, "top_n: Input"),
    ("nowhere", {}, "Not Found"),
]


@pytest.mark.parametrize(("path", "body", "cause"), BAD, ids=range(len(BAD)))
def test_a_bad_request_is_told_its_cause_and_is_not_logged(user, path, body, cause, caplog):
    content = body if isinstance(body, bytes) else json.dumps(body)
    refused = user.post(path, content=content, headers=JSON)
    assert 400 <= refused.status_code < 500
    assert cause in refused.json()["detail"]
    assert SECRET not in caplog.text


def test_bodies_have_a_limit_however_they_come(user):
    def padded(size):
        return b'{"pairs": []}'.ljust(size)

    for size, status in ((guard.BODY_BYTES, 200), (guard.BODY_BYTES + 1, 413)):
        for content in (padded(size), iter([padded(size - 9), b" " * 9])):
            sent = user.post("predict", content=content, headers=JSON)
            assert sent.status_code == status
    assert "4,000,000 bytes" in sent.json()["detail"]
    assert "Content-Type" in user.post("predict", content=padded(20)).json()["detail"]
    assert user.get("health", headers={"Host": "example.test"}).status_code == 403


@contextmanager
def half_sent(port, body):
    """A request that the server has accepted, and whose body it waits for."""
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    head += f"Connection: close\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
        connection.sendall(head.encode())
        with connection.makefile("rb") as answer:
            assert b" 100 " in answer.readline() + answer.readline()
            yield connection, answer


def test_slow_and_surplus_requests_are_refused(user, monkeypatch):
    monkeypatch.setattr(guard, "MOST_REQUESTS", 1)
    with half_sent(user.base_url.port, b"{}") as (connection, answer):
        assert user.post("predict", json={"pairs": []}).status_code == 429
        connection.sendall(b"{}")
        assert b" 422 " in answer.read()
    monkeypatch.setattr(guard, "BODY_SECONDS", 0.05)
    monkeypatch.setattr(guard, "_SECONDS_TO_DISCARD", 0)
    with half_sent(user.base_url.port, b"{}") as (_, answer):
        assert b" 408 " in answer.readline()


def test_neither_a_warning_nor_a_fault_logs_what_was_sent(texts, monkeypatch, caplog):
    def failing(self, pairs):
        log.warning("%s", pairs)
        raise KeyError(pairs[0][0])

    with serving(texts) as user:
        assert "no corpus" in user.post("search", json={"query": "a"}).json()["detail"]
        monkeypatch.setattr(ServedModel, "predict", failing)
        assert user.post("predict", json={"pairs": [[SECRET, "b"]]}).status_code == 500
    assert "KeyError" in caplog.text
    assert SECRET not in caplog.text


def at_once(folder, requests, bundle=None):
    """Each request's scores or error if all wait at once, and how often the model was called."""
    model, calls, busy = ServedModel(bundle or load(folder)), [], threading.Event()
    predict, batcher = model.predict, Batcher(model)
    model.predict = lambda pairs: calls.append(pairs) or predict(pairs)

    async def ask():
        works = [batcher.alone(busy.wait), *map(batcher.predict, requests)]
        answers = asyncio.gather(*works, return_exceptions=True)
        await asyncio.sleep(0)
        busy.set()
        return (await answers)[1:]

    return asyncio.run(ask()), len(calls)


def assert_as_alone(folder, requests, bundle=None):
    bundle = bundle or load(folder)
    answers, calls = at_once(folder, requests, bundle)
    for pairs, scores in zip(requests, answers, strict=True):
        assert scores == pytest.approx(bundle.predict(pairs), abs=1e-6)
    return calls


def test_waiting_requests_share_calls_of_a_limited_size(texts):
    assert assert_as_alone(texts, [PAIRS[:1], PAIRS[1:9], PAIRS[:20]]) == 1
    assert assert_as_alone(texts, [PAIRS * 10] * 3) == 2


def test_a_bad_request_fails_alone(texts):
    answers, _ = at_once(texts, [PAIRS[:2], [["a", "b", "c"]], PAIRS[2:5], PAIRS[5:]])
    assert isinstance(answers.pop(1), UserError)
    assert np.concatenate(answers) == pytest.approx(load(texts).predict(PAIRS), abs=1e-6)


def test_two_requests_are_never_one_group():
    folder = exported(
        train=thread_rows(60), metric="map", features={"families": ["overlap", "thread"]}
    )
    pairs = thread_rows(1, seed=3)[["question", "answer"]].to_numpy().tolist()
    assert load(folder).predict(pairs)[:2] != pytest.approx(load(folder).predict(pairs[:2]))
    assert_as_alone(folder, [pairs[:2], pairs[2:4], pairs[4:]])


def test_a_collective_model_sees_one_request_at_a_time():
    folder = exported(train=pair_rows(200), collective=True, blend={"method": "stack-linear"})
    assert assert_as_alone(folder, [PAIRS[:2], PAIRS[:5]]) == 2


def test_a_postprocessing_function_sees_one_request_at_a_time():
    Path("mine.py").write_text("def shares(scores, rows):\n    return scores / scores.sum()\n")
    folder = exported(train=pair_rows(200), postprocess="mine.py:shares")
    assert assert_as_alone(folder, [PAIRS[:2], PAIRS[:5]], load(folder, allow="mine.py")) == 2


def test_one_requests_records_do_not_decide_how_anothers_are_read():
    days = pd.date_range("2001-01-01", periods=200, freq="5D").strftime("%Y-%m-%d")
    rows = pair_rows(200).rename(columns={"question1": "left_name", "question2": "right_name"})
    rows = rows.assign(left_born=days, right_born=np.where(rows["label"], days, days[::-1]))
    folder = exported(train=rows, features={"families": ["fields"]})

    def born(left, right):
        return [[{"name": QUERY, "born": left}, {"name": QUERY, "born": right}]]

    unclear, telling = born("02/01/2001", "2001-01-02"), born("25/01/2001", "2001-01-25")
    bundle = load(folder)
    assert bundle.predict(unclear + telling)[0] != pytest.approx(bundle.predict(unclear)[0])
    assert_as_alone(folder, [unclear, telling])
    assert assert_as_alone(folder, [telling, born("2001-01-02", "2003-04-05"), telling]) == 1
    misnamed = [[{"title": QUERY, "born": "2001-01-02"}, {"name": QUERY}]]
    assert isinstance(at_once(folder, [telling, misnamed])[0][1], UserError)


@pytest.mark.parametrize("run", [matching_run, linking_run])
def test_records_with_their_tables(run):
    run().export("model")
    left, right, _ = shops(160 if run is matching_run else 120)
    left.to_csv("left.csv", index=False)
    right.to_csv("right.csv", index=False)
    with pytest.raises(UserError, match="--left-table"), serving(Path("model")):
        pass
    bundle = load("model").with_tables("left.csv", "right.csv")
    query, documents = left.iloc[0].to_dict(), right[:4].to_dict("records")
    pairs = [[query, document] for document in documents]
    found = bundle.index().search(query, top=2).to_dict("records")
    tables = Path("left.csv"), Path("right.csv")
    for data in ((tables[1], tables[0]), (None, *tables)):
        with serving(Path("model"), *data) as user:
            assert scores_of(user, pairs) == pytest.approx(bundle.predict(pairs))
            by_id = [[query["id"], document["id"]] for document in documents]
            assert scores_of(user, by_id) == pytest.approx(bundle.predict(pairs))
            assert ranked(user, query, documents) == pytest.approx(bundle.predict(pairs))
            assert len(ranked(user, "some words", ["other words", {"text": "more"}])) == 2
            assert user.post("search", json={"query": query, "top": 2}).json()["matches"] == found
    assert assert_as_alone(Path("model"), [pairs[:1], pairs[1:], by_id], bundle) == 1


def test_several_classes_rank_by_the_named_one():
    folder = exported(train=pair_rows(200, kind="multiclass"), metric="accuracy")
    expected = load(folder).predict([(QUERY, one) for one in DOCUMENTS])
    with serving(folder) as user:
        answer = user.post("predict", json={"pairs": [[QUERY, DOCUMENTS[0]]]}).json()
        assert answer == {"scores": [pytest.approx(expected[0])], "classes": ["a", "b", "c"]}
        assert "--positive" in user.post("rerank", json={"query": "a", "documents": []}).text
    with serving(folder, positive="c") as user:
        assert ranked(user, QUERY, DOCUMENTS) == pytest.approx(expected[:, 2])


def test_another_address_needs_a_token(texts, pairstack, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would listen"))
    monkeypatch.delenv("PAIRSTACK_TOKEN", raising=False)
    line = f"serve {texts} --host 0.0.0.0"
    assert "needs a token" in pairstack(line, 2)
    assert "cannot be read" in pairstack(f"{line} --token-file token", 2)
    Path("token").write_text(" \n")
    assert "one word" in pairstack(f"{line} --token-file token", 2)
    Path("token").write_text("from-file\n")
    monkeypatch.setenv("PAIRSTACK_TOKEN", "from-variable")
    assert token_for("0.0.0.0", None) == b"from-variable"
    assert token_for("0.0.0.0", Path("token")) == b"from-file"


def test_only_the_token_admits(texts):
    with serving(texts, token=b"sesame") as user:
        for wrong in (b"", b"Bearer", b"Bearer sesam", b"Basic sesame", b"Bearer s\xe9same"):
            sent = user.post("predict", json={"pairs": []}, headers={b"Authorization": wrong})
            assert sent.status_code == 401
        assert [user.get(path).status_code for path in ("openapi.json", "health")] == [401, 200]
        user.headers.update({"Authorization": "Bearer sesame", "Host": "model.example.test"})
        assert len(scores_of(user, PAIRS)) == len(PAIRS)
        assert user.get("openapi.json").json()["paths"]["/predict"]["post"]["security"]


def test_the_command_finishes_what_it_accepted_and_logs_none_of_it(texts):
    line = [sys.executable, "-m", "pairstack.cli", "serve", texts, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    body = json.dumps({"pairs": [[SECRET, "b"]]}).encode()
    with subprocess.Popen(line, **pipes) as process:
        try:
            url = re.fullmatch(r"Serving on (\S+)\n", process.stdout.readline())[1]

            def listening():
                own = psutil.Process(process.pid).net_connections()
                return [one.laddr for one in own if one.status == psutil.CONN_LISTEN]

            ((address, port),) = listening()
            assert address == "127.0.0.1"
            with client(url) as idle, half_sent(port, body) as (connection, answer):
                assert idle.get(f"{SECRET}?{SECRET}").status_code == 404
                process.send_signal(signal.SIGTERM)
                end = time.monotonic() + PATIENCE
                while listening() and time.monotonic() < end:
                    time.sleep(0.05)
                connection.sendall(body)
                scores = json.loads(answer.read().partition(b"\r\n\r\n")[2])["scores"]
                assert process.wait(PATIENCE) == 0
            assert scores == pytest.approx(load(texts).predict([[SECRET, "b"]]))
            assert process.stdout.read() == ""
        finally:
            process.kill()


def test_many_clients_for_a_moment(texts):
    found = measure(texts, PAIRS, clients=32, seconds=1)
    assert found["requests"] > 32
    assert (found["failures"], found["wrong_scores"], found["exit_status"]) == (0, 0, 0)
