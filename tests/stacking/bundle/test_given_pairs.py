"""Bundles that find their own pairs also score those that they are given."""

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Run, UserError, load
from pairstack.stacking.candidates.sources import Bm25
from tests.shops import linking_run, shops

LEFT, RIGHT, PAIRS = shops()


@pytest.fixture(scope="module", params=["mean", "stack-linear"])
def bundle(request, tmp_path_factory):
    folder, method = tmp_path_factory.mktemp("given"), request.param
    blend = {"method": method, "stackers": [] if method == "mean" else [method]}
    sources = {"sources": ["bm25", "characters", "neighbours"]}
    run = linking_run(blend=blend, metric="ndcg@5", retrieval=sources, work=folder / "w")
    return load(run.export(folder / "bundle").path).with_tables(LEFT, RIGHT)


def records(table, ids):
    return table.set_index("id").loc[ids].to_dict("records")


def test_a_candidate_gets_the_score_of_a_search(bundle):
    found = bundle.index().search_all(LEFT[100:106], top=3)
    by_id = bundle.predict(zip(found["query"], found["id"], strict=True))
    np.testing.assert_allclose(by_id, found["score"], atol=1e-5)
    dicts = zip(records(LEFT, found["query"]), records(RIGHT, found["id"]), strict=True)
    np.testing.assert_allclose(bundle.predict(dicts), by_id, atol=1e-6)
    frame = pd.DataFrame({"left_id": found["query"], "right_id": found["id"]})
    np.testing.assert_allclose(bundle.predict(frame), by_id, atol=1e-6)


def test_any_pair_is_scored_whatever_else_is_asked(bundle):
    matches = PAIRS[PAIRS["label"] == 1][-8:]
    without = bundle.with_tables(right=RIGHT[~RIGHT["id"].isin(matches["right_id"])])
    new = records(RIGHT, matches["right_id"])
    pairs = [*zip(matches["left_id"], new, strict=True)]
    pairs += [*zip(matches["left_id"], [*new[1:], "a garden hose"], strict=True)]
    scores = without.predict(pairs)
    assert (scores[:8] > scores[8:]).all()
    np.testing.assert_allclose([without.predict([one])[0] for one in pairs], scores, atol=1e-5)


def test_a_new_document_scores_as_if_it_were_added(bundle):
    left, right, _ = PAIRS[(PAIRS["label"] == 1) & PAIRS["left_id"].isin(LEFT["id"][90:])].iloc[0]
    pair = [(left, *records(RIGHT, [right]))]
    without = bundle.with_tables(right=RIGHT[RIGHT["id"] != right])
    assert without.predict(pair) == pytest.approx(bundle.predict(pair), abs=0.05)


def test_a_mistyped_id_is_no_text(bundle):
    with pytest.raises(UserError, match="has no id"):
        bundle.predict([(LEFT["id"][0] + "0000", "a lamp")])
    with pytest.raises(UserError, match="does not give the left record"):
        bundle.predict(pd.DataFrame({"a": ["x"], "b": ["y"], "c": ["z"]}))


def test_a_later_document_is_weighted_as_those_of_the_corpus():
    texts = ["red lamp lamp", "blue lamp with a long cord", "red chair", "table"]
    source = Bm25.of(texts, english=False)
    assert abs(source.weighted(texts) - source.documents).max() < 1e-6
    unsaid = {name: own for name, own in source.arrays.items() if name != "length"}
    assert abs(Bm25.stored(unsaid, texts).weighted(texts) - source.documents).max() < 1e-6


def test_a_link_bundle_scores_dicts_ids_and_its_own_answer(tmp_path):
    left, right, pairs = shops(200)
    run = Run(task="link", left_table=left, right_table=right, work=tmp_path / "w", jobs=1)
    bundle = load(run.export(tmp_path / "bundle").path)
    dicts = zip(records(left, pairs["left_id"]), records(right, pairs["right_id"]), strict=True)
    scores = bundle.predict(dicts)
    assert np.mean((scores > 0.5) == pairs["label"]) > 0.85
    np.testing.assert_allclose(bundle.with_tables(left, right).predict(pairs), scores, atol=1e-6)
    assert np.median(bundle.predict(bundle.resolve(left, right))) > 0.9
