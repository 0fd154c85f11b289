import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import UserError, load, score_files
from pairstack.stacking.candidates import sources
from pairstack.stacking.candidates.sources import Bm25, SentenceVectors
from tests.samples import WORDS
from tests.shops import known_matches, linking_run, shops

pytestmark = pytest.mark.usefixtures("here")

LEFT, RIGHT, PAIRS = shops()
MATCHES = known_matches(LEFT, PAIRS)


def lists(path):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return dict(zip(table.iloc[:, 0], table.iloc[:, 1].str.split(), strict=True))


def test_linking_from_tables_to_a_bundle(pairstack):
    run = linking_run()
    assert not Path("w").exists()
    result = run.blend("links.csv")
    found = lists("links.csv")
    assert list(found) == LEFT["id"][90:].tolist()
    assert [] in found.values()
    MATCHES[90:].to_csv("gold.csv", index=False)
    assert score_files("gold.csv", "links.csv")["f1"] > 0.7
    assert result.scores["blend"]["by_queries"]["cv"]["seen"]["queries"] == 0
    assert run.clean(dry_run=True) == {}
    assert "could not be made" not in run.report().read_text(encoding="utf-8")

    run.export("bundle")
    MATCHES[90:][["left_id"]].to_csv("asked.csv", index=False)
    LEFT.to_csv("left.csv", index=False)
    RIGHT.to_csv("corpus.csv", index=False)
    pairstack(
        "predict bundle asked.csv -o again.csv --left-table left.csv --right-table corpus.csv"
    )
    assert lists("again.csv") == found

    LEFT[90:].to_csv("queries.csv", index=False)
    asking = "--left-table left.csv --queries queries.csv --top 1"
    pairstack(f"search bundle corpus.csv {asking} -o first.csv --save-index index")
    pairstack(f"search bundle index {asking} -o second.csv")
    assert Path("first.csv").read_bytes() == Path("second.csv").read_bytes()
    best = pd.read_csv("first.csv").set_index("query")["id"]
    assert all(best[query] == own[0] for query, own in found.items() if own)
    with pytest.raises(UserError, match="--right-table"):
        load("bundle").predict([("a", "b")])
    next(Path("index/index").iterdir()).write_bytes(b"")
    assert "damaged" in pairstack("search bundle index lamp", 2)


def test_a_match_that_is_not_found_counts_against_the_score():
    right = RIGHT.copy()
    right.loc[right["id"].isin(MATCHES["right_id"][:45]), ["title", "brand", "price"]] = ""
    run = linking_run(
        right_table=right, metric="recall@5", retrieval={"sources": ["bm25"], "candidates": 5}
    )
    scores = run.blend().scores
    assert scores["blend"]["cv"] == pytest.approx(scores["candidates"]["recall"]["all"])
    assert 0.3 < scores["blend"]["cv"] < 0.6
    assert (run.pipeline.competition.train.rows.groupby("group").size() == 5).all()


def topics(recur):
    """Queries that share no word with their matches. Only other queries' labels could tell."""
    random, count = np.random.default_rng(0), 90
    topic = np.arange(count) % (10 if recur else count)
    texts = [f"{WORDS[t]} {WORDS[t]}x {random.choice(WORDS)}q" for t in topic]
    corpus = pd.DataFrame(
        {"id": [f"d{n}" for n in range(200)], "text": [f"zzz {n}" for n in range(200)]}
    )
    matches = pd.DataFrame({"question": texts, "doc_id": [f"d{100 + t}" for t in topic]})
    return {"train": matches, "left_table": None, "right_table": corpus, "metric": "map@5"}


@pytest.mark.parametrize("recur", [True, False])
def test_a_learnt_source_stays_only_where_the_folds_gain(recur):
    scores = linking_run(**topics(recur), blend={}).blend().scores
    assert ("neighbours" in scores["candidates"]["sources"]) == recur
    assert scores["blend"]["cv"] > 0.9 if recur else scores["blend"]["cv"] < 0.1


def test_sentence_vectors_and_their_map_are_exported(bert):
    features = {
        "families": ["columns", "sentence"],
        "options": {"sentence": {"model": str(bert)}},
    }
    retrieval = {"sources": ["bm25", "vectors", "map", "neighbours"]}
    run = linking_run(features=features, retrieval=retrieval, metric="ndcg@5")
    run.blend("run.csv")
    bundle = load(run.export("bundle").path).with_tables(LEFT, RIGHT)
    found = bundle.index().search_all(LEFT[90:], top=5).groupby("query", sort=False)["id"].agg(list)
    assert found.to_dict() == lists("run.csv")


def test_in_one_table_a_row_never_matches_itself():
    table = pd.concat(
        [
            LEFT[["id", "name", "price"]],
            RIGHT.rename(columns={"title": "name"})[["id", "name", "price"]],
        ]
    )
    run = linking_run(left_table=table, right_table=table, metric="map@3")
    found = lists(run.blend().submission)
    assert len(found) == len(table) - 90
    assert all(len(own) == 3 and query not in own for query, own in found.items())
    clusters = load(run.export("bundle").path).index(table).duplicates()
    assert clusters["id"].is_unique


def test_across_two_tables_an_equal_id_means_nothing():
    matched = MATCHES[MATCHES["right_id"] != ""]
    right = RIGHT.assign(id=RIGHT["id"].map(matched.set_index("right_id")["left_id"]))
    run = linking_run(
        train=matched.assign(right_id=matched["left_id"]), right_table=right, metric="map@3"
    )
    assert run.blend().scores["blend"]["cv"] > 0.7


