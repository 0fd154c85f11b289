"""Whatever the encoding, the text is the same."""

from random import Random

import pytest

from pairstack.competition.io.decoding import DecodedLines, decode
from pairstack.competition.runtime.errors import UserError
from tests.competition.readers.samples import HEADER, cells, delimited, pairs, read

ENGLISH = delimited(pairs(20_000))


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
    ("text", "encoding", "given"),
    [("men‰Ûªs shoes", "cp1252", None), ("see 汉阳", "gb18030", "gb18030")],
)
def test_one_foreign_word_among_english(tmp_path, text, encoding, given):
    """Two Chinese characters are too few to guess from."""
    rows = [["1", text, "and a long plain text in English", "0"], *pairs()]
    content = delimited([HEADER, *rows]).encode(encoding)
    assert cells(read(tmp_path, content, encoding=given).train) == rows


@pytest.mark.parametrize("line_end", ["\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "late"),
    [
        ("utf-8", "café"),
        ("cp1252", "café"),
        ("utf-16", "Übung"),
        ("utf-16-le", "Übung"),
        ("utf-32", "Übung"),
    ],
    ids=lambda value: value[:9],
)
def test_the_first_accent_may_come_after_a_megabyte(encoding, late, line_end):
    text = ENGLISH + late
    assert len(ENGLISH) > 1 << 20
    content = text.replace("\n", line_end).encode(encoding)
    assert decode("file", content, None) == (text, encoding)
    blocks = [content[start : start + 99_999] for start in range(0, len(content), 99_999)]
    assert list(DecodedLines("file", lambda: iter(blocks), None)) == text.split("\n")


def test_the_given_encoding_overrules_a_guess_but_not_a_byte_order_mark():
    assert decode("file", "é".encode(), "cp1252") == ("Ã©", "cp1252")
    assert decode("file", "é".encode("utf-8-sig"), "cp1252") == ("é", "utf-8")
    with pytest.raises(UserError, match="Unknown --encoding 'klingon'"):
        decode("file", b"text", "klingon")


@pytest.mark.parametrize("text", ["", "a,b\n", "a\x01b\n", "\x1b[31mred\x1b[0m,b\n"])
@pytest.mark.parametrize("end", [b"", b"\x1a", bytes(5000)], ids=["plain", "dos", "padded"])
def test_ascii_is_utf8_and_padding_is_dropped(text, end):
    assert decode("file", text.encode() + end, None) == (text, "utf-8")


def test_what_is_not_text_is_refused():
    with pytest.raises(UserError, match="If it is not text"):
        decode("file", Random(0).randbytes(5000), None)


def test_a_byte_that_cp1252_lacks_leaves_a_file_western(caplog):
    content = ENGLISH[:2000].encode() + b"men\x89\xdb\xaas 90\xe5\xa1 elbow\n3 \x90 in\n"
    assert decode("file", content, None)[0].endswith("men‰Ûªs 90å¡ elbow\n3 \ufffd in\n")
    assert "not cp1252" in caplog.text


@pytest.mark.parametrize(
    "words",
    ["Müller café", "ÁNIMO Ísland à côté", "как открыть счёт", "为什么我无法看到额度", "이별 “x”"],
)
def test_a_bad_byte_leaves_the_rest_of_a_file_utf8(words):
    lines = [f"{number},{words},plain" for number in range(60)]
    content = "\n".join(lines).encode().replace(b"\n7,", b"\n7\xff,")
    whole = decode("file", content, None)[0].split("\n")
    assert whole[:7] + whole[8:] == lines[:7] + lines[8:]
    assert list(DecodedLines("file", lambda: iter([content]), None)) == whole


def test_under_a_given_encoding_a_few_bad_bytes_are_named_and_many_are_refused(tmp_path, caplog):
    rows = pairs(100)
    rows[1][1], rows[5][1] = "déjà vu à côté", "bad ~ byte"
    text = delimited([HEADER, *rows]).encode()
    train = read(tmp_path, text.replace(b"~", b"\xff"), encoding="utf-8").train
    assert train["left"][5] == "bad \ufffd byte"
    assert "not utf-8 in line 7" in caplog.text
    with pytest.raises(UserError, match="--encoding"):
        read(tmp_path, text.replace(b"a", b"\xff"), encoding="utf-8")
