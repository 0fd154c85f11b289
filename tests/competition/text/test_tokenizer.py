import pickle
import tracemalloc

import pandas as pd
import pytest

from pairstack.api import Run
from pairstack.competition.folds.overlap import text_key
from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text.tokenizer import Tokenizer
from tests.real_data import ROOT

CASES = ROOT / "tests" / "cases"

DIFFERENT = [
    ("100000", "1000"),
    ("AAAA battery", "AAA battery"),
    ("दिल", "दल"),
    ("ไม่", "ไม้"),
    ("C++", "C#"),
    ("C++", "C"),
    ("grade A+", "grade A-"),
    ("1.5", "15"),
    ("1/2", "1-2"),
    ("12 3", "1 23"),
    ("-5", "5"),
    (".5", "5"),
    ("10²", "102"),
    ("1½", "11/2"),
    ("$5", "€5"),
    ("5%", "5"),
    ("R&D;", "R&B;"),
]


def words(text, tokenizer=None):
    tokenizer = tokenizer or Tokenizer(TextSettings())
    return tokenizer.words(tokenizer.normalise(text))


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_texts_that_differ_have_other_tokens_and_keys(first, second):
    assert words(first) != words(second)
    assert text_key(first) != text_key(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("How, now?", "how now"),
        ("e-mail", "Email"),
        ("怎么还款？", "怎么还款~"),
        ("wait...2", "wait 2"),
    ],
)
def test_case_and_punctuation_leave_the_key(first, second):
    assert text_key(first) == text_key(second)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C/C++, C# or F#?", ["c", "/", "c++", ",", "c#", "or", "f#", "?"]),
        ("100000 at -5 or 3-4", ["100000", "at", "-5", "or", "3-4"]),
        ("-1.5 a+b #tag", ["-1.5", "a", "+", "b", "#tag"]),
        ("मेरा दिल", ["मेरा", "दिल"]),
        ("AT&T; &amp; http://a.org/c++", ["at", "&", "t", ";", "&", "http://a.org/c++"]),
    ],
)
def test_known_tokens(text, expected):
    assert words(text) == expected


def test_each_entry_of_a_dictionary_is_one_token(tmp_path):
    content = (CASES / "dictionary" / "words.txt").read_text(encoding="utf-8")
    path = tmp_path / "words.txt"
    path.write_text(
        content + "new york\nvitamin c\n微利贷款\t90000 nz\n乐·享 n\n", encoding="utf-8"
    )
    tokenizer = pickle.loads(pickle.dumps(Tokenizer(TextSettings(dictionary=path))))
    assert words("用小橙 Pay买*ST海棠", tokenizer) == ["用", "小橙 pay", "买", "*st海棠"]
    assert words("乐·享和微利贷款", tokenizer) == ["乐·享", "和", "微利贷款"]
    assert words("New York, vitamin C", tokenizer) == ["new york", ",", "vitamin c"]
    assert words("a new yorker", tokenizer) == ["a", "new", "yorker"]
    many = [f"买*st海棠{n}股" for n in range(3000)] + [f"微利贷款{n}" for n in range(3000)]
    assert list(tokenizer.words_of_each(many)) == [*map(tokenizer.words, many)]


def test_amounts_are_told_apart(tmp_path):
    run = Run(
        train=CASES / "numbers" / "train.csv",
        metric="auc",
        folds={"count": 2, "scheme": "stratified"},
        members=["linear"],
        work=tmp_path,
        jobs=1,
    )
    assert run.oof()["members"]["linear"]["cv"] > 0.99


def test_only_true_repeats_are_dropped(tmp_path):
    train, test = (pd.read_csv(CASES / "marks" / f"{name}.csv") for name in ("train", "test"))
    settings = {"metric": "map", "data": {"drop_repeats": True}, "folds": {"count": 2}}
    for rows, dropped in (
        (test, 0),
        (test.replace("Which book teaches C#", "which book teaches c++?"), 4),
    ):
        sizes = Run(train=train, test=rows, work=tmp_path, **settings).check()["folds"]["sizes"]
        assert sum(sizes) == len(train) - dropped


def test_long_runs_without_a_space_are_not_kept():
    tokenizer, texts = Tokenizer(TextSettings()), (f"{n}" + "ab-" * 1000 for n in range(31))
    tokenizer.words(next(texts))
    tracemalloc.start()
    assert all(map(tokenizer.words, texts))
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 50_000
