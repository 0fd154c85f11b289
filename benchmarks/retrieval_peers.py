"""Retrieval on real data: the default, the same without learnt sources, BM25, and a reranker.

    python benchmarks/retrieval_peers.py --data DIR [--only SET] [--tool TOOL] [--work DIR]

SciFact is scored on its test queries, Abt-Buy on every third left row, which is held out, and Eedi
on the training queries: ours by cross-validation. The reranker follows sentence-transformers'
example: 32 hits of a bi-encoder, sorted by a cross-encoder, here on a sample of the queries. Under
F1 the peers give each row its best hit.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from pairstack.api import Run, score_files
from pairstack.competition.io.cells import spread
from pairstack.features.pretrained import hub

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of
from benchmarks.scores import blend_score

FOLDERS = {"scifact": "scifact", "eedi": "eedi", "abt-buy-tables": "abt_buy_full"}
HITS = 32


def bm25(queries, corpus):
    import bm25s
    from Stemmer import Stemmer

    model, options = bm25s.BM25(), {"stemmer": Stemmer("english"), "show_progress": False}
    model.index(bm25s.tokenize(corpus, **options), show_progress=False)
    return model.retrieve(bm25s.tokenize(queries, **options), k=HITS, show_progress=False).documents


def reranker(queries, corpus):
    from sentence_transformers import CrossEncoder, SentenceTransformer

    first, second = SentenceTransformer(hub.ENGLISH_SMALL), CrossEncoder(hub.ENGLISH_RANKER)
    hits = np.argsort(-first.encode_query(queries) @ first.encode_document(corpus).T)[:, :HITS]
    pairs = [(query, corpus[hit]) for query, own in zip(queries, hits, strict=True) for hit in own]
    order = np.argsort(-second.predict(pairs).reshape(hits.shape), kind="stable")
    return np.take_along_axis(hits, order, axis=1)


def files_of(name, home, work):
    """The settings that make the judged queries the validation split."""
    if name != "abt-buy-tables":
        return {"valid": home / "scifact/qrels/test.tsv"} if name == "scifact" else {}
    matches = pd.read_csv(home / "abt_buy_full/gt.csv", sep="|")
    held = matches["D1"] % 3 == 0
    for split, rows in (("train", ~held), ("valid", held)):
        matches[rows].to_csv(work / f"{split}.csv", index=False)
    return {split: work / f"{split}.csv" for split in ("train", "valid")}


def score_peer(peer, run, work, most):
    competition = run.pipeline.setup
    retrieval, metric = competition.dataset.retrieval, competition.metric
    queries, ids = retrieval.queries.get("valid", retrieval.queries["train"]), retrieval.corpus.ids
    asked = np.arange(len(queries))[spread(len(queries), most if peer is reranker else 1e9)]
    hits = peer(queries.table.texts[asked].tolist(), retrieval.corpus.texts.tolist())
    lists = [" ".join(ids[own[: metric.cut or 1]]) for own in hits]
    pd.DataFrame({"query_id": asked, "doc_id": lists}).to_csv(work / "run.csv", index=False)
    matches = queries.matches.take(np.isin(queries.matches.queries, asked))
    gold = {"query_id": matches.queries, "doc_id": ids[matches.documents], "score": matches.grades}
    pd.DataFrame(gold).to_csv(work / "gold.csv", index=False)
    return score_files(work / "gold.csv", work / "run.csv", metric=metric.name)[metric.name]


def main():
    tools = {"pairstack": None, "unlearnt": None, "bm25": bm25, "reranker": reranker}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--only", action="append", choices=FOLDERS)
    parser.add_argument("--tool", action="append", choices=tools)
    parser.add_argument("--reranked", type=int, default=300, help="the reranker's most queries")
    parser.add_argument("--work", type=Path, default=Path("work"))
    arguments = parser.parse_args()
    for name in arguments.only or FOLDERS:
        if (home := holder_of(FOLDERS[name], arguments.data)) is None:
            parser.error(f"no folder {FOLDERS[name]}/ under --data.")
        beside = arguments.work / f"{name}-files"
        beside.mkdir(parents=True, exist_ok=True)
        for tool in arguments.tool or tools:
            start, settings = time.perf_counter(), files_of(name, home, beside)
            if tool == "unlearnt":
                settings["retrieval"] = {"sources": ["bm25", "characters", "vectors"]}
            run = Run(name, data_dir=home, work=arguments.work / name, **settings)
            if tools[tool]:
                score = score_peer(tools[tool], run, beside, arguments.reranked)
            else:
                score = blend_score(run)
            print(f"{name}, {tool}: {score:.3f} in {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
