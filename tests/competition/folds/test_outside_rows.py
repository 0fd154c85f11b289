"""Rows that are only learnt from: those of `--train-only` and of `--pseudo-labels`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import UserError, load
from pairstack.competition.work.folder import WorkFolder
from pairstack.stacking.stages.comparing import compare
from pairstack.stacking.stages.usage_log import noted_status
from tests.competition.readers.test_shapes import battles, questions, run_of, several, whole_report
from tests.overlapping import overlapping_pairs
from tests.samples import pair_rows, thread_rows, unlabelled

pytestmark = pytest.mark.usefixtures("here")

RECALL = '''
import json
from dataclasses import dataclass

import numpy as np

from pairstack.api import Member


@dataclass(frozen=True)
class Options:
    pass


def keys(inputs):
    """The first three words of the left text."""
    pairs = inputs.pairs
    return [" ".join(pairs.texts.clean[text].split()[:3]) for text in pairs.left]


class Recall(Member[Options]):
    def fit(self, examples, context):
        labels = examples.targets if examples.shares is None else examples.shares[:, 0]
        self.known = dict(zip(keys(examples.inputs), labels.tolist()))

    def predict(self, inputs, context):
        return np.array([[self.known.get(key, 0.5)] for key in keys(inputs)])

    def save(self, folder):
        (folder / "known.json").write_text(json.dumps(self.known))

    def load(self, folder):
        self.known = json.loads((folder / "known.json").read_text())
'''


def recalling(**settings):
    """With a member that finds any label that reaches it."""
    Path("recall.py").write_text(RECALL)
    member = {"recall": {"base": "recall.py:Recall"}}
    return run_of(members=["recall"], member=member, metric="auc", **settings)


def random_labels(count, seed=0):
    return pair_rows(count, seed).assign(label=np.random.default_rng(seed).integers(2, size=count))


def reworded(rows):
    return rows.assign(question1=rows["question1"] + " too", question2=rows["question2"] + " too")


@pytest.mark.parametrize("scheme", ["stratified", "graph"])
def test_outside_rows_are_kept_from_the_fold_and_the_valid_rows_that_they_repeat(scheme):
    train, valid = random_labels(150), random_labels(60, 1)
    copies = pd.concat([train, valid])
    copies["question1"] = copies["question1"].str.upper() + "!"
    copies["question2"] = copies["question2"].where(np.arange(210) % 2 == 0, "other words")
    settings = {"train": train, "valid": valid, "folds": {"count": 3, "scheme": scheme}}
    run = recalling(train_only=copies, **settings)
    scores = run.oof()["members"]["recall"]
    assert (scores["cv"], scores["valid"]) == (0.5, 0.5)
    assert "Training only: 150 rows. Up to 5" in " ".join(run.check()["summary"])
    # The member does find labels that come under other texts.
    assert recalling(train_only=reworded(train), **settings).oof()["members"]["recall"]["cv"] == 1


def test_outside_rows_are_learnt_from_and_change_neither_the_folds_nor_the_scored_rows(pairstack):
    train = pair_rows(60).assign(kind=["a", "b"] * 30, w=2)
    for seed in (1, 2):
        pair_rows(150, seed).drop(columns="id").to_csv(f"more{seed}.csv", index=False)
    settings = {"train": train, "members": ["linear"], "metric": "logloss", "weight": "w"}
    plain, more = (
        run_of(**settings),
        run_of(**settings, train_only=["more1.csv", "more2.csv"], work="v"),
    )
    assert more.check()["columns"]["extra"] == ["kind"]
    before, after = (run.blend().scores["members"]["linear"]["cv"] for run in (plain, more))
    assert after < before
    assert more.predictions().index.equals(train.index)
    assert (
        more.pipeline.competition.folds.fold[:60] == plain.pipeline.competition.folds.fold
    ).all()
    assert (more.pipeline.competition.weights == 1).all()
    assert compare([Path("w"), Path("v")])["runs"][1]["difference"]["cv"]["interval"]
    assert whole_report(more)
    flags = "--train train.csv --train-only more1.csv --train-only more2.csv --preset quick"
    assert "Training only: 300 rows" in pairstack(f"check {flags} --pseudo-labels test.csv")


def test_a_common_option_keeps_no_question_out_and_a_repeated_question_goes_whole():
    train, more = (questions(60, seed=seed).assign(D="none of these") for seed in (0, 1))
    more.loc[0, "prompt"] = train["prompt"][0]
    folds = run_of(train=train, train_only=more).pipeline.competition.folds
    left_out = [240 - (folds.training(fold) >= 240).sum() for fold in range(3)]
    assert left_out == [4 * (fold == folds.fold[0]) for fold in range(3)]


def test_outside_rows_may_hold_a_larger_models_chances():
    more = pair_rows(60, 1).assign(label=0.3)
    competition = run_of(train=pair_rows(60), train_only=more).pipeline.competition
    assert competition.train_labels.truth.ideal()[60:] == pytest.approx(0.3)
    assert competition.metric.name == "accuracy"


def test_outside_queries_are_in_no_fold():
    rows = overlapping_pairs(50).assign(doc_id=[f"d{n}" for n in range(50)])
    corpus = rows[["doc_id"]].assign(text=rows["query"] + " " + rows["title"])
    queries = rows[["id", "query", "doc_id"]].rename(columns={"id": "query_id"})
    settings = {"task": "retrieval", "right_table": corpus, "members": ["probe"]}
    settings |= {"retrieval": {"sources": ["bm25"], "candidates": 5}, "train": queries[:30]}
    run = run_of(train_only=queries[25:], **settings)
    assert run.blend().scores["blend"]["cv"] > 0.9
    plain = run_of(**settings, work="v").pipeline.setup.own_folds.fold
    assert run.pipeline.setup.own_folds.fold.tolist() == [*plain, *[-1] * 20]


def test_with_random_labels_pseudo_labels_leave_cross_validation_at_chance():
    """Any model that saw a row would hand its label on through the row's reworded copy."""
    train = random_labels(150)
    more = unlabelled(reworded(train))
    run = recalling(train=train, pseudo_labels=more, test=more, refit=True)
    assert run.blend("out.csv").scores["blend"]["cv"] == pytest.approx(0.5, abs=0.05)
    assert (run.predictions()["recall"] == 0.5).all()
    # The fit on all rows learnt the copies last, as two of the three folds' models labelled them.
    expected = (2 * train["label"] + 0.5) / 3
    assert pd.read_csv("out.csv")["prediction"].to_numpy() == pytest.approx(expected, abs=1e-6)

    settings = {"members": ["linear", "lightgbm"], "metric": "auc", "work": "v"}
    run = run_of(train=random_labels(400), pseudo_labels=reworded(random_labels(400)), **settings)
    assert run.blend().scores["blend"]["cv"] == pytest.approx(0.5, abs=0.07)


