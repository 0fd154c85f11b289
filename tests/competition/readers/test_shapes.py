from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from pairstack.api import Run, UserError, load, score_files
from pairstack.competition.inference.grades import order_of
from tests.overlapping import overlapping_pairs
from tests.samples import WORDS

pytestmark = pytest.mark.usefixtures("here")

CHEAP = {
    "preset": "quick",
    "members": ["probe", "lightgbm"],
    "member": {"lightgbm": {"trees": 30}},
    "features": {"families": ["overlap"]},
    "blend": {"method": "mean", "stackers": []},
    "folds": {"count": 3},
    "jobs": 1,
    "work": "w",
}


def run_of(**changes):
    return Run(**CHEAP | changes)


def questions(count=120, options="ABCD", seed=0, first=None):
    """The right option repeats a word of the question."""
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        words = random.choice(WORDS, 4 + 3 * len(options), replace=False).tolist()
        texts = [" ".join(words[4 + 3 * n : 7 + 3 * n]) for n in range(len(options))]
        right = 0 if first and random.random() < first else random.integers(len(options))
        texts[right] = f"{words[0]} {texts[right].partition(' ')[2]}"
        row = {"id": f"q{seed}-{number}", "prompt": " ".join(words[:4])}
        rows.append(row | dict(zip(options, texts, strict=True)) | {"answer": options[right]})
    return pd.DataFrame(rows)


def battles(count=150, seed=0):
    rows = questions(count, "AB", seed).rename(columns={"A": "response_a", "B": "response_b"})
    tie, answer = np.arange(count) % 4 == 0, rows.pop("answer")
    rows.loc[tie, ["response_a", "response_b"]] = rows.loc[tie, "prompt"].to_numpy()[:, None] + [
        " x",
        " y",
    ]
    rows["model_a"], rows["model_b"] = answer + "-model", "other"
    wins = {"model_a": (answer == "A") & ~tie, "model_b": (answer == "B") & ~tie, "tie": tie}
    return rows.assign(**{f"winner_{name}": 1 * own for name, own in wins.items()})


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def whole_report(run):
    return "could not be made" not in run.report().read_text(encoding="utf-8")


def test_a_choice_goes_through_every_command(pairstack):
    train, gold = questions(), questions(30, seed=1)
    gold.loc[0, ["C", "D", "answer"]] = "", "", "A"
    test = gold.drop(columns="answer")
    sample = test[["id"]].assign(prediction="A B C")[::-1]
    run = run_of(train=train, test=test, sample_submission=sample)
    assert run.check()["metric"] == "map@3"
    assert run.check()["rows"] == {"train": 120, "test": 30}
    assert run.blend("out.csv").scores["blend"]["cv"] > 0.95
    out = table("out.csv")
    assert out["id"].tolist() == sample["id"].tolist()
    lists = out.set_index("id")["prediction"].str.split()[gold["id"]]
    assert sorted(lists.iloc[0]) == ["A", "B"]
    naive = [
        1 / (own.index(a) + 1) if a in own else 0
        for own, a in zip(lists, gold["answer"], strict=True)
    ]
    gold.to_csv("gold.csv", index=False)
    gold[["id", "answer"]].to_csv("key.csv", index=False)
    for name in ("gold.csv", "key.csv"):
        assert score_files(name, "out.csv")["map@3"] == pytest.approx(np.mean(naive))
    assert whole_report(run)
    assert run.tune(trials=2)["probe"].score > 0.9

    bundle = load(run_of(train=train, test=test, sample_submission=sample).export("b").path)
    test.to_csv("test.csv", index=False)
    pairstack("predict b test.csv -o again.csv")
    assert table("again.csv")["prediction"].str[0][1:].tolist() == gold["answer"][1:].tolist()
    shares = bundle.predict(test)
    assert bundle.classes == ("A", "B", "C", "D")
    assert shares.sum(axis=1) == pytest.approx(1) and not shares[0, 2:].any()
    assert bundle.predict([test.iloc[1, 1:].tolist()]) == pytest.approx(shares[1:2], abs=1e-6)
    assert bundle.decide(shares)[1:] == gold["answer"][1:].tolist()


def test_an_answer_that_is_not_listed_earns_nothing():
    Path("key.csv").write_text("id,answer\n1,A\n2,B\n3,C\n4,A\n")
    Path("out.csv").write_text("id,prediction\n4,B C\n3,A C\n2,B A\n1,A B\n")
    assert score_files("key.csv", "out.csv") == {"map@2": 0.625, "accuracy": 0.5}
    assert score_files("key.csv", "out.csv", metric="map@3")["map@3"] == 0.625


