"""Predictions that are imported in the form of the competition's own submission."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import UserError
from tests.competition.readers.test_lists import by_text
from tests.competition.readers.test_shapes import battles, questions, run_of, table
from tests.overlapping import overlapping_pairs
from tests.samples import pair_rows, thread_rows

pytestmark = pytest.mark.usefixtures("here")

WINNERS = ["winner_model_a", "winner_model_b", "winner_tie"]
RANDOM = np.random.default_rng(0)


def importing(oof, theirs, header=True, **settings):
    """A run whose only member is theirs, so that its submission is theirs again."""
    for name, rows in {"oof.csv": oof, "theirs.csv": theirs}.items():
        rows[::-1].to_csv(name, index=False, header=header)
    files = {"mate": {"oof": "oof.csv", "test": "theirs.csv"}}
    return run_of(imported=files, members=["mate"], **settings)


def shares(rows, columns):
    said = RANDOM.dirichlet(np.ones(len(columns)), len(rows))
    return rows[["id"]].assign(**dict(zip(columns, said.T, strict=True)))


def test_the_three_columns_of_a_preference():
    train, test = battles(60), battles(20, 1).iloc[:, :4]
    oof, theirs = shares(train, WINNERS), shares(test, WINNERS)
    sample = test[["id"]].assign(**dict.fromkeys(WINNERS, 0.33))
    settings = {"train": train, "test": test, "sample_submission": sample}
    scores = importing(oof, theirs, **settings).oof()
    expected = -np.log((oof[WINNERS] * train[WINNERS]).sum(axis=1)).mean()
    assert scores["members"]["mate"]["cv"] == pytest.approx(expected, abs=1e-5)
    importing(oof, theirs, metric="accuracy", **settings).blend("out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), theirs, atol=1e-5)
    with pytest.raises(UserError, match=r"of mate, lacks 1 of the data's ids, such as 'q0-0'\."):
        importing(oof[1:], theirs, **settings)


def test_lists_of_options():
    train, test = questions(60), questions(20, seed=1).drop(columns="answer")
    oof, theirs = (
        rows[["id"]].assign(
            prediction=[" ".join(RANDOM.permutation([*"ABCD"])[:2]) for _ in rows["id"]]
        )
        for rows in (train, test)
    )
    run = importing(oof, theirs, train=train, test=test, metric="map@2")
    places = [own.find(one) for own, one in zip(oof["prediction"], train["answer"], strict=True)]
    expected = np.mean([{0: 1, 2: 0.5, -1: 0}[place] for place in places])
    assert run.blend("out.csv").scores["members"]["mate"]["cv"] == pytest.approx(expected)
    assert table("out.csv")["prediction"].tolist() == theirs["prediction"].tolist()


def test_the_texts_of_options():
    train, gold = by_text(questions(60)), by_text(questions(20, seed=1))
    oof, theirs = (rows[["id"]].assign(prediction=rows["B"]) for rows in (train, gold))
    scores = importing(oof, theirs, train=train, test=gold).blend("out.csv").scores
    assert scores["members"]["mate"]["cv"] == pytest.approx((train["answer"] == train["B"]).mean())
    assert table("out.csv")["prediction"].tolist() == gold["B"].tolist()


def best_two(rows):
    best = rows.sample(frac=1, random_state=0).groupby("question_id").head(2)
    return best.groupby("question_id")["answer_id"].agg(" ".join).reset_index(name="answers")


def numbered_threads(count, seed=0):
    rows = thread_rows(count, seed).drop(columns="id")
    return rows.assign(answer_id=[f"n{n}" for n in range(5)] * count)


def test_each_groups_best_ids():
    train, test = numbered_threads(30), numbered_threads(8, 1).drop(columns="label")
    theirs = best_two(test)
    run = importing(best_two(train), theirs, train=train, test=test, sample_submission=theirs)
    run.blend("out.csv")
    assert table("out.csv").to_numpy().tolist() == theirs.to_numpy().tolist()
    listed = best_two(train).set_index("question_id")["answers"][train["question_id"]]
    first = listed.str[:2].to_numpy() == train["answer_id"].to_numpy()
    assert (run.predictions()["mate"] == 1).tolist() == first.tolist()


def test_two_columns_that_name_a_row_together():
    train, test = numbered_threads(30), numbered_threads(8, 1).drop(columns="label")
    oof, theirs = (
        rows[["question_id", "answer_id"]].assign(label=RANDOM.random(len(rows)))
        for rows in (train, test)
    )
    run = importing(oof, theirs, train=train, test=test, sample_submission=theirs, metric="auc")
    assert run.predictions()["mate"].to_numpy() == pytest.approx(oof["label"], abs=1e-6)
    assert run.predictions("test")["mate"].to_numpy() == pytest.approx(theirs["label"], abs=1e-6)


@pytest.mark.parametrize("header", [True, False])
def test_ids_from_1_and_the_chance_of_a_label_that_is_not_the_positive_one(header):
    train, test = pair_rows(60).drop(columns="id"), pair_rows(20, 1).iloc[:, 1:3]
    oof, theirs = (
        pd.DataFrame({"test_id": rows.index + 1, "target": RANDOM.random(len(rows))})
        for rows in (train, test)
    )
    theirs.to_csv("sample.csv", index=False, header=header)
    settings = {"sample_submission": "sample.csv", "positive": "0", "metric": "auc"}
    run = importing(oof, theirs, header, train=train, test=test, **settings)
    assert run.predictions()["mate"].to_numpy() == pytest.approx(1 - oof["target"], abs=1e-6)
    run.blend("out.csv")
    assert np.loadtxt("out.csv", delimiter=",", skiprows=1 * header) == pytest.approx(
        theirs.to_numpy(), abs=1e-6
    )


def test_a_column_for_each_class_or_labels():
    train, test = overlapping_pairs(60), overlapping_pairs(20, 1).drop(columns="label")
    train["label"] = np.array(["few", "some", "all"])[train["label"]]
    columns = ["prob_some", "prob_all", "prob_few"]
    theirs = shares(test, columns)
    settings = {"train": train, "test": test, "metric": "accuracy"}
    oof = train[["id"]].assign(prediction="few")
    scores = importing(oof, theirs, sample_submission=theirs, **settings).blend("out.csv").scores
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), theirs, atol=1e-5)
    assert scores["members"]["mate"]["cv"] == pytest.approx((train["label"] == "few").mean())


def test_each_querys_documents():
    rows = overlapping_pairs(40).assign(doc_id=[f"d{n}" for n in range(40)])
    corpus = rows[["doc_id"]].assign(text=rows["query"] + " " + rows["title"])
    queries = rows[["id", "query", "doc_id"]].rename(columns={"id": "query_id"})
    lists = queries[["query_id", "doc_id"]].assign(doc_id="nowhere " + rows["doc_id"])
    settings = {"task": "retrieval", "right_table": corpus, "metric": "mrr@5"}
    settings |= {"retrieval": {"sources": ["bm25"], "candidates": 5}}
    test = queries[30:].drop(columns="doc_id")
    run = importing(lists[:30], lists[30:], train=queries[:30], test=test, **settings)
    assert run.blend("out.csv").scores["members"]["mate"]["cv"] == 1
    assert table("out.csv")["doc_id"].str.split().str[0].tolist() == rows["doc_id"][30:].tolist()


def test_the_lines_of_an_official_format():
    def write(name, rows):
        threads = "".join(
            f'<Thread><RelQuestion RELQ_ID="{thread}"><RelQSubject>{own["question"].iloc[0]}'
            "</RelQSubject><RelQBody>b</RelQBody></RelQuestion>"
            + "".join(
                f'<RelComment RELC_ID="{row.id}" '
                f'RELC_RELEVANCE2RELQ="{("Bad", "Good")[row.label]}">'
                f"<RelCText>{row.answer}</RelCText></RelComment>"
                for row in own.itertuples()
            )
            + "</Thread>"
            for thread, own in rows.groupby("question_id", sort=False)
        )
        Path(f"{name}.xml").write_text(f"<xml>{threads}</xml>")
        lines = rows[["question_id", "id"]].assign(rank=0, score=6 * rows["label"] - 3, said="true")
        lines.to_csv(f"{name}.txt", sep="\t", index=False, header=False)

    write("train", thread_rows(20))
    write("test", test := thread_rows(5, 1))
    files = {"mate": {"oof": "train.txt", "test": "test.txt"}}
    run = run_of(train="train.xml", test="test.xml", imported=files, members=["mate"], metric="map")
    assert run.oof()["members"]["mate"]["cv"] == 1
    assert (run.predictions("test")["mate"] > 0.5).tolist() == (test["label"] == 1).tolist()
