"""The compiled segmentation gives exactly jieba's words."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text import tokenizer as text
from pairstack.competition.text.tokenizer import Tokenizer
from tests.features.samples import seeded
from tests.real_data import real

PIECES = [
    *[
        "微粒贷",
        "借款",
        "怎么",
        "研究生命",
        "起源",
        "的的",
        "不了",
        "有意见",
        "分歧",
        "龘",
        "鿕",
        "鿖",
    ],
    *["c++", "t恤", "at&t", "2.5", "qq", "b超", "3", "x", "😀", "𠮷", "é", "٣"],
    *"的了我是在不能还款人大中. %+#&_-,?。",
]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    path = tmp_path_factory.mktemp("jieba") / "words.txt"
    path.write_text("微粒贷\nx3 50\n款人大 2\n", encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_WORTH_COMPILING", 1)
        yield Tokenizer(TextSettings(dictionary=path))


def check(tokenizer, texts):
    clean = [tokenizer.normalise(one) for one in texts]
    assert list(tokenizer.words_of_each(clean)) == [tokenizer.words(one) for one in clean]


@settings(seeded, max_examples=150)
@given(texts=st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), max_size=8))
def test_random_texts(tokenizer, texts):
    check(tokenizer, texts)


def test_real_texts(tokenizer):
    lines = real("bq/dev.tsv").read_text(encoding="utf-8").splitlines()
    check(tokenizer, sorted({one for line in lines for one in line.split("\t")[:2]}))


def test_the_users_dictionary_counts(tokenizer):
    assert list(tokenizer.words_of_each(["开通微粒贷", "no han"])) == [
        ["开通", "微粒贷"],
        ["no", "han"],
    ]
