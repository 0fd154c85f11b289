from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Run, load
from tests.real_data import ROOT
from tests.samples import WORDS

pytestmark = pytest.mark.usefixtures("here")

CASES = ROOT / "tests" / "cases"
COUNT, LABELLED = 90, 60


def tables(secret, rest):
    """Two tables of the same things. `secret` and `rest` spell a column for labelled and others."""
    random = np.random.default_rng(0)
    things = [" ".join(random.choice(WORDS, 4)) for _ in range(COUNT)]

    def table(side):
        return pd.DataFrame(
            {
                "id": [f"{side}{n}" for n in range(COUNT)],
                "title": [f"{thing} {random.choice(WORDS)}" for thing in things],
                "colour": random.choice(["red", "green", "blue"], COUNT),
                "tag": [secret(n) if n < LABELLED else rest(n, side) for n in range(COUNT)],
            }
        )

    return table("a"), table("b")


def pairs(numbers):
    others = np.roll(numbers, 1)
    rows = [
        (n, m, int(n == m)) for n, other in zip(numbers, others, strict=True) for m in (n, other)
    ]
    frame = pd.DataFrame(rows, columns=["left_id", "right_id", "label"])
    return frame.assign(
        left_id="a" + frame["left_id"].astype(str), right_id="b" + frame["right_id"].astype(str)
    )


def opened(shape, left, right, /, **changes):
    train, test = pairs(range(LABELLED)), pairs(range(LABELLED, COUNT)).drop(columns="label")
    given = {"train": train, "left_table": left, "right_table": right}
    if shape == "retrieval":
        given |= {"train": train[train["label"] == 1].drop(columns="label"), "task": "retrieval"}
    elif shape == "ids":
        given["test"] = test
    elif shape.startswith("twins"):

        def twins(rows):
            for side, table in (("left", left), ("right", right)):
                rows = rows.merge(table.add_prefix(f"{side}_"))
            return rows.drop(columns=["left_id", "right_id"])

        given = {"train": twins(train)} | ({"test": twins(test)} if shape == "twins" else {})
    return Run(**given | changes, metric="f1", preset="quick", jobs=1, work="w")


def left_out(run):
    return [name for name, why in run.check()["unused"].items() if "gives the label" in why]


SHAPES = ["ids", "ids without test", "twins", "retrieval"]
RESTS = {
    "blank": lambda n, side: "",
    "zero": lambda n, side: "0",
    "unknown": lambda n, side: "not reviewed",
    "singletons": lambda n, side: str(n + 1 + 100 * (side == "b")),
}


