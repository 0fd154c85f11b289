"""An index that changes answers as a rebuilt one does."""

import json
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array

from pairstack.api import Run, UserError, load
from pairstack.competition.dataset.records import Lookup
from pairstack.features.primitives.nearest import ChangedIndex, SparseIndex
from pairstack.stacking.bundle import indexed_corpus
from tests.real_data import ROOT
from tests.samples import WORDS
from tests.shops import linking_run, shops

pytestmark = pytest.mark.usefixtures("here")

RANDOM = Random(0)
TEXTS = [" ".join(RANDOM.sample(WORDS, 5)) for _ in range(300)]


@pytest.fixture(scope="module")
def bundle():
    return load(ROOT / "tests/fixtures/format-2/pairs")


def test_a_changed_sparse_index_finds_what_all_products_do():
    documents, queries = (
        random_array((n, 50), density=0.3, format="csr", dtype=np.float32, random_state=n)
        for n in (90, 7)
    )
    gone = np.arange(0, 90, 2)
    index = ChangedIndex.of(SparseIndex(documents[:60]), documents[60:70], gone[:30])
    found = ChangedIndex.of(index, documents[70:], gone[30:]).search(queries, 5)
    products = (queries @ documents.T).toarray()
    products[:, gone] = -1
    np.testing.assert_array_equal(found.documents, np.argsort(-products)[:, :5])


def test_random_changes_answer_as_a_rebuilt_index(bundle):
    random, rows = Random(1), dict(enumerate(TEXTS[:200]))
    index = bundle.index(rows)
    for step in range(14):
        gone = random.choice(list(rows))
        text = random.choice([rows.pop(gone), random.choice(TEXTS), f"unheard{step} word{step}"])
        index.remove(gone)
        assert index.add([text]) == [200 + step]
        rows[200 + step] = text
        ours, theirs = (
            one.search(text, top=300, candidates=300).set_index("id")["score"].sort_index()
            for one in (index, bundle.index(rows))
        )
        assert len(index) == len(rows) and list(ours.index) == sorted(rows)
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
        assert text in set(index.search(text, top=1, candidates=1)["text"])


def test_a_small_change_builds_nothing(bundle, monkeypatch):
    index = bundle.index(TEXTS)
    monkeypatch.setattr(indexed_corpus.IndexedCorpus, "of", None)
    index.add(pd.DataFrame({"id": ["a", "b"], "text": ["first new text", "second new text"]}))
    index.add({"a": "another text"}, replace=True)
    assert index.add([]) == []
    for mistake, message in [
        (lambda: index.add({"c": "more", "b": "taken"}), "already"),
        (lambda: index.remove(["b", "c"]), "no id 'c'"),
        (lambda: index.remove([*range(300), "a", "b"]), "cannot be empty"),
    ]:
        with pytest.raises(UserError, match=message):
            mistake()
    assert len(index) == 302
    assert index.search("another text", top=1, candidates=1)["id"].tolist() == ["a"]


def test_only_the_ids_of_rows_that_were_added_are_returned(bundle):
    index = bundle.index(TEXTS)
    assert index.add(["first new text", " ", None, "second new text"]) == [300, 303]
    assert index.add({"a": "", "b": "third new text"}) == ["b"]
    assert index.add([""]) == [] and len(index) == 303
    index.remove([300, 303, "b"])
    assert len(index) == 300


def test_a_save_replaces_the_earlier_one_whole_or_not_at_all(bundle, monkeypatch):
    index = bundle.index(TEXTS)
    index.save("saved")
    about = json.loads(Path("saved/index.json").read_text())
    del about["ending"]
    Path("saved/index.json").write_text(json.dumps(about | {"format": 1}))
    index = bundle.index("saved")
    assert index.add(["a text that came later"]) == ["300"]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Lookup, "save", lambda *_: 1 / 0)
        index.save("saved")
    assert len(bundle.index("saved")) == 300
    index.save("saved")
    assert len([*Path("saved").glob("corpus*")]) == 1
    pd.testing.assert_frame_equal(*(one.search("later") for one in (index, bundle.index("saved"))))
    Path("saved/notes.txt").touch()
    with pytest.raises(UserError, match="more than an index"):
        index.save("saved")


@pytest.mark.parametrize("name", ["corpus.safetensors", "index/vectors.safetensors"])
def test_a_save_spares_a_file_that_is_only_named_like_ours(bundle, name):
    (mine := Path("folder", name)).parent.mkdir(parents=True)
    mine.write_text("my embeddings")
    index = bundle.index(TEXTS[:20])
    with pytest.raises(UserError, match="not empty"):
        index.save("folder")
    assert mine.read_text() == "my embeddings"
    Path("folder/.lock").touch()  # as after a crash
    index.save("folder")
    assert len(bundle.index("folder")) == 20


@pytest.mark.parametrize("vectors", [False, True])
def test_sources_and_rivals_follow_a_change(vectors, bert):
    left, right, pairs = shops()
    sources, features = ["bm25", "characters", "neighbours"], {"families": ["columns", "rivals"]}
    if vectors:
        sources += ["vectors", "map"]
        features = {
            "families": ["columns", "sentence"],
            "options": {"sentence": {"model": str(bert)}},
        }
    run = linking_run(features=features, retrieval={"sources": sources}, metric="ndcg@5")
    bundle = load(run.export("bundle").path).with_tables(left, right)
    matches = pairs[pairs["label"] == 1].sort_values("left_id")[:4]
    new, gone = right["id"].isin(matches["right_id"][:2]), matches["right_id"][2:]
    index = bundle.index(right[~new])
    index.add(right[new])
    index.remove(gone)
    asked = left[left["id"].isin(matches["left_id"])]
    rebuilt = bundle.index(right[~right["id"].isin(gone)]).search_all(asked, top=1)
    found = index.search_all(asked, top=1)
    assert list(found["id"]) == list(rebuilt["id"])
    np.testing.assert_allclose(found["score"], rebuilt["score"], atol=0.1)
    index.save("saved")
    np.testing.assert_allclose(index.search_all(asked, top=1)["score"], rebuilt["score"], atol=1e-4)


def test_a_new_record_is_matched_against_stored_entities():
    _, right, _ = shops(200)
    copies = right.assign(id=right["id"] + "x", title=right["title"].str[:-1])
    table = pd.concat([right[5:], copies[5:]], ignore_index=True)
    run = Run(task="dedupe", left_table=table, work="w", jobs=1, preset="quick")
    run.blend("entities.csv")
    bundle = load(run.export("bundle").path)
    bundle.index("entities.csv").save("saved")
    index, entity = bundle.index("saved"), pd.read_csv("entities.csv", dtype=str).set_index("id")
    known = right[5:9].assign(id=[*"abcd"], title=right["title"][5:9] + " x")
    stranger = {"id": "e", "title": "garden hose 20 m", "brand": "Aqua", "price": "3"}
    found = index.match([*known.to_dict("records"), stranger])
    assert list(found["query"]) == [*"abcde"]
    assert list(found["cluster_id"][:4]) == list(entity["cluster_id"][right["id"][5:9]])
    assert found.loc[4, ["id", "cluster_id"]].isna().all()
    index.add(stranger | {"cluster_id": "new"})
    assert list(index.match(stranger)["cluster_id"]) == ["new"]
