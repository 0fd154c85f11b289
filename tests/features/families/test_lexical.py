"""The families that read only the tokens, each against a naive version."""

import math
from collections import Counter
from difflib import SequenceMatcher
from functools import cache
from itertools import permutations

import pandas as pd
import pytest
from hypothesis import given
from pytest import approx
from rapidfuzz import fuzz
from rapidfuzz.distance import JaroWinkler
from sklearn.feature_extraction.text import TfidfVectorizer

from pairstack.features.primitives.lexicon import number_in
from tests.features.samples import (
    fitted,
    frame_of,
    grams,
    naive_idf,
    one,
    pair_rows,
    rows_of,
    seeded,
    share,
    token_pairs,
    training_texts,
)


@cache
def model(family):
    return fitted(family, word=["all"], char=["all"])


def check(family, pairs, naive, levels=("word",)):
    for (a, b), row in zip(pairs, rows_of(model(family), frame_of(pairs)), strict=True):
        for level in levels:
            texts = (a, b) if level == "word" else (list(" ".join(a)), list(" ".join(b)))
            found = {k.removeprefix(f"{level}_"): v for k, v in row.items() if k.startswith(level)}
            assert found == approx(naive(*texts), abs=1e-5)


def levenshtein(a, b, substitution=1):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + substitution * (x != y)))
    return row[-1]


@seeded
@given(token_pairs)
def test_overlap(pairs):
    idf = naive_idf(training_texts())
    units = {
        "": (set, lambda token: 1),
        "content_": (lambda text: set(text) - {"the", "a", "?"}, lambda token: 1),
        "idf_": (set, idf),
        "bigram_": (lambda text: set(grams(text, 2)), lambda gram: 1),
        "trigram_": (lambda text: set(grams(text, 3)), lambda gram: 1),
    }

    def naive(first, second):
        expected = {}
        for unit, (items, weight) in units.items():
            a, b = items(first), items(second)
            left, right, both, either = (sum(map(weight, s)) for s in (a, b, a & b, a | b))
            expected |= {
                f"{unit}shared": both,
                f"{unit}left_only": sum(map(weight, a - b)),
                f"{unit}right_only": sum(map(weight, b - a)),
                f"{unit}jaccard": share(both, either),
                f"{unit}dice": share(2 * both, left + right),
                f"{unit}left_contained": share(both, left),
                f"{unit}right_contained": share(both, right),
            }
        return expected

    check("overlap", pairs, naive)


@seeded
@given(token_pairs)
def test_edit(pairs):
    def naive(a, b):
        shorter, longer = sorted([len(a), len(b)])
        subsequence = (len(a) + len(b) - levenshtein(a, b, substitution=2)) / 2
        substring = SequenceMatcher(None, a, b, autojunk=False).find_longest_match().size
        return {
            "levenshtein": levenshtein(a, b),
            "levenshtein_ratio": share(longer - levenshtein(a, b), longer),
            "subsequence": subsequence,
            "subsequence_ratio": share(subsequence, shorter),
            "substring": substring,
            "substring_ratio": share(substring, shorter),
            "jaro_winkler": JaroWinkler.similarity(a, b) if shorter else 0,
            "prefix": max(n for n in range(shorter + 1) if a[:n] == b[:n]),
            "suffix": max(n for n in range(shorter + 1) if a[::-1][:n] == b[::-1][:n]),
        }

    check("edit", pairs, naive, ("word", "char"))


@seeded
@given(token_pairs)
def test_fuzzy(pairs):
    def naive(a, b):
        names = ("ratio", "partial_ratio", "token_sort_ratio", "token_set_ratio")
        texts = " ".join(a), " ".join(b)
        return {name: getattr(fuzz, name)(*texts) / 100 if a and b else 0 for name in names}

    check("fuzzy", pairs, naive)


def test_fuzzy_by_hand():
    def ratios(left, right):
        row = one(model("fuzzy"), left, right)
        kinds = ("", "partial_", "token_sort_", "token_set_")
        return [row[f"word_{kind}ratio"] for kind in kinds]

    assert ratios("car", "car loan") == approx([6 / 11, 1, 6 / 11, 1])
    assert ratios("ab cd", "cd ab")[::2] == approx([4 / 10, 1])


@seeded
@given(token_pairs)
def test_set_ratio_is_the_best_matching(pairs):
    pairs = [(a[:4], b[:4]) for a, b in pairs]
    for (a, b), row in zip(pairs, rows_of(model("matching"), frame_of(pairs)), strict=True):
        few, many = sorted([a, b], key=len)
        best = min(
            sum(2 * levenshtein(x, y, 2) / len(x + y) for x, y in zip(few, order, strict=False))
            for order in permutations(many)
        )
        expected = 1 - (best + len(many) - len(few)) / len(a + b) if few else 0
        assert row["word_set_ratio"] == approx(expected, abs=1e-6)


