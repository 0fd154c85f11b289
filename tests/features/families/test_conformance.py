"""What every family must do, with every measure switched on."""

import logging
from dataclasses import fields
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest

from pairstack.features import batch
from pairstack.features import table_building as tables
from pairstack.features.families.catalogue import FAMILIES
from pairstack.features.family import Layout
from pairstack.features.storage import load_state, save_state
from pairstack.features.transformer import PairFeatures
from tests.features.samples import AWKWARD, STRANGERS, WORDS, pair_rows, thread_rows

ELSEWHERE = ("sentence", "cross", "fields", "rivals")  # see pretrained/ and test_records.py
FROM_SCRATCH = [name for name in FAMILIES if name not in ELSEWHERE]
ROW_BY_ROW = [name for name in FROM_SCRATCH if not FAMILIES[name].across_rows]
ROLES = {name: name for name in ("group", "position", "author", "asker")}


def everything(family):
    names = {field.name for field in fields(FAMILIES[family].defaults(Layout()))}
    measures = {"left", "body", "right"} if family == "surface" else {"word", "char"}
    return {name: ["all"] for name in names & measures} | ({"size": 8} if "size" in names else {})


def make(families, **arguments):
    options = {family: everything(family) for family in families}
    return PairFeatures(families=families, options=options, extra=["votes"], **arguments)


def dressed(rows):
    """Pairs with all the other columns."""
    return thread_rows(len(rows)).assign(votes=np.arange(len(rows)), **rows.to_dict("list"))


def new_rows():
    awkward = pd.DataFrame(product(AWKWARD, repeat=2), columns=["left", "right"])
    return dressed(pd.concat([awkward, pair_rows(30, 5, WORDS[:6] + STRANGERS)]))


@cache
def model(body):
    arguments = {"body": "body"} if body else {"symmetric": True}
    return make(ROW_BY_ROW, threads=1, **arguments).fit(dressed(pair_rows()))


def differing(model, first, second):
    same = np.isclose(first, second, rtol=1e-6, atol=1e-9).all(axis=0)
    return model.get_feature_names_out()[~same].tolist()


@pytest.mark.parametrize("body", [False, True])
def test_a_row_does_not_depend_on_the_other_rows(body):
    rows, features = new_rows(), model(body)
    together = features.transform(rows)
    assert together.dtype == np.float32 and np.isfinite(together).all()
    assert not differing(features, features.transform(rows[::-1])[::-1], together)
    singly = [features.transform(rows[at : at + 1])[0] for at in range(0, len(rows), 9)]
    assert not differing(features, singly, together[::9])


@pytest.mark.parametrize("body", [False, True])
def test_batches_slices_and_threads_change_nothing(body, monkeypatch):
    expected = model(body).transform(new_rows())
    monkeypatch.setattr(tables, "ROWS_PER_BATCH", 50)
    monkeypatch.setattr(batch, "_TOKENS_PER_SLICE", 400)
    monkeypatch.setattr(model(body), "threads", 3)
    assert not differing(model(body), model(body).transform(new_rows()), expected)


def test_a_symmetric_task_ignores_the_order_of_the_pair():
    features = make([*ROW_BY_ROW, "graph"], symmetric=True).fit(dressed(pair_rows()))
    rows = new_rows()
    swapped = rows.assign(left=rows["right"], right=rows["left"])
    assert not differing(features, features.transform(rows), features.transform(swapped))


def test_another_task_keeps_the_order():
    rows = pd.DataFrame({"left": ["a b c d"], "right": ["a"]})
    features = PairFeatures(families=["overlap"], options={"overlap": {"word": ["left_contained"]}})
    assert features.fit_transform(rows)[0, 0] == 0.25


@pytest.mark.parametrize(
    ("texts", "text"),
    [
        ([""], {}),
        (["same"], {}),
        (["😀", "😀 😀"], {}),
        (["W1 W22 W3", "W22 W4", "W1"], {"tokenizer": "whitespace"}),
        (["오늘 날씨 어때", "날씨 좋아요?", "微粒贷怎么还款"], {}),
    ],
)
def test_odd_training_texts_give_finite_values(texts, text):
    rows = dressed(pd.DataFrame(product(texts, repeat=2), columns=["left", "right"]))
    features = make(FROM_SCRATCH, body="body", text=text, **ROLES)
    assert np.isfinite(features.fit_transform(rows.assign(body=rows["left"]))).all()
    assert np.isfinite(features.transform(new_rows()[::7])).all()
    assert features.transform(rows[:0]).shape == (0, len(features.get_feature_names_out()))


def test_states_survive_the_disk_and_fitting_repeats(tmp_path):
    rows = dressed(pair_rows())
    first, second = (make(FROM_SCRATCH, **ROLES).fit(rows) for _ in range(2))
    for name, state in second.states_.items():
        save_state(state, tmp_path / name)
        second.states_[name] = load_state(tmp_path / name)
    assert np.array_equal(first.transform(new_rows()), second.transform(new_rows()))


def test_long_texts_are_cut_with_one_warning(caplog):
    head = " ".join(f"w{n}" for n in range(batch.LONGEST["word"]))
    rows = dressed(pd.DataFrame({"left": [f"{head} car {'x' * 999}"], "right": [f"{head} loan"]}))
    with caplog.at_level(logging.WARNING, "pairstack"):
        values = model(False).transform(rows)[0]
    row = dict(zip(model(False).get_feature_names_out(), values, strict=True))
    assert row["edit.word_levenshtein"] == row["wmd.word_exact"] == 0
    assert row["overlap.word_left_only"] == 1
    assert ["first 400 words" in message for message in caplog.messages] == [True]
