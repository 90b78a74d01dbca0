"""The cheap tests that spare a column Arrow's patterns must never turn away what those match."""

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from oddsmith.io.columns.dates import LIKE_A_DATE, are_dates
from oddsmith.io.columns.numerals import LIKE_A_NUMERAL, NUMERAL
from oddsmith.io.columns.patterns import matches


def joined(*choices):
    return st.tuples(*map(st.sampled_from, choices)).map("".join)


@settings(max_examples=10)
@given(
    st.lists(
        joined(
            ["", "(", "+", "-", "\N{MINUS SIGN}"],
            ["", "$", "US$", "€", "Rs.", "EUR"],
            ["", " ", "\N{NO-BREAK SPACE}"],
            ["7", "-.5", "1 234,5", "1'000.", "2e-3", "1\N{NARROW NO-BREAK SPACE}000", "Infinity"],
            ["", " "],
            ["", "%", "£", "kg/m2", "millimetres. of/water", "°C", "m³"],
            ["", ")", "-"],
        ),
        min_size=200,
        max_size=200,
    )
)
def test_every_numeral_looks_like_one(texts):
    texts.append("3 kg")
    found = matches(pa.array(texts), NUMERAL)
    assert found.any()
    assert all(LIKE_A_NUMERAL.match(text) for text, each in zip(texts, found, strict=True) if each)


def test_every_date_looks_like_one():
    days = "2024-12-31", "Tue, 31st Dec. 2024", "December 31, 2024", "31DEC2024", "31. Dec 2024"
    texts = [day + time for day in days for time in ("", " 10:30", " 10:30:05+01:00 (CET)")]
    texts += ["Q1 2024", "2024m3", "12/2024", "20241231T1030", "31DEC2024:10:30:00"]
    found = are_dates(pa.array(texts))
    assert found.sum() > 15
    assert all(LIKE_A_DATE.match(text) for text, each in zip(texts, found, strict=True) if each)


def test_ranges_look_like_neither():
    for text in "0 <= ... < 200 DM", "... < 1 year", "< 5":
        assert not LIKE_A_NUMERAL.match(text)
        assert not LIKE_A_DATE.match(text)
