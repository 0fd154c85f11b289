import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairstack.web.differences import marked


@pytest.mark.parametrize(
    ("value", "other", "expected"),
    [
        ("Smith, John", "john SMITH", "Smith, John"),
        ("John Smith", "John Baker", "John [Smith]"),
        ("Jonathan", "Jonathon", "Jonath[a]n"),
        ("Jon", "John", "[Jon]"),
        ("John", "", "John"),
        ("北京大学", "南京大学", "[北]京大学"),
        ("2020-01-02", "2020-02-01", "2020-[01]-[02]"),
        ("1.5 kg", "5.1 kg", "[1].[5] kg"),
        ("(773) 555 1234", "773-555-1234", "(773) 555 1234"),
        ("12 Main Street", "Main Street 12", "12 Main Street"),
    ],
)
def test_what_is_marked(value, other, expected):
    pieces = marked(value, other)
    assert "".join(f"[{text}]" if mark else text for text, mark in pieces) == expected


@given(st.text(), st.text())
def test_the_pieces_are_the_value_and_equal_values_have_no_mark(value, other):
    assert "".join(text for text, _ in marked(value, other)) == value
    assert not any(mark for _, mark in marked(value, value))


def test_a_long_value_is_visibly_cut():
    assert marked("word " * 10_000, "other")[-1] == ("…", False)
