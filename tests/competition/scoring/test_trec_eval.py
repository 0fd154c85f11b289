"""The metrics of retrieval against trec_eval's own code."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given, settings
from hypothesis import strategies as st

from pairstack.api import score_files

THEIRS = {
    "map": "map",
    "mrr": "recip_rank",
    "ndcg@10": "ndcg_cut_10",
    "recall@10": "recall_10",
    "recall": "set_recall",
    "set-f1": "set_F",
}
DOCUMENTS = st.sampled_from([f"d{n}" for n in range(25)])
QUERY = st.tuples(
    st.dictionaries(DOCUMENTS, st.integers(0, 3), min_size=1).filter(lambda own: any(own.values())),
    st.lists(DOCUMENTS, unique=True, max_size=20),
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(QUERY, min_size=1, max_size=4), st.booleans())
def test_they_agree(queries, as_lists):
    queries = [({"d1": 1, "d2": 0}, ["d3", "d1"]), *queries]
    qrels = {f"q{n}": judged for n, (judged, _) in enumerate(queries)}
    run = {
        f"q{n}": {d: -float(at) for at, d in enumerate(own)}
        for n, (_, own) in enumerate(queries)
        if own
    }
    measures = {"map", "recip_rank", "ndcg_cut.10", "recall.10", "set_recall", "set_F"}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(run)
    with TemporaryDirectory() as folder:
        gold, predicted = Path(folder, "qrels.txt"), Path(folder, "run.txt")
        gold.write_text("".join(f"{q} 0 {d} {g}\n" for q in qrels for d, g in qrels[q].items()))
        lines = [f"{q} Q0 {d} {1 - int(s)} {s} x" for q in run for d, s in run[q].items()]
        lists = ["query_id,doc_ids", *(f"{q},{' '.join(run.get(q, ()))}" for q in qrels)]
        predicted.write_text("\n".join(lists if as_lists else lines) + "\n")
        ours = score_files(gold, predicted)
    for name, measure in THEIRS.items():
        expected = np.mean([theirs[q][measure] if q in theirs else 0 for q in qrels])
        assert ours[name] == pytest.approx(expected), name


def test_sets_with_known_answers(tmp_path):
    (tmp_path / "gold.csv").write_text("left_id,right_id\na,x\na,y\nb,\nc,z\n")
    (tmp_path / "run.csv").write_text("left_id,right_id\na,x\nb,\nc,w\n")
    scores = score_files(tmp_path / "gold.csv", tmp_path / "run.csv", metric="f1")
    expected = {"f1": 2 / 5, "f2": 5 / 14, "set-f1": (2 / 3 + 1) / 3, "set-f2": (5 / 9 + 1) / 3}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
