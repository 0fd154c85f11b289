"""Lists in a cell, and labels that are an option's text."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import PairClassifier, UserError, load, score_files
from pairstack.competition.io.detection import read_table
from pairstack.competition.io.typed import unlisted
from pairstack.competition.settings.data import DataSettings
from tests.competition.readers.test_shapes import CHEAP, battles, questions, run_of, table
from tests.overlapping import overlapping_pairs
from tests.real_data import ROOT

pytestmark = pytest.mark.usefixtures("here")

KEPT = ["[Help] my card", "[1]", "[1, 2.5]", "[true]", '["a"] or ["b"]', '["open', "[it's, ok's]"]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (r'["Is it \"so\"?\nNo", "caf\u00e9 a\/b"]', 'Is it "so"?\nNo café a/b'),
        ("[null]", ""),
        ("[]", ""),
        (r'["half \ud83d"]', "half \ufffd"),
        ('[["a", "b"], [2.50]]', "a b 2.50"),
        (str(["it's", "a\nb", None]), "it's a\nb"),
        (str(np.array(["a b", "c"])), "a b c"),
        *zip(KEPT, KEPT, strict=True),
    ],
)
def test_only_a_whole_list_of_texts_is_unpacked(cell, text):
    assert unlisted(cell) == text


def in_turns(rows, columns, spell=json.dumps):
    return rows.assign(**{n: [spell(text.split(" ", 1)) for text in rows[n]] for n in columns})


def texts_of(**settings):
    return run_of(**settings).pipeline.competition.train.rows[["left", "right", "label"]]


@pytest.mark.parametrize("spell", [json.dumps, str, list])
def test_turns_are_read_as_their_texts(spell):
    pairs, judged = overlapping_pairs(40), battles(40)
    records = pairs.rename(columns={"query": "name_1", "title": "name_2"})
    records = records.assign(city_1=pairs["title"], city_2=pairs["query"])
    for rows, columns in (
        (pairs, ["query", "title"]),
        (judged, ["prompt", "response_a", "response_b"]),
        (records, ["name_1", "city_2"]),
    ):
        assert texts_of(train=in_turns(rows, columns, spell)).equals(texts_of(train=rows))


def test_a_new_bundle_reads_lists_and_a_stored_one_reads_as_it_did():
    rows = overlapping_pairs(60)
    listed = in_turns(rows, ["query", "title"])
    bundle = load(run_of(train=rows, members=["probe"]).export("b").path)
    expected = pytest.approx(bundle.predict(rows))
    assert bundle.predict(listed) == expected
    assert bundle.predict(listed[["query", "title"]].to_numpy()) == expected
    stored = load(ROOT / "tests" / "fixtures" / "format-2" / "pairs")
    assert stored._scorer.rows_of([('["a"]', "b")])["left"][0] == '["a"]'
    Path("old").mkdir()
    Path("old/work.json").write_text('{"format": 2}')
    assert texts_of(train=listed, work="old")["left"].tolist() == listed["query"].tolist()


def with_list(rows, name="options", spell=json.dumps):
    lists = [[*filter(None, own)] for own in rows[[*"ABCD"]].to_numpy().tolist()]
    return rows.drop(columns=[*"ABCD"]).assign(**{name: [*map(spell, lists)]})


def by_text(rows):
    return rows.assign(answer=[row[row["answer"]] for _, row in rows.iterrows()])


def by_number(rows):
    return rows.assign(answer=rows["answer"].map("ABCD".index))


@pytest.mark.parametrize("label", [pd.DataFrame, by_text, by_number])
def test_options_in_a_list_are_the_same_pairs_in_any_format(label):
    rows = questions(40)
    rows.loc[0, ["A", "C", "D", "answer"]] = "née x", "", "", "A"
    expected, real = texts_of(train=rows), with_list(label(rows), "choices", list)
    real.to_json("a.jsonl", orient="records", lines=True)
    real.to_parquet("a.parquet")
    real.to_csv("a.csv", index=False)
    for train in (label(rows), with_list(label(rows)), real, "a.jsonl", "a.parquet", "a.csv"):
        assert texts_of(train=train).equals(expected)
    assert texts_of(train=with_list(label(rows), "offered"), choice="offered").equals(expected)


def test_listed_options_with_texts_for_labels_go_through_every_command(pairstack):
    train, gold = (with_list(by_text(rows)) for rows in (questions(60), questions(20, seed=1)))
    test = gold.drop(columns="answer")
    run = run_of(train=train, test=test, members=["probe"])
    run.blend("out.csv")
    assert table("out.csv")["prediction"].tolist() == gold["answer"].tolist()
    gold.to_csv("gold.csv", index=False)
    assert score_files("gold.csv", "out.csv") == {"accuracy": 1}
    bundle = load(run.export("b").path)
    test.to_csv("test.csv", index=False)
    pairstack("predict b test.csv -o again.csv")
    assert table("again.csv").equals(table("out.csv"))
    prompt, options = test["prompt"][0], json.loads(test["options"][0])
    for row in ((prompt, options), (prompt, *options)):
        assert bundle.predict([row]) == pytest.approx(bundle.predict(test[:1]))
    with pytest.raises(UserError, match="no list of up to 4 options"):
        bundle.predict([(prompt, [*options, "more"])])


def test_yes_and_no_are_texts_and_no_numbers():
    rows = questions(40, "AB").assign(A="yes", B="no", answer=["yes", "no"] * 20)
    pairs = texts_of(train=rows, choice=["A", "B"])
    assert pairs.query("label == '1'")["right"].tolist() == rows["answer"].tolist()


def test_a_text_that_is_no_option_is_named():
    rows = by_text(questions(40))
    rows.loc[7, "answer"] = "something else"
    with pytest.raises(UserError, match=r"'something else', which names no option \(row 8"):
        run_of(train=rows)


def test_a_classifier_takes_listed_options():
    rows = with_list(by_number(questions(60)), spell=list)
    asked = rows[["prompt", "options"]]
    model = PairClassifier(**CHEAP | {"members": ["probe"]}).fit(asked, rows["answer"])
    assert model.score(asked, rows["answer"]) == 1


def as_objects(texts):
    """The last comes first, so only the letters tell the order."""
    return [{"label": mark, "text": text} for mark, text in zip("ABCD", texts, strict=False)][::-1]


def numbered_objects(texts):
    return [{"label": str(number), "text": text} for number, text in enumerate(texts, 1)]


@pytest.mark.parametrize(
    "spell", [as_objects, numbered_objects, lambda texts: [{"Text": text} for text in texts]]
)
def test_options_as_objects_are_the_same_pairs_in_any_format(spell):
    rows = questions(40)
    expected, real = texts_of(train=rows), with_list(rows, "choices", spell)
    real.to_json("a.jsonl", orient="records", lines=True)
    real.to_json("a.json", orient="records")
    real.to_parquet("a.parquet")
    real.to_csv("a.csv", index=False)
    dumped = real.assign(choices=real["choices"].map(json.dumps))
    for train in (real, dumped, "a.jsonl", "a.json", "a.parquet", "a.csv"):
        assert texts_of(train=train).equals(expected)


def test_nested_options_as_objects_go_through_every_command(pairstack):
    def save(name, rows, *, answered):
        records = (
            {"id": f"q{n}", "question": {"stem": row["prompt"], "choices": row["options"]}}
            | ({"answerKey": row["answer"]} if answered else {})
            for n, row in with_list(rows, spell=as_objects).iterrows()
        )
        Path(name).write_text("\n".join(map(json.dumps, records)))

    save("train.jsonl", questions(60), answered=True)
    save("gold.jsonl", gold := questions(20, seed=1), answered=True)
    save("test.jsonl", gold, answered=False)
    run = run_of(train="train.jsonl", test="test.jsonl", members=["probe"])
    run.blend("out.csv")
    assert table("out.csv")["prediction"].tolist() == gold["answer"].tolist()
    assert score_files("gold.jsonl", "out.csv") == {"accuracy": 1}
    run.export("b")
    pairstack("predict b test.jsonl -o again.csv")
    assert table("again.csv").equals(table("out.csv"))


@pytest.mark.parametrize("beside", [{}, {"answer": "a reference"}])
def test_objects_with_their_own_labels_stay_a_row_each(beside):
    options = [{"text": "no", "label": 0}, {"text": "yes", "label": 1}]
    Path("train.json").write_text(json.dumps([{"question": "so?", "options": options} | beside]))
    Path("test.json").write_text('[{"question": "so?", "options": [{"text": "a"}, {"text": "b"}]}]')
    train = read_table(Path("train.json"), DataSettings())
    assert train["options.label"].tolist() == ["0", "1"]
    test = read_table(Path("test.json"), DataSettings(), train.columns)
    assert test["options.text"].tolist() == ["a", "b"]


def test_one_question_and_a_wrapper_around_many_are_told_apart():
    question = {"prompt": "so?", "choices": as_objects(["no", "yes"])}
    for document, rows in ((question, 1), ({"data": [question] * 3}, 3)):
        Path("test.json").write_text(json.dumps(document, indent=1))
        test = read_table(Path("test.json"), DataSettings(), ["prompt", "choices", "answer"])
        assert test["choices"].tolist() == ["no yes"] * rows
