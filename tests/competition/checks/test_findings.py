"""`check` finds what was planted, and `init` writes settings that read the same."""

import json
import tomllib

import pytest

from pairstack.competition.checks.findings import examine
from pairstack.competition.checks.template import settings_toml
from pairstack.competition.recipes import recipe
from pairstack.competition.settings.sections import Settings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.competition.readers.samples import (
    labels,
    numbers,
    read,
    repeated,
    sentences,
    table,
    write,
)

N = 600
CLEAN = {"a": sentences(N, 1), "b": sentences(N, 2), "label": labels(N)}


def test_counts(tmp_path):
    rows = [
        ("a b", "c d", "1"),
        ("c d", "a b", "0"),
        ("e f", "e f", "1"),
        ("", "g h i", "1"),
        ("j k", "l m", "0"),
    ]
    train = table(dict(zip(["s1", "s2", "label"], zip(*rows, strict=True), strict=True)))
    found = examine(read(tmp_path, train, test="s1,s2\nl m,j k\nnew one,a b", symmetric=True))
    assert found.labels == {"1": 3, "0": 2}
    assert (found.duplicate_pairs, found.contradictory_pairs, found.identical_texts) == (1, 1, 1)
    assert (found.lengths["train"]["left"].empty, found.lengths["train"]["right"].longest) == (1, 5)
    assert (found.overlap["test"].texts, found.overlap["test"].pairs) == (0.75, 1)
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["graph"] is None


def test_every_field_counts(tmp_path):
    head = "g,subject,body,answer"
    train = f"{head},label\n1,Help,my card,call them,1\n1,Help,my card,lol,0\n2,Help,a loan,lol,1"
    test = f"{head}\n7,Help,my card,lol\n8,Help,other,lol"
    roles = {"group": "g", "left": "subject", "body": "body", "right": "answer"}
    found = examine(read(tmp_path, train, test=test, **roles))
    longest = {name: lengths.longest for name, lengths in found.lengths["train"].items()}
    assert longest == {"left": 4, "body": 7, "right": 9}
    assert (found.duplicate_pairs, found.contradictory_pairs) == (0, 0)
    assert (found.overlap["test"].pairs, found.overlap["test"].threads) == (1, 1)


def test_clean_data_raises_no_alarm(tmp_path):
    test = table({"a": sentences(N, 3), "b": sentences(N, 4)})
    found = examine(read(tmp_path, table(CLEAN), test=test))
    assert not found.row_order.gives_labels_away
    assert found.train_against_test == pytest.approx(0.5, abs=0.07)
    assert found.graph.linked_random_rows == pytest.approx(0.5, abs=0.1)


def test_a_test_set_of_another_kind(tmp_path):
    test = table({"a": [f"{text} please" for text in sentences(N, 3)], "b": sentences(N, 4)})
    assert examine(read(tmp_path, table(CLEAN), test=test)).train_against_test > 0.9


@pytest.mark.parametrize("order", [sorted(labels(N)), ["0", "1"] * (N // 2)])
def test_sorted_or_alternating_labels(tmp_path, order):
    assert examine(read(tmp_path, table({**CLEAN, "label": order}))).row_order.gives_labels_away


def test_right_answers_that_come_first(tmp_path):
    columns = {
        "question": repeated(sentences(N // 4, 1), 4),
        "answer": CLEAN["b"],
        "label": "1000" * (N // 4),
    }
    found = examine(read(tmp_path, table(columns)))
    assert found.row_order.within_groups == pytest.approx(-(0.6**0.5))
    assert "no member sees it" in "\n".join(found.lines())


def test_texts_that_recur_in_clusters(tmp_path):
    texts = sentences(60, 5)
    edges = [(a, b) for a in range(60) for b in range(a) if a // 10 == b // 10 or (a + b) % 6 == 0]
    columns = {
        "s1": [texts[a] for a, _ in edges],
        "s2": [texts[b] for _, b in edges],
        "label": [str(int(a // 10 == b // 10)) for a, b in edges],
    }
    found = examine(read(tmp_path, table(columns)))
    assert found.graph.linked_random_rows == 1
    assert "memorising" in "\n".join(found.lines())


def test_a_regression_is_summed_up(tmp_path):
    found = examine(read(tmp_path, table({**CLEAN, "label": [str(n / 100) for n in range(N)]})))
    assert found.lines()[0].startswith("Labels: from 0 to 5.99, mean 3")


@pytest.mark.parametrize("source", ["demo-forum", "files"])
def test_the_template_reads_the_same(tmp_path, monkeypatch, source):
    if source == "files":
        train = write(
            tmp_path / 'a "b".csv', table({"id": numbers(N), **CLEAN, "ki\\nd": labels(N, "xy", 3)})
        )
        test = write(
            tmp_path / "t.csv",
            table({"test_id": numbers(N, 9), "b": CLEAN["b"], "a": CLEAN["a"], "ki\\nd": "x" * N}),
        )
        given = {"data": {"train": [train], "test": test}, "seed": 3, "folds": {"count": 3}}
        settings = Settings(**given, member={"my.net": {"base": "linear", "rate": 1e-5}})
    else:
        settings = Settings(**recipe(source, None))
    dataset = read_dataset(settings.data)
    (tmp_path / "settings").mkdir()
    text = settings_toml(settings, dataset, tmp_path / "settings")
    monkeypatch.chdir(tmp_path / "settings")
    again = Settings(**tomllib.loads(text))
    reread = read_dataset(again.data)
    assert not again.data.test.is_absolute()
    assert ("GUESS" in text) == (settings.metric is None)
    assert (again.seed, again.folds, again.member) == (
        settings.seed,
        settings.folds,
        settings.member,
    )
    assert (reread.task, reread.form, again.metric) == (dataset.task, dataset.form, dataset.metric)
    assert reread.train.equals(dataset.train)
    assert reread.test.equals(dataset.test)