def test_sequence_ratio_minds_the_order():
    row = one(model("matching"), "abc xyz", "xyz abc")
    assert (row["word_sequence_ratio"], row["word_set_ratio"]) == (0.5, 1)


@seeded
@given(token_pairs)
def test_tfidf(pairs):
    texts = training_texts()
    mean_length = sum(map(len, texts)) / len(texts)

    def cosine(a, b, n):
        idf = naive_idf([grams(text, n) for text in texts])
        u, v = (
            {
                gram: (1 + math.log(count)) * idf(gram)
                for gram, count in Counter(grams(t, n)).items()
            }
            for t in (a, b)
        )
        dot = sum(u[gram] * v.get(gram, 0) for gram in u)
        return share(dot, math.hypot(*u.values()) * math.hypot(*v.values()))

    def bm25(query, text):
        damping, idf = 1.2 * (0.25 + 0.75 * len(text) / mean_length), naive_idf(texts)
        return sum(idf(t) * text.count(t) * 2.2 / (text.count(t) + damping) for t in set(query))

    def naive(a, b):
        cosines = {
            f"{k}cosine": cosine(a, b, n) for n, k in enumerate(["", "bigram_", "trigram_"], 1)
        }
        return cosines | {"bm25": bm25(a, b), "bm25_reverse": bm25(b, a)}

    check("tfidf", pairs, naive)


def test_tfidf_is_scikit_learns_on_common_words():
    theirs = TfidfVectorizer(analyzer=list, sublinear_tf=True).fit(training_texts())
    a, b = "the visa visa car", "a car visa ?"
    vectors = theirs.transform([a.split(), b.split()]).toarray()
    assert one(model("tfidf"), a, b)["word_cosine"] == approx(vectors[0] @ vectors[1])


def test_a_corpus_changes_idf_but_lends_no_weight_to_other_unknown_words(tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("".join(f"okapi yak car {n}\n" for n in range(50)))
    with_corpus = fitted("tfidf", arguments={"text": {"corpus": [corpus]}}, word=["all"])
    pair = "zebra quark fjord", "zebra quark gnu"
    assert one(with_corpus, *pair)["word_bigram_cosine"] == approx(0.5)
    assert one(with_corpus, *pair)["word_cosine"] == approx(2 / 3)
    pair = "car zebra", "car quark"
    assert one(with_corpus, *pair)["word_cosine"] < one(model("tfidf"), *pair)["word_cosine"]


def test_fields_are_subject_body_and_both():
    rows = pd.DataFrame({"left": ["car loan"], "body": ["a bank"], "right": ["loan a car"]})
    (row,) = rows_of(fitted("edit", rows, word=["substring", "subsequence"], char=[]), rows)
    assert [row[f"{field}_word_substring"] for field in ("left", "body", "both")] == [1, 1, 2]


def test_pinyin_hears_homophones():
    pinyin = fitted("pinyin", pair_rows())
    assert one(pinyin, "微粒贷", "微利代") == {
        "levenshtein_ratio": 1,
        "letter_ratio": 1,
        "jaccard": 1,
        "homophones": 2,
    }
    near = one(pinyin, "申请", "生气")  # shen qing, sheng qi
    assert (near["levenshtein_ratio"], near["letter_ratio"]) == (0, 1 - 3 / 8)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("I can't pay 1,000", "pay 1000 now", {"negation_clash": 1, "numbers_shared": 1}),
        ("three days", "4 days", {"numbers_clash": 1, "numbers_unshared": 2}),
        (
            "三天没到账",
            "3天不到账",
            {"numbers_shared": 1, "negation_clash": 0, "left_negations": 1},
        ),
        ("为什么不能借", "什么时候能借", {"question_shared": 0, "question_unshared": 2}),
        ("How so?", "怎么办", {"question_shared": 1, "left_ends_asking": 1}),
        ("THANKS lol :)", "谢谢 哈哈", {"left_thanks": 1, "left_laughter": 2, "right_laughter": 1}),
        ("see http://a.qa/b", "nothing, notes", {"left_links": 1, "right_negations": 1}),
        ("ABcd", "ab ab ab ab", {"left_capitals": 0.5, "right_distinct": 0.25, "length_gap": 7}),
    ],
)
def test_surface(left, right, expected):
    row = one(fitted("surface", left=["all"], right=["all"]), left, right)
    assert {name: row[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("token", "value"),
    [
        ("二十五", 25),
        ("十天", 10),
        ("两万", 2e4),
        ("一百零五元", 105),
        ("$3.5", 3.5),
        ("一直", None),
    ],
)
def test_numbers(token, value):
    assert number_in(token) == value
