"""However a table is saved, every entry point reads the same from it."""

from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest

from pairstack.api import PairClassifier, Run, load, score_files
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from pairstack.features.transformer import PairFeatures

FIELDS = ["name", "born", "price", "zip", "phone", "email"]
FORMS = ["csv", "german.csv", "xlsx", "parquet", "jsonl", "frame"]
CHEAP = {
    "members": ["linear"],
    "features": {"families": ["fields"]},
    "blend": {"method": "mean", "stackers": []},
    "folds": {"count": 2},
    "preset": "quick",
    "metric": "auc",
}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def people(random, count=40):
    def word():
        return "".join(random.choices(["ba", "ko", "mü", "ri", "sen", "tal"], k=3)).title()

    def person():
        return {
            "name": f"{word()} {word()}",
            "born": datetime(1950, 1, 1) + timedelta(days=random.randrange(20_000)),
            "price": random.choice([random.randrange(9000), random.randrange(90_000) / 1000, None]),
            "zip": f"{random.randrange(5000, 99_999):05}",
            "phone": random.choice([f"415-{random.randrange(200, 999)}-0123"] * 4 + [None]),
            "email": f"user{random.randrange(999)}@mail.org",
        }

    left = [person() for _ in range(count)]
    right = [own | dict(random.sample(list(person().items()), 2)) for own in left]
    ids = np.arange(count)
    tables = [pd.DataFrame(rows).assign(id=ids + at) for rows, at in ((left, 100), (right, 500))]
    pairs = pd.DataFrame(
        {"left_id": np.tile(ids, 2) + 100, "right_id": np.append(ids, np.roll(ids, 1)) + 500}
    )
    return *tables, pairs.assign(label=np.repeat([1, 0], count))


def twins(left, right, pairs):
    sides = [
        table.set_index("id").loc[pairs[f"{side}_id"]].add_prefix(f"{side}_").reset_index(drop=True)
        for side, table in (("left", left), ("right", right))
    ]
    return pd.concat(sides, axis=1)


def saved(table, name, form, random, *, keep_rows=False):
    """With its columns, and perhaps its rows, in another order."""
    table = table[random.sample(list(table), table.shape[1])]
    table = table if keep_rows else table.sample(frac=1, random_state=random.randrange(99))
    table, path = table.reset_index(drop=True), f"{name}.{form}"
    writers = {
        "csv": lambda: table.to_csv(path, index=False),
        "german.csv": lambda: table.to_csv(
            path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="NULL"
        ),
        "xlsx": lambda: table.to_excel(path, index=False),
        "parquet": lambda: table.to_parquet(path),
        "jsonl": lambda: table.to_json(path, orient="records", lines=True, date_format="iso"),
    }
    if form == "frame":
        return table.convert_dtypes()
    writers[form]()
    return path


def as_loaded(source):
    """What pandas makes of a file, which loses types and the zeros in front of codes."""
    if isinstance(source, pd.DataFrame):
        return source
    if source.endswith(".csv"):
        return pd.read_csv(source, sep=";" if "german" in source else ",")
    if source.endswith(".jsonl"):
        return pd.read_json(source, lines=True, precise_float=True)
    return pd.read_excel(source) if source.endswith(".xlsx") else pd.read_parquet(source)


