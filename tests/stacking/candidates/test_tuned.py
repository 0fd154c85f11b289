"""The source `tuned`: a retriever for each fold, and one for the bundle."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from pairstack.api import Run, UserError, load
from pairstack.competition.dataset.records import Lookup
from pairstack.competition.dataset.retrieval import Matches, Queries
from pairstack.features.families.sentence import Sentence, SentenceOptions
from pairstack.features.family import Layout
from pairstack.nets.architectures.retriever_options import RetrieverOptions
from pairstack.nets.training import trainer
from pairstack.nets.training.contrastive import InBatchNegatives
from pairstack.stacking.candidates import fold_retrievers
from pairstack.stacking.candidates.embedding import Embedder
from pairstack.stacking.candidates.tuned_embedding import (
    LowerLayers,
    RetrieverFit,
    TunedEmbedder,
    _by_text,
)
from tests.shops import known_matches, linking_run, shops
from tests.web.test_serving import serving

pytestmark = pytest.mark.usefixtures("here")

ASKED, OFFERED = "abcdefghijkl", "mnopqrstuvwx"
CORPUS = pd.DataFrame(
    {
        "id": [f"d{n}" for n in range(60)],
        "text": [f"{letter} {letter} {letter}" for letter in OFFERED]
        + [f"y z {n}" for n in range(48)],
    }
)
OPTIONS = {"epochs": 8, "layers": 2}


def questions(count, seed=0):
    """A query's letter tells its match's, which is another. A number makes each query new."""
    random = np.random.default_rng(seed)
    topic = random.integers(len(ASKED), size=count)
    texts = [f"{ASKED[t]} {ASKED[t]} {ASKED[t]} {1000 * seed + n}" for n, t in enumerate(topic)]
    return pd.DataFrame({"question": texts, "doc_id": CORPUS["id"].to_numpy()[topic]})


def tuned_run(model, train=None, tuned=OPTIONS, sources=("vectors", "tuned"), **changes):
    usual = {
        "train": questions(120) if train is None else train,
        "left_table": None,
        "right_table": CORPUS,
        "metric": "map@5",
        "members": ["fusion"],
        "features": {
            "families": ["columns", "sentence"],
            "options": {"sentence": {"model": model}},
        },
        "retrieval": {"sources": sources, "tuned": tuned},
        "encoders": "cpu",
    }
    return linking_run(**usual | changes)


def embedder_of(model, **options):
    layout = Layout.of(pd.DataFrame({"left": ["a"], "right": ["b"]}))
    family = Sentence(SentenceOptions(model=model, **options), layout)
    return Embedder(family, family.packed_model, "cpu", 1)


def queries_of(texts, itself=None):
    texts = np.array(texts, object)
    table = Lookup("", np.arange(len(texts)).astype(str).astype(object), {"left": texts})
    return Queries(table, np.full(len(texts), -1) if itself is None else np.array(itself))


def fitted(embedder, count, seed=0, options=None, **more):
    rows, options = questions(count), RetrieverOptions(**options or {"tokens": 4})
    matches = Matches(np.arange(count), rows["doc_id"].str[1:].to_numpy(int), np.ones(count))
    given = queries_of(rows["question"]), CORPUS["text"].to_numpy(object), matches
    return RetrieverFit(LowerLayers(embedder, 1), options, *given, seed).run(**more)


def test_it_learns_a_planted_mapping_and_a_bundle_has_it(bert):
    test = questions(30, 1)
    run = tuned_run(bert, test=test[["question"]], sources=("vectors", "neighbours", "tuned"))
    scores = run.blend("run.csv").scores
    recall = scores["candidates"]["recall"]
    assert recall["tuned"] > 0.8 > 0.3 > recall["vectors"]
    assert run.clean(dry_run=True) == {}
    lists = pd.read_csv("run.csv").iloc[:, 1].str.split().tolist()
    bundle = load(run.export("bundle", with_data=True).path)
    index = bundle.index()
    found = index.search_all(test["question"].tolist(), top=5)
    assert found.groupby("query", sort=False)["id"].agg(list).tolist() == lists

    def tuned_score(index, name):
        corpus = index._corpus
        source = corpus.reranker.searcher.index.sources["tuned"]
        document = corpus.documents[(corpus.rows.ids == name) & (corpus.documents >= 0)]
        return source.scores(source.encode(["a a a 7"]), np.zeros(1, int), document)[0]

    before = tuned_score(index, "d0")
    index.remove("d0")
    assert "d0" not in index.search("a a a 7")["id"].tolist()
    index.add(pd.DataFrame({"id": ["new"], "text": ["m m m"]}))
    assert index.search("a a a 7")["id"][0] == "new"
    assert tuned_score(index, "new") == pytest.approx(before, abs=1e-5)
    for _ in range(2):
        index.save("index")
    assert tuned_score(bundle.index("index"), "new") == pytest.approx(before, abs=1e-5)

    with serving(None, "index", bundle=bundle) as web:
        assert '"new"' in web.post("/search", json={"query": "a a a 7", "top": 1}).text

    other = tuned_run(bert, sources=("vectors", "neighbours", "tuned"), tuned={"epochs": 1})
    with pytest.raises(UserError, match="another model"):
        load(other.export("other", with_data=True).path).index("index")


def test_random_matches_stay_at_chance_though_a_model_learns_them_by_heart(bert):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice([*ASKED, *OFFERED], 4)) for _ in range(120)]
    train = pd.DataFrame({"question": texts[:60], "doc_id": random.permutation(CORPUS["id"])})
    corpus, test = CORPUS.assign(text=texts[60:]), train[["question"]]
    every = {"sources": ["vectors", "tuned"], "tuned": OPTIONS | {"epochs": 20}, "candidates": 60}
    run = tuned_run(bert, train, retrieval=every, right_table=corpus, test=test)
    assert run.blend().scores["blend"]["cv"] < 0.12  # chance is 0.04

    def recall(found):
        right = (
            corpus["id"].to_numpy()[found.documents] == train["doc_id"].to_numpy()[found.queries]
        )
        return np.sum(found.signals["tuned_rank"][right] < np.log(5.5)) / len(train)

    found = run.pipeline.source.candidates()
    assert recall(found["train"]) < 0.2
    assert recall(found["test"]) > 0.5


def test_linking_with_it_and_with_top_layers_exports_without_data(bert, scorer):
    left, right, pairs = shops()
    models = {"sentence": {"model": bert}, "cross": {"model": scorer}}
    run = linking_run(
        features={"families": ["columns", "sentence", "cross"], "options": models},
        retrieval={
            "sources": ["bm25", "vectors", "tuned"],
            "tuned": {"epochs": 1},
            "candidates": 3,
        },
        members=["fusion", "top-layers"],
    )
    run.blend("run.csv")
    known_matches(left, pairs)[90:][["left_id"]].to_csv("asked.csv", index=False)
    bundle = load(run.export("bundle").path).with_tables(left, right)
    bundle.predict_file("asked.csv", "again.csv")
    assert Path("again.csv").read_bytes() == Path("run.csv").read_bytes()
    links = pd.read_csv("run.csv", index_col=0).iloc[:, 0].dropna().str.split().str[0]
    first = bundle.index().search_all(left[90:], top=1).set_index("query")["id"]
    assert len(links) > 10
    assert first[links.index].tolist() == links.tolist()


def test_a_finished_fold_is_not_trained_again(bert, monkeypatch):
    def run():
        return tuned_run(bert, tuned={"epochs": 1}, test=questions(9, 1)[["question"]])

    run().blend("first.csv")
    kept = sorted(Path("w/candidates").glob("tuned-[0-9a-f]*"))[1:]
    for path in set(Path("w/candidates").iterdir()) - set(kept):
        shutil.rmtree(path)
    fits = []

    def counted(*given):
        return fits.append(1) or RetrieverFit(*given)

    monkeypatch.setattr(fold_retrievers, "RetrieverFit", counted)
    run().blend("second.csv")
    assert (len(kept), len(fits)) == (3, 1)
    assert Path("first.csv").read_bytes() == Path("second.csv").read_bytes()


def test_a_seed_decides_the_weights_even_across_an_interruption(bert, monkeypatch, tmp_path):
    def stop(done):
        if done > 0.5:
            raise KeyboardInterrupt

    embedder, checkpoint = embedder_of(bert, precision="auto"), tmp_path / "some" / "checkpoint"
    whole, steps = fitted(embedder, 64), []
    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        fitted(embedder, 64, report=stop, checkpoint=checkpoint)
    resumed = fitted(embedder, 64, report=steps.append, checkpoint=checkpoint)
    assert steps[0] > 0.5
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)
    assert not np.array_equal(whole["adapters.0.up"], fitted(embedder, 64, 1)["adapters.0.up"])


@pytest.mark.parametrize("kind", ["bert", "mpnet", "distilbert", "modernbert"])
def test_without_matches_it_is_the_frozen_model(kind, make_encoder, tmp_path):
    embedder, texts = embedder_of(make_encoder(tmp_path / "m", kind)), ["a b c d", "e", "", "f g"]
    tuned = TunedEmbedder(embedder, fitted(embedder, 0))
    assert tuned.documents(texts) == pytest.approx(embedder.documents(texts), abs=0.01)
    learnt = TunedEmbedder(embedder, fitted(embedder, 32))
    alone = np.concatenate([learnt.queries([text]) for text in texts])
    assert learnt.queries(texts) == pytest.approx(alone, abs=1e-5)
    assert alone != pytest.approx(tuned.queries(texts), abs=0.01)


def test_it_reads_and_learns_from_the_end_of_a_long_text(bert):
    embedder, filler = embedder_of(bert), "y z y z y z y z. " * 30
    corpus = np.array([f"{filler}{f'{letter} ' * 200}" for letter in OFFERED], object)
    untrained = TunedEmbedder(embedder, fitted(embedder, 0)).documents(corpus.tolist())
    assert untrained == pytest.approx(embedder.documents(corpus.tolist()), abs=0.01)

    rows, test = questions(120), questions(30, 1)
    matches = Matches(np.arange(120), rows["doc_id"].str[1:].to_numpy(int), np.ones(120))
    given = RetrieverOptions(epochs=8), queries_of(rows["question"]), corpus, matches
    tuned = TunedEmbedder(embedder, RetrieverFit(LowerLayers(embedder, 2), *given, 0).run())
    scores = tuned.queries(test["question"].tolist()) @ tuned.documents(corpus.tolist()).T
    assert np.mean(scores.argmax(axis=1) == test["doc_id"].str[1:].to_numpy(int)) > 0.5


def test_the_loss_spares_other_matches_copies_and_the_row_itself():
    corpus = np.array(["u", "v", "u", "w", "never"], object)
    queries = queries_of(["p", "q", "p", "r"], itself=[-1, 3, -1, -1])
    matches = Matches(np.arange(4), np.array([0, 2, 1, 3]), np.ones(4))
    texts, pairs, spared = _by_text(queries, corpus, matches)
    names = [text for _, text in texts]
    negatives = {"pu": "w", "pv": "w", "qu": "v", "rw": "uv"}
    assert sorted(names[a] + names[b] for a, b in pairs.T) == sorted(negatives)
    assert "never" not in names
    vectors = torch.randn(len(texts), 3, generator=torch.Generator().manual_seed(0))
    of, expected = dict(zip(names, vectors, strict=True)), 0
    for (query, match), others in negatives.items():
        logits = torch.stack([of[query] @ of[one] / 0.5 for one in match + others])
        expected -= float(logits.log_softmax(0)[0])
    outputs = torch.cat([vectors[pairs[0]], vectors[pairs[1]]], dim=1)
    loss = InBatchNegatives(pairs, spared, 0.5).loss(outputs, np.arange(4))
    assert float(loss) == pytest.approx(expected)


def test_best_reranks_with_a_retriever_except_in_an_older_folder(bert):
    def pipeline(**more):
        features = {"options": {"sentence": {"model": bert}}, "without": ["cross"]}
        given = {"task": "retrieval", "train": questions(60), "right_table": CORPUS, "work": "w"}
        return Run(**given, features=features, encoders="cpu", **{"preset": "best"} | more).pipeline

    assert pipeline().source.sources[-1] == "tuned"
    assert pipeline().selection.names == ["fusion", "probe", "lightgbm"]
    assert "tuned" not in pipeline(preset="frozen").source.sources
    assert "`tuned` is left out" in pipeline(time_limit="0.001s").source.notes[0]
    Path("w").mkdir()
    Path("w/preset.json").write_text('{"default": "standard", "wide": true}')
    assert "tuned" not in pipeline().source.sources
    assert "cross-encoder" in pipeline().selection.names


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sources": ["bm25", "tuned"]}, "`tuned` needs `vectors`"),
        ({"sources": None, "features": {"families": ["columns"]}}, "`tuned` needs the family"),
        ({"tuned": {"epoch": 1}}, "epochs"),
        ({"tuned": {"temperature": 0}}, "temperature must be above 0"),
        ({"tuned": {"hidden": 8}}, "no use for it"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(bert, changes, message):
    with pytest.raises(UserError, match=message):
        tuned_run(bert, **changes)
    assert not Path("w").exists()


def test_a_model_that_cannot_be_divided_is_refused(llama):
    with pytest.raises(UserError, match="cannot divide"):
        tuned_run(llama)
