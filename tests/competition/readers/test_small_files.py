"""A file of one record, one row or one group is read as a longer one is."""

import json

import pandas as pd
import pytest

from pairstack.competition.new_rows import NewRows
from pairstack.competition.settings.data import DataSettings
from tests.competition.readers.samples import (
    HEADER,
    cells,
    delimited,
    pairs,
    read,
    sentences,
    write,
)

QUESTIONS, ANSWERS = sentences(20, 1), sentences(60, 2)


def thread(n, answers=3, *, labelled=False):
    return {
        "thread": f"T{n}",
        "subject": QUESTIONS[n],
        "answers": [
            {"id": f"T{n}-{k}", "text": ANSWERS[3 * n + k]} | ({"label": k % 2} if labelled else {})
            for k in range(answers)
        ],
    }


def as_test_and_later(folder, train, content):
    """The rows as a test file gives them, and as `predict` reads them."""
    trained = read(folder, train)
    later = NewRows(trained.reading, trained.form, DataSettings(), {})
    (part,) = later.of_file(write(folder / "later.dat", content))
    return read(folder, train, test=content).test, part.rows


@pytest.mark.parametrize("answers", [1, 3])
@pytest.mark.parametrize(
    "dump",
    [
        json.dumps,
        lambda record: json.dumps(record, indent=2),
        lambda record: json.dumps([record]),
        lambda record: json.dumps({"source": "a forum", "data": [record]}),
    ],
)
def test_one_thread(tmp_path, dump, answers):
    train = "\n".join(json.dumps(thread(n, labelled=True)) for n in range(20))
    for rows in as_test_and_later(tmp_path, train, dump(thread(4, answers))):
        assert cells(rows, ["id", "group", "left", "right"]) == [
            [f"T4-{k}", "T4", QUESTIONS[4], ANSWERS[12 + k]] for k in range(answers)
        ]


def test_one_record_of_nested_objects(tmp_path):
    records = [{"query": {"text": q}, "answer": {"text": a}} for _, q, a, _ in pairs()]
    train = json.dumps([record | {"label": n % 2} for n, record in enumerate(records)])
    for rows in as_test_and_later(tmp_path, train, json.dumps(records[0])):
        assert cells(rows, ["left", "right"]) == [pairs()[0][1:3]]


@pytest.mark.parametrize("texts", [["How do I pay, by card?", "Pay by card"], ["lamp", "title"]])
@pytest.mark.parametrize(
    "dump",
    [
        lambda frame: frame.to_csv(index=False),
        lambda frame: frame.to_csv(),
        lambda frame: frame.to_csv(index=False, header=False),
        lambda frame: frame.to_csv(index=False, sep="\t"),
        lambda frame: frame.to_csv(index=False, sep="\t", header=False),
        lambda frame: frame.to_csv(index=False, sep=";"),
        lambda frame: f"```csv\n{frame.to_csv(index=False)}```\n",
        lambda frame: frame.to_json(),
        lambda frame: frame.to_json(orient="index"),
        lambda frame: frame.to_json(orient="split"),
        lambda frame: frame.to_json(orient="table", index=False),
        lambda frame: frame.to_json(orient="values"),
        lambda frame: frame.to_json(orient="records", lines=True),
        lambda frame: frame.to_json(orient="records")[:-1] + ",\n]\n",
        lambda frame: json.dumps(frame.to_dict("list")),
        lambda frame: frame.to_parquet(),
    ],
)
def test_one_row(tmp_path, dump, texts):
    content = dump(pd.DataFrame([[7, *texts]], columns=HEADER[:3]))
    for rows in as_test_and_later(tmp_path, delimited([HEADER, *pairs()]), content):
        assert cells(rows, ["id", "left", "right"]) == [["7", *texts]]


def test_a_column_without_any_text_is_pointed_out(tmp_path, caplog):
    test = delimited([HEADER[:3], *([number, "", text] for number, _, text, _ in pairs())])
    read(tmp_path, delimited([HEADER, *pairs()]), test=test)
    assert "no text at all in the column question1" in caplog.text