@pytest.mark.parametrize("seed", range(2))
def test_training_predicting_and_searching_read_alike(seed):
    random = Random(seed)
    left, right, pairs = people(random)
    run = Run(train=pairs, left_table=left, right_table=right, **CHEAP, work="w", jobs=1)
    features = run.features()
    run.export("model")
    bundle, asked = load("model").with_tables(left, right), pairs.drop(columns="label")
    scores = bundle.predict(asked)
    hits = bundle.index(right).search_all(left[:5], top=3).set_index(["query", "rank"]).sort_index()
    assert scores[:40].mean() > scores[40:].mean() + 0.5
    records = [t.set_index("id").to_dict("index") for t in (left, right)]
    dicts = [(records[0][a], records[1][b]) for a, b in asked.to_numpy()]
    assert bundle.predict(dicts) == pytest.approx(scores, abs=1e-6)
    for form in FORMS:
        a, b = saved(left, "a", form, random), saved(right, "b", form, random)
        train = saved(pairs, "train", form, random, keep_rows=True)
        again = Run(train=train, left_table=a, right_table=b, **CHEAP, work=f"w-{form}", jobs=1)
        pd.testing.assert_frame_equal(again.features(), features, obj=form)
        assert bundle.with_tables(a, b).predict(asked) == pytest.approx(scores, abs=1e-6), form
        found = bundle.index(b).search_all(saved(left[:5], "queries", form, random), top=3)
        found = found.set_index(["query", "rank"]).sort_index()
        pd.testing.assert_frame_equal(found, hits, obj=form)
        if form != "frame":
            test = saved(twins(left, right, asked), "test", form, random, keep_rows=True)
            bundle.predict_file(test, "out.csv", scores=True)
            assert pd.read_csv("out.csv").iloc[:, -1].tolist() == pytest.approx(scores, abs=1e-6)


@pytest.mark.parametrize("seed", range(2))
def test_the_estimator_and_the_transformer_read_alike(seed):
    random = Random(seed)
    left, right, pairs = people(random)
    rows = twins(left, right, pairs)
    model = PairClassifier(**CHEAP).fit(rows, pairs["label"])
    sides = ([f"{side}_{name}" for name in FIELDS] for side in ("left", "right"))
    transformer = PairFeatures(*sides, families=["fields"])
    scores, features = model.predict_proba(rows), transformer.fit_transform(rows)
    for form in FORMS:
        order = random.sample(range(len(rows)), len(rows))
        other = as_loaded(saved(rows.iloc[order], "rows", form, random, keep_rows=True))
        assert model.predict_proba(other[list(rows)]) == pytest.approx(scores[order], abs=1e-6), (
            form
        )
        assert transformer.transform(other) == pytest.approx(features[order], abs=1e-6), form


@pytest.mark.parametrize("form", FORMS[:-1])
def test_scoring_reads_alike(form):
    random = Random(0)
    gold = pd.DataFrame(
        {"id": range(30), "price": [random.randrange(10**6) / 100 for _ in range(30)]}
    )
    guesses = gold.assign(price=gold["price"] + 2)
    files = saved(gold, "gold", form, random), saved(guesses, "guesses", form, random)
    assert score_files(*map(Path, files), metric="rmse")["rmse"] == pytest.approx(2)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("shape", ["texts", "twins", "tables", "retrieval"])
def test_every_column_has_a_role_or_a_printed_reason(shape, seed):
    random = Random(seed)
    left, right, pairs = people(random)

    def cluttered(table, mark):
        rows = range(len(table))
        spare = {
            "empty": None,
            "constant": "x",
            "tax_id": [random.randrange(10**7) for _ in rows],
            "height": [round(random.random(), 2) for _ in rows],
            "colour": [random.choice(["red", "green", "blue"]) for _ in rows],
            "created": [datetime(2020, 1, 1) + timedelta(days=row) for row in rows],
            "url": [f"https://example.org/{row}" for row in rows],
        }
        chosen = random.sample(list(spare), 3)
        return table.assign(**{f"{mark}_{name}": spare[name] for name in chosen})

    rows = twins(left, right, pairs).assign(label=pairs["label"])
    frames = {"train": rows if shape == "twins" else rows[["left_name", "right_name", "label"]]}
    if shape in ("tables", "retrieval"):
        frames = {"train": pairs, "left_table": left, "right_table": right}
    frames = {name: cluttered(table, name.replace("_", "")) for name, table in frames.items()}
    dataset = read_dataset(DataSettings(task=shape if shape == "retrieval" else None), frames)
    roles = {
        n for own in dataset.columns.values() for n in (own if isinstance(own, list) else [own])
    }
    summary = dataset.describe_columns()[0].partition("Not used:")[2]
    for column in (name for table in frames.values() for name in table if name != "id"):
        assert (column in roles) != (f" {column} " in summary.replace(",", " ")), column
