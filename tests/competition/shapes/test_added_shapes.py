"""A shape is one file and one line in the table: the odd one out, and the manual's example."""

import random
import re

import pandas as pd
import pytest

from pairstack.api import UserError, load, score_files
from pairstack.competition.shapes.catalogue import SHAPES
from tests.competition.shapes.odd_one_out import MARKS, OddShape
from tests.real_data import ROOT

TOPICS = [[topic + end for end in "abcdef"] for topic in ("loan", "cat", "rain", "ship", "song")]
RUN = "run --train train.csv --test test.csv --members linear --preset quick -o out.csv"


@pytest.fixture
def add(tmp_path, monkeypatch):
    """Puts a shape first in the table, for a test in an empty folder."""
    monkeypatch.chdir(tmp_path)
    usual = dict(SHAPES)

    def first(shape):
        for name in usual:
            monkeypatch.delitem(SHAPES, name)
        for name, own in ({shape.name: shape} | usual).items():
            monkeypatch.setitem(SHAPES, name, own)

    yield first
    monkeypatch.undo()
    SHAPES.clear()  # undoing does not restore the order
    SHAPES.update(usual)


def odd_row(rng):
    (usual, other), odd = rng.sample(TOPICS, 2), rng.choice(MARKS)
    return {m: " ".join(rng.sample(other if m == odd else usual, 4)) for m in MARKS} | {"odd": odd}


def tags_row(rng):
    words = rng.sample([word for topic in TOPICS for word in topic], 6)
    marks = sorted(rng.sample("abc", rng.randint(1, 2)))
    tags = dict(zip("abc", words, strict=False))
    text = " ".join([*(tags[mark] for mark in marks), *words[3:]])
    return {"text": text, **tags, "tags": " ".join(marks)}


def write_files(make_row, label):
    """Returns the 40 test rows with their labels."""
    rng = random.Random(0)
    rows = pd.DataFrame([{"id": str(number), **make_row(rng)} for number in range(140)])
    rows[:100].to_csv("train.csv", index=False)
    rows[100:].to_csv("gold.csv", index=False)
    rows[100:].drop(columns=label).to_csv("test.csv", index=False)
    return rows[100:].reset_index(drop=True)


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_the_odd_one_out_trains_exports_and_scores(add, pairstack, caplog):
    add(OddShape())
    gold = write_files(odd_row, "odd")
    pairstack(f"{RUN} --task odd")
    said = caplog.text
    assert "Rows: 100 train, 40 test" in said and "THE METRIC IS A GUESS: accuracy." in said
    assert "scores for the label" not in said and "positive class" not in said
    assert table("out.csv").equals(gold[["id", "odd"]])

    pairstack("export -o model")
    pairstack("predict model test.csv -o predicted.csv")
    assert table("predicted.csv").equals(table("out.csv"))
    gold.assign(odd=["none"] * 10 + list(gold["odd"][10:])).to_csv("other.csv", index=False)
    assert pairstack("score other.csv predicted.csv").split() == ["accuracy", "0.7500"]

    bundle, test = load("model"), gold.drop(columns="odd")
    shares = bundle.predict(test)
    assert bundle.classes == MARKS and bundle.decide(shares) == list(gold["odd"])
    assert bundle.predict([tuple(test.iloc[1])]) == pytest.approx(shares[1:2], abs=1e-6)
    pairstack("predict model test.csv --scores -o scores.csv")
    assert pd.read_csv("scores.csv")[list(MARKS)].to_numpy() == pytest.approx(shares, abs=1e-6)

    with pytest.raises(UserError, match=r"lacks columns .*: d\. It has: id, a, b, c\."):
        bundle.predict(test.drop(columns="d"))
    with pytest.raises(UserError, match=r"pairs from rows\. .* in training: id, a, b, c, d\."):
        bundle.predict(test, left="a")
    with pytest.raises(UserError, match=r"a list of \(id, a, b, c, d\)"):
        bundle.predict([("1", "x", "y", "z")])
    with pytest.raises(UserError, match="the numbers that predict returns"):
        bundle.decide(test)


def test_the_example_in_the_manual(add, pairstack):
    """Its groups of three do not end at the hundredth pair, and it reshapes the predictions."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = {"__name__": "tags", "__package__": "pairstack.competition.shapes"}
    exec(re.findall("```python\n(.*?)```", page, re.DOTALL)[0], names)
    add(names["TagsShape"]())
    gold = write_files(tags_row, "tags")
    pairstack(f"{RUN} --task tags")
    pairstack("export -o model")
    pairstack("predict model test.csv -o predicted.csv")
    assert score_files("gold.csv", "predicted.csv")["exact"] > 0.9

    bundle = load("model")
    scores = bundle.predict(gold.drop(columns="tags"))
    assert bundle.classes == ("a", "b", "c")
    assert bundle.decide(scores) == list(table("predicted.csv")["tags"])
    assert bundle.decide([[1, 0, 1], [0, 0, 0]]) == ["a c", ""]
    with pytest.raises(UserError, match="not the shape"):
        bundle.decide(scores[:, 0])