def test_a_folds_labels_change_nothing_that_its_models_predict():
    train = pair_rows(120).assign(part=np.arange(120) % 3)
    turned = train.assign(label=train["label"].where(train["part"] > 0, 1 - train["label"]))
    settings = {"fold_column": "part", "pseudo_labels": "test.csv", "members": ["linear", "probe"]}
    one, other = (
        run_of(train=rows, **settings).predictions()["linear"] for rows in (train, turned)
    )
    assert ((one == other) == (train["part"] == 0)).all()
    without = run_of(train=train, **settings | {"pseudo_labels": None}).predictions()["linear"]
    assert (one != without).all()


@pytest.mark.parametrize(
    ("make", "labels"),
    [
        (lambda seed: thread_rows(20, seed), ["label"]),
        (lambda seed: pair_rows(60, seed, "regression"), ["label"]),
        (lambda seed: several(60, seed, 2), ["t_p", "t_q"]),
        (lambda seed: battles(40, seed), ["winner_model_a", "winner_model_b", "winner_tie"]),
    ],
)
def test_every_shape_of_given_pairs_takes_both(make, labels):
    test = make(2).drop(columns=labels)
    settings = {"train": make(0), "train_only": make(1), "pseudo_labels": test, "test": test}
    run = run_of(**settings, members=["probe"])
    run.blend()
    assert len(load(run.export("b").path).predict(test)) == len(test)
    models = sorted(Path("w/models").iterdir())
    assert len(models) == 6
    assert not run.clean()
    assert noted_status(WorkFolder(Path("w")))["members"] == run.status()["members"]
    run_of(**settings, members=["probe"]).blend()
    assert sorted(Path("w/models").iterdir()) == models


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train_only": unlabelled(pair_rows(20))}, "lacks the column 'label'"),
        ({"train_only": pair_rows(20).assign(label="maybe")}, "without a label|'maybe'"),
        ({"train_only": pair_rows(20).assign(label=2)}, "has the label '2'"),
        ({"pseudo_labels": "test.csv", "time_limit": "1m"}, "two rounds"),
        ({"pseudo_labels": "nowhere.csv"}, "nowhere.csv"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(changes, message):
    with pytest.raises(UserError, match=message):
        run_of(train="train.csv", **changes)
    assert not Path("w").exists()
