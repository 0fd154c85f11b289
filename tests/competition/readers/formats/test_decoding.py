"""Whatever the encoding, the text is the same."""

import pytest

from pairstack.competition.runtime.errors import UserError
from tests.competition.readers.samples import HEADER, cells, delimited, pairs, read


@pytest.mark.parametrize(
    ("encoding", "left", "right"),
    [
        ("gb18030", "为什么我无法看到额度", "怎么还款，可以取消吗？"),
        ("cp950", "為什麼我無法看到額度", "怎麼還款，可以取消嗎？"),
        ("cp949", "사랑을 노력한다는게 말이 되나요?", "여자친구와 이별"),
        ("cp932", "カードを止めるにはどうすればいいですか", "支払いができません"),
        ("cp1251", "как открыть счёт в банке", "где оплатить кредит"),
        ("cp1252", "où est l’été français", "größer als üblich"),
    ],
)
def test_legacy_encodings_are_told_apart(tmp_path, encoding, left, right):
    rows = [[str(n), f"{left}{n}", f"{right}{n}", str(n % 2)] for n in range(12)]
    assert cells(read(tmp_path, delimited([HEADER, *rows]).encode(encoding)).train) == rows


@pytest.mark.parametrize(
    ("text", "encoding"), [("men‰Ûªs shoes", "cp1252"), ("see 汉阳", "gb18030")]
)
def test_one_foreign_word_among_english(tmp_path, text, encoding):
    rows = [["1", text, "and a long plain text in English", "0"], *pairs()]
    assert cells(read(tmp_path, delimited([HEADER, *rows]).encode(encoding)).train) == rows


def test_a_few_bad_bytes_are_named_and_many_are_refused(tmp_path, caplog):
    rows = pairs(100)
    rows[1][1], rows[5][1] = "déjà vu à côté", "bad ~ byte"
    text = delimited([HEADER, *rows]).encode()
    assert read(tmp_path, text.replace(b"~", b"\xff")).train["left"][5] == "bad \ufffd byte"
    assert "not utf-8 in line 7" in caplog.text
    with pytest.raises(UserError, match="--encoding"):
        read(tmp_path, text.replace(b"a", b"\xff"), encoding="utf-8")
