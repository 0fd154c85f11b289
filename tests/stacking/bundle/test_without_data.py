"""A bundle is a model: it holds no one's values, and asks for the tables that it needs."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import PairClassifier, Run, UserError, load
from pairstack.competition.runtime.digest import digest, digest_number
from pairstack.features.families.rivals import Rivals
from tests.real_data import ROOT
from tests.samples import WORDS, pair_rows, thread_rows, unlabelled
from tests.shops import linking_run, matching_run
from tests.stacking.bundle.runs import numbers, small_run

pytestmark = pytest.mark.usefixtures("here")

NET = {"epochs": 0.3, "folds": 2, "hidden": 8, "vector_size": 8}
STORED = ROOT / "tests" / "fixtures" / "format-2-tables"
TABLES = "--left-table left.csv --right-table right.csv"


def secrets(count):
    """For each person a name, a date and a number that no one else has."""
    random = np.random.default_rng(0)
    days = np.datetime64("1930-01-01") + random.choice(25_000, count, replace=False)
    return pd.DataFrame(
        {
            "name": ["".join(random.choice([*"aeiouhjvwy"], 11)) for _ in range(count)],
            "born": days.astype(str),
            "ssn": (10**10 + random.choice(10**10, count, replace=False)).astype(str),
        }
    )


def people(count=90):
    """Two tables that have each person once, and pairs of their ids."""
    left = secrets(count).assign(town=np.resize(["northgate", "southfield", "eastwick"], count))
    left.loc[0, "town"] = "hiddenhollow"
    right = left.assign(born=left["born"].mask(left.index % 4 == 0, ""))
    left, right = (
        t.assign(id=[f"{p}{n}" for n in t.index]) for t, p in ((left, "a"), (right, "b"))
    )
    pairs = [(f"a{n}", f"b{(n + k) % count}", int(not k)) for n in range(count) for k in (0, 3, 7)]
    left.to_csv("left.csv", index=False)
    right.to_csv("right.csv", index=False)
    return left, right, pd.DataFrame(pairs, columns=["left_id", "right_id", "label"])


def leaked(source, values):
    """Those in any byte of a folder: as text, or as a digest that guessing would undo."""
    if not isinstance(source, bytes):
        source = b"".join(path.read_bytes() for path in Path(source).rglob("*") if path.is_file())

    def forms(value):
        yield from (value.encode(code) for code in ("utf-8", "utf-16-le", "utf-32-le"))
        yield digest(value).encode()
        yield np.int64(digest_number(value)).tobytes()
        yield pd.util.hash_array(np.array([value], object)).tobytes()

    return {value for value in np.ravel(values) if any(form in source for form in forms(value))}


def planted(rows, columns, values):
    """Each value goes into one text of each of the columns."""
    extra = np.resize([*np.ravel(values), *[""] * len(rows)], len(rows))
    return rows.assign(**{name: (rows[name] + " " + extra).str.strip() for name in columns})


def test_texts_keep_no_rare_token_in_any_family_member_or_student(caplog):
    values, columns = secrets(20), ["question1", "question2"]
    train = planted(pair_rows(200), columns, values)
    test = planted(unlabelled(pair_rows(60, seed=2)), columns, values)
    train["desk"] = [*values["name"], *values["name"], *np.resize(["frontdesk", "backdesk"], 160)]
    test["desk"] = train["desk"][20:80].tolist()
    train["account"] = np.resize(values["ssn"][:19].astype(int), 200)
    test["account"] = train["account"].mask(train.index % 5 == 0)
    members = {"linear": {}, "lightgbm": {"trees": 10}, "forest": {"trees": 5}}
    members |= {"cnn-word": NET, "resim-char": NET}
    run = small_run(
        train=train,
        test=test,
        members=list(members),
        member=members,
        features={"without": ["pinyin"]},
        preset="quick",
        data={"extra": ["desk", "account"]},
    )
    run.blend("submitted.csv")
    caplog.clear()
    assert run.export("bundle").needs == []
    assert "leaves out" not in caplog.text
    assert load("bundle").predict(test) == pytest.approx(numbers("submitted.csv"), abs=1e-5)
    assert not leaked("bundle", values)
    assert not leaked(run.export("small", distill=True, distill_pairs=200).path, values)
    assert leaked(run.export("whole", with_data=True).path, values) >= {*values["name"]}


def test_a_net_tells_apart_texts_that_stand_in_many_rows_without_holding_them():
    names = secrets(4)["name"]
    rows = pair_rows(240).assign(question2=np.resize(names, 240), label=np.arange(240) % 2)
    net = NET | {"epochs": 3, "learning_rate": 0.02, "vectors": "random"}
    data = {"left": "question1", "right": "question2", "symmetric": False}
    test = unlabelled(rows[200:])
    run = small_run(
        train=rows[:200], test=test, members=["cnn-word"], member={"cnn-word": net}, data=data
    )
    run.blend("submitted.csv")
    scores = load(run.export("bundle").path).predict(test)
    assert scores == pytest.approx(numbers("submitted.csv"), abs=1e-5)
    assert scores[1::2].min() > scores[::2].max()
    assert not leaked("bundle", names)


def test_threads_keep_no_authors_name_and_no_rare_token():
    values = secrets(20)
    train = planted(thread_rows(40), ["answer"], values)
    train["author"] = [*values["name"], *values["name"], *np.resize(["regular", "visitor"], 160)]
    test = unlabelled(train[:60])
    members = {"linear": {}, "lightgbm": {"trees": 10}, "qcn": NET}
    run = small_run(
        train=train,
        test=test.assign(answer=test["answer"] + " bar"),
        metric="map",
        members=list(members),
        member=members,
        features={"families": ["overlap", "thread"]},
    )
    run.blend("submitted.csv")
    scores = load(run.export("bundle").path).predict(test.assign(answer=test["answer"] + " bar"))
    assert scores == pytest.approx(numbers("submitted.csv"), abs=1e-5)
    assert not leaked("bundle", values)
    assert not any(b"regular" in path.read_bytes() for path in Path("bundle").rglob("*.json"))


def test_records_need_their_tables_and_then_give_the_runs_scores(pairstack, monkeypatch, caplog):
    left, right, pairs = people()
    copies = pd.concat([right, right[:30].assign(id="c" + right["id"], town="")])
    copies.to_csv("right.csv", index=False)
    again = pairs[pairs["label"] == 1][:30]
    train = pd.concat([pairs[:210], again.assign(right_id="c" + again["right_id"])])
    unlabelled(pairs[180:]).to_csv("asked.csv", index=False)
    run = matching_run(
        train=train,
        test="asked.csv",
        left_table="left.csv",
        right_table="right.csv",
        members=["linear", "lightgbm"],
        features={"families": ["fields", "rivals", "overlap", "tfidf"]},
    )
    run.blend("submitted.csv")
    assert run.export("bundle").needs == ["--left-table", "--right-table"]
    assert not leaked("bundle", [*secrets(90).to_numpy().ravel(), "hiddenhollow"])
    assert not any(b"northgate" in path.read_bytes() for path in Path("bundle").rglob("*.*"))
    run.export("whole", with_data=True)
    assert leaked("whole", secrets(90)) == {*secrets(90).to_numpy().ravel()}
    assert "This page holds data" in run.report().read_text(encoding="utf-8")
    shutil.rmtree("w")

    caplog.clear()
    for line in (f"bundle asked.csv {TABLES}", "whole asked.csv"):
        pairstack(f"predict {line} -o out.csv --scores")
        assert numbers("out.csv") == pytest.approx(numbers("submitted.scores.csv"), abs=1e-5)
    assert "lack records" not in caplog.text
    refusal = pairstack("predict bundle asked.csv -o new.csv --left-table left.csv", 2)
    assert "Name them with --right-table" in refusal
    bundle = load("bundle")
    with pytest.raises(UserError, match="with_tables"):
        bundle.predict([({"name": "a"}, {"name": "b"})])
    with pytest.raises(UserError, match="--left-table"):
        bundle.index(right)
    bundle.with_tables(left[40:], right[40:])
    assert "lack records" in caplog.text

    before = Path("left.csv").read_bytes()
    Path("link.csv").symlink_to("left.csv")
    for out in ("left.csv", "link.csv", "right.csv", "asked.csv"):
        with pytest.raises(UserError, match="would overwrite"):
            bundle.with_tables("left.csv").with_tables(right="right.csv").predict_file(
                "asked.csv", out
            )
    assert "would overwrite" in pairstack(
        "search bundle right.csv x --left-table left.csv -o left.csv", 2
    )
    assert Path("left.csv").read_bytes() == before

    assert "have moved" not in caplog.text
    transform = Rivals.transform
    monkeypatch.setattr(
        Rivals, "transform", lambda *given: {n: c / 2 for n, c in transform(*given).items()}
    )
    load("bundle")
    assert "have moved" in caplog.text


def test_records_in_the_rows_own_columns_need_nothing():
    left, right, pairs = people()
    sides = [
        table.set_index("id").loc[pairs[f"{side}_id"]].add_prefix(f"{side}_").reset_index(drop=True)
        for table, side in ((left, "left"), (right, "right"))
    ]
    rows = pd.concat([*sides, pairs["label"]], axis=1)
    run = matching_run(
        train=rows[:210],
        test=unlabelled(rows[180:]),
        left_table=None,
        right_table=None,
        features={"families": ["fields", "overlap"]},
    )
    run.blend("submitted.csv")
    scores = load(run.export("bundle").path).predict(unlabelled(rows[180:]))
    assert scores == pytest.approx(numbers("submitted.scores.csv"), abs=1e-5)
    assert not leaked("bundle", secrets(90))


def test_linking_from_matches_alone_keeps_neither_queries_nor_hidden_matches(pairstack):
    _, _, pairs = people()
    matches = unlabelled(pairs[pairs["label"] == 1])
    matches[60:][["left_id"]].to_csv("asked.csv", index=False)
    run = linking_run(
        train=matches[:60],
        test="asked.csv",
        left_table="left.csv",
        right_table="right.csv",
        retrieval={"sources": ["bm25", "characters", "neighbours"], "candidates": 5},
        features={"families": ["columns", "fields", "rivals"]},
    )
    run.blend("submitted.csv")
    assert "hidden" in run.pipeline.competition.train.rows
    run.export("bundle")
    assert not leaked("bundle", secrets(90))
    assert "--left-table and --right-table" in pairstack("predict bundle asked.csv -o out.csv", 2)
    pairstack(f"predict bundle asked.csv -o out.csv {TABLES}")
    assert Path("out.csv").read_bytes() == Path("submitted.csv").read_bytes()
    pd.read_csv("left.csv", dtype=str)[60:].to_csv("new.csv", index=False)
    line = "predict bundle asked.csv -o out.csv --left-table new.csv --right-table right.csv"
    assert "--known-queries" in pairstack(line, 2)
    pairstack(f"{line} --known-queries left.csv")
    assert Path("out.csv").read_bytes() == Path("submitted.csv").read_bytes()
    asked, whole = pd.read_csv("left.csv", dtype=str)[60:], run.export("whole", with_data=True).path
    pd.testing.assert_frame_equal(
        load("bundle").with_tables("left.csv").index("right.csv").search_all(asked, top=1),
        load(whole).index().search_all(asked, top=1),
        atol=1e-5,
    )


def test_training_queries_without_a_table_are_asked_for(pairstack):
    values = secrets(90)
    texts = [f"{WORDS[n % 10]} {WORDS[n % 10]}x {name}" for n, name in enumerate(values["name"])]
    rows = pd.DataFrame({"question": texts, "doc_id": [f"d{n % 10}" for n in range(90)]})
    corpus = {"id": [f"d{n}" for n in range(90)], "text": "file " + values["ssn"]}
    pd.DataFrame(corpus).to_csv("corpus.csv", index=False)
    rows[:70].to_csv("known.csv", index=False)
    rows[70:][["question"]].to_csv("asked.csv", index=False)
    run = linking_run(
        train="known.csv",
        test="asked.csv",
        left_table=None,
        right_table="corpus.csv",
        metric="map@3",
        retrieval={"sources": ["characters", "neighbours"], "candidates": 5},
    )
    run.blend("submitted.csv")
    assert run.export("bundle").needs == ["--right-table", "--known-queries"]
    assert not leaked("bundle", values)
    line = "predict bundle asked.csv --right-table corpus.csv"
    for wrong in ("", "--known-queries asked.csv"):
        assert "--known-queries" in pairstack(f"{line} {wrong} -o out.csv", 2)
    assert "would overwrite" in pairstack(f"{line} --known-queries known.csv -o known.csv", 2)
    pairstack(f"{line} --known-queries known.csv -o out.csv")
    assert Path("out.csv").read_bytes() == Path("submitted.csv").read_bytes()
    bundle = load("bundle").with_tables(right="corpus.csv", known_queries=rows)
    bundle.predict_file("asked.csv", "frame.csv")
    assert Path("frame.csv").read_bytes() == Path("submitted.csv").read_bytes()


def test_a_pickled_estimator_holds_only_the_names_of_its_tables():
    _, _, pairs = people()
    ids, settings = unlabelled(pairs), {"preset": "quick", "members": ["linear"], "jobs": 1}
    settings |= {"features": {"families": ["fields", "rivals"]}, "folds": {"count": 2}}
    settings |= {"blend": {"stackers": []}, "left_table": "left.csv", "right_table": "right.csv"}
    model = PairClassifier(**settings).fit(ids, pairs["label"])
    chances, pickled = model.predict_proba(ids), pickle.dumps(model)
    assert not leaked(pickled, secrets(90))
    assert pickle.loads(pickled).predict_proba(ids) == pytest.approx(chances)
    whole = pickle.dumps(model.set_params(with_data=True).fit(ids, pairs["label"]))
    Path("left.csv").unlink()
    assert pickle.loads(whole).predict_proba(ids) == pytest.approx(chances, abs=1e-5)
    with pytest.raises(UserError, match=r"left\.csv does not exist"):
        pickle.loads(pickled).predict(ids)


def test_models_that_read_rare_tokens_ship_only_with_their_data():
    train = planted(pair_rows(200), ["question1"], secrets(60))
    options = {"vectors": {"min_texts": 1, "size": 8}}
    run = small_run(train=train, features={"families": ["vectors"], "options": options})
    with pytest.raises(UserError, match="--with-data"):
        run.export("bundle")
    assert not Path("bundle").exists()
    assert run.export("bundle", with_data=True).difference < 1e-5


@pytest.mark.parametrize("shape", ["records", "retrieval"])
def test_a_stored_work_folder_of_tables_exports_without_them(shape, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, "copy"))
    settings = json.loads(Path(f"{shape}-settings.json").read_text())
    bundle = load(Run(**settings, work=f"{shape}-work", jobs=1).export("bundle").path)
    bundle = bundle.with_tables(settings["left_table"], settings["right_table"])
    bundle.predict_file(next(Path().glob(f"{shape}-test.*")), "new.csv")
    assert Path("new.csv").read_bytes() == Path(f"{shape}-submission.csv").read_bytes()


def test_a_run_replaces_none_of_its_inputs():
    Path("out").mkdir()
    shutil.copy("train.csv", "out/linear.oof.csv")
    Path("words.html").write_text("bar\n")
    run = small_run(train="out/linear.oof.csv", text={"dictionary": "words.html"})
    for write in (lambda: run.export_predictions("out"), lambda: run.report("words.html")):
        with pytest.raises(UserError, match="would overwrite"):
            write()
    run.export("bundle")
    with pytest.raises(UserError, match="would delete the input"):
        small_run(text={"dictionary": "bundle/dictionary.txt"}, work="other").export("bundle")
    assert Path("out/linear.oof.csv").read_bytes() == Path("train.csv").read_bytes()
