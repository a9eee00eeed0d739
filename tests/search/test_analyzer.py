import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopfloor.search.analyzer import analyze, chunks_of, tokenize


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("the men's running shoes", ["men", "run", "shoe"]),
        ("3.5oz 1,000 a:b 1:2 _x_", ["3.5oz", "1,000", "a:b", "1", "2", "_x_"]),
        ("possibly analogy is us", ["possibl", "analog", "us"]),
        ("★★中文", ["★", "★", "中", "文"]),
        ("\u200d\u2139 \u2139x", ["\u200d\u2139", "\u2139x"]),
        ("x" * 300, ["x" * 255, "x" * 45]),
        ("\U0001d41a" * 130, ["\U0001d41a" * 127, "\U0001d41a" * 3]),
        ("\U0001d41as", ["\U0001d41a"]),
    ],
    ids=range(8),
)
def test_terms(text, terms):
    assert analyze(text) == terms


@given(st.text("ab1_.,;:'\"#* -", max_size=30))
def test_the_ascii_pattern_agrees_with_the_general_one(text):
    assert tokenize(text + " é") == [*tokenize(text), "é"]


@given(st.text("as1_.' \u200d\ufe0f\u202f★中", max_size=30))
def test_chunks_can_be_analysed_apart(text):
    assert [term for chunk in chunks_of(text) for term in analyze(chunk)] == analyze(text)