def test_the_order_of_the_options_changes_nothing():
    train, test = questions(), questions(20, seed=1).drop(columns="answer")
    turn = {"A": "B", "B": "C", "C": "D", "D": "A"}
    turned = [one.rename(columns=turn)[list(one)] for one in (train, test)]
    turned[0]["answer"] = train["answer"].map(turn)
    run_of(train=train, test=test, metric="logloss").blend("one.csv")
    run_of(train=turned[0], test=turned[1], metric="logloss", work="v").blend("two.csv")
    one, two = pd.read_csv("one.csv").rename(columns=turn), pd.read_csv("two.csv")
    assert list(two) == ["id", "A", "B", "C", "D"]
    pd.testing.assert_frame_equal(one[list(two)], two)


@pytest.mark.parametrize("first", [None, 0.6])
def test_the_place_is_used_only_where_the_folds_show_it(first):
    summary = " ".join(run_of(train=questions(first=first)).check()["summary"])
    assert ("an option's place is used" in summary) == bool(first)


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        (("OptionA", "OptionB", "OptionC"), ("A", "B", "C")),
        (("OptionA", "OptionB", "OptionC"), ("OptionA", "OptionB", "OptionC")),
        (("opa", "opb", "opc"), ("1", "2", "3")),
        (("ending0", "ending1", "ending2"), ("0", "1", "2")),
        (("choice_1", "choice_2", "choice_3"), ("0", "1", "2")),
        (("red", "green", "blue"), ("red", "green", "blue")),
    ],
)
def test_the_submission_spells_options_as_the_label_does(columns, labels):
    rows = questions(60, "ABC").rename(columns=dict(zip("ABC", columns, strict=True)))
    rows["answer"] = rows["answer"].map(dict(zip("ABC", labels, strict=True)))
    named = {"choice": columns} if "red" in columns else {}
    run = run_of(train=rows[:50], test=rows[50:].drop(columns="answer"), members=["probe"], **named)
    assert table(run.blend().submission)["prediction"].tolist() == rows["answer"][50:].tolist()


def test_swapping_two_responses_swaps_their_probabilities():
    train, gold = battles(), battles(40, 1)
    winners = [name for name in gold if "winner" in name]
    test, sample = (
        gold[["id", "prompt", "response_a", "response_b"]],
        gold[["id"]].assign(**dict.fromkeys(winners, 0.33)),
    )
    run = run_of(train=train, test=test, sample_submission=sample)
    assert run.blend("out.csv").scores["metric"] == "logloss"
    said = pd.read_csv("out.csv")[winners].to_numpy()
    gold.to_csv("gold.csv", index=False)
    expected = log_loss(gold[winners].to_numpy().argmax(axis=1), said)
    assert score_files("gold.csv", "out.csv")["logloss"] == pytest.approx(expected, abs=1e-4)
    assert expected < 0.4 and whole_report(run)
    bundle = load(run.export("b").path)
    swapped = bundle.predict(
        test.assign(response_a=test["response_b"], response_b=test["response_a"])
    )
    assert swapped[:, [1, 0, 2]] == pytest.approx(said, abs=1e-5)


@pytest.mark.parametrize("metric", ["accuracy", "logloss"])
def test_a_one_hot_file_gives_the_very_same_submission(metric):
    rows, test = overlapping_pairs(), overlapping_pairs(20, 1).drop(columns="label")
    rows["label"] = np.array(["none", "some", "all"])[rows["label"]]
    hot = pd.get_dummies(rows, columns=["label"], prefix="is", dtype=int)
    run_of(train=rows, test=test, metric=metric).blend("one.csv")
    run_of(train=hot, test=test, metric=metric, work="v").blend("two.csv")
    assert Path("one.csv").read_bytes() == Path("two.csv").read_bytes()


def several(count, seed=0, width=6):
    rows = overlapping_pairs(count, seed)
    shared = rows.pop("label") / 2
    return rows.assign(
        **{
            f"t_{chr(112 + n)}": (1 - shared if n % 2 else shared) * (1 - n / 20)
            for n in range(width)
        }
    )


