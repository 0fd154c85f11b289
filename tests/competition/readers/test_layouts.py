"""Made-up rows in the layouts of well-known competitions, read with no settings."""

import pytest

from tests.competition.readers.columns import (
    BINARY,
    CHINESE,
    GROUPS,
    IDS,
    INFERENCE,
    QUERIES,
    SCORES,
    A,
    B,
    C,
    N,
    token_ids,
)
from tests.competition.readers.samples import (
    cells,
    labels,
    numbers,
    read,
    repeated,
    sentences,
    table,
)

# The columns, those that the test file lacks, the roles, and the task's kind, symmetry and metric.
LAYOUTS = {
    "label first, ids of texts": (
        {
            "Quality": BINARY,
            "#1 ID": numbers(N, 7000),
            "#2 ID": numbers(N, 9000),
            "#1 String": A,
            "#2 String": B,
        },
        ["Quality"],
        {"left": "#1 String", "right": "#2 String", "label": "Quality"},
        ("binary", True, "accuracy"),
    ),
    "parses and annotators": (
        {
            "gold_label": INFERENCE,
            "sentence1_parse": C,
            "sentence2_parse": C[::-1],
            "sentence1": A,
            "sentence2": B,
            "promptID": GROUPS,
            "pairID": [f"{n}e" for n in IDS],
            "genre": labels(N, ("fiction", "travel"), 5),
            "label1": INFERENCE,
            "label2": INFERENCE[::-1],
        },
        ["gold_label", "label1", "label2"],
        {
            "left": "sentence1",
            "right": "sentence2",
            "label": "gold_label",
            "id": "pairID",
            "extra": ["genre"],
        },
        ("multiclass", False, "accuracy"),
    ),
    "question and sentence": (
        {
            "index": IDS,
            "sentence": B,
            "question": A,
            "label": labels(N, ("entailment", "not_entailment")),
        },
        ["label"],
        {"left": "question", "right": "sentence", "label": "label", "id": "index"},
        ("binary", False, "accuracy"),
    ),
    "a text called target": (
        {
            "id": [f"{n * 7919:08x}" for n in range(1, N + 1)],
            "anchor": QUERIES,
            "target": sentences(N, 5, 2),
            "context": labels(N, ("A47", "H04", "B60"), 7),
            "score": labels(N, ("0", "0.25", "0.5", "1")),
        },
        ["score"],
        {
            "left": "anchor",
            "right": "target",
            "label": "score",
            "id": "id",
            "group": "anchor",
            "extra": ["context"],
        },
        ("regression", False, "pearson"),
    ),
    "languages": (
        {
            "id": IDS,
            "premise": C,
            "hypothesis": B,
            "language": labels(N, ("English", "French"), 3),
            "label": labels(N, "012"),
        },
        ["label"],
        {
            "left": "premise",
            "right": "hypothesis",
            "label": "label",
            "id": "id",
            "extra": ["language"],
        },
        ("multiclass", False, "accuracy"),
    ),
    "search, query last": (
        {
            "id": IDS,
            "product_uid": numbers(N, 100001),
            "product_title": B,
            "search_term": A,
            "relevance": SCORES,
        },
        ["relevance"],
        {"left": "search_term", "right": "product_title", "label": "relevance", "id": "id"},
        ("regression", False, "pearson"),
    ),
    "search, graded": (
        {
            "id": IDS,
            "query": QUERIES,
            "product_title": B,
            "product_description": C,
            "median_relevance": labels(N, "1234"),
            "relevance_variance": SCORES,
        },
        ["median_relevance", "relevance_variance"],
        {
            "left": "query",
            "right": "product_title",
            "right_body": "product_description",
            "label": "median_relevance",
            "id": "id",
            "group": "query",
        },
        ("regression", False, "qwk"),
    ),
    "label in the middle, no group column": (
        {"qtext": QUERIES, "label": BINARY, "atext": B},
        ["label"],
        {"left": "qtext", "right": "atext", "label": "label", "group": "qtext"},
        ("binary", False, "map"),
    ),
    "threads": (
        {
            "question_id": GROUPS,
            "question_title": QUERIES,
            "question_body": repeated(C[:20], 6),
            "answer": B,
            "rank": [str(n % 6) for n in range(N)],
            "is_accepted": BINARY,
        },
        ["is_accepted"],
        {
            "left": "question_title",
            "body": "question_body",
            "right": "answer",
            "label": "is_accepted",
            "group": "question_id",
        },
        ("binary", False, "map"),
    ),
    "two translations": (
        {
            "id": IDS,
            "tid1": numbers(N, 500),
            "tid2": numbers(N, 800),
            "title1_zh": CHINESE[:N],
            "title2_zh": CHINESE[N:],
            "title1_en": A,
            "title2_en": B,
            "label": labels(N, ("agreed", "disagreed", "unrelated")),
        },
        ["label"],
        {"left": "title1_zh", "right": "title2_zh", "label": "label", "id": "id"},
        ("multiclass", False, "accuracy"),
    ),
    "captions with sources": (
        {
            "index": IDS,
            "genre": labels(N, ("captions", "news"), 3),
            "old_index": numbers(N, 40),
            "source1": ["none"] * N,
            "source2": ["none"] * N,
            "sentence1": A,
            "sentence2": B,
            "score": SCORES,
        },
        ["score"],
        {
            "left": "sentence1",
            "right": "sentence2",
            "label": "score",
            "id": "index",
            "extra": ["genre"],
        },
        ("regression", True, "pearson"),
    ),
    "token ids": (
        {
            "label": BINARY,
            "a1": token_ids("", 1, 9),
            "b1": token_ids("", 2, 4),
            "a2": token_ids("", 3, 9),
            "b2": token_ids("", 4, 4),
        },
        ["label"],
        {"left": "b1", "right": "b2", "left_chars": "a1", "right_chars": "a2", "label": "label"},
        ("binary", True, "accuracy"),
    ),
    "names in another language": (
        {"Nummer": IDS, "Frage": A, "Gegenfrage": B, "Gleich": labels(N, ("ja", "nein"))},
        ["Gleich"],
        {"left": "Frage", "right": "Gegenfrage", "label": "Gleich", "id": "Nummer"},
        ("binary", True, "accuracy"),
    ),
    "names in Chinese": (
        {"句子1": CHINESE[:N], "句子2": CHINESE[N:], "标签": BINARY},
        ["标签"],
        {"left": "句子1", "right": "句子2", "label": "标签"},
        ("binary", True, "accuracy"),
    ),
    "a text called paraphrase": (
        {"qid": IDS, "original": A, "paraphrase": B, "valid": labels(N, ("True", "False"))},
        ["valid"],
        {"left": "original", "right": "paraphrase", "label": "valid", "id": "qid"},
        ("binary", True, "accuracy"),
    ),
    "a label called answer": (
        {"question": A, "passage": C, "answer": labels(N, ("true", "false"))},
        ["answer"],
        {"left": "question", "right": "passage", "label": "answer"},
        ("binary", False, "accuracy"),
    ),
    "rewordings of one question": (
        {"query1": QUERIES, "query2": B, "label": BINARY},
        ["label"],
        {"left": "query1", "right": "query2", "label": "label", "group": "query1"},
        ("binary", False, "accuracy"),
    ),
    "single words": (
        {
            "word1": [f"{a.split()[0]}{a.split()[1]}" for a in A],
            "word2": [b.replace(" ", "")[:9] for b in B],
            "sim": SCORES,
        },
        ["sim"],
        {"left": "word1", "right": "word2", "label": "sim"},
        ("regression", True, "pearson"),
    ),
}


@pytest.mark.parametrize("with_test", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout, with_test):
    columns, lacking, roles, task = LAYOUTS[layout]
    backwards = dict(reversed(columns.items()))
    test = {"test": table(backwards, without=lacking)} if with_test else {}
    dataset = read(tmp_path, table(columns), **test)
    assert dataset.columns == roles
    assert (dataset.task.kind, dataset.task.symmetric, dataset.metric) == task
    assert dataset.anonymised == (layout == "token ids")
    if with_test:
        assert cells(dataset.test, ["left", "right"]) == cells(dataset.train, ["left", "right"])