def test_a_beir_folder_gives_a_trec_run_and_resumes(pairstack, capsys):
    Path("set/qrels").mkdir(parents=True)
    for name, table, column in (("queries", LEFT, "name"), ("corpus", RIGHT, "title")):
        records = [
            {"_id": i, "text": t, "metadata": {i: [{"a": 1}], "b": [{"c": 2}]}}
            for i, t in zip(table["id"], table[column], strict=True)
        ]
        records[-1]["text"] = ""
        Path(f"set/{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    qrels = (
        MATCHES[MATCHES["right_id"] != ""]
        .set_axis(["query-id", "corpus-id"], axis=1)
        .assign(score=1)
    )
    for split, rows in (("train", qrels[:80]), ("test", qrels[80:])):
        rows.to_csv(f"set/qrels/{split}.tsv", sep="\t", index=False)
    line = "blend --train set --preset quick --members fusion --top-k 500 --folds 3 -o run.trec"
    line += " --jobs 1"
    assert "metadata" not in pairstack("check --train set --preset quick")
    pairstack(line)
    first = Path("run.trec").read_text()
    assert len(first.splitlines()) == len(qrels[80:]) * len(RIGHT)
    assert score_files("set/qrels/test.tsv", "run.trec")["ndcg@10"] > 0.7
    shutil.rmtree(next(Path("work/set/candidates").glob("train-*")))
    pairstack(line)
    assert Path("run.trec").read_text() == first
    pairstack("export -o bundle")
    tables = "--left-table set/queries.jsonl --right-table set/corpus.jsonl"
    pairstack(f"predict bundle set/qrels/test.tsv {tables} -o again.trec")
    assert Path("again.trec").read_text() == first


def test_lettered_options_are_queries_that_share_a_fold():
    rows = pd.DataFrame({"QuestionId": range(20), "Question": LEFT["name"][:20], "Correct": "B"})
    for letter, start in zip("ABC", (0, 20, 40), strict=True):
        rows[f"Answer{letter}Text"] = WORDS[start : start + 20]
    for letter in "ABC":
        rows[f"Cause{letter}Id"] = "" if letter == "B" else RIGHT["id"][:20]
    run = linking_run(train=rows, test=rows.iloc[:2, :6], left_table=None, metric="map@3")
    assert list(lists(run.blend().submission)) == ["0_A", "0_C", "1_A", "1_C"]
    folds = run.pipeline.setup.own_folds.fold
    assert (folds[::2] == folds[1::2]).all()


def test_bm25_equals_the_librarys_own_search():
    import bm25s

    texts = [" ".join(np.random.default_rng(n).choice(WORDS[:30], 3 + n % 9)) for n in range(60)]
    theirs, ours = bm25s.BM25(), Bm25.of(texts, english=False)
    theirs.index([text.split() for text in texts], show_progress=False)
    expected = theirs.retrieve(
        [text.split() for text in texts[:9]], k=4, show_progress=False
    ).scores
    assert ours.search(ours.encode(texts[:9]), 4, 1).scores == pytest.approx(expected, abs=1e-5)


def test_many_vectors_are_searched_by_clusters(monkeypatch):
    monkeypatch.setattr(sources, "_EXACT_UP_TO", 10)
    vectors = np.random.default_rng(0).normal(size=(7000, 8)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = SentenceVectors({"vectors": vectors}, np.asarray).search(vectors[:50], 1, 1)
    assert found.documents[:, 0].tolist() == list(range(50))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train": MATCHES.replace({"b3": "b999"})}, "lacks .*the first: 'b999'"),
        ({"train": MATCHES.replace({"a3": "a999"})}, "lacks .*the first: 'a999'"),
        ({"right_table": pd.concat([RIGHT, RIGHT[:1]])}, "repeats 1 id"),
        ({"right_table": RIGHT[:0]}, "has no rows"),
        ({"right_table": None}, "needs a corpus"),
        ({"train": MATCHES.assign(grade=0)}, "lists no match"),
        ({"train": MATCHES.assign(grade="high")}, "where a grade belongs"),
        ({"train": MATCHES[MATCHES["right_id"] != ""][:2]}, "fewer queries with matches"),
        ({"metric": "auc"}, "never found"),
        ({"retrieval": {"sources": ["vectors"]}}, "needs the family `sentence`"),
        ({"weight": "x"}, "not for retrieval"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(changes, message):
    with pytest.raises(UserError, match=message):
        linking_run(**changes)
    assert not Path("w").exists()


def test_valid_is_scored_or_trained_on():
    given = {"train": MATCHES[:60], "valid": MATCHES[60:90], "metric": "mrr@5"}
    assert linking_run(**given).blend().scores["blend"]["valid"] > 0.7
    assert linking_run(**given, train_on_valid=True).check()["rows"] == {"train": 90, "test": 30}


@pytest.mark.parametrize(
    "changes",
    [
        {
            "right_table": pd.concat([RIGHT, RIGHT.assign(id="c" + RIGHT["id"])]),
            "retrieval": {"sources": ["characters", "neighbours"]},
        },
        {"retrieval": {"candidates": 3}},
    ],
    ids=["copies in the corpus", "fewer candidates than places"],
)
def test_a_bundle_finds_the_runs_candidates(changes):
    run = linking_run(metric="map@5", members=["fusion"], **changes)
    run.blend("run.csv")
    MATCHES[90:][["left_id"]].to_csv("asked.csv", index=False)
    bundle = load(run.export("bundle").path).with_tables(LEFT, changes.get("right_table", RIGHT))
    bundle.predict_file("asked.csv", "again.csv")
    assert lists("again.csv") == lists("run.csv")