def test_several_targets_go_through_every_command(pairstack):
    train, gold = several(200), several(30, 1)
    test, names = gold.iloc[:, :3], list(gold)[3:]
    members = ["probe", "linear", "lightgbm", "forest", "lstm-concat"]
    small = {"lstm-concat": {"features": True, "epochs": 2, "hidden": 8}, "forest": {"trees": 10}}
    blend = {"method": "greedy-stacked", "stackers": ["stack-linear", "stack-lightgbm"]}
    run = run_of(
        train=train,
        test=test,
        metric="pearson",
        members=members,
        member=CHEAP["member"] | small,
        blend=blend,
    )
    scores = run.blend("out.csv").scores
    assert all(scores["members"][name]["cv"] > 0.9 for name in members[:4])
    by_target = scores["blend"]["by_target"]["cv"]
    assert list(by_target) == names
    assert np.mean([*by_target.values()]) == pytest.approx(scores["blend"]["cv"])
    out = pd.read_csv("out.csv")
    assert list(out) == ["id", *names]
    assert out[names].to_numpy() == pytest.approx(gold[names].to_numpy(), abs=0.2)
    assert out[names].min().min() >= 0
    gold.to_csv("gold.csv", index=False)
    scored = score_files("gold.csv", "out.csv", metric="pearson")
    assert scored["pearson"] == pytest.approx(out[names].corrwith(gold[names]).mean())
    assert whole_report(run)
    assert len(run.export_predictions("shared")) == 10
    assert load(run.export("b").path).predict(test) == pytest.approx(
        out[names].to_numpy(), abs=1e-4
    )
    test.to_csv("test.csv", index=False)
    pairstack("predict b test.csv -o again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), out, atol=1e-4)
    imported = {"theirs": {"oof": "shared/probe.oof.csv", "test": "shared/probe.test.csv"}}
    again = run_of(train=train, test=test, metric="pearson", members=["theirs"], imported=imported)
    assert again.oof()["members"]["theirs"]["cv"] == pytest.approx(scores["members"]["probe"]["cv"])


def test_triplets_give_a_model_that_scores_pairs():
    rows = questions(80, "AB")
    right = rows["answer"] == "A"
    triplets = pd.DataFrame(
        {
            "anchor": rows["prompt"],
            "positive": rows["A"].where(right, rows["B"]),
            "negative": rows["B"].where(right, rows["A"]),
        }
    )
    test = triplets[["anchor", "negative"]][:5].rename(columns={"negative": "text"})
    run = run_of(train=triplets, test=test)
    assert run.blend("out.csv").scores["blend"]["cv"] > 0.95
    assert (pd.read_csv("out.csv")["prediction"] < 0.5).all()
    assert (
        run.pipeline.competition.folds.fold[::2] == run.pipeline.competition.folds.fold[1::2]
    ).all()
    bundle, (anchor, positive, negative) = load(run.export("b").path), triplets.iloc[0]
    scores = bundle.predict([(anchor, positive), (anchor, negative)])
    assert scores[0] > 0.5 > scores[1]
    assert bundle.predict(triplets[:1]) == pytest.approx(scores)


def triplets_of(rows):
    return pd.DataFrame({"anchor": rows["prompt"], "positive": rows["A"], "negative": rows["B"]})


@pytest.mark.parametrize("key", [{}, {"id": range(100, 140)}])
def test_triplets_are_a_gold_file(key):
    train, gold = triplets_of(questions(40)), triplets_of(questions(40, seed=1)).assign(**key)
    scores = run_of(train=train, valid=gold, test=gold, members=["probe"]).blend("out.csv").scores
    gold.to_csv("gold.csv", index=False)
    scored = score_files("gold.csv", "out.csv", metric="mrr")
    assert 0.5 <= scored["mrr"] <= 1
    assert scored["auc"] == pytest.approx(scores["blend"]["valid"])


def test_triplets_keep_the_columns_that_are_named():
    rows = triplets_of(questions(40)).assign(part=np.arange(40) // 20, w=2, grade=[1, 2] * 20)
    columns = run_of(train=rows, fold_column="part", weight="w").check()["columns"]
    assert (columns["fold_column"], columns["weight"]) == ("part", "w")
    grouped = run_of(train=rows.assign(part=np.arange(40) // 4), group="part").pipeline.competition
    assert (np.ptp(grouped.folds.fold.reshape(10, 8), axis=1) == 0).all()
    features = {"families": ["overlap", "columns"]}
    run = run_of(train=rows, context="grade", features=features, members=["probe"])
    assert load(run.export("b").path).predict(rows[:2]).shape == (4,)


def test_a_named_label_is_not_passed_over_for_triplets():
    rows = triplets_of(questions(40)).assign(grade=[0, 1] * 20)
    rows.columns = ["question", "correct_answer", "wrong_answer", "grade"]
    with pytest.raises(UserError, match="Say which to compare"):
        run_of(train=rows, label="grade")


@pytest.mark.parametrize(("other", "anchor"), [("system", "input"), ("source", "anchor")])
def test_the_anchor_need_not_come_first(other, anchor):
    rows = triplets_of(questions(40)).rename(columns={"anchor": anchor})
    rows.insert(0, other, questions(40, seed=1)["prompt"])
    assert run_of(train=rows).check()["columns"]["left"] == anchor


@pytest.mark.parametrize("name", ["answer_text", "correct_answer", "solution", "exp"])
def test_a_text_that_gives_the_answer_away_is_no_part_of_the_question(name):
    rows = questions(40)
    rows[name] = [f"it is clearly the case that {row[row['answer']]}" for _, row in rows.iterrows()]
    assert run_of(train=rows).check()["columns"]["left"] == ["prompt"]


def test_a_question_may_be_numbered_as_its_options_are():
    rows = questions(40, "AB").assign(obs2=questions(40, seed=1)["prompt"], answer=[1, 2] * 20)
    rows = rows.rename(columns={"prompt": "obs1", "A": "hyp1", "B": "hyp2"})
    assert run_of(train=rows).check()["columns"]["left"] == ["obs1", "obs2"]


def test_grades_in_words_need_no_order_on_a_common_scale():
    rows, words = (
        overlapping_pairs(),
        np.array(["Irrelevant", "partially_relevant", "Highly relevant"]),
    )
    rows["label"] = words[rows["label"]]
    run = run_of(train=rows[:130], test=rows[130:].drop(columns="label"), metric="qwk")
    assert run.check()["classes"] == words.tolist()
    assert table(run.blend().submission)["prediction"].tolist() == rows["label"][130:].tolist()
    assert order_of(["high", "low", "medium"]) == ["low", "medium", "high"]
    assert order_of(["bad", "poor", "good"]) is None


def test_labels_come_from_a_file_of_their_own():
    rows = questions(40)
    rows.drop(columns="answer").to_csv("train.csv", index=False)
    rows[["id", "answer"]][::-1].to_csv("key.csv", index=False, header=False)
    apart, together = run_of(train="train.csv", train_labels="key.csv"), run_of(train=rows)
    assert apart.pipeline.competition.data_hashes() == together.pipeline.competition.data_hashes()


@pytest.mark.parametrize("form", ["({})", "{})", "{}_wins", "option_{}"])
def test_a_label_may_wrap_its_letter(form):
    rows = questions(40)
    wrapped = run_of(train=rows.assign(answer=rows["answer"].map(form.format))).pipeline.competition
    assert wrapped.dataset.form.labels == tuple(map(form.format, "ABCD"))
    assert wrapped.train.rows["label"].equals(
        run_of(train=rows).pipeline.competition.train.rows["label"]
    )


def changed(rows, **cells):
    rows = rows.astype(object)
    rows.loc[7, list(cells)] = list(cells.values())
    return rows


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train": changed(questions(), answer="F")}, "'F', which names no option .*row 8"),
        ({"train": changed(questions(), answer="B", B="")}, "that cell is empty .*row 8"),
        ({"train": changed(battles(), winner_tie=1)}, "sum to 2 .*row 8"),
        ({"train": changed(battles(), winner_model_a="#REF!")}, "'#REF!' in the column"),
        ({"train": changed(several(50), t_q="high")}, "'high' in the column t_q"),
        ({"train": questions().drop(columns="answer")}, "no column to name the right one"),
        ({"train": questions().assign(answer=[1, 2] * 60)}, "from 0 or from 1"),
        ({"train": questions(60, "AB").assign(answer=[0, 1, 2] * 20)}, "'2', which names no"),
        ({"train": questions(), "test": questions().iloc[:, :4]}, "lacks columns .*C, D"),
        ({"train": questions(), "metric": "f1"}, "Choose one of: accuracy, logloss"),
        ({"train": several(50), "metric": "f1"}, "Choose one of: rmse"),
        ({"train": questions(), "folds": {"scheme": "random"}}, "must stay in one fold"),
        ({"train": questions(), "choice": "A"}, "Repeat it"),
        (
            {"train": questions(), "sample_submission": questions()[["id"]].assign(A=0.5, B=0.5)},
            "none for C, D",
        ),
    ],
)
def test_mistakes_are_named_before_anything_is_written(changes, message):
    with pytest.raises(UserError, match=message):
        run_of(**changes)
    assert not Path("w").exists()