@pytest.mark.parametrize("rest", RESTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_an_entity_number_of_the_labelled_records_is_left_out(shape, rest):
    run = opened(shape, *tables(lambda n: str(n + 1), RESTS[rest]))
    assert left_out(run) == (["left_tag", "right_tag"] if shape == "twins" else ["tag"])
    for rows in run.pipeline.competition.dataset.splits.values():
        assert not rows["left"].str.contains(r"\d").any()
        assert not rows["right"].str.contains(r"\d").any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", ["{}", "40063813{:05}", "person{}@example.org"])
def test_a_strong_field_stays_if_the_rows_to_predict_have_it(shape, form):
    assert left_out(opened(shape, *tables(form.format, lambda n, side: form.format(n)))) == []


@pytest.mark.parametrize(
    ("secret", "is_left_out"),
    [
        ("E{}".format, True),
        (lambda n: str(4006381333931 + 7919 * n * n), False),
        ("p{}@example.org".format, False),
    ],
)
def test_without_rows_to_predict_only_a_made_up_number_is_left_out(secret, is_left_out):
    assert bool(left_out(opened("twins alone", *tables(secret, RESTS["blank"])))) == is_left_out


@pytest.mark.parametrize("shape", ["ids", "retrieval"])
def test_the_two_tables_may_call_it_differently(shape):
    left, right = tables(lambda n: f"{WORDS[n]} group", RESTS["blank"])
    right = right.rename(columns={"tag": "entity"}).assign(maker="somebody " + right["colour"])
    assert left_out(opened(shape, left, right)) == ["tag", "entity"]


def test_a_mark_on_the_matched_documents_is_left_out():
    left, right = tables(lambda n: "checked", RESTS["blank"])
    more = right[LABELLED:].assign(title=lambda rows: rows["title"] + " other")
    right = pd.concat(
        [right, *(more.assign(id=more["id"] + x, title=more["title"] + x) for x in "uvwxyz")]
    )
    assert left_out(opened("retrieval", left.drop(columns="tag"), right)) == ["tag"]


@pytest.mark.parametrize(
    "naming", [{"left": ["title", "tag"], "right": ["title", "tag"]}, {"field_kind": ["tag=code"]}]
)
@pytest.mark.parametrize("shape", ["ids", "retrieval"])
def test_a_column_that_the_user_names_stays(shape, naming):
    assert left_out(opened(shape, *tables(str, RESTS["blank"]), **naming)) == []


def test_a_cluster_id_reaches_neither_the_score_nor_the_bundle_nor_the_settings(pairstack, caplog):
    files = {name: CASES / "cluster-id" / f"{name}.csv" for name in ("train", "test", "table")}
    table = files.pop("table")
    settings = {"metric": "auc", "members": ["linear"], "folds": {"count": 2}, "jobs": 1}
    settings["features"] = {"families": ["fields", "overlap"]}
    run = Run(**files, left_table=table, right_table=table, **settings)
    assert "The column cluster_id is left out" in caplog.text
    pd.read_csv(table, dtype=str).drop(columns="cluster_id").to_csv("clean.csv", index=False)
    clean = Run(**files, left_table="clean.csv", right_table="clean.csv", **settings, work="clean")
    assert run.blend().scores["blend"]["cv"] == clean.blend().scores["blend"]["cv"] < 0.7
    run.export("bundle")
    bundle = load("bundle").with_tables("clean.csv")
    assert bundle.predict([({"name": "a router"}, {"name": "a camera"})]).shape == (1,)
    pairstack(f"init --train {files['train']} --left-table {table} --right-table {table} -o a.toml")
    assert not [
        line
        for line in Path("a.toml").read_text().splitlines()
        if "cluster_id" in line and not line.startswith("#")
    ]


def questions():
    return pd.read_csv(CASES / "choice-leak" / "train.csv")


def question_of(train, **more):
    found = Run(train=train, metric="accuracy", preset="quick", **more).check()
    return found["columns"].get("left"), found["unused"]


@pytest.mark.parametrize("name", ["feedback", "context", "remark_text"])
@pytest.mark.parametrize("form", ["quoted", "sometimes", "by letter", "the others"])
def test_a_text_that_names_the_right_option_is_left_out(name, form):
    rows = questions()
    texts = {
        "quoted": rows["feedback"],
        "sometimes": rows["feedback"].where(
            rows.index % 3 == 0, "Nobody has looked at this one yet."
        ),
        "by letter": "The right one of the four is "
        + rows["answer"]
        + " for "
        + rows["prompt"]
        + ".",
        "the others": [
            "It is not " + " nor ".join(row[mark] for mark in "ABCD" if mark != row["answer"])
            for _, row in rows.iterrows()
        ],
    }
    question, unused = question_of(rows.drop(columns="feedback").assign(**{name: texts[form]}))
    assert question == ["prompt"]
    assert "points to the right option" in unused[name]


def test_such_a_text_is_left_out_where_there_is_no_question():
    assert question_of(questions().drop(columns="prompt"))[0] is None


def test_a_passage_stays_if_the_test_file_has_it_or_the_user_names_it():
    rows = questions().rename(columns={"feedback": "passage"})
    train, test = rows[40:], rows[:40].drop(columns="answer")
    assert question_of(train, test=test)[0] == ["prompt", "passage"]
    assert question_of(train, left=["prompt", "passage"])[0] == ["prompt", "passage"]
    assert question_of(train, test=test.assign(passage="It is not graded yet."))[0] == ["prompt"]
