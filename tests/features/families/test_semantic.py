"""The families built on vectors and topics, against gensim and naive versions."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from pytest import approx
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import digamma

from pairstack.features.families.topics import infer_topics
from tests.features.samples import (
    STRANGERS,
    WORDS,
    fitted,
    frame_of,
    naive_idf,
    one,
    pair_rows,
    rows_of,
    seeded,
    share,
    token_pairs,
    training_texts,
)

SIZE = 7
VECTORS = dict(zip(WORDS, np.random.default_rng(1).normal(size=(len(WORDS), SIZE)), strict=True))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    path.write_text("".join(f"{w} {' '.join(map(str, v))}\n" for w, v in VECTORS.items()))

    @cache
    def make(family):
        options = (
            {"left": 99, "right": 99, "gap": 2} if family == "coordinates" else {"word": ["all"]}
        )
        return fitted(family, arguments={"vectors": path}, **options)

    return make


def cosine(u, v):
    return share(u @ v, np.linalg.norm(u) * np.linalg.norm(v))


def token_cosine(a, b, centre=0):
    if a == b or a in STRANGERS or b in STRANGERS:
        return float(a == b)
    return cosine(VECTORS[a] - centre, VECTORS[b] - centre)


def total(tokens, vectors=VECTORS):
    return sum((vectors[token] for token in tokens if token in vectors), np.zeros(SIZE))


def mean(tokens, vectors=VECTORS):
    return total(tokens, vectors) / max(len(tokens), 1)


def sif(tokens, pool=mean):
    texts = training_texts()
    counts = Counter(token for text in texts for token in text)
    weighted = {w: v * 1e-3 / (1e-3 + counts[w] / counts.total()) for w, v in VECTORS.items()}
    common = np.linalg.svd([mean(text, weighted) for text in texts], full_matrices=False)[2][0]
    vector = pool(tokens, weighted)
    return vector - common * (common @ vector)


@seeded
@given(pairs=token_pairs)
def test_vectors(model, pairs):
    idf, centre = naive_idf(training_texts()), mean(WORDS)
    for (a, b), row in zip(pairs, rows_of(model("vectors"), frame_of(pairs)), strict=True):
        expected = {}
        rest = sif(set(a) - set(b), total), sif(set(b) - set(a), total)
        for kind, (u, v) in {
            "mean": map(mean, (a, b)),
            "sif": map(sif, (a, b)),
            "rest": rest,
        }.items():
            expected |= {f"{kind}_cosine": cosine(u, v), f"{kind}_euclidean": np.linalg.norm(u - v)}
            if kind != "rest":
                expected[f"{kind}_manhattan"] = np.abs(u - v).sum()
        for side, own, other in (("left", a, b), ("right", b, a)):
            best = {x: max((token_cosine(x, y, centre) for y in other), default=0) for x in own}
            weighted = sum(idf(x) * value for x, value in best.items())
            expected[f"aligned_{side}"] = share(weighted, sum(map(idf, best)))
            expected[f"worst_{side}"] = min(best.values(), default=0)
        assert row == approx({f"word_{name}": v for name, v in expected.items()}, abs=1e-5)


def test_coordinates_keep_the_sif_cosine(model):
    a, b = "visa car loan", "how rent school"
    row = one(model("coordinates"), a, b)
    left, right = (np.array([row[f"{s}_{n + 1}"] for n in range(SIZE)]) for s in ("left", "right"))
    assert left @ right == approx(cosine(sif(a.split()), sif(b.split())), abs=1e-5)
    assert row["gap_2"] == approx(abs(left[1] - right[1]), abs=1e-6)


@seeded
@given(pairs=token_pairs)
def test_wmd_is_gensims_where_every_word_is_known(model, pairs):
    theirs = KeyedVectors(SIZE)
    theirs.add_vectors(WORDS, list(VECTORS.values()))
    pairs = [[[t for t in text if t in VECTORS] or ["car"] for text in pair] for pair in pairs]
    for (a, b), row in zip(pairs, rows_of(model("wmd"), frame_of(pairs)), strict=True):
        assert row["word_exact"] == approx(theirs.wmdistance(a, b), abs=1e-5)
        assert max(row["word_relaxed"], row["word_centroid"]) <= row["word_exact"] + 1e-6


@seeded
@given(pairs=token_pairs)
def test_wmd_with_unknown_words_solves_the_linear_programme(model, pairs):
    pairs = [(a or ["zebra"], b or ["quark"]) for a, b in pairs]
    for (a, b), row in zip(pairs, rows_of(model("wmd"), frame_of(pairs)), strict=True):
        costs = np.sqrt([[2 - 2 * token_cosine(x, y) for y in b] for x in a])
        n, m = costs.shape
        sums = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
        best = linprog(costs.ravel(), A_eq=sums, b_eq=[1 / n] * n + [1 / m] * m).fun
        assert row["word_exact"] == approx(best, abs=1e-5)
        assert row["word_relaxed_left"] == approx(costs.min(axis=1).mean(), abs=1e-5)
        assert row["word_relaxed_right"] == approx(costs.min(axis=0).mean(), abs=1e-5)


@pytest.mark.parametrize(
    ("left", "right", "distance"),
    [
        ("car zebra", "car zebra", 0),
        ("car zebra", "car quark", 2**0.5 / 2),
        ("zebra", "car", 2**0.5),
        ("", "car", 2**0.5),
        ("", "", 0),
    ],
)
def test_wmd_never_drops_a_word(model, left, right, distance):
    assert one(model("wmd"), left, right)["word_exact"] == approx(distance)


def test_a_rare_training_word_is_treated_like_an_unseen_one():
    rows = pair_rows()
    rows.loc[0, "left"] = "okapi car"
    vectors = fitted("vectors", rows, word=["all"], size=8)
    assert one(vectors, "okapi car", "loan") == one(vectors, "zebra car", "loan")


def test_lda_inference_is_the_variational_update():
    random = np.random.default_rng(0)
    terms = random.dirichlet(np.full(30, 0.2), 6).T.astype(np.float32)
    counts = random.poisson(0.4, (40, 30)).astype(float)
    padded = np.vstack([terms, np.zeros((1, 6), np.float32)])
    for text, found in zip(counts, infer_topics(sparse.csr_array(counts), padded), strict=True):
        gamma = np.ones(6)
        for _ in range(50):
            theta, last = np.exp(digamma(gamma) - digamma(gamma.sum())), gamma
            gamma = 1 / 6 + theta * (text / (terms @ theta) @ terms)
            if np.abs(gamma - last).mean() < 1e-3:
                break
        assert found == approx(gamma / gamma.sum(), abs=1e-3)


def test_topics_find_two_themes():
    fruit, cars = ["fig", "plum", "pear", "lime"], ["bus", "van", "cab", "jeep"]
    rows = pair_rows(100, words=fruit).assign(right=pair_rows(100, 1, words=cars)["right"])
    topics = fitted("topics", rows, word=["all"], lda_topics=2, lsi_topics=2)
    same, other = one(topics, "fig plum", "pear lime"), one(topics, "fig plum", "cab jeep")
    for name in ("word_lda_cosine", "word_lsi_cosine"):
        assert same[name] > 0.95 and other[name] < 0.5
        assert one(topics, "", "")[name] == one(topics, "zebra", "quark")[name] == 0
    assert same["word_lda_hellinger"] < other["word_lda_hellinger"] <= 1
